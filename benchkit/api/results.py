"""What a comparison returns."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from benchkit.protocols import BadInput
from benchkit.reports import document, html, paper_table, terminal
from benchkit.reports.findings import Findings, Part
from benchkit.reports.sweeps import find_swept
from benchkit.reports.verdict import write_verdict
from benchkit.results import predictions
from benchkit.results.run import Run
from benchkit.results.summary import parse_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A comparison's results. They print as the command prints them, and show as tables in a notebook.

    Attributes
    ----------
    folder : Path or None
        None for a merge or an import that `load` made.
    summary : dict
        As in ``summary.json``.
    trials : DataFrame
        As in ``trials.csv``.
    links : dict of str to str
        Into the MLflow UI: "leaderboard", "report" and "curves".
    tracking_error : str or None
        Why the logging failed, if it did.
    """

    folder: Path | None
    summary: dict[str, Any]
    trials: pd.DataFrame
    links: dict[str, str] = field(default_factory=dict)
    tracking_error: str | None = None
    _run: Run | None = field(default=None, kw_only=True)  # for the tables that the summary lacks
    _part: Part | None = field(default=None, kw_only=True)  # what the tables and figures show

    @property
    def scores(self) -> pd.DataFrame:
        """A row per data set, metric, shots and method, with a column for each swept parameter.

        A parameter whose name is taken by another column is called ``method.NAME`` or ``dataset.NAME``.
        """
        scores, run = pd.DataFrame(self.summary["scores"]), parse_summary(self.summary, self.trials)[0]
        for kind, origins in (("method", run.methods), ("dataset", run.datasets)):
            if swept := find_swept(origins):
                columns = pd.DataFrame.from_dict(swept, orient="index")
                columns.columns = [f"{kind}.{name}" if name in scores else name for name in columns]
                scores = scores.join(columns, on=kind)
        return scores

    @property
    def overall(self) -> pd.DataFrame:
        """The headline tests: a row per data set, metric and tested pair, with its decision."""
        return pd.DataFrame(self.summary.get("overall", []))

    @property
    def tests(self) -> pd.DataFrame:
        """A row per data set, metric, shots and tested pair."""
        return pd.DataFrame(self.summary["tests"])

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per prediction: `dataset, method, split, target, shots, row, label, predicted`.

        `row` is numbered as by `splits`. Where trials have several stages or episodes there is also `step`,
        and where they have tasks, `task`.
        """
        if not (self._run and self._run.predictions):
            raise BadInput(
                "These results hold no predictions. Imported scores, MLflow runs and folders of "
                "formats 1 and 2 have none. Run the comparison again, or load its own folder."
            )
        return predictions.make_frame(self._run.predictions)

    @property
    def stages(self) -> pd.DataFrame:
        """Where classes came in stages: a row per data set, shots, method and stage."""
        return pd.DataFrame(self.summary.get("stages", []))

    @property
    def table(self) -> pd.DataFrame:
        """The paper's table, in the units and under the names shown. Its caption is ``attrs["caption"]``."""
        return paper_table.make_frame(self._parse(), "value")

    @property
    def standings(self) -> pd.DataFrame:
        """Each cell of `table` against its column's best.

        "best" and "not behind" are printed in bold, but for the rank. The others are "behind", "untested"
        and "left out".
        """
        return paper_table.make_frame(self._parse(), "standing")

    @property
    def names(self) -> dict[str, dict[str, str]]:
        """Under "methods" and "datasets": the name shown for each label of the other tables."""
        return asdict(self._parse().names)

    @property
    def verdict(self) -> str:
        """The answer, in plain words."""
        return " ".join(write_verdict(self._parse()) if self._part else self.summary["verdict"])

    @property
    def ok(self) -> bool:
        """Whether every trial ran, every metric could be computed, and the logging worked."""
        run = self._parse().run
        return not (run.trials.failed or run.broken_metrics or self.tracking_error)

    def figures(self) -> dict[str, Figure]:
        """Draw the report's plots anew.

        Returns
        -------
        dict of str to matplotlib.figure.Figure
            By the names of their files.
        """
        from benchkit.reports import plots

        with plots.use_style():
            return {name: draw() for name, draw in plots.list_figures(self._parse()).items()}

    def _parse(self) -> Findings:
        return Findings(*parse_summary(self.summary, self.trials), self._part)

    def __repr__(self) -> str:
        return terminal.render(document.list_terminal_blocks(self._parse()))

    def _repr_html_(self) -> str:
        return html.render(document.list_terminal_blocks(self._parse()), {}, None)
