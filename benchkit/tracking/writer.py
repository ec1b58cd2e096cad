"""Writing one run."""

import json
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchkit.tracking.errors import retry_on_conflict
from benchkit.tracking.layout import TrackedRun

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

KEY_TAG = "benchkit.key"
OWNER_TAG = "benchkit.owner"


@dataclass(frozen=True)
class Writer:
    client: "MlflowClient"
    experiment_id: str
    owner: str

    def start(self, run: TrackedRun, tags: dict[str, str], name: str) -> str:
        """Returns the id of the run, which is left running."""
        from mlflow.entities import Dataset, DatasetInput, Metric, Param

        tags = run.tags | run.view_tags | tags | {KEY_TAG: run.key, OWNER_TAG: self.owner}
        run_id = self.client.create_run(self.experiment_id, tags=tags, run_name=name[:250]).info.run_id
        now = int(time.time() * 1000)
        metrics = [*run.metrics, *((key, value, 0) for key, value in run.view_metrics.items())]
        self.client.log_batch(
            run_id,
            [Metric(key, float(value), now, int(step)) for key, value, step in metrics],
            [Param(key, value) for key, value in run.params.items()],
            synchronous=True,
        )
        inputs = [
            # The digest holds at most 36 characters; the whole hash is a parameter.
            Dataset(
                entry.label[:250],
                entry.sha256[0][:32],
                "code",
                json.dumps({"tags": {"package": entry.package}}),
            )
            for entry in run.datasets
        ]
        retry_on_conflict(self.client.log_inputs, run_id, [DatasetInput(dataset) for dataset in inputs])
        return str(run_id)

    def amend(self, logged: "Run", run: TrackedRun, tags: dict[str, str], changed: dict[str, str]) -> None:
        """Adds what the views need. Only the `changed` tags replace anything, so a user's edits stay."""
        from mlflow.entities import Metric, RunTag

        held, now = logged.data, int(time.time() * 1000)
        wanted = run.view_tags | tags | held.tags | changed
        new_tags = [RunTag(key, value) for key, value in wanted.items() if held.tags.get(key) != value]
        new_metrics = [
            Metric(key, float(value), now, 0)
            for key, value in run.view_metrics.items()
            if key not in held.metrics
        ]
        if new_tags or new_metrics:
            self.client.log_batch(logged.info.run_id, new_metrics, tags=new_tags, synchronous=True)
