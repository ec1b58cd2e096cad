"""The experiment that a comparison is logged to."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from benchkit._utils.notices import warn
from benchkit.tracking import embedded
from benchkit.tracking.errors import RefusalError, retry_on_conflict
from benchkit.tracking.layout import COMPARISON_TAG
from benchkit.tracking.schema import ARTIFACTS_TAG
from benchkit.tracking.store import Store, read_pages

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_PROBE_TAG = "benchkit.probe"
_CURE = "Name another with --experiment."


def writable_id(store: Store, client: "MlflowClient", name: str) -> str:
    """Makes the experiment if need be, and fails unless runs and their files can be logged to it."""
    return retry_on_conflict(_open, store, client, name)


def _open(store: Store, client: "MlflowClient", name: str) -> str:
    from mlflow.exceptions import MlflowException

    experiment = client.get_experiment_by_name(name) or _create(store, client, name)
    _require_room_for_files(store, experiment)
    if experiment.lifecycle_stage == "deleted":
        _restore(store, client, experiment)
    # A tag takes the same permission as a run, and unlike a run it can be removed without a trace.
    client.set_experiment_tag(experiment.experiment_id, _PROBE_TAG, "")
    with suppress(MlflowException):  # another command removed it, or the server is too old to
        client.delete_experiment_tag(experiment.experiment_id, _PROBE_TAG)
    return str(experiment.experiment_id)


def moved_location(store: Store, experiment: "Experiment", location: str) -> str:
    """Where an artifact location of the experiment lies, in a store that has moved and was not mended."""
    before = experiment.tags.get(ARTIFACTS_TAG)
    if store.database and before and location.startswith(before):
        here = embedded.artifacts(store.database).as_uri()
        return (
            here + location.removeprefix(before) if embedded.has_moved(store.database, before) else location
        )
    return location


def _create(store: Store, client: "MlflowClient", name: str) -> "Experiment":
    # Beside the database: MLflow's own default is the current folder, wherever that is.
    location = embedded.artifacts(store.database).as_uri() if store.database else None
    return client.get_experiment(
        client.create_experiment(name, location, {ARTIFACTS_TAG: location} if location else {})
    )


def _require_room_for_files(store: Store, experiment: "Experiment") -> None:
    location = experiment.artifact_location
    keeps = f"The MLflow experiment '{experiment.name}' keeps its files"
    if store.is_database and location.startswith("mlflow-artifacts:"):
        raise RefusalError(f"{keeps} on its server. {_CURE} Or give --tracking-uri that server's address.")
    if folder := embedded.local_folder(location):
        nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise RefusalError(f"{keeps} in {folder}, which cannot be written from here. {_CURE}")
        if moved_location(store, experiment, location) != location and not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)  # as logging would; this way it is said once
            warn(f"{keeps} in {folder}, though the store has moved. --experiment starts one beside it.")


def _restore(store: Store, client: "MlflowClient", experiment: "Experiment") -> None:
    from mlflow.entities import ViewType

    deleted = f"The MLflow experiment '{experiment.name}' had been deleted"
    runs = read_pages(client.search_runs, [experiment.experiment_id], run_view_type=ViewType.ALL)
    if not store.is_ours and any(COMPARISON_TAG not in run.data.tags for run in runs):
        raise RefusalError(f"{deleted}, and holds runs that are not benchkit's, so it was left so. {_CURE}")
    client.restore_experiment(experiment.experiment_id)
    warn(f"{deleted}, and was restored. --experiment starts another.")
