"""The tables of tests, costs, errors, hyperparameters and provenance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from benchkit._utils.notices import count_noun, format_shots, format_shots_list, sort_shots
from benchkit.protocols import Shots
from benchkit.reports.blocks import MISSING, Cell, Table
from benchkit.reports.breakdowns import ACCURACY, make_cell
from benchkit.reports.design import list_rules, name_tests
from benchkit.reports.findings import COST_FORMATS, Findings, format_p, get_half_width, get_winner
from benchkit.reports.verdict import count_across_families, describe_omissions, describe_scopes
from benchkit.results.analysis import Across, Contrast, Headline, ShotsTest
from benchkit.results.run import DatasetRecord, Origin

_COMMONEST = 3  # values of a hyperparameter that are shown
_LONGEST_LIST = 6  # entries of one such value


def describe_test(findings: Findings, test: Headline | Contrast, metric: str) -> dict[str, Cell]:
    """Return the columns that every table of tests has, by header, for an oriented test."""
    scale, decision = findings.scales[metric], Cell("untested")
    if winner := get_winner(test):
        decision = Cell("better", tone="better") if winner == test.a else Cell("worse", tone="worse")
    elif test.n:
        decision = Cell(test.decision if isinstance(test, Headline) else "undecided")
    adjusted = test.p_adjusted if isinstance(test, Headline | ShotsTest) else test.p_holm
    return {
        "decision": decision,
        "diff.": Cell(scale.format_difference(test.difference), test.difference),
        f"{findings.confidence} interval": Cell(scale.format_interval(test.ci_low, test.ci_high)),
        "W/T/L": Cell(f"{test.wins}/{test.ties}/{test.losses}"),
        "Wilcoxon p": Cell(format_p(test.p), test.p),
        "adj. p": Cell(format_p(adjusted), adjusted),
    }


def explain_tests(findings: Findings, tests: Sequence[Headline | ShotsTest]) -> str:
    """Say which of two p-values decides, and what each speaks of."""
    rules, holds = list_rules(tests), describe_scopes(findings, tests)
    if rules == ["wilcoxon"]:
        return f"Adj. p is Wilcoxon's, corrected for multiple comparisons. It holds {holds}."
    if not rules:
        return ""
    return (
        f"Adj. p decides: the {name_tests(tests)}, corrected for multiple comparisons. "
        "Wilcoxon's p is uncorrected, and speaks of these rows only."
    )


def tabulate_tests(findings: Findings, tests: Sequence[Headline | ShotsTest]) -> Table:
    """Make the table of one metric's headlines, or of its tests at each number of shots."""
    rows: list[dict[str, Cell]] = []
    starts: dict[str, int] = {}
    is_mixed = len(list_rules(tests)) > 1
    for test in map(findings.orient, tests):
        place = [findings.name_dataset(test.dataset)] if len(findings.datasets) > 1 else []
        if isinstance(test, ShotsTest) and len(findings.run.shots) > 1:
            place.append(format_shots(test.shots))
        starts.setdefault(", ".join(place), len(rows))
        row = {"method": Cell(findings.format_pair(test))} | describe_test(findings, test, test.metric)
        rows.append(row | ({"test": Cell(test.test)} if is_mixed else {}))
    if not rows:
        return Table("", [], [])
    rival = findings.format_method(findings.reference)
    pairs = "Each pair, first minus second" if findings.question.pairs == "all" else f"Against {rival}"
    title = f"{pairs}, by {findings.format_metric(tests[0].metric)}"
    if isinstance(tests[0], Headline) and len(findings.run.shots) > 1:
        title += ", over all shots"
    note = explain_tests(findings, tests) + _explain_unrepeated(findings, tests)
    sections = {start: name for name, start in starts.items() if name}
    return Table(title, list(rows[0]), [list(row.values()) for row in rows], note, sections=sections)


def tabulate_tests_across(findings: Findings, entry: Across) -> Table:
    """Make the table of the tests over the data sets, at one number of shots."""
    rows = [
        {"pair": Cell(findings.format_pair(test))} | describe_test(findings, test, entry.metric)
        for test in map(findings.orient, entry.tests)
    ]
    sentences = [
        "The first against the second, with the data set as the unit. Adj. p is Wilcoxon's, after Holm's "
        f"correction for all pairs. Friedman's p is {format_p(entry.friedman.p)}.",
        *describe_omissions(findings, [entry]),
    ]
    if (families := count_across_families(findings)) > 1:
        sentences.append(f"The verdict multiplies adj. p by {families}, for the numbers of shots.")
    when = f" {format_shots_list([entry.shots])}" if len(findings.run.shots) > 1 else ""
    cells = [list(row.values()) for row in rows]
    return Table(f"Tests over data sets{when}", list(rows[0]), cells, " ".join(sentences))


def describe_costs(findings: Findings, dataset: DatasetRecord, method: str) -> dict[str, Cell]:
    """Return a method's time and memory per trial, by role, as far as they are known."""
    costs = {
        role: findings.average_shots(dataset, findings.get_metric(dataset, role), method)
        for role in COST_FORMATS
    }
    return {role: Cell(COST_FORMATS[role](cost), cost) for role, cost in costs.items() if cost is not None}


def tabulate_costs(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of time and memory. It has no rows if neither was recorded."""
    rows: list[list[Cell | str]] = [
        [findings.format_method(method), *(costs.get(role, MISSING) for role in COST_FORMATS)]
        for method in findings.methods
        if (costs := describe_costs(findings, dataset, method))
    ]
    note = "Memory is what is kept of a source or between stages, and not the size of the model."
    return Table("Cost per trial", ["method", "fit time", "memory kept"], rows, note)


def tabulate_confusions(
    findings: Findings, shares: pd.DataFrame, methods: Sequence[str], shots: Shots
) -> Table:
    """Make the table of what `count_confusions` found."""
    methods = [method for method in methods if method in shares]
    rows = [
        [Cell(f"{label} → {predicted}"), *(make_cell(ACCURACY, None if pd.isna(x) else x) for x in values)]
        for (label, predicted), values in zip(shares.index, shares[methods].to_numpy().tolist(), strict=True)
    ]
    note = f"In per cent of the true class's test rows, over all trials {format_shots_list([shots])}."
    return Table(
        "Commonest confusions", ["true → predicted", *map(findings.format_method, methods)], rows, note
    )


def tabulate_chosen(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of the hyperparameters that were chosen most often."""
    rows: list[list[Cell | str]] = []
    for entry in findings.analysis.chosen:
        if entry.dataset != dataset.label or entry.method not in findings.methods:
            continue
        counts: Counter[str] = Counter()
        for value in entry.values:
            counts[_format_setting(value.value)] += value.trials
        shown = [f"{value} ({trials / counts.total():.0%})" for value, trials in counts.most_common()]
        at_edge = sum(value.trials for value in entry.values if value.at_edge)
        warning = (
            f"{at_edge} of {count_noun(counts.total(), 'trial')} at the edge of the grid" if at_edge else ""
        )
        rows.append(
            [findings.format_method(entry.method), entry.parameter, _join_first(shown, _COMMONEST), warning]
        )
    note = "At the edge of a grid, a better value may lie beyond it." if any(row[-1] for row in rows) else ""
    header = ["method", "parameter", "commonest values", "warning"]
    return Table("Chosen hyperparameters", header, rows, note, labels=4)


def tabulate_published(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of an experiment's scores beside those that its paper printed."""
    by_target = {
        (row.metric, row.shots, row.method, row.target): row.mean
        for row in findings.analysis.targets
        if row.dataset == dataset.label
    }
    figures = [
        figure
        for figure in (findings.run.experiment.published if findings.run.experiment else ())
        if figure.dataset == dataset.label and figure.method in findings.methods
        if figure.shots in dataset.shots and figure.metric in dataset.metrics
    ]
    targets = {figure.target for figure in figures if figure.target}
    # A mean over some of the paper's targets is not its mean.
    has_all = targets <= {target for *_, target in by_target}
    has_two_decimals = any(row.target and round(row.value, 3) != round(row.value, 4) for row in figures)
    rows = []
    for figure in figures:
        name, scale = findings.format_method(figure.method), findings.scales[figure.metric]
        place = (figure.metric, figure.shots, figure.method)
        if has_two_decimals and scale.percent:
            scale = replace(scale, decimals=2)
        if figure.target is None and has_all:
            score = findings.get_score(dataset, *place)
            name = f"{name}, mean" if targets else name
            ours = make_cell(scale, score.mean, None if has_two_decimals else get_half_width(score))
        elif figure.target and (*place, figure.target) in by_target:
            name, ours = f"{name}, {figure.target}", make_cell(scale, by_target[(*place, figure.target)])
        else:
            continue
        rows.append([Cell(name), Cell(str(figure.shots)), ours, make_cell(scale, figure.value)])
    title = f"Beside the paper, on {findings.name_dataset(dataset.label)}"
    return Table(title, ["method", "shots", "ours", "published"], rows)


def tabulate_provenance(findings: Findings) -> Table:
    """Make the table of what ran. It alone gives labels and paths in full, which a repetition needs."""

    def describe(origin: Origin, names: Mapping[str, str]) -> str:
        label = "" if names[origin.label] == origin.label else f"{origin.label}: "
        settings = (f"{key}={value}" for key, value in origin.parameters.items())
        return label + ", ".join([*settings, f"from {origin.package}"])

    run = findings.run
    rows = [[findings.format_method(row.label), describe(row, findings.names.methods)] for row in run.methods]
    for dataset in findings.datasets:
        details, hashed = describe(dataset, findings.names.datasets), " of the scores"
        if dataset.rows:
            details += f", scaling in each trial: {dataset.scaling}"
            hashed = " of the first split" if dataset.generated else ""
        rows.append([findings.name_dataset(dataset.label), f"{details}\nSHA-256{hashed} {dataset.sha256[0]}"])
    rows += [
        ["trials", ", ".join(f"{count:,} {kind}" for kind, count in vars(run.trials).items())],
        ["versions", ", ".join(f"{name} {version}" for name, version in run.versions.items())],
        ["comparison", f"{run.id}, {run.created}"],
    ]
    return Table("", ["what", "details"], [row for row in rows if row[1]], labels=2)


def _explain_unrepeated(findings: Findings, tests: Sequence[Headline | ShotsTest]) -> str:
    """Say which of a headline's shots Wilcoxon's test leaves out, with a space first."""
    datasets = {dataset.label: dataset for dataset in findings.datasets}
    left_out = sort_shots(
        shots
        for test in tests
        if isinstance(test, Headline)
        for shots in test.shots
        if findings.count_units(datasets[test.dataset], shots) == 1 < max(findings.units[test.dataset].counts)
    )
    if not left_out:
        return ""
    when = format_shots_list(left_out)
    return f" W/T/L and Wilcoxon's p leave out the scores {when} where there is only one distinct split."


def _join_first(texts: Sequence[str], most: int) -> str:
    return ", ".join([*texts[:most], "…"] if len(texts) > most else texts)


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return f"[{_join_first(list(map(_format_setting, value)), _LONGEST_LIST)}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
