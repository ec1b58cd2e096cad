"""The tables that the terminal, the HTML page and the Markdown page all show."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from benchkit._utils.notices import count_noun, format_bytes, format_shots, format_shots_list, join_words
from benchkit.protocols import Shots
from benchkit.reports.design import describe_units
from benchkit.reports.findings import COST_FORMATS, MISSING, Findings, format_p
from benchkit.results.analysis import Contrast, Difference, ShotsTest
from benchkit.results.run import DatasetRecord


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # a cell may hold several lines
    note: str = ""
    labels: int = 1  # how many leading columns are text, not numbers
    tones: dict[tuple[int, int], str] = field(default_factory=dict)  # "better" or "worse", by row and column

    fonts: dict[tuple[int, int], str] = field(default_factory=dict)  # "bold" or "italic", likewise
    groups: Sequence[str] = ()  # a header above the header, with an entry per column
    sections: dict[int, str] = field(default_factory=dict)  # a heading, by the row that it stands before

    def list_spans(self) -> list[tuple[str, int]]:
        """Each group, with its number of columns."""
        return [(name, len(list(own))) for name, own in itertools.groupby(self.groups)]

    def fit_width(self, characters: int) -> "Table":
        """With its columns as rows, if it is too wide and that makes it narrower."""

        def measure(rows: Sequence[Sequence[str]]) -> int:
            return sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True)) - 2

        rows = [self.header, *self.rows]
        header, *turned = zip(*rows, strict=True)
        if measure(rows) <= max(characters, measure([header, *turned])):
            return self
        return Table(self.title, ["" if header[0] == "method" else header[0], *header[1:]], turned, self.note)


def tabulate_scores(findings: Findings, dataset: DatasetRecord, metric: str) -> Table:
    columns = {format_shots(shots): (metric, shots) for shots in dataset.shots}
    secondary = "" if metric == dataset.tested[0] else ", secondary"
    title = f"{findings.format_metric(metric)} on {dataset.label}{secondary}"
    return _tabulate_columns(findings, dataset, title, columns)


def list_score_tables(findings: Findings, dataset: DatasetRecord) -> list[Table]:
    """One per metric or, where that makes fewer than half as many, one per number of shots."""
    metrics = dataset.tested
    if len(metrics) <= max(3, 2 * len(dataset.shots)):
        return [tabulate_scores(findings, dataset, metric) for metric in metrics]
    in_percent = all(map(findings.is_percent, metrics))
    names = {metric: metric if in_percent else findings.format_metric(metric) for metric in metrics}
    lower = [metric for metric in metrics if in_percent and not findings.higher_is_better(metric)]
    hint = f"; lower is better for {join_words(lower)}" if lower else ""
    return [
        _tabulate_columns(
            findings,
            dataset,
            f"Scores{' (%)' * in_percent} on {dataset.label}, {format_shots(shots)}. "
            f"The verdict is on {metrics[0]}{hint}",
            {name: (metric, shots) for metric, name in names.items()},
        )
        for shots in dataset.shots
    ]


def _tabulate_columns(
    findings: Findings, dataset: DatasetRecord, title: str, columns: Mapping[str, tuple[str, Shots]]
) -> Table:
    rows, tones = [], {}
    for row, method in enumerate(findings.methods):
        cells = [findings.format_method(method, remarks=True)]
        for column, (metric, shots) in enumerate(columns.values(), start=1):
            score = findings.get_score(dataset, metric, shots, method)
            cell = findings.format_score(score)
            if 0 < score.n < findings.count_units(dataset, shots):
                cell = f"(n={score.n}) {cell}"
            test = findings.get_test(dataset, metric, shots, method)
            if test and test.better:
                tones[row, column] = "better" if test.better == method else "worse"
            cells.append(f"{cell}{'*' if (row, column) in tones else ' '}")
        rows.append(cells)
    return Table(title, ["method", *(f"{name} " for name in columns)], rows, tones=tones)


def write_legend(findings: Findings) -> str:
    units = join_words(
        dict.fromkeys(describe_units(findings, dataset) for dataset in findings.datasets), "or"
    )
    several = any(max(one.counts) > 1 for one in findings.analysis.units)
    legend = (
        f"Mean ± {findings.confidence} interval over {units}." if several else f"{units} gives no interval."
    )
    if len(findings.methods) > 1:
        corrected = "adjusted" if findings.question.family == "overall" else "Holm-corrected"
        legend += (
            f" * differs from {findings.reference} (exact Wilcoxon test, "
            f"{corrected} p < {findings.question.level:g})."
        )
    return legend


def format_record(test: Difference) -> str:
    return f"{test.wins}/{test.ties}/{test.losses}"


def format_corrected_p(test: Contrast) -> str:
    return format_p(test.p_adjusted if isinstance(test, ShotsTest) else test.p_holm) + (
        "*" if test.better else " "
    )


def explain_tests(findings: Findings, metric: str) -> str:
    unit = ", in points" if findings.is_percent(metric) else ""
    return (
        f"Differences are the first method minus the second{unit}. "
        "W/T/L counts the first one's wins, ties and losses."
    )


def tabulate_tests(findings: Findings, dataset: DatasetRecord, metric: str, *, full: bool) -> Table:
    order = findings.methods.index
    rows = []
    for test in sorted(findings.get_tests(dataset, metric), key=lambda test: (order(test.a), order(test.b))):
        row = [
            findings.format_pair(test.a, test.b),
            str(test.shots),
            findings.format_difference(metric, test.difference),
        ]
        row += [
            findings.format_span(metric, test.ci_low, test.ci_high),
            format_record(test),
            format_corrected_p(test),
        ]
        if full:
            row += [format_p(test.p), findings.format_span(metric, test.corrected_low, test.corrected_high)]
            row += [str(test.dropped)]
        rows.append(row)
    header = ["pair", "shots", "diff.", f"{findings.confidence} interval", "W/T/L"]
    header.append("adj. p " if findings.question.family == "overall" else "Holm p ")
    note = explain_tests(findings, metric)
    if full:
        header += ["raw p", "Nadeau-Bengio", "dropped"]
        note += (
            " The Nadeau-Bengio interval is widened for the rows that splits share; "
            "use it to speak of fresh data."
        )
    return Table(f"Tests of {metric} on {dataset.label}", header, rows, note)


def tabulate_pair_matrix(findings: Findings, dataset: DatasetRecord, metric: str) -> Table:
    by_pair: dict[tuple[str, str], list[ShotsTest]] = defaultdict(list)
    for test in findings.get_tests(dataset, metric):
        by_pair[test.a, test.b].append(test)
    rows, tones = [], {}
    for row, ((a, b), pair) in enumerate(by_pair.items()):
        rows.append([findings.format_pair(a, b, "\nvs ")])
        for column, test in enumerate(pair, start=1):
            lines = [
                findings.format_difference(metric, test.difference),
                findings.format_span(metric, test.ci_low, test.ci_high),
            ]
            rows[-1].append(
                "\n".join([*lines, format_record(test), f"p {format_corrected_p(test).strip()}"])
                if test.n
                else MISSING
            )
            if test.better:
                tones[row, column] = "better" if test.better == a else "worse"
    corrected = f"after Holm's correction over the family of {count_noun(len(rows), 'pair')} in its column"
    if findings.question.family == "overall":
        corrected = "adjusted together with all other tests of this metric"
    note = (
        f"Each cell: the difference, its {findings.confidence} interval, W/T/L, and p {corrected}. "
        f"{explain_tests(findings, metric)} Blue: the first is significantly better; orange: worse."
    )
    return Table(
        f"Tests at each number of shots: {metric}",
        ["pair", *map(format_shots, dataset.shots)],
        rows,
        note,
        tones=tones,
    )


def tabulate_costs(findings: Findings, dataset: DatasetRecord) -> Table:
    rows = [[findings.format_method(method)] for method in findings.methods]
    for (role, show), (method, row) in itertools.product(
        COST_FORMATS.items(), zip(findings.methods, rows, strict=True)
    ):
        cost = findings.average_shots(dataset, findings.get_metric(dataset, role), method)
        row.append(MISSING if cost is None else show(cost))
    rows = rows if any(findings.get_metric(dataset, role) for role in COST_FORMATS) else []
    note = "Memory is what is kept of a source or between stages, and not the size of the model."
    is_puzzling = all(row[-1] == format_bytes(0) for row in rows)
    return Table(
        f"Cost per trial on {dataset.label}", ["method", "fit time", "memory kept"], rows, note * is_puzzling
    )


def tabulate_hardest(findings: Findings, dataset: DatasetRecord) -> Table:
    entries = [entry for entry in findings.analysis.hardest if entry.dataset == dataset.label]
    rows = []
    for entry in entries:
        recall = entry.recall
        best = max(recall, key=recall.__getitem__)
        own = f"{100 * recall[findings.reference]:.1f}" if findings.reference in recall else MISSING
        mean = 100 * sum(recall.values()) / len(recall)
        rows.append(
            [entry.name, f"{mean:.1f}", own, f"{findings.format_method(best)} ({100 * recall[best]:.1f})"]
        )
    when = format_shots_list(dataset.shots[:1]) + ", after the last stage" * bool(findings.analysis.stages)
    note = f"Recall of a class, or balanced accuracy of a task, in per cent {when}."
    return Table(
        "Hardest classes or tasks",
        ["class or task", "all methods", findings.format_method(findings.reference), "best"],
        rows,
        note,
    )


def tabulate_chosen(findings: Findings, dataset: DatasetRecord) -> Table:
    rows = []
    for method in findings.methods:
        for entry in findings.analysis.chosen:
            if (entry.dataset, entry.method) == (dataset.label, method):
                values = entry.values
                total = sum(value.trials for value in values)
                shown = [
                    f"{_format_setting(value.value)} ({value.trials / total:.0%})" for value in values[:3]
                ]
                edge = sum(value.trials for value in values if value.at_edge)
                warning = f"{edge} of {count_noun(total, 'trial')} at the edge of the grid" if edge else ""
                rows.append(
                    [
                        findings.format_method(method),
                        entry.parameter,
                        ", ".join(shown + ["…"] * (len(values) > 3)),
                        warning,
                    ]
                )
    note = "At the edge of a grid, a better value may lie beyond it." if any(row[-1] for row in rows) else ""
    if tuned := [
        f"{findings.format_method(one.label)} {one.candidates}"
        for one in findings.run.methods
        if one.candidates
    ]:
        note = f"Candidates in each trial: {', '.join(tuned)}. {note}".strip()
    tones = {(index, 3): "worse" for index, row in enumerate(rows) if row[-1]}
    return Table(
        "Chosen hyperparameters", ["method", "parameter", "commonest values", "warning"], rows, note, 4, tones
    )


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_setting, value[:6]))}{', …' * (len(value) > 6)}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def tabulate_published(findings: Findings, dataset: DatasetRecord) -> Table:
    by_target = {
        (one.dataset, one.metric, one.shots, one.method, one.target): one for one in findings.analysis.targets
    }
    figures = [
        one
        for one in (findings.run.experiment.published if findings.run.experiment else ())
        if one.dataset == dataset.label and one.method in findings.methods
        if one.shots in dataset.shots and one.metric in dataset.metrics
    ]
    # A mean over some of the paper's targets is not its mean.
    has_all = {one.target for one in figures} <= {None, *(key[-1] for key in by_target)}
    is_fine = any(one.target and round(one.value, 3) != round(one.value, 4) for one in figures)
    rows = []
    for figure in figures:
        method, shots, metric, target = figure.method, figure.shots, figure.metric, figure.target
        name, published = findings.format_method(method), findings.format_number(metric, figure.value)
        if target is None and has_all:
            score = findings.get_score(dataset, metric, shots, method)
            name += ", mean" * any(one.target for one in figures)
            mean, ours = score.mean, findings.format_score(score)
        elif target and (own := by_target.get((dataset.label, metric, shots, method, target))):
            name, mean, ours = f"{name}, {target}", own.mean, findings.format_number(metric, own.mean)
        else:
            continue
        if is_fine and findings.is_percent(metric) and mean is not None:  # to the paper's two decimals
            ours, published = f"{100 * mean:.2f}", f"{100 * figure.value:.2f}"
        rows.append([name, str(shots), ours, published])
    return Table(f"Beside the paper, on {dataset.label}", ["method", "shots", "ours", "published"], rows)
