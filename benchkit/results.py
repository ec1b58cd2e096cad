"""What a comparison returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from benchkit.reports import document, html, tables, terminal
from benchkit.reports.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    folder: Path
    summary: dict[str, Any]  # as in summary.json
    trials: pd.DataFrame  # as in trials.csv
    links: dict[str, str] = field(default_factory=dict)  # into the MLflow UI: "report" and "curves"
    tracking_error: str | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """A row per data set, metric, shots and method."""
        return pd.DataFrame(self.summary["scores"])

    @property
    def tests(self) -> pd.DataFrame:
        """A row per data set, metric, shots and tested pair."""
        return pd.DataFrame(self.summary["tests"])

    @property
    def verdict(self) -> str:
        return " ".join(self.summary["verdict"])

    @property
    def ok(self) -> bool:
        """Whether every trial ran, every metric could be computed, and the logging worked."""
        return not (self.summary["trials"]["failed"] or self.summary["broken_metrics"] or self.tracking_error)

    def figures(self) -> dict[str, Figure]:
        """The report's plots, newly drawn, by the names of their files."""
        from benchkit.reports import plots

        with plots.styled():
            return dict(plots.draw(Findings(self.summary)))

    def __repr__(self) -> str:
        return terminal.render(Findings(self.summary))

    def _repr_html_(self) -> str:
        findings = Findings(self.summary)
        blocks: list[document.Block] = [document.Points(self.summary["verdict"])]
        blocks += [tables.scores(findings, dataset, dataset["tested"][0]) for dataset in findings.datasets]
        return html.render([*blocks, document.Text(tables.scores_legend(findings))], {}, None)
