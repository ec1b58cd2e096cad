"""The figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchkit.reports.document import name_figure
from benchkit.reports.findings import Findings
from benchkit.reports.plots import backend, scores, verdicts  # noqa: F401  (the back end comes first)
from benchkit.reports.plots.style import encode_figure, use_style
from benchkit.reports.sweeps import list_sweeps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["draw_figures", "encode_figure", "use_style"]


def draw_figures(findings: Findings) -> Iterator[tuple[str, "Figure"]]:
    """Yield each figure with its name. Call this within `use_style`."""
    if any(test.n for test in findings.list_headlines()) and not findings.has_one_score_per_dataset:
        yield "differences", verdicts.draw_differences(findings)
    for dataset in findings.datasets:
        for kind, figure in scores.draw_dataset(findings, dataset):
            yield name_figure(kind, findings, dataset), figure
    for sweep in list_sweeps(findings):
        yield sweep.name, scores.draw_sweep(findings, sweep)
    for entry in findings.analysis.across:
        yield f"ranks-{entry.shots}", verdicts.draw_ranks(findings, entry)
