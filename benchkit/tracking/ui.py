"""MLflow's UI: the links into it, two saved views, and its server.

A comparison's pages are files of its summary run, which MLflow shows the same after a reload. A view is a tag
of the experiment. That is no public API, so nothing else depends on one.
"""

import json
import os
import signal
import socket
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from benchkit._utils.notices import redact, strip_credentials
from benchkit._utils.processes import Guarded, start_session
from benchkit.protocols import BadInput
from benchkit.reports.markdown import escape
from benchkit.tracking.errors import TrackingError, retry_on_conflict
from benchkit.tracking.layout import KIND_TAG, NAME_TAG, filter_tags
from benchkit.tracking.store import UI_PORT, Store, artifact_root, read_pages

if TYPE_CHECKING:
    from mlflow import MlflowClient

DESCRIPTION_TAG, LEADERBOARD = "mlflow.note.content", "leaderboard.md"
WRITTEN_TAG = "benchkit.description"  # the hash of a run's description, as benchkit wrote it
_VIEW_TAG = "mlflow.sharedViewState."
_START_SECONDS = 180
_EXPERIMENTS_PER_SEARCH = 100  # the most that some servers take
# For each view: the kind of its runs, its order, and the tags that are its columns, with widths in pixels.
_VIEWS = {
    "comparisons": (
        "summary",
        "attributes.start_time",
        {"outcome": 340, "caveat": 220, "top score": 220, "metric": 170},
    ),
    "methods": (
        "method",
        "params.`method`",
        {
            NAME_TAG: 190,
            "score": 65,
            "decision": 95,
            "difference": 95,
            "reference": 95,
            "caveat": 150,
            "metric": 150,
        },
    ),
}


def describe_experiment(store: Store, client: "MlflowClient", experiment_id: str) -> "Links":
    """Give an experiment the views and the description that it lacks, and return the links to its pages."""
    from mlflow.exceptions import MlflowException

    saved = set(client.get_experiment(experiment_id).tags)
    links = Links(store, experiment_id, saved)
    # A server may refuse such tags. The runs matter more.
    with suppress(MlflowException):
        for name in _VIEWS:
            if (key := f"{_VIEW_TAG}benchkit-{name}") not in saved:
                retry_on_conflict(client.set_experiment_tag, experiment_id, key, _write_view(name))
                saved.add(key)
    # A fresh browser opens an experiment on its traces, where only this leads on.
    with suppress(MlflowException):
        if DESCRIPTION_TAG not in saved:
            text = f"Comparisons of methods, by benchkit: {write_menu(links.to_overviews())}"
            retry_on_conflict(client.set_experiment_tag, experiment_id, DESCRIPTION_TAG, text)
    return links


def _write_view(name: str) -> str:
    kind, order, tags = _VIEWS[name]
    widths = {"attributes.`Run Name`": 280, "runDateAndNestInfo": 40}  # Created cannot be hidden
    widths |= {f"tags.`{key}`": width for key, width in tags.items()} | {"params.`dataset`": 250}
    state = {
        "searchFilter": filter_tags({KIND_TAG: kind}),
        "orderByKey": order,
        "orderByAsc": kind == "method",
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    about = {"name": name.capitalize(), "state": json.dumps(state), "createdAt": int(time.time() * 1000)}
    return json.dumps(state | about)


@dataclass(frozen=True)
class Links:
    """The links to one experiment's pages."""

    store: Store
    experiment_id: str
    experiment_tags: Container[str]
    port: int = UI_PORT

    def to_overviews(self) -> dict[str, str]:
        """Link to all comparisons and to all methods' results, by a view or else by a filter."""
        # Without isPreview, the browser would keep the filter for every later visit.
        return {
            name: self._to_runs(viewStateShareKey=f"benchkit-{name}")
            if f"{_VIEW_TAG}benchkit-{name}" in self.experiment_tags
            else self._to_runs(searchFilter=filter_tags({KIND_TAG: kind}), isPreview="true")
            for name, (kind, _, _) in _VIEWS.items()
        }

    def to_files(self, run_id: str, files: Mapping[str, str]) -> dict[str, str]:
        """Link to files of a run, under the names given."""
        return {name: self._to_runs(f"/{run_id}/artifacts/{path}") for name, path in files.items()}

    def _to_runs(self, page: str = "", **query: str) -> str:
        return _link(self.store, self.port, f"experiments/{self.experiment_id}/runs{page}", **query)


def _link(store: Store, port: int, route: str, **query: str) -> str:
    base = strip_credentials(store.uri).rstrip("/") if store.is_server else f"http://127.0.0.1:{port}"
    # Without the workflow type, a fresh browser opens on tracing, with no runs in view.
    return f"{base}/#/{route}?{urlencode(query | {'workflowType': 'machine_learning'}, quote_via=quote)}"


def write_menu(links: Mapping[str, str]) -> str:
    """Return the links as Markdown, relative so that they hold on any port."""
    # With the ? a file's link opens in a new tab. Without it, MLflow would stay on the file that it shows.
    return " · ".join(
        f"[{escape(name[0].upper() + name[1:])}](?{link[link.index('#/') :]})" for name, link in links.items()
    )


def find_links(store: Store, experiment: str | None, port: int = UI_PORT) -> dict[str, str]:
    """Return the links to the overviews and to the latest comparison, in one experiment or in any."""
    query = f"{filter_tags({KIND_TAG: 'summary'})} and attributes.status = 'FINISHED'"
    candidates: list[Any] = []
    with store.connect(patient=False) as client:
        if experiment is None:
            ids = [found.experiment_id for found in read_pages(client.search_experiments)]
        elif (named := client.get_experiment_by_name(experiment)) and named.lifecycle_stage != "deleted":
            ids = [named.experiment_id]
        else:
            raise BadInput(
                f"The store has no experiment called '{experiment}'. "
                "Leave --experiment out to open the latest."
            )
        for start in range(0, len(ids), _EXPERIMENTS_PER_SEARCH):
            batch = ids[start : start + _EXPERIMENTS_PER_SEARCH]
            candidates += islice(read_pages(client.search_runs, batch, query, max_results=1), 1)
        if not candidates:
            return {"runs": _link(store, port, f"experiments/{ids[0]}/runs" if ids else "experiments")}
        latest = max(candidates, key=lambda run: run.info.start_time)
        tags = client.get_experiment(latest.info.experiment_id).tags
    links = Links(store, latest.info.experiment_id, tags, port)
    # Earlier releases logged no leaderboard.
    pages = {"leaderboard": LEADERBOARD} if WRITTEN_TAG in latest.data.tags else {}
    return links.to_overviews() | links.to_files(latest.info.run_id, pages | {"report": "report.html"})


def serve(
    store: Store, experiment: str | None, port: int | None, ready: Callable[[dict[str, str]], None]
) -> None:
    """Run MLflow's UI on loopback until interrupted, and pass `ready` the links. A server has its own UI."""
    if store.is_server:
        ready(find_links(store, experiment))
        return
    port = _find_port(port)
    links = find_links(store, experiment, port)
    command = [sys.executable, "-P", "-m", "mlflow", "server"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    if store.database:
        command += ["--default-artifact-root", artifact_root(store.database).as_uri(), "--no-serve-artifacts"]
    # Other users cannot read a password in the environment. The job runner would take gigabytes.
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryFile() as log:
        server = Guarded(start_session(command, env=os.environ | settings, stdout=log, stderr=log))
        try:
            deadline = time.monotonic() + _START_SECONDS
            while server.process.poll() is None and time.monotonic() < deadline:
                if _is_healthy(port):
                    ready(links)
                    server.process.wait()
                time.sleep(0.2)
            log.seek(0)
            output = " ".join(log.read().decode(errors="replace").strip().splitlines()[-3:])
            raise TrackingError(redact(f"The MLflow UI stopped or did not start: {output}", store.uri))
        finally:
            server.end()


def _find_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else range(UI_PORT, UI_PORT + 20):
        with suppress(OSError), socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(("127.0.0.1", port))
            return port
    raise BadInput(f"Port {wanted or UI_PORT} is in use. Choose another with --port.")


def _is_healthy(port: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/health", timeout=2):
        return True
    return False
