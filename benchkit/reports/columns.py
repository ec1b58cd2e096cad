"""The paper's table has the columns that its field prints: data sets, shots, stages or pairs of domains."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchkit._utils.notices import format_shots
from benchkit.protocols import Shots
from benchkit.reports.breakdowns import abbreviate_pairs
from benchkit.reports.findings import Findings
from benchkit.results.analysis import Difference
from benchkit.results.run import DatasetRecord
from benchkit.stats.wilcoxon import count_units_needed

MEAN, STAGE, PAIR = "Mean", "single stages", "single pairs of domains"
_MOST_PAIRS = 24  # over several data sets or shots. Beyond it, only their means are shown


@dataclass(frozen=True)
class Cell:
    value: float | None
    half_width: float | None = None
    n: int | None = None  # given only where the method lacks some of the column's units


@dataclass(frozen=True)
class Column:
    name: str
    cells: Mapping[str, Cell]  # by method
    metric: str | None  # None for a stage's accuracy, which is no metric of the run
    group: str = ""
    # Each tested pair's significant winner, or None. A test that could not have found one is left out.
    winners: Mapping[frozenset[str], str | None] = field(default_factory=dict)
    is_tested: bool = False  # whatever the tests could find
    part: str = ""  # what kind of part of a trial or split it shows, which no test covers
    is_ranked: bool = True


@dataclass(frozen=True)
class Layout:
    columns: Sequence[Column]
    where: str  # what all columns share
    legend: str = ""


def lay_out(findings: Findings) -> Layout:
    places = [(dataset, shots) for dataset in findings.datasets for shots in dataset.shots]
    several_sets, several_shots = len(findings.datasets) > 1, len(findings.run.shots) > 1
    targets = list(dict.fromkeys(one.target for one in findings.analysis.targets))
    pairs = {(one.dataset, one.shots, one.target) for one in findings.analysis.targets}
    shows_pairs = len(places) < len(pairs) and (len(places) == 1 or len(pairs) <= _MOST_PAIRS)
    short, legend = abbreviate_pairs(targets) if shows_pairs else ([], "")
    scores, blocks = [], []
    for dataset, shots in places:
        scores.append(score := _read_scores(findings, dataset, shots))
        parts = _read_stages(findings, dataset, shots, only_last=len(places) > 1)
        parts += _read_pairs(findings, dataset, shots, dict(zip(targets, short, strict=False)))
        name = MEAN if parts and parts[0].part == PAIR else spell_metric(str(score.metric))
        blocks.append([*parts, replace(score, name=name, is_ranked=not any(one.is_ranked for one in parts))])
    columns = []
    has_parts = any(len(block) > 1 for block in blocks)
    for (dataset, shots), block in zip(places, blocks, strict=True):
        own, when = _name_dataset(findings, dataset), format_shots(shots)
        if has_parts:
            group = ", ".join([own] * several_sets + [when] * several_shots)
            columns += [replace(one, group=group or one.group) for one in block]
        elif not several_shots:
            columns.append(replace(block[0], name=own) if several_sets else block[0])
        else:
            columns.append(replace(block[0], name=when, group=own * several_sets))
    if len(scores) > 1 and len({score.metric for score in scores}) == 1:
        columns.append(_average(findings, scores))
    where = f"{len(findings.datasets)} data sets" if several_sets else _name_dataset(findings, places[0][0])
    # Scores from elsewhere that name no shots are stored as "all", which says nothing of their training.
    is_known = findings.run.shots != ["all"] or all(dataset.rows for dataset in findings.datasets)
    return Layout(
        columns, where + f", {format_shots(places[0][1])}" * (is_known and not several_shots), legend
    )


def spell_metric(text: str) -> str:
    """As words, and with a capital unless it starts with an abbreviation such as auc."""
    return re.sub(r"^[a-z](?=\w{3})", lambda initial: initial.group().upper(), text).replace("_", " ")


def _name_dataset(findings: Findings, dataset: DatasetRecord) -> str:
    has_episodes = any(one.dataset == dataset.label for one in findings.analysis.episodes)
    ways = [f"{dataset.scenario['ways']}-way"] if has_episodes and "ways" in dataset.scenario else []
    differs = len({one.tested[0] for one in findings.datasets}) > 1 and not findings.analysis.stages
    return ", ".join([dataset.label, *ways, *[dataset.tested[0]] * differs])


def _list_winners(
    findings: Findings, tests: Iterable[tuple[Difference, str | None]]
) -> dict[frozenset[str], str | None]:
    """Without the tests that had too few units to find a winner, lest a hopeless method pass for level."""
    question = findings.question
    needed = count_units_needed(len(findings.pairs) if question.family == "shots" else 1, question.level)
    return {
        frozenset((test.a, test.b)): winner
        for test, winner in tests
        # What max-T needs depends on the scores. It shows where even a win in every unit was not enough.
        if winner or (test.n >= needed and test.n not in (test.wins, test.losses))
    }


def _read_scores(findings: Findings, dataset: DatasetRecord, shots: Shots) -> Column:
    metric, units = dataset.tested[0], findings.count_units(dataset, shots)
    cells = {}
    for method in findings.methods:
        one = findings.get_score(dataset, metric, shots, method)
        half = None if one.mean is None or one.ci_high is None else one.ci_high - one.mean
        cells[method] = Cell(one.mean, half, one.n if one.n < units else None)
    tests = [test for test in findings.get_tests(dataset, metric) if test.shots == shots]
    winners = _list_winners(findings, ((test, test.better) for test in tests))
    return Column("", cells, metric, winners=winners, is_tested=True)


def _fill_cells(findings: Findings, found: Mapping[str, tuple[float | None, int]]) -> dict[str, Cell]:
    most = max(n for _, n in found.values())
    own = ((method, *found.get(method, (None, most))) for method in findings.methods)
    return {method: Cell(value, None, n if n < most else None) for method, value, n in own}


def _read_stages(findings: Findings, dataset: DatasetRecord, shots: Shots, only_last: bool) -> list[Column]:
    stages = findings.list_stages(dataset, shots)
    longest = max([[], *stages.values()], key=len)
    columns = [
        Column(
            str(stage.classes),
            _fill_cells(
                findings,
                {method: (own[at].accuracy, own[at].n) for method, own in stages.items() if at < len(own)},
            ),
            None,
            "Classes so far",
            part=STAGE,
        )
        for at, stage in enumerate(longest)
    ]
    return [replace(one, name="Last", is_ranked=False) for one in columns[-1:]] if only_last else columns


def _read_pairs(
    findings: Findings, dataset: DatasetRecord, shots: Shots, names: Mapping[str, str]
) -> list[Column]:
    found: dict[str, dict[str, tuple[float | None, int]]] = defaultdict(dict)
    for one in findings.analysis.targets if names else ():
        if (one.dataset, one.shots) == (dataset.label, shots):
            found[names[one.target]][one.method] = one.mean, one.n
    return [
        Column(name, _fill_cells(findings, own), dataset.tested[0], part=PAIR) for name, own in found.items()
    ]


def _average(findings: Findings, scores: Sequence[Column]) -> Column:
    def average(cells: Iterable[Cell]) -> Cell:
        whole = [cell.value for cell in cells if cell.value is not None and cell.n is None]
        return Cell(math.fsum(whole) / len(whole) if len(whole) == len(scores) else None)

    # The headline tests this very mean, if there is one data set and all its shots have the same units.
    (units, *others) = findings.analysis.units
    tests = findings.list_headlines() if not others and len(set(units.counts)) == 1 else []
    decided = ((test, {"better": test.a, "worse": test.b}.get(test.decision)) for test in tests)
    winners = _list_winners(findings, decided)
    cells = {method: average(score.cells[method] for score in scores) for method in findings.methods}
    return Column(MEAN, cells, scores[0].metric, winners=winners, is_tested=bool(tests), is_ranked=False)
