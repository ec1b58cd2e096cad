"""Logging a saved model beside the comparison that chose it."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchkit._utils.folders import STATE
from benchkit.protocols import BadInput
from benchkit.results.folder import read_run
from benchkit.results.summary import parse_summary
from benchkit.tracking import runs
from benchkit.tracking.errors import RefusalError, TrackingError
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, format_parameters, format_values, sanitize_key
from benchkit.tracking.store import Store, quiet_mlflow, read_pages

prepare_saving = quiet_mlflow


@dataclass(frozen=True)
class Comparison:
    """A comparison that is logged in a store."""

    store: Store
    id: str
    experiment_id: str
    run_id: str  # of its summary run
    entries: Sequence[Mapping[str, str]]  # the parameters of its methods' runs

    def has_scored(self, method: str, parameters: Mapping[str, object], dataset: str) -> bool:
        """Tell whether it ran this method. A data file counts by its name, as a path has many spellings."""
        wanted = format_parameters(parameters).items()
        return any(
            _get_file_name(entry["dataset"]) == _get_file_name(dataset)
            and wanted <= entry.items()
            and _get_method_name(entry["method"]) == _get_method_name(method)
            for entry in self.entries
        )


def _get_file_name(label: str) -> str:
    return Path(label.partition("[")[0]).name


def _get_method_name(label: str) -> str:
    return re.split(r"[\[(@]", label)[0].rpartition(".")[2].casefold()


def find_comparison(given: Any, tracking_uri: str | None) -> Comparison:
    """Look up a comparison, given as `Results`, as their folder or as the id of one of its runs."""
    is_run = isinstance(given, str) and re.fullmatch("[0-9a-f]{32}", given) and not os.path.exists(given)
    comparison_id, store = "" if is_run else _read_id(given), Store.at(tracking_uri)
    try:
        with store.connect(patient=False) as client:
            if is_run:
                summaries = [runs.find_summary(client, given)]
            else:
                ids = [experiment.experiment_id for experiment in read_pages(client.search_experiments)]
                summaries = runs.search(client, ids, {COMPARISON_TAG: comparison_id, KIND_TAG: "summary"})
            if not summaries:
                raise BadInput(
                    "That comparison is not in this MLflow store. Give its --tracking-uri, "
                    "or log it first with `benchkit report DIR --track`."
                )
            info, comparison_id = summaries[0].info, summaries[0].data.tags[COMPARISON_TAG]
            tags = {COMPARISON_TAG: comparison_id, KIND_TAG: "method"}
            entries = [run.data.params for run in runs.search(client, [info.experiment_id], tags)]
    except RefusalError:
        raise
    except TrackingError as error:
        raise BadInput(f"{error} Check --comparison, and --tracking-uri or BENCHKIT_HOME.") from None
    return Comparison(store, comparison_id, info.experiment_id, info.run_id, entries)


def _read_id(given: Any) -> str:
    try:
        if isinstance(given, str | os.PathLike):
            return read_run(Path(given).expanduser())[0].id
        return parse_summary(given.summary, given.trials)[0].id
    except (BadInput, AttributeError) as error:
        raise BadInput(
            f"--comparison {given} is no comparison. Give its folder, or the id of one of its runs."
        ) from error


def log_model(comparison: Comparison, folder: Path, summary: Mapping[str, Any]) -> str:
    """Log a saved model's folder as an output of the summary run, and return the model's URI."""
    values = {key: summary[key] for key in ("method", "dataset", "source", "scenario", "seed", "learnt_from")}
    for group, prefix in (("parameters", "param"), ("chosen", "chosen")):
        values |= {f"{prefix}.{sanitize_key(name)}": value for name, value in summary[group].items()}
    with comparison.store.connect(patient=True) as client:
        from mlflow.entities import LoggedModelOutput

        model = client.create_logged_model(
            comparison.experiment_id,
            name=re.sub(r"[^\w+-]+", "_", summary["method"]).strip("_")[:100] or "model",
            source_run_id=comparison.run_id,
            tags={COMPARISON_TAG: comparison.id},
            params=format_values({key: str(value) for key, value in values.items()}),
        )
        try:
            with tempfile.TemporaryDirectory() as scratch:
                client.log_model_artifacts(model.model_id, str(_stamp_copy(folder, Path(scratch), model)))
        except BaseException:
            client.finalize_logged_model(model.model_id, "FAILED")
            raise
        client.finalize_logged_model(model.model_id, "READY")
        client.log_outputs(comparison.run_id, [LoggedModelOutput(model.model_id, 0)])
    return str(model.model_uri)


def _stamp_copy(folder: Path, scratch: Path, logged: Any) -> Path:
    """Copy a model's folder, and write into the copy the ids that a loaded model reports."""
    from mlflow.models import Model

    copy = shutil.copytree(folder, scratch / "model", ignore=shutil.ignore_patterns(STATE))
    about = Model.load(str(copy / "MLmodel"))
    about.model_id, about.run_id = logged.model_id, logged.source_run_id
    about.save(str(copy / "MLmodel"))
    return copy
