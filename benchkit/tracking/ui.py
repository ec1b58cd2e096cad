"""MLflow's UI: the saved views that give its table of runs our columns, the links into it, and its server.

A view is a tag of the experiment. That is no public API, so nothing else depends on one. The UI skips a
view if its link has a filter or an order too, so a link holds either the view or those.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from benchkit._utils.machine import Guarded
from benchkit._utils.notices import redact, strip_credentials
from benchkit.protocols import BadInput
from benchkit.reports.findings import Findings
from benchkit.tracking import layout
from benchkit.tracking.errors import TrackingError, retry_on_conflict
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, NAME_TAG, ROW_TAG, SUMMARY_TAG, filter_tags
from benchkit.tracking.store import UI_PORT, Store, artifact_root, read_pages

if TYPE_CHECKING:
    from mlflow import MlflowClient

MAX_LEADERBOARDS = 100  # MLflow reads all of an experiment's tags for each page and each new run
_VIEW_TAG, _LEADERBOARD = "mlflow.sharedViewState.", "benchkit-leaderboard-"
_PREVIEW = {"isPreview": "true"}  # or the browser would keep the link's filter for every later visit
_START_SECONDS = 180
_EXPERIMENTS_PER_SEARCH = 100  # the most that some servers take
# The first columns of a standing, with their widths in pixels. The decision's limits stand right beside it.
_TEST_COLUMNS = {
    "score": 65,
    "difference": 95,
    "decision": 95,
    "caveat": 150,
    "holds": 170,
    "adjusted p": 95,
    "test": 80,
}
_LATER_COLUMNS = ("interval", "needs", "Wilcoxon p", "time", "memory", "metric")


def _make_view(
    query: str, order: str, ascending: bool, name_width: int, tags: dict[str, int], params: dict[str, int]
) -> dict[str, Any]:
    """Return a view's state. `tags` and `params` give the columns in order, with their widths in pixels."""
    widths = {"attributes.`Run Name`": name_width, "runDateAndNestInfo": 40}  # Created cannot be hidden
    widths |= {f"tags.`{key}`": width for key, width in tags.items()}
    widths |= {f"params.`{key}`": width for key, width in params.items()}
    return {
        "searchFilter": query,
        "orderByKey": order,
        "orderByAsc": ascending,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }


_OVERVIEWS = {
    "comparisons": _make_view(
        filter_tags({KIND_TAG: "summary"}),
        "attributes.start_time",
        ascending=False,
        name_width=290,
        tags={"outcome": 340, "caveat": 220, "holds": 220, "top score": 220, "metric": 170},
        params={"scenario": 110, "dataset": 300, "methods": 300},
    ),
    "methods": _make_view(
        filter_tags({KIND_TAG: "method"}),
        "params.`method`",
        ascending=True,
        name_width=260,
        tags={NAME_TAG: 190} | _TEST_COLUMNS | {"reference": 95, "metric": 150},
        params={"dataset": 200},
    ),
}


def make_leaderboard(findings: Findings, summary_key: str) -> dict[str, Any]:
    """Return the view of one comparison's methods, with columns as wide as their cells."""

    def fit(texts: Iterable[str], least: int = 70, padding: int = 25) -> int:
        return min(340, max([least, *(padding + 7 * len(text) for text in texts)]))

    rows, several = layout.method_runs(findings), len(findings.datasets) > 1
    columns = [*_TEST_COLUMNS, *_LATER_COLUMNS]
    cells = {key: [row.extra_tags[key] for row in rows if key in row.extra_tags] for key in columns}
    return _make_view(
        _filter_rows(summary_key),
        # Scores on different data sets do not compare, so each set has a block of its own.
        f"tags.`{ROW_TAG}`" if several else f"metrics.`{layout.STANDING_METRICS['score']}`",
        ascending=several or not findings.higher_is_better(findings.datasets[0].tested[0]),
        name_width=fit((row.name for row in rows), 130, padding=45),
        tags={key: fit([key, *texts]) for key, texts in cells.items() if texts} | {NAME_TAG: 250},
        params={key: fit((row.params[key] for row in rows), 90) for key in ("method", "dataset")},
    )


def _filter_rows(summary_key: str) -> str:
    return f"{filter_tags({SUMMARY_TAG: summary_key})} and tags.`{KIND_TAG}` != 'summary'"


def save_views(client: "MlflowClient", experiment_id: str, summary_key: str, findings: Findings) -> set[str]:
    """Add the missing views, remove the oldest leaderboards, and return the keys of the experiment's tags."""
    from mlflow.exceptions import MlflowException

    tags, now = client.get_experiment(experiment_id).tags, int(time.time() * 1000)
    # Only a view with a name enters the UI's menu, which holds 40: leaderboards would crowd out the user's.
    views = {
        f"{_VIEW_TAG}benchkit-{name}": state | {"name": name.capitalize(), "state": json.dumps(state)}
        for name, state in _OVERVIEWS.items()
    }
    views[_VIEW_TAG + _LEADERBOARD + summary_key] = make_leaderboard(findings, summary_key)
    older = [key for key in tags if key.startswith(_VIEW_TAG + _LEADERBOARD) and key not in views]
    older.sort(key=lambda key: _read_creation_time(tags[key]), reverse=True)
    saved = set(tags)
    # A server may refuse such tags, or be too old to remove one. The runs matter more.
    with suppress(MlflowException):
        for key in views.keys() - saved:
            view = json.dumps(views[key] | {"createdAt": now})
            retry_on_conflict(client.set_experiment_tag, experiment_id, key, view)
            saved.add(key)
        for key in older[MAX_LEADERBOARDS - 1 :]:
            client.delete_experiment_tag(experiment_id, key)
    return saved


def _read_creation_time(view: str) -> float:
    try:
        return float(json.loads(view)["createdAt"])
    except (ValueError, LookupError, TypeError):
        return 0


@dataclass(frozen=True)
class Links:
    """The links to one experiment's pages."""

    store: Store
    experiment_id: str
    experiment_tags: Container[str]
    port: int = UI_PORT

    def to_overviews(self) -> dict[str, str]:
        """Link to all runs, and to the views of all comparisons and all methods."""
        views = {name: link for name in _OVERVIEWS if (link := self._to_view(f"benchkit-{name}"))}
        # The filter is empty, since the browser remembers the last one.
        return {"runs": self._to_runs(searchFilter="", compareRunsMode="TABLE")} | views

    def to_comparison(self, run_id: str, tags: Mapping[str, str]) -> dict[str, str]:
        """Link to a comparison's leaderboard, report and curves, given its summary run's id and tags."""
        links = {}
        if summary_key := tags.get(SUMMARY_TAG):
            links["leaderboard"] = self._to_view(_LEADERBOARD + summary_key) or self.to_rows(summary_key)
        methods = filter_tags({COMPARISON_TAG: tags[COMPARISON_TAG], KIND_TAG: "method"})
        return links | {
            "report": self._to_runs(f"/{run_id}/artifacts/report.html"),
            "curves": self._to_runs(searchFilter=methods, compareRunsMode="CHART", **_PREVIEW),
        }

    def to_rows(self, summary_key: str) -> str:
        """Link to the leaderboard's runs in its order, without its view."""
        order = {"orderByKey": f"tags.`{ROW_TAG}`", "orderByAsc": "true"}
        return self._to_runs(searchFilter=_filter_rows(summary_key), **order, **_PREVIEW)

    def _to_view(self, key: str) -> str | None:
        return self._to_runs(viewStateShareKey=key) if _VIEW_TAG + key in self.experiment_tags else None

    def _to_runs(self, page: str = "", **query: str) -> str:
        return _link(self.store, self.port, f"experiments/{self.experiment_id}/runs{page}", **query)


def _link(store: Store, port: int, route: str, **query: str) -> str:
    base = strip_credentials(store.uri).rstrip("/") if store.is_server else f"http://127.0.0.1:{port}"
    # Without the workflow type, a fresh browser opens on tracing, with no runs in view.
    return f"{base}/#/{route}?{urlencode(query | {'workflowType': 'machine_learning'}, quote_via=quote)}"


def write_menu(links: Mapping[str, str]) -> str:
    """Return the links as Markdown, relative so that they hold on any port."""
    return " · ".join(f"[{name.capitalize()}]({link[link.index('#/') :]})" for name, link in links.items())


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
    return links.to_overviews() | links.to_comparison(latest.info.run_id, latest.data.tags)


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
        server = Guarded(command, env=os.environ | settings, stdout=log, stderr=subprocess.STDOUT)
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
