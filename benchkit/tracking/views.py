"""Saved views, which give MLflow's table of runs its columns, and the links into the UI.

A view is an experiment's tag. That is no public API, so nothing else depends on one. The UI skips a view
if its link has a filter or an order too, so a link holds either the view or those.
"""

import json
import time
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from benchkit.reports.findings import Findings
from benchkit.tracking.errors import retry_on_conflict
from benchkit.tracking.layout import COMPARISON_TAG, KIND_TAG, NAME_TAG, ROW_TAG, SUMMARY_TAG
from benchkit.tracking.standings import SCORE, list_standings
from benchkit.tracking.store import UI_PORT, Store

if TYPE_CHECKING:
    from mlflow import MlflowClient

MOST_LEADERBOARDS = 100  # MLflow reads all of an experiment's tags for each page and each new run
_TAG = "mlflow.sharedViewState."
_LEADERBOARD = "benchkit-leaderboard-"
_RUN_NAME, _CREATED = "attributes.`Run Name`", "runDateAndNestInfo"
_PREVIEW = {"isPreview": "true"}  # or the browser would keep the link's filter for every later visit
_ICON = 40  # Created cannot be hidden, but it can shrink to its icon


def _tag_columns(widths: Mapping[str, int]) -> dict[str, int]:
    return {f"tags.`{key}`": width for key, width in widths.items()}


def _compose(query: str, order: str, ascending: bool, widths: Mapping[str, int]) -> dict[str, Any]:
    """The columns stand in the order of their widths, which are in pixels."""
    return {
        "searchFilter": query,
        "orderByKey": order,
        "orderByAsc": ascending,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": dict(widths),
    }


def _fit(texts: Iterable[str], least: int, beside: int = 25) -> int:
    return min(340, max([least, *(beside + 7 * len(text) for text in texts)]))


_TEST = {"score": 65, "difference": 95, "decision": 95, "adjusted p": 95}
_OVERVIEWS = {
    "comparisons": _compose(
        f"tags.`{KIND_TAG}` = 'summary'",
        "attributes.start_time",
        False,
        {_RUN_NAME: 290, _CREATED: _ICON}
        | _tag_columns({"outcome": 340, "top score": 220, "metric": 170})
        | {"params.`scenario`": 110, "params.`dataset`": 300, "params.`methods`": 300},
    ),
    "methods": _compose(
        f"tags.`{KIND_TAG}` = 'method'",
        "params.`method`",
        True,
        {_RUN_NAME: 260, _CREATED: _ICON}
        | _tag_columns({NAME_TAG: 190} | _TEST | {"reference": 95, "metric": 150, "caveat": 150})
        | {"params.`dataset`": 200},
    ),
}


def _compose_leaderboard(findings: Findings, summary: str) -> dict[str, Any]:
    rows, several = list_standings(findings), len(findings.datasets) > 1
    least = _TEST | {"caveat": 70, "time": 70, "memory": 80, "metric": 70}
    cells = {key: [row.tags[key] for row in rows if key in row.tags] for key in least}
    names = (row.method + f" on {row.dataset.label}" * several for row in rows)
    return _compose(
        _select_rows(summary),
        # Scores on different data sets do not compare, so each set has a block of its own.
        f"tags.`{ROW_TAG}`" if several else f"metrics.`{SCORE}`",
        several or not findings.higher_is_better(findings.datasets[0].tested[0]),
        {_RUN_NAME: _fit(names, 130, beside=45), _CREATED: _ICON}
        | _tag_columns({key: _fit(texts, least[key]) for key, texts in cells.items() if texts})
        | {"params.`method`": _fit(findings.methods, 90)}
        | {"params.`dataset`": _fit((one.label for one in findings.datasets), 90)}
        | _tag_columns({NAME_TAG: 250}),
    )


def _select_rows(summary: str) -> str:
    return f"tags.`{SUMMARY_TAG}` = '{summary}' and tags.`{KIND_TAG}` != 'summary'"


def save(client: "MlflowClient", experiment_id: str, summary: str, findings: Findings) -> set[str]:
    """Adds the views that are missing, and removes the oldest leaderboards. Returns the experiment's tags."""
    from mlflow.exceptions import MlflowException

    tags, now = client.get_experiment(experiment_id).tags, int(time.time() * 1000)
    # Only a view with a name enters the UI's menu, which holds 40: leaderboards would crowd out the user's.
    views = {
        f"{_TAG}benchkit-{name}": state | {"name": name.capitalize(), "state": json.dumps(state)}
        for name, state in _OVERVIEWS.items()
    }
    views[_TAG + _LEADERBOARD + summary] = _compose_leaderboard(findings, summary)
    others = [key for key in tags if key.startswith(_TAG + _LEADERBOARD) and key not in views]
    others.sort(key=lambda key: _read_time(tags[key]), reverse=True)
    held = set(tags)
    # A server may refuse such tags, or be too old to remove one. The runs matter more.
    with suppress(MlflowException):
        for key in views.keys() - held:
            view = json.dumps(views[key] | {"createdAt": now})
            retry_on_conflict(client.set_experiment_tag, experiment_id, key, view)
            held.add(key)
        for key in others[MOST_LEADERBOARDS - 1 :]:
            client.delete_experiment_tag(experiment_id, key)
    return held


def _read_time(view: str) -> float:
    try:
        return float(json.loads(view)["createdAt"])
    except (ValueError, LookupError, TypeError):
        return 0


@dataclass(frozen=True)
class Links:
    store: Store
    experiment_id: str
    experiment_tags: Container[str]
    port: int = UI_PORT

    def to_overviews(self) -> dict[str, str]:
        found = {name: link for name in _OVERVIEWS if (link := self._to_view(f"benchkit-{name}"))}
        # An empty filter, since the browser remembers the last one.
        return {"runs": self._to_runs(searchFilter="", compareRunsMode="TABLE")} | found

    def to_comparison(self, run_id: str, tags: Mapping[str, str]) -> dict[str, str]:
        """From a summary run's id and tags."""
        found = {}
        if summary := tags.get(SUMMARY_TAG):
            found["leaderboard"] = self._to_view(_LEADERBOARD + summary) or self.to_rows(summary)
        methods = f"tags.`{COMPARISON_TAG}` = '{tags[COMPARISON_TAG]}' and tags.`{KIND_TAG}` = 'method'"
        return found | {
            "report": self._to_runs(f"/{run_id}/artifacts/report.html"),
            "curves": self._to_runs(searchFilter=methods, compareRunsMode="CHART", **_PREVIEW),
        }

    def to_rows(self, summary: str) -> str:
        """The leaderboard's runs in its order, with no need of the view."""
        order = f"tags.`{ROW_TAG}`"
        return self._to_runs(
            searchFilter=_select_rows(summary), orderByKey=order, orderByAsc="true", **_PREVIEW
        )

    def _to_view(self, key: str) -> str | None:
        return self._to_runs(viewStateShareKey=key) if _TAG + key in self.experiment_tags else None

    def _to_runs(self, page: str = "", **query: str) -> str:
        return self.store.link(f"experiments/{self.experiment_id}/runs{page}", self.port, **query)
