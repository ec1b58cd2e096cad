"""The figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchkit._utils.notices import format_shots
from benchkit.reports.document import name_figure
from benchkit.reports.findings import COST_FORMATS, Findings
from benchkit.reports.plots import backend  # noqa: F401  (before all that imports matplotlib)
from benchkit.reports.plots.scores import (
    draw_cost,
    draw_curves,
    draw_matrices,
    draw_old_against_new,
    draw_stages,
    draw_sweep,
)
from benchkit.reports.plots.style import encode_figure, use_style
from benchkit.reports.plots.verdicts import draw_differences, draw_ranks
from benchkit.reports.sweeps import list_sweeps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["draw_figures", "encode_figure", "use_style"]


def draw_figures(findings: Findings) -> Iterator[tuple[str, "Figure"]]:
    """Yield each figure with its name. Call this within `use_style`."""
    if any(test.n for test in findings.list_headlines()) and not findings.has_one_score_per_dataset:
        yield "differences", draw_differences(findings)
    for dataset in findings.datasets:
        yield name_figure("curves", findings, dataset), draw_curves(findings, dataset)
        if (old := findings.get_metric(dataset, "old")) and (new := findings.get_metric(dataset, "new")):
            yield (
                name_figure("old-new", findings, dataset),
                draw_old_against_new(findings, dataset, (old, new)),
            )
        for shots in dataset.shots:
            every = findings.list_stages(dataset, shots)
            if stages := {method: every[method] for method in findings.methods if method in every}:
                title = f"{findings.name_dataset(dataset.label)}, {format_shots(shots)}"
                yield name_figure(f"stages-{shots}", findings, dataset), draw_stages(findings, stages, title)
                yield (
                    name_figure(f"matrices-{shots}", findings, dataset),
                    draw_matrices(findings, stages, title),
                )
        if any(findings.get_metric(dataset, role) for role in COST_FORMATS):
            yield name_figure("cost", findings, dataset), draw_cost(findings, dataset)
    for sweep in list_sweeps(findings):
        yield sweep.name, draw_sweep(findings, sweep)
    for entry in findings.analysis.across:
        yield f"ranks-{entry.shots}", draw_ranks(findings, entry)
