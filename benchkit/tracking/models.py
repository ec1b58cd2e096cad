"""Logging a saved model beside the comparison that chose it."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchkit.protocols import BadInput
from benchkit.results.folder import SUMMARY
from benchkit.tracking.errors import RefusalError, TrackingError
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, format_parameters, format_values, legal
from benchkit.tracking.store import Store, _defaults, _quiet, read_pages, silence_telemetry


@dataclass(frozen=True)
class Comparison:
    store: Store
    id: str
    experiment_id: str
    run_id: str  # its summary run
    entries: Sequence[Mapping[str, str]]  # the parameters of its methods' runs

    def has_scored(self, method: str, parameters: Mapping[str, object], dataset: str) -> bool:
        """By the file's name, since one path has many spellings."""
        wanted = format_parameters(parameters).items()
        return any(
            _name_file(entry["dataset"]) == _name_file(dataset)
            and wanted <= entry.items()
            and _name_method(entry["method"]) == _name_method(method)
            for entry in self.entries
        )


def _name_file(label: str) -> str:
    return Path(label.partition("[")[0]).name


def _name_method(label: str) -> str:
    return re.split(r"[\[(@]", label)[0].rpartition(".")[2].casefold()


@contextmanager
def prepare_saving() -> Iterator[None]:
    silence_telemetry()
    # Else MLflow copies the lock file of whatever project the command is run in.
    with _defaults({"MLFLOW_UV_AUTO_DETECT": "false"}), _quiet():
        yield


def find_comparison(given: Any, tracking_uri: str | None) -> Comparison:
    """`given` is `Results`, their folder, or a run's id. Before any fitting, so that none is in vain."""
    is_run = isinstance(given, str) and re.fullmatch("[0-9a-f]{32}", given) and not os.path.exists(given)
    comparison, store = None if is_run else _read_id(given), Store.at(tracking_uri)
    try:
        with store.client(patient=False) as client:
            if is_run:
                run = client.get_run(given)
                comparison, places = run.data.tags.get(COMPARISON_TAG, ""), [run.info.experiment_id]
            else:
                places = [experiment.experiment_id for experiment in read_pages(client.search_experiments)]
            query = (
                f"tags.`{COMPARISON_TAG}` = '{comparison}' and tags.`{KIND_TAG}` = 'summary' "
                "and attributes.status = 'FINISHED'"
            )
            found = next(read_pages(client.search_runs, places, query), None)
            methods = read_pages(client.search_runs, places, query.replace("'summary'", "'method'"))
            entries = [run.data.params for run in methods]
    except RefusalError:
        raise
    except TrackingError as error:
        raise BadInput(f"{error} Check --comparison, and --tracking-uri or BENCHKIT_HOME.") from None
    if found is None and is_run:
        raise BadInput(f"The MLflow run {given} belongs to no benchkit comparison. Give a summary run's id.")
    if found is None:
        raise BadInput(
            "That comparison is not in this MLflow store. Give its --tracking-uri, "
            "or log it first with `benchkit report DIR --track`."
        )
    return Comparison(store, str(comparison), found.info.experiment_id, found.info.run_id, entries)


def _read_id(given: Any) -> str:
    try:
        is_path = isinstance(given, str | os.PathLike)
        summary = json.loads(Path(given, SUMMARY).expanduser().read_bytes()) if is_path else given.summary
        if re.fullmatch(r"[\w-]+", summary["id"]):
            return str(summary["id"])
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        pass
    raise BadInput(f"--comparison {given} is no comparison. Give its folder, or the id of one of its runs.")


def log_model(beside: Comparison, folder: Path, summary: Mapping[str, Any]) -> str:
    """Returns the model's URI."""
    values = {key: summary[key] for key in ("method", "dataset", "source", "scenario", "seed", "learnt_from")}
    for group, prefix in (("parameters", "param"), ("chosen", "chosen")):
        values |= {f"{prefix}.{legal(name)}": value for name, value in summary[group].items()}
    with beside.store.client(patient=True) as client:
        from mlflow.entities import LoggedModelOutput

        model = client.create_logged_model(
            beside.experiment_id,
            name=re.sub(r"[^\w+-]+", "_", summary["method"]).strip("_")[:100] or "model",
            source_run_id=beside.run_id,
            tags={COMPARISON_TAG: beside.id},
            params=format_values((key, str(value)) for key, value in values.items()),
        )
        try:
            client.log_model_artifacts(model.model_id, str(folder))
        except BaseException:
            client.finalize_logged_model(model.model_id, "FAILED")
            raise
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(beside.run_id, [LoggedModelOutput(model.model_id, 0)])
    return str(model.model_uri)
