"""The figures."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from benchkit.reports.document import name_figure
from benchkit.reports.findings import Findings
from benchkit.reports.plots import backend, scores, verdicts  # noqa: F401  (the back end comes first)
from benchkit.reports.plots.style import encode_figure, use_style
from benchkit.reports.sweeps import list_sweeps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["encode_figure", "list_figures", "use_style"]


def list_figures(findings: Findings) -> dict[str, Callable[[], "Figure"]]:
    """Return the function that draws each figure, by its name. Call them within `use_style`."""
    figures: dict[str, Callable[[], Figure]] = {}
    if any(test.n for test in findings.list_headlines()) and not findings.has_one_score_per_dataset:
        figures["differences"] = partial(verdicts.draw_differences, findings)
    for dataset in findings.datasets:
        for kind, draw in scores.list_dataset_figures(findings, dataset):
            figures[name_figure(kind, findings, dataset)] = draw
    for sweep in list_sweeps(findings):
        figures[sweep.name] = partial(scores.draw_sweep, findings, sweep)
    for entry in findings.analysis.across:
        figures[f"ranks-{entry.shots}"] = partial(verdicts.draw_ranks, findings, entry)
    return figures
