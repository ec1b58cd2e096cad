"""Logging a comparison exactly once, however often or abruptly it is tried, and fetching it again."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from benchkit._utils.folders import list_unedited
from benchkit._utils.notices import describe_error, redact, strip_credentials, warn
from benchkit.protocols import BadInput
from benchkit.reports import document
from benchkit.reports.findings import Findings
from benchkit.results.folder import PREDICTIONS, TRIALS
from benchkit.tracking import layout, ui
from benchkit.tracking.errors import (
    RefusalError,
    TrackingError,
    is_forbidden,
    is_unavailable,
    retry_on_conflict,
)
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, NAME_TAG, SUMMARY_TAG, TrackedRun
from benchkit.tracking.store import ARTIFACTS_TAG, Store, artifact_root, local_path, read_pages

if TYPE_CHECKING:
    from mlflow import MlflowClient

_KEY_TAG, _OWNER_TAG, _PROBE_TAG = "benchkit.key", "benchkit.owner", "benchkit.probe"
_DESCRIPTION_TAG = "mlflow.note.content"
# The predictions hold a label for each of the user's rows, and a store is often shared.
_PRIVATE_FILES = {PREDICTIONS}
_SERVED = ("mlflow-artifacts:", "dbfs:")  # the server moves these files, and may list them only for a run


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


def log(
    store: Store, experiment: str, findings: Findings, folder: Path, name: str | None = None
) -> dict[str, str]:
    """Log the runs that the store lacks, and return the links to the leaderboard, report and curves."""
    with store.connect(patient=True, log=True) as client:
        experiment_id = retry_on_conflict(_open_experiment, store, client, experiment)
        _drop_unfinished(client, experiment_id, store.owner)
        try:
            return _log_missing(store, client, experiment_id, findings, folder, name)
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
        return max(summaries, key=lambda summary: summary.data.tags.get(_KEY_TAG) == tags.get(SUMMARY_TAG))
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


def _log_missing(
    store: Store,
    client: "MlflowClient",
    experiment_id: str,
    findings: Findings,
    folder: Path,
    name: str | None,
) -> dict[str, str]:
    finished = search(client, [experiment_id], {COMPARISON_TAG: findings.run.id})
    logged = {run.data.tags.get(_KEY_TAG): run for run in finished}
    summary = layout.summary_run(findings)
    key, existing = summary.key, logged.get(summary.key)
    if name and existing:
        client.update_run(existing.info.run_id, name=name)
        for run in finished:
            if run.data.tags.get(SUMMARY_TAG) == existing.data.tags.get(SUMMARY_TAG):
                retry_on_conflict(client.set_tag, run.info.run_id, NAME_TAG, name)
    # Without a new name, the comparison keeps the one that it has under this question or another.
    summaries = [run for run in (existing, *finished) if run and run.data.tags[KIND_TAG] == "summary"]
    name = name or next(filter(None, (run.data.tags.get(NAME_TAG) for run in summaries)), None)

    # The summary starts first and ends last, so that a finished one stands for a whole comparison.
    tags = {SUMMARY_TAG: key, _OWNER_TAG: store.owner} | ({NAME_TAG: name} if name else {})
    summary_id = existing.info.run_id if existing else _start(client, experiment_id, summary, tags, name)
    pages = ui.Links(store, experiment_id, ui.save_views(client, experiment_id, key, findings))
    links = pages.to_comparison(summary_id, summary.tags | tags)
    menu = ui.write_menu(links | {"runs": pages.to_rows(key)})
    tags |= {NAME_TAG: name or document.write_title(findings)[:250], _DESCRIPTION_TAG: menu}
    # The best goes last, so that even MLflow's plain list, with the newest first, is in order.
    for row in reversed(layout.method_runs(findings)):
        if row.key in logged and logged[row.key].data.tags.get(SUMMARY_TAG) != key:
            row = layout.retest_run(row, key)
        if row.key not in logged:
            client.set_terminated(_start(client, experiment_id, row, tags))
    if not existing:
        client.set_tag(summary_id, _DESCRIPTION_TAG, f"{menu}\n\n{layout.describe_verdict(findings)}")
        # A user's own files and notes stay private, but the report follows an edited table.
        for file in sorted({TRIALS, *list_unedited(folder)} - _PRIVATE_FILES):
            client.log_artifact(summary_id, str(folder / file), PurePosixPath(file).parent.name or None)
        client.set_terminated(summary_id)
    return links


def _start(
    client: "MlflowClient", experiment_id: str, run: TrackedRun, tags: dict[str, str], name: str | None = None
) -> str:
    """Write a run, leave it running, and return its id."""
    from mlflow.entities import Dataset, DatasetInput, Metric, Param

    tags = run.tags | run.extra_tags | tags | {_KEY_TAG: run.key}
    points = run.metrics + run.extra_metrics
    keys = layout.distinguish_keys([*tags, *run.params, *(key for key, _, _ in points)])
    tags = {keys[key]: value for key, value in tags.items()}
    run_id = client.create_run(experiment_id, tags=tags, run_name=(name or run.name)[:250]).info.run_id
    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        [Metric(keys[key], float(value), now, int(step)) for key, value, step in points],
        [Param(keys[key], value) for key, value in run.params.items()],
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
