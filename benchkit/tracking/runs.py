"""Logging a comparison exactly once, however often or abruptly it is tried, and fetching it again."""

import hashlib
import importlib
import json
import os
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from benchkit._utils.folders import list_unedited
from benchkit._utils.notices import describe_error, redact, strip_credentials, warn
from benchkit.protocols import BadInput
from benchkit.results.folder import PREDICTIONS, SUMMARY, TRIALS
from benchkit.tracking import layout, ui
from benchkit.tracking.errors import (
    RefusalError,
    TrackingError,
    is_forbidden,
    is_unavailable,
    retry_on_conflict,
)
from benchkit.tracking.layout import (
    COMPARISON_TAG,
    KIND_TAG,
    NAME_TAG,
    SUMMARY_TAG,
    TrackedComparison,
    TrackedRun,
)
from benchkit.tracking.store import ARTIFACTS_TAG, Store, artifact_root, local_path, quiet_mlflow, read_pages

if TYPE_CHECKING:
    from mlflow import MlflowClient

_OWNER_TAG, _PROBE_TAG = "benchkit.owner", "benchkit.probe"
_MAX_DESCRIPTION = 7900  # MLflow refuses more than 8,000 characters
_MOST_CURVES = 6  # links in a menu
# The predictions hold a label for each of the user's rows, and a store is often shared.
_PRIVATE_FILES = {PREDICTIONS}
_SERVED = ("mlflow-artifacts:", "dbfs:")  # the server moves these files, and may list them only for a run


def warm_up() -> None:
    """Import MLflow and its SQL store, which takes seconds. This is for a process that does nothing else."""
    for unused in ("polars", "pyspark"):  # MLflow imports them wherever they are installed
        sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    with quiet_mlflow():
        importlib.import_module("mlflow.store.tracking.sqlalchemy_store")


def check(store: Store, experiment: str) -> None:
    """Raise `BadInput` unless a comparison can be logged, so that hours of fitting do not end in vain."""
    try:
        with store.connect(patient=False, log=True) as client:
            retry_on_conflict(_open_experiment, store, client, experiment)
    except RefusalError as error:
        raise BadInput(f"{error} --no-track runs without MLflow.") from None
    except TrackingError as error:
        raise BadInput(
            f"{error} Check --tracking-uri and MLFLOW_TRACKING_URI, or run with --no-track."
        ) from None


def log(store: Store, experiment: str, comparison: TrackedComparison, folder: Path) -> dict[str, str]:
    """Log a comparison or bring it up to date, and return the links to the leaderboard, report and curves."""
    with store.connect(patient=True, log=True) as client:
        experiment_id = retry_on_conflict(_open_experiment, store, client, experiment)
        _drop_unfinished(client, experiment_id, store.owner)
        try:
            return _log_comparison(store, client, experiment_id, comparison, folder)
        except BaseException as error:
            if not is_unavailable(error):
                with suppress(Exception):  # the next command tries again
                    _drop_unfinished(client, experiment_id, store.owner)
            raise


def download(store: Store, run_id: str, into: Path) -> Path:
    """Copy the results folder of the comparison that a run belongs to."""
    with store.connect(patient=True) as client:
        summary = find_summary(client, run_id)
        if (folder := local_path(summary.info.artifact_uri)) and not folder.is_dir():
            raise RefusalError(
                f"The MLflow run {run_id} kept its files in {folder}, which is gone. "
                "If that folder has moved, give `benchkit report` its new path."
            )
        client.download_artifacts(summary.info.run_id, "", str(into))
    return into


def find_summary(client: "MlflowClient", run_id: str) -> Any:
    """Return the summary run whose question a run answers."""
    run = client.get_run(run_id)
    tags = run.data.tags
    if tags.get(KIND_TAG) == "summary":
        return run
    wanted = {COMPARISON_TAG: tags.get(COMPARISON_TAG, ""), KIND_TAG: "summary"}
    if summaries := search(client, [run.info.experiment_id], wanted):
        return max(summaries, key=lambda summary: summary.data.tags.get(SUMMARY_TAG) == tags.get(SUMMARY_TAG))
    raise BadInput(f"The MLflow run {run_id} belongs to no benchkit comparison. Give a summary run's id.")


def search(
    client: "MlflowClient", experiment_ids: list[str], tags: dict[str, str], status: str = "FINISHED"
) -> list[Any]:
    """Return the runs that have these tags, the newest first."""
    query = f"{layout.filter_tags(tags)} and attributes.status = '{status}'"
    return list(read_pages(client.search_runs, experiment_ids, query))


def _open_experiment(store: Store, client: "MlflowClient", name: str) -> str:
    """Create or restore the experiment, check that it takes runs and files, and return its id."""
    from mlflow.entities import ViewType
    from mlflow.exceptions import MlflowException

    if not (experiment := client.get_experiment_by_name(name)):
        # MLflow's own default for the artifacts is the current folder, wherever that is.
        root = artifact_root(store.database).as_uri() if store.database else None
        tags = {ARTIFACTS_TAG: root} if root else {}
        experiment = client.get_experiment(client.create_experiment(name, root, tags))
        if store.is_database and not root and (folder := local_path(experiment.artifact_location)):
            warn(
                f"The new MLflow experiment '{name}' keeps its files in {folder}, which other machines "
                "may not reach. To share them, log to a server, or to an experiment that was created with "
                "`mlflow experiments create --artifact-location`."
            )
    experiment_id, location = experiment.experiment_id, experiment.artifact_location
    subject, hint = f"The MLflow experiment '{name}'", "Name another with --experiment."
    if store.is_database and location.startswith("mlflow-artifacts:"):
        raise RefusalError(
            f"{subject} keeps its files on its server. {hint} Or give --tracking-uri that server's address."
        )
    if folder := local_path(location):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise RefusalError(f"{subject} keeps its files in {folder}, which is not writable here. {hint}")
    elif not location.startswith(_SERVED) and (fault := _probe_artifacts(location, store)):
        raise RefusalError(f"{subject} keeps its files at {strip_credentials(location)}, {fault}. {hint}")
    if experiment.lifecycle_stage == "deleted":
        runs = read_pages(client.search_runs, [experiment_id], run_view_type=ViewType.ALL)
        if not store.is_ours and any(COMPARISON_TAG not in run.data.tags for run in runs):
            raise RefusalError(f"{subject} had been deleted, and holds runs that are not benchkit's. {hint}")
        client.restore_experiment(experiment_id)
        warn(f"{subject} had been deleted, and was restored. --experiment starts another.")
    # A tag takes the same permission as a run, and unlike a run it can be removed without a trace.
    client.set_experiment_tag(experiment_id, _PROBE_TAG, "")
    with suppress(MlflowException):  # another command removed it, or the server is too old to
        client.delete_experiment_tag(experiment_id, _PROBE_TAG)
    return str(experiment_id)


def _probe_artifacts(location: str, store: Store) -> str | None:
    """Say why a remote artifact location cannot be used. The client uploads there itself, not the server."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    try:
        get_artifact_repository(location, store.uri).list_artifacts(_PROBE_TAG)
    except ImportError as error:
        package = "boto3" if location.startswith("s3:") else error.name
        return f"which needs {package} to be installed"
    except Exception as error:
        return f"which cannot be opened here ({redact(describe_error(error), location)[:400]})"
    return None


def _log_comparison(
    store: Store, client: "MlflowClient", experiment_id: str, comparison: TrackedComparison, folder: Path
) -> dict[str, str]:
    """Log a summary run for each question, and each method's run once. What is there gets the new names."""
    logged = search(client, [experiment_id], {COMPARISON_TAG: comparison.id})[::-1]
    summaries = [run for run in logged if run.data.tags[KIND_TAG] == "summary"]
    summary = comparison.summary
    existing = next((run for run in summaries if summary.is_logged_as(run.data)), None)
    earlier_names = (run.data.tags.get(NAME_TAG) for run in (existing, *summaries) if run)
    name = comparison.name or next(filter(None, earlier_names), "")
    number = summaries.index(existing) if existing else len(summaries)
    title = (name or summary.name)[:235] + f", question {number + 1}" if number else name or summary.name
    group = (existing and existing.data.tags.get(SUMMARY_TAG)) or uuid.uuid4().hex
    shared = {SUMMARY_TAG: group, _OWNER_TAG: store.owner}
    summary = replace(summary, name=title, tags=summary.tags | ({NAME_TAG: name} if name else {}))

    # The summary starts first and ends last, so that a finished one stands for a whole comparison.
    summary_id = existing.info.run_id if existing else _start(client, experiment_id, summary, shared)
    pages, curves = ui.describe_experiment(store, client, experiment_id), comparison.curves
    files = {"leaderboard": ui.LEADERBOARD, "report": "report.html"}
    links = pages.to_files(summary_id, files)
    methods = [run for run in logged if run.data.tags[KIND_TAG] == "method"]
    # The best goes last, so that MLflow's plain list, with the newest first, is in order.
    for row in reversed(comparison.methods):
        named = {NAME_TAG: name or comparison.title[:250]}
        if found := next((run for run in methods if row.is_logged_as(run.data)), None):
            is_same_question = found.data.tags.get(SUMMARY_TAG) == group
            _update(client, found, replace(row, tags=row.tags | named if is_same_question else named))
        else:
            tags = shared | named | {ui.DESCRIPTION_TAG: ui.write_menu(links)}
            client.set_terminated(_start(client, experiment_id, row, tags))

    more = pages.to_files(
        summary_id, {"report": files["report"]} | dict(islice(curves.items(), _MOST_CURVES))
    )
    body = comparison.leaderboard
    page = f"{ui.write_menu(more | {'all comparisons': pages.to_overviews()['comparisons']})}\n\n{body}"
    client.log_text(summary_id, page, ui.LEADERBOARD)
    # A user's own files and notes stay private, but the report follows an edited table. The summary goes
    # last, since it says which other files a reader needs.
    for file in sorted({TRIALS, *list_unedited(folder)} - _PRIVATE_FILES, key=lambda file: file == SUMMARY):
        client.log_artifact(summary_id, str(folder / file), PurePosixPath(file).parent.name or None)
    _describe(client, summary_id, f"{ui.write_menu(links)}\n\n{body}", existing.data.tags if existing else {})
    if existing:
        _update(client, existing, summary)
    else:
        client.set_terminated(summary_id)
    return links | pages.to_files(summary_id, {"curves": next(iter(curves.values()))})


def _describe(client: "MlflowClient", run_id: str, text: str, tags: Mapping[str, str]) -> None:
    """Write a run's description, unless it has one that somebody may have edited."""

    def digest(description: str) -> str:
        return hashlib.sha256(description.encode()).hexdigest()[:16]

    if len(text) > _MAX_DESCRIPTION:
        text = text[:_MAX_DESCRIPTION].rpartition("\n")[0] + "\n\nThe leaderboard has the rest."
    if not tags.get(ui.DESCRIPTION_TAG) or digest(tags[ui.DESCRIPTION_TAG]) == tags.get(ui.WRITTEN_TAG):
        retry_on_conflict(client.set_tag, run_id, ui.DESCRIPTION_TAG, text)
    retry_on_conflict(client.set_tag, run_id, ui.WRITTEN_TAG, digest(text))


def _update(client: "MlflowClient", stored: Any, run: TrackedRun) -> None:
    """Give a stored run the name and the tags that it has now."""
    if stored.info.run_name != run.name:
        client.update_run(stored.info.run_id, name=run.name)
    for key, value in run.tags.items() - stored.data.tags.items():
        retry_on_conflict(client.set_tag, stored.info.run_id, key, value)


def _start(client: "MlflowClient", experiment_id: str, run: TrackedRun, tags: dict[str, str]) -> str:
    """Write a run, leave it running, and return its id."""
    from mlflow.entities import Dataset, DatasetInput, Metric, Param

    run_id = client.create_run(experiment_id, tags=run.tags | tags, run_name=run.name).info.run_id
    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        [Metric(key, float(value), now, int(step)) for key, value, step in run.metrics],
        [Param(key, value) for key, value in run.params.items()],
        synchronous=True,
    )
    inputs = []
    for dataset in run.datasets:
        source = json.dumps({"tags": {"package": dataset.package}})
        # The digest holds at most 36 characters; the whole hash is a parameter.
        inputs.append(DatasetInput(Dataset(dataset.label[:250], dataset.sha256[0][:32], "code", source)))
    retry_on_conflict(client.log_inputs, run_id, inputs)
    return str(run_id)


def _drop_unfinished(client: "MlflowClient", experiment_id: str, owner: str) -> None:
    """Delete what an interrupted command logged, since half a comparison would mislead."""
    for run in search(client, [experiment_id], {_OWNER_TAG: owner}, "RUNNING"):
        siblings = [
            other
            for other in search(client, [experiment_id], {COMPARISON_TAG: run.data.tags[COMPARISON_TAG]})
            if other.data.tags.get(SUMMARY_TAG) == run.data.tags.get(SUMMARY_TAG)
        ]
        if not any(other.data.tags[KIND_TAG] == "summary" for other in siblings):
            for other in siblings:
                _delete(client, other.info.run_id)
        # The running run goes last, so that this too can be interrupted.
        client.set_terminated(run.info.run_id, "KILLED")
        _delete(client, run.info.run_id)


def _delete(client: "MlflowClient", run_id: str) -> None:
    try:
        client.delete_run(run_id)
    except Exception as error:
        if not is_forbidden(error):
            raise
        client.set_terminated(run_id, "KILLED")  # a user may be allowed to log and not to delete
