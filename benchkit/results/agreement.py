"""Whether results may be merged: they must have met the same rows, and mean the same by each name."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from benchkit._utils.notices import count_noun, format_shots, join_words
from benchkit.protocols import BadInput, Shots
from benchkit.results.run import ELSEWHERE, DatasetRecord, Run
from benchkit.results.table import Row, list_rows

UNPAIRED = "Some scores have no partner"
_SAME_DESIGN = "Run both with the same design: cached trials are not refitted."
Cell = tuple[str, int, Shots]  # data set, split and shots


@dataclass(frozen=True, eq=False)
class Source:
    """A run to merge, under the name that the user gave."""

    name: str
    run: Run

    @cached_property
    def rows(self) -> list[Row]:
        return list_rows(self.run.table)

    @cached_property
    def digests(self) -> dict[Cell, dict[str, set[str]]]:
        """The digests of the rows by cell and target. A set is empty where the rows are not known."""
        found: dict[Cell, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for row in self.rows:
            found[row.dataset, row.split, row.shots][row.target].update(filter(None, [row.rows_sha]))
        return {cell: dict(targets) for cell, targets in found.items()}

    @cached_property
    def imported(self) -> set[str]:
        return {method.label for method in self.run.methods if method.package == ELSEWHERE}


def refuse_merge(left: Source, right: Source, cause: str) -> BadInput:
    return BadInput(f"Cannot merge {left.name} and {right.name}: {cause}")


def require_agreement(sources: Sequence[Source]) -> None:
    for left, right in itertools.combinations(sources, 2):
        if (
            cause := _compare_names(left, right)
            or _compare_designs(left, right)
            or _compare_rows(left, right)
        ):
            raise refuse_merge(left, right, cause)


def _describe_difference(left: Mapping[str, object], right: Mapping[str, object]) -> str:
    keys = [key for key in {**left, **right} if left.get(key) != right.get(key)]
    return ", ".join(f"{key} is {left.get(key)} against {right.get(key)}" for key in keys[:3])


def _compare_names(left: Source, right: Source) -> str | None:
    methods = {method.label: method for method in right.run.methods}
    for a in left.run.methods:
        if (b := methods.get(a.label)) and ELSEWHERE not in (a.package, b.package):
            # A parameter that only one has came with a later version of the method.
            shared = [key for key in a.parameters if key in b.parameters]
            facts = ({"the method": m.name} | {key: m.parameters[key] for key in shared} for m in (a, b))
            if difference := _describe_difference(*facts):
                return (
                    f"the method {a.label} has other parameters ({difference}). "
                    "Put those in its brackets, so that each has a name of its own."
                )
            if a.code and b.code and a.code != b.code:
                return (
                    f"the code of {a.label}, or the version of its package, differs between them. "
                    "Give each version a name of its own, or run both with one version."
                )
    for name, record in left.run.metrics.items():
        # A role only steers the report, and earlier formats knew fewer of them.
        theirs = replace(right.run.metrics.get(name, record), role=record.role)
        if difference := _describe_difference(vars(record), vars(theirs)):
            return f"they mean different things by the metric {name} ({difference}). Rename one."
    return None


def _compare_designs(left: Source, right: Source) -> str | None:
    first, second = left.run.design, right.run.design
    if first.scenario and second.scenario:
        if first.scenario != second.scenario:
            return f"their scenarios are {first.scenario} and {second.scenario}. {_SAME_DESIGN}"
        if first.seed != second.seed:
            return (
                f"their seeds are {first.seed} and {second.seed}, so the rows of a split differ. "
                "For more splits, keep the seed and raise --splits: cached trials are not refitted."
            )
    datasets = {dataset.label: dataset for dataset in right.run.datasets}
    for a in left.run.datasets:
        if (b := datasets.get(a.label)) and (cause := _compare_datasets(left, right, a, b)):
            return cause
    return None


def _compare_datasets(left: Source, right: Source, a: DatasetRecord, b: DatasetRecord) -> str | None:
    if not (a.rows and b.rows):
        if (a.unit == "split") == (b.unit == "split"):
            return None
        return (
            f"{a.label} has one training set, so its tests pair parts of the test rows. Add a score for each "
            "part, in rows with the column unit that `benchkit splits` writes."
        )
    has_digests = all(
        row.rows_sha or row.method in source.imported
        for source in (left, right)
        for row in source.rows
        if row.dataset == a.label
    )
    if a.generated and has_digests:  # a generator's size, and so its hash, follows --shots
        differs = (a.name, a.parameters, a.classes, a.tasks) != (b.name, b.parameters, b.classes, b.tasks)
    else:
        differs = any(x != y for x, y in zip(a.sha256, b.sha256, strict=False))
    if differs:
        return (
            f"the data of {a.label} differs, and so do its rows (data hash {a.sha256[0][:8]} against "
            f"{b.sha256[0][:8]}). Use the same data and --classes, or name the two sets apart."
        )
    # A parameter that only one has came with a later version of the scenario. The rows show if it mattered.
    shared = [key for key in a.scenario if key in b.scenario]
    facts = [{"scaling": record.scaling} | {key: record.scenario[key] for key in shared} for record in (a, b)]
    first, second = left.run.design, right.run.design
    is_alike = first.targets == second.targets and a.scenario.keys() == b.scenario.keys()
    if not is_alike and first.splits == second.splits:
        facts[0]["the number of targets"], facts[1]["the number of targets"] = a.targets, b.targets
    if not has_digests and first.splits == second.splits:
        # Without digests, only this shows that other --shots left another number of rows to test.
        for known, record in zip(facts, (a, b), strict=True):
            for shots, share in zip(record.shots, record.test_shares, strict=True):
                if shots in a.shots and shots in b.shots:
                    known[f"the share of test rows at {format_shots(shots)}"] = round(share, 9)
    if difference := _describe_difference(*facts):
        return f"on {a.label}, {difference}, so their rows differ. {_SAME_DESIGN}"
    if a.unit != b.unit:
        return (
            f"on {a.label}, the unit of the tests is the {a.unit} in one and the {b.unit} in the other. "
            "Run all the shots in one comparison: cached trials are not refitted."
        )
    return None


def _compare_rows(left: Source, right: Source) -> str | None:
    for cell, first in left.digests.items():
        if not (second := right.digests.get(cell)):
            continue
        where = f"in split {cell[1]} of {cell[0]} at {format_shots(cell[2])}"
        # A score with no target is the mean over them all. Scores from elsewhere may lack some.
        a, b = first.keys() - {""}, second.keys() - {""}
        if a and b and a != b and not ((left.imported and a < b) or (right.imported and b < a)):
            shown = " against ".join(join_words(sorted(targets)[:12]) for targets in (a, b))
            return f"{where} their targets differ ({shown}). Use the same --targets."
        pairs = [(first[target], second[target]) for target in a & b]
        pairs += [(x.get("", set()), set().union(*y.values())) for x, y in ((first, second), (second, first))]
        if any(x and y and not x <= y for x, y in pairs):
            return f"{where} their rows differ, as rows_sha shows. {_SAME_DESIGN}"
    return None


def check_pairing(run: Run, reference: str, metric: str | None) -> list[str]:
    """Refuse a method that has no split in common with the reference, and warn of unpaired splits."""
    verdicts = {dataset.label: metric or dataset.tested[0] for dataset in run.datasets}
    planned: dict[Cell, set[str]] = defaultdict(set)
    scored: dict[str, dict[Cell, set[str]]] = {method: defaultdict(set) for method in run.labels}
    # With one training set, splits are only seeds, of which a deterministic method needs one.
    redrawn = {dataset.label for dataset in run.datasets if dataset.unit == "split"}
    for row in list_rows(run.table):
        planned[cell := (row.dataset, row.split if row.dataset in redrawn else 0, row.shots)].update(
            filter(None, [row.target])
        )
        if row.metric == verdicts[row.dataset] and (row.value == row.value or row.status != "ok"):
            scored[row.method][cell].add(row.target)
    whole = {
        method: {cell for cell, targets in cells.items() if "" in targets or targets >= planned[cell]}
        for method, cells in scored.items()
    }

    def describe(method: str) -> str:
        if not whole[method]:
            return f"{method} has no split with {join_words(set(verdicts.values()), 'or')} for every target"
        label, split, shots = min(whole[method], key=lambda cell: cell[1])
        return f"{method} starts with split {split} of {label} at {format_shots(shots)}"

    for method in run.labels:
        if method != reference and not whole[method] & whole[reference]:
            raise BadInput(
                f"{reference} and {method} have no split in common, so their scores cannot be paired: "
                f"{describe(reference)}, and {describe(method)}. "
                "Score all methods by one metric, on the same data sets, shots and splits."
            )
    lacking = [
        f"{method} lacks {count}" for method, cells in whole.items() if (count := len(planned) - len(cells))
    ]
    if not lacking:
        return []
    lacking[5:] = [f"so do {count_noun(len(lacking) - 5, 'other method')}"] if len(lacking) > 5 else []
    places = {cell[::2] for cell in planned}
    counted, effects = (
        count_noun(len(planned), "split"),
        ["Unpaired splits drop out of those methods' tests."],
    )
    if len(places) == len(planned) and len(run.datasets) > 1:
        counted, effects = f"{len(planned)} scores per method", []
    elif len(places) > 1:
        counted += ", counted over data sets and shots"
    if len(run.datasets) > 1:
        effects.append(
            "Over the data sets, a set with a gap is left out for all methods, "
            "or else a method with too many gaps is."
        )
    return [" ".join([f"{UNPAIRED}: of {counted}, {join_words(lacking)}.", *effects])]
