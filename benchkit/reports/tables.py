"""The tables of tests, ranks, costs, hyperparameters and provenance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from benchkit._utils.notices import count_noun, format_shots, format_shots_list, sort_shots
from benchkit.reports.blocks import MISSING, STAR, Cell, Table, Tone
from benchkit.reports.breakdowns import ACCURACY, make_cell
from benchkit.reports.design import list_rules, name_tests
from benchkit.reports.findings import COST_FORMATS, Findings, format_p, get_half_width, get_winner
from benchkit.reports.verdict import count_across_families, describe_omissions, describe_scopes, group_by
from benchkit.results.analysis import Across, Contrast, Difference, Headline, ShotsTest
from benchkit.results.run import DatasetRecord, Origin
from benchkit.stats.standings import average_known, find_leaders

Row = dict[str, Cell | str]  # by header
_COMMONEST = 3  # values of a hyperparameter that are shown
_LONGEST_LIST = 6  # entries of one such value


def tabulate_headlines(findings: Findings, metric: str | None = None, *, full: bool = False) -> Table:
    """Make the table of the tests over all shots: of the verdict's metric, or of a secondary one."""
    tests = findings.list_headlines(metric)
    rows = []
    for test in tests:
        where = f" on {findings.name_dataset(test.dataset)}" if len(findings.datasets) > 1 else ""
        row: Row = {"pair": findings.format_pair(test.a, test.b) + where}
        row |= _describe_test(findings, test, test.metric, Cell(format_p(test.p_adjusted), test.p_adjusted))
        row["first is"] = Cell(test.decision if test.n else "untested", tone=_get_tone(test))
        if full:
            row["equivalence p"] = format_p(test.p_equivalence)
        rows.append(row | _describe_rule(test, tests, full))
    note = _explain_tests(findings, metric or findings.datasets[0].tested[0], tests)
    if any(test.decision == "undecided" and (test.ci_low or 0) * (test.ci_high or 0) > 0 for test in tests):
        note += " An interval is not corrected for the other tests, so it may miss 0 in an undecided pair."
    note += _explain_unrepeated(findings, tests)
    if metric:
        note += " A secondary metric is a family of its own, and no part of the verdict."
    title = f"Secondary: tests of {metric}" if metric else "Headline tests"
    return _make_table(f"{title}, over all shots" if len(findings.run.shots) > 1 else title, rows, note)


def tabulate_tests(findings: Findings, dataset: DatasetRecord, metric: str, *, full: bool) -> Table:
    """Make the table of the tests at each number of shots, a row each."""
    order = findings.methods.index
    tests = sorted(findings.get_tests(dataset, metric), key=lambda test: (order(test.a), order(test.b)))
    rows = []
    for test in tests:
        row: Row = {"pair": findings.format_pair(test.a, test.b), "shots": str(test.shots)}
        row |= _describe_test(findings, test, metric, _star_p(test.p_adjusted, test))
        rows.append(row | _describe_rule(test, tests, full))
    title = f"Tests of {metric} on {findings.name_dataset(dataset.label)}"
    return _make_table(title, rows, _explain_tests(findings, metric, tests))


def tabulate_pair_matrix(findings: Findings, dataset: DatasetRecord, metric: str) -> Table:
    """Make the table of the tests at each number of shots, with a row per pair."""
    scale, tests = findings.scales[metric], findings.get_tests(dataset, metric)

    def describe(test: ShotsTest) -> Cell:
        lines = [
            scale.format_difference(test.difference),
            scale.format_interval(test.ci_low, test.ci_high),
            _format_record(test),
            f"Wilcoxon p {format_p(test.p)}",
            f"adj. p {_star_p(test.p_adjusted, test)}",
        ]
        return Cell("\n".join(lines) if test.n else MISSING, test.difference, tone=_get_tone(test))

    rows = [
        [Cell(findings.format_pair(*pair, "\nvs ")), *map(describe, members)]
        for pair, members in group_by(tests, lambda test: (test.a, test.b)).items()
    ]
    family = "together with all other tests of this metric"
    if findings.question.family == "shots":
        family = f"by Holm's correction over the {count_noun(len(rows), 'pair')} of its column"
    note = (
        f"Each cell: the difference, its {findings.confidence} confidence interval, W/T/L, Wilcoxon's p, and "
        f"p adjusted {family}. {_explain_tests(findings, metric, tests)} "
        "Blue: the first is significantly better; orange: worse."
    )
    header = ["pair", *map(format_shots, dataset.shots)]
    return Table(f"Tests at each number of shots: {metric}", header, rows, note)


def tabulate_mean_ranks(findings: Findings) -> Table:
    """Make the table of the mean ranks over the data sets."""
    entries = findings.analysis.across

    def make_row(name: str, describe: Callable[[Across], str]) -> list[str]:
        return [name, *map(describe, entries)]

    def format_rank(rank: float | None) -> str:
        return MISSING if rank is None else f"{rank:.2f}"

    rows = [
        [findings.format_method(method), *(format_rank(entry.mean_ranks.get(method)) for entry in entries)]
        for method in findings.methods
    ]
    rows.append(make_row("data sets", lambda entry: str(entry.n_independent)))
    rows.append(make_row("Friedman's p", lambda entry: format_p(entry.friedman.p)))
    note = (
        "1 is best. Friedman's p is a chi-squared approximation, rough with few sets; "
        "the pairwise tests are exact."
    )
    header = ["method", *(format_shots(entry.shots) for entry in entries)]
    return Table(f"Mean rank by {entries[0].metric} over data sets", header, rows, note)


def tabulate_tests_across(findings: Findings, entry: Across) -> Table:
    """Make the table of the tests over the data sets, at one number of shots."""
    rows = []
    for test in entry.tests:
        row: Row = {"pair": findings.format_pair(test.a, test.b)}
        rows.append(row | _describe_test(findings, test, entry.metric, _star_p(test.p_holm, test)))
    sentences = [
        _explain_differences(findings, entry.metric),
        f"The unit is the data set. Adj. p is Wilcoxon's, after Holm's correction for "
        f"{count_noun(len(rows), 'pair')}.",
        *describe_omissions(findings, [entry]),
    ]
    if (families := count_across_families(findings)) > 1:
        sentences.append(f"The verdict multiplies it by {families}, for the numbers of shots.")
    when = f" {format_shots_list([entry.shots])}" if len(findings.run.shots) > 1 else ""
    return _make_table(f"Tests over data sets{when}", rows, " ".join(sentences))


def tabulate_costs(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of time and memory. It has no rows if neither was recorded."""
    metrics = {role: findings.get_metric(dataset, role) for role in COST_FORMATS}

    def make_cost(method: str, role: str) -> Cell:
        cost = findings.average_shots(dataset, metrics[role], method)
        return Cell(MISSING if cost is None else COST_FORMATS[role](cost), cost)

    rows = [
        [Cell(findings.format_method(method)), make_cost(method, "time"), make_cost(method, "memory")]
        for method in findings.methods
        if any(metrics.values())
    ]
    note = "Memory is what is kept of a source or between stages, and not the size of the model."
    return Table(
        f"Cost per trial on {findings.name_dataset(dataset.label)}",
        ["method", "fit time", "memory kept"],
        rows,
        note if all(row[-1].value == 0 for row in rows) else "",
    )


def tabulate_hardest(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of the classes or tasks with the lowest recall."""
    rows = []
    for entry in findings.analysis.hardest:
        if entry.dataset == dataset.label:
            best = find_leaders(entry.recall)[0]
            rows.append(
                [
                    Cell(entry.name),
                    make_cell(ACCURACY, average_known(entry.recall.values())),
                    make_cell(ACCURACY, entry.recall.get(findings.reference)),
                    Cell(f"{findings.format_method(best)} ({ACCURACY.format(entry.recall[best])})"),
                ]
            )
    when = format_shots_list(dataset.shots[:1])
    if findings.analysis.stages:
        when += ", after the last stage"
    return Table(
        "Hardest classes or tasks",
        ["class or task", "all methods", findings.format_method(findings.reference), "best"],
        rows,
        f"Recall of a class, or balanced accuracy of a task, in per cent {when}.",
    )


def tabulate_chosen(findings: Findings, dataset: DatasetRecord) -> Table:
    """Make the table of the hyperparameters that were chosen most often."""
    entries = [entry for entry in findings.analysis.chosen if entry.dataset == dataset.label]
    rows: list[list[Cell | str]] = []
    for entry in sorted(entries, key=lambda entry: findings.methods.index(entry.method)):
        total = sum(value.trials for value in entry.values)
        shown = [f"{_format_setting(value.value)} ({value.trials / total:.0%})" for value in entry.values]
        warning = Cell("")
        if at_edge := sum(value.trials for value in entry.values if value.at_edge):
            warning = Cell(f"{at_edge} of {count_noun(total, 'trial')} at the edge of the grid", tone="worse")
        rows.append(
            [findings.format_method(entry.method), entry.parameter, _join_first(shown, _COMMONEST), warning]
        )
    tuned = [
        f"{findings.format_method(row.label)} {row.candidates}"
        for row in findings.run.methods
        if row.candidates
    ]
    sentences = [f"Candidates in each trial: {', '.join(tuned)}."] if tuned else []
    if any(value.at_edge for entry in entries for value in entry.values):
        sentences.append("At the edge of a grid, a better value may lie beyond it.")
    header = ["method", "parameter", "commonest values", "warning"]
    return Table("Chosen hyperparameters", header, rows, " ".join(sentences), labels=4)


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


def _make_table(title: str, rows: Sequence[Row], note: str) -> Table:
    return Table(title, list(rows[0]) if rows else [], [list(row.values()) for row in rows], note)


def _get_tone(test: Headline | Contrast) -> Tone:
    winner = get_winner(test)
    return "" if winner is None else "better" if winner == test.a else "worse"


def _format_record(test: Difference) -> str:
    return f"{test.wins}/{test.ties}/{test.losses}"


def _star_p(p: float | None, test: Contrast) -> Cell:
    return Cell(format_p(p), p, mark=STAR if test.better else "")


def _describe_test(findings: Findings, test: Difference, metric: str, adjusted: Cell) -> Row:
    """Return the columns that every table of tests has."""
    scale = findings.scales[metric]
    return {
        "diff.": Cell(scale.format_difference(test.difference), test.difference),
        f"{findings.confidence} interval": scale.format_interval(test.ci_low, test.ci_high),
        "W/T/L": _format_record(test),
        "Wilcoxon p": Cell(format_p(test.p), test.p),
        "adj. p": adjusted,
    }


def _describe_rule(test: Difference, tests: Sequence[Difference], full: bool) -> Row:
    """Return the test's name where a table mixes tests and, in a full table, the details."""
    rules, row = list_rules(tests), Row()
    if len(rules) > 1:
        row["test"] = test.test if test.n else MISSING
    if full and rules != ["wilcoxon"]:
        row["raw p"] = format_p(test.p if test.test == "wilcoxon" else test.p_crossed)
    if full:
        row["dropped"] = str(test.dropped)
    return row


def _explain_differences(findings: Findings, metric: str) -> str:
    unit = ", in points" if findings.scales[metric].percent else ""
    return (
        f"Differences are the first method minus the second{unit}. "
        "W/T/L counts the first one's wins, ties and losses."
    )


def _explain_tests(findings: Findings, metric: str, tests: Sequence[Headline | ShotsTest]) -> str:
    rules, holds = list_rules(tests), describe_scopes(findings, tests)
    if not rules:
        return ""
    rule = f"Adj. p is Wilcoxon's exact p after the correction for multiple comparisons, and holds {holds}."
    if rules != ["wilcoxon"]:
        rule = (
            f"The interval and adj. p, which decides, are those of the {name_tests(tests)}, {holds}. "
            "Wilcoxon's exact p is uncorrected, and speaks of these rows only."
        )
    return f"{_explain_differences(findings, metric)} {rule}"


def _explain_unrepeated(findings: Findings, tests: Sequence[Headline]) -> str:
    """Say which of a headline's shots Wilcoxon's test leaves out, with a space first."""
    datasets = {dataset.label: dataset for dataset in findings.datasets}
    left_out = sort_shots(
        shots
        for test in tests
        for shots in test.shots
        if findings.count_units(datasets[test.dataset], shots) == 1 < max(findings.units[test.dataset].counts)
    )
    if not left_out:
        return ""
    return f" W/T/L and Wilcoxon's p leave out the scores {format_shots_list(left_out)} that have one unit."


def _join_first(texts: Sequence[str], most: int) -> str:
    return ", ".join([*texts[:most], "…"] if len(texts) > most else texts)


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return f"[{_join_first(list(map(_format_setting, value)), _LONGEST_LIST)}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
