"""The headline differences, and the ranks over data sets."""

import itertools
import textwrap

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchkit._utils.notices import escape_controls, format_shots
from benchkit.reports.findings import Findings
from benchkit.reports.plots.style import COLOURS, WIDTH, fold, fold_apart
from benchkit.reports.verdict import describe_scopes, join_limits, list_limits, list_tested_across
from benchkit.results.analysis import Across, Headline

_MOST_LINES, _LINE = 72, 0.145  # of labels: in a column they fill a page's height. Inches
_LOOKS = {
    "better": (COLOURS[1], ">"),
    "worse": (COLOURS[2], "<"),
    "equivalent": (COLOURS[3], "s"),
    "undecided": ("#777777", "o"),
}


def _place_rows(findings: Findings, tests: list[Headline]) -> list[tuple[float, str, Headline | None]]:
    """Return each row's middle, in lines, and its label. Several data sets each get a heading."""
    entries: list[tuple[str, Headline | None]] = []
    for dataset, members in itertools.groupby(tests, lambda test: test.dataset):
        if len(findings.datasets) > 1:
            entries.append((findings.name_dataset(dataset), None))
        entries += [(findings.format_pair(test), test) for test in map(findings.orient, members)]
    labels = fold_apart([label for label, _ in entries], 30)
    heights = [label.count("\n") + 1 for label in labels]
    gap = min(0.7, max(0.0, (_MOST_LINES - sum(heights)) / len(heights)))
    ends = itertools.accumulate(height + gap for height in heights)
    return [
        (end - (height + gap) / 2, label, test)
        for end, height, label, (_, test) in zip(ends, heights, labels, entries, strict=True)
        if end < _MOST_LINES + 0.5
    ]


def draw_differences(findings: Findings) -> Figure:
    """Draw the headline differences, with their intervals, their decisions and the margin."""
    tests = [test for test in findings.list_headlines() if test.n]
    metric, factor = tests[0].metric, findings.scales[tests[0].metric].factor
    rows = _place_rows(findings, [test for test in tests if test.metric == metric])
    bottom = rows[-1][0] + rows[-1][1].count("\n") / 2 + 1
    # A figure is quoted without its caption.
    scope = describe_scopes(findings, tests) + join_limits(list_limits(findings, tests))
    scope = textwrap.fill(escape_controls(f"The decisions hold {scope}."), 62)
    figure = Figure((WIDTH, 1.1 + _LINE * (bottom + scope.count("\n"))), layout="constrained")
    figure.suptitle(scope, size=8)
    axes = figure.subplots()
    if margin := tests[0].margin:
        axes.axvspan(-factor * margin, factor * margin, color="#cfe3dc", zorder=0)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks([row[0] for row in rows], [row[1] for row in rows], size=8)
    for (place, _, test), label in zip(rows, axes.get_yticklabels(), strict=True):
        if test is None:
            label.set_fontweight("bold")
            continue
        middle, (colour, marker) = test.difference or 0, _LOOKS[test.decision]
        half = 0 if test.ci_high is None else test.ci_high - middle
        axes.errorbar(
            factor * middle, place, xerr=factor * half, color=colour, marker=marker, markersize=4.5, capsize=2
        )
        axes.text(1.02, place, test.decision, transform=axes.get_yaxis_transform(), va="center", size=8)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set_ylim(bottom, -0.2)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    rival = "the second" if findings.question.pairs == "all" else findings.name_method(findings.reference)
    figure.supxlabel(fold(f"{findings.format_metric(metric)}, minus that of {rival}", 52), size=9)
    if (shown := sum(test is not None for *_, test in rows)) < len(tests):
        axes.set_title(f"{shown} of {len(tests)} comparisons")
    return figure


def draw_ranks(findings: Findings, entry: Across) -> Figure:
    """Draw the critical-difference diagram of the mean ranks over the data sets."""
    ranks, groups = entry.mean_ranks, entry.groups if entry in list_tested_across(findings) else []
    order = list(ranks)
    labels = fold_apart(list(map(findings.format_method, order)), 26)
    height = 0.08 + 0.135 * max(label.count("\n") + 1 for label in labels)
    figure = Figure((WIDTH, 1.2 + height * len(order)), layout="constrained")
    axes, side = figure.subplots(1, 2, sharey=True, width_ratios=(12, min(12, 1.5 + 0.6 * len(groups))))
    axes.plot(list(ranks.values()), range(len(order)), "o", color=COLOURS[1])
    for place, rank in enumerate(ranks.values()):
        axes.annotate(f"{rank:.2f}", (rank, place), xytext=(7, -3), textcoords="offset points", size=8)
    axes.set_yticks(range(len(order)), labels, size=8)
    axes.set(
        xlim=(0.8, 1.2 * max(ranks.values()) + 0.5),
        ylim=(len(order) - 0.5, -0.5),
        xlabel="mean rank (1 is best)",
    )
    title = f"{findings.format_metric(entry.metric)}, {entry.n_independent} data sets"
    figure.suptitle(fold(f"{title}, {format_shots(entry.shots)}", 52), size=9.5)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for column, group in enumerate(groups):
        # Dots mark the members: groups from pairwise tests can skip a method in between.
        places = [order.index(name) for name in group]
        side.plot([column] * len(group), places, "-o", color="black", linewidth=2.5, markersize=5)
    side.set(xlim=(-0.7, len(groups) - 0.3), title="groups" if groups else "")
    side.axis("off")
    return figure
