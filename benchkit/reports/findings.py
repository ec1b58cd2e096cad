"""A run, its question and their analysis, indexed by label, with the names and number formats to show."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from benchkit._utils.notices import count_noun, format_bytes, join_words
from benchkit.protocols import Shots
from benchkit.reports.blocks import MISSING
from benchkit.results.analysis import Analysis, Contrast, Difference, Headline, Score, ShotsTest, Stage
from benchkit.results.names import assign_styles, list_paths, name_run
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import DatasetRecord, Origin, Run
from benchkit.stats.paired import list_pairs
from benchkit.stats.standings import average_complete

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Tested = TypeVar("Tested", bound=Difference)
_MARKS = {"†": "Transductive: it uses the test rows jointly.", "‡": "It uses the names of the classes."}


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Group items by a key, in the order in which the keys first occur."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _mark(origin: Origin) -> str:
    return "".join(itertools.compress(_MARKS, (origin.transductive, origin.uses_names)))


def format_p(p: float | None) -> str:
    return MISSING if p is None else f"{p:.3g}"


def format_seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


COST_FORMATS: dict[str, Callable[[float], str]] = {"time": format_seconds, "memory": format_bytes}  # by role


@dataclass(frozen=True)
class Scale:
    """How a quantity is ordered and written."""

    higher_is_better: bool = True
    percent: bool = False
    role: str = ""
    decimals: int | None = None  # by default 1 in per cent, and else 3 significant digits

    @property
    def factor(self) -> int:
        """What turns a value into the units shown."""
        return 100 if self.percent else 1

    def format(self, value: float | None) -> str:
        """Write a score."""
        if value is None:
            return MISSING
        if self.percent or self.decimals:
            return f"{self.factor * value:.{self.decimals or 1}f}"
        return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.3g}"

    def format_difference(self, value: float | None) -> str:
        """Write a difference, with its sign."""
        if value is None:
            return MISSING
        if self.percent:
            return f"{100 * value:+.2f}"
        return f"{value:+.0f}" if abs(value) >= 999.5 else f"{value:+.3g}"

    def format_interval(self, low: float | None, high: float | None) -> str:
        """Write a difference's confidence interval."""
        return MISSING if low is None else f"{self.format_difference(low)} to {self.format_difference(high)}"

    def format_sizes(self, differences: Iterable[float], sign: str = "") -> str:
        """Write the size of some differences, with its unit: one value, or the least and the greatest."""
        show = COST_FORMATS.get(self.role, lambda size: self.format_difference(size)[1:])
        sizes = sorted(map(abs, differences))
        return self.add_unit(" to ".join(dict.fromkeys(sign + show(size) for size in (sizes[0], sizes[-1]))))

    def add_unit(self, difference: str) -> str:
        """Add the unit of a difference in per cent."""
        return f"{difference} points" if self.percent else difference


def get_winner(test: Headline | Contrast) -> str | None:
    """Return the significantly better method of a test's pair, if there is one."""
    if isinstance(test, Contrast):
        return test.better
    return {"better": test.a, "worse": test.b}.get(test.decision)


def get_half_width(score: Score) -> float | None:
    """Return half the width of a score's confidence interval."""
    return None if score.mean is None or score.ci_high is None else score.ci_high - score.mean


@dataclass(frozen=True)
class Part:
    """The methods, data sets and numbers of shots to show, in their order."""

    methods: Sequence[str]
    datasets: Sequence[str]
    shots: Sequence[Shots]


def _select(run: Run, analysis: Analysis, part: Part, reference: str) -> tuple[Run, Analysis]:
    """Leave out what a part does not show. The tests that stay are as the whole study corrected them."""
    records = {record.label: record for record in run.datasets}
    datasets = [
        replace(records[label], shots=shots)
        for label in part.datasets
        if (shots := [count for count in records[label].shots if count in part.shots])
    ]
    # A headline is on the mean over all of a set's shots.
    complete = {
        dataset.label for dataset in datasets if len(dataset.shots) == len(records[dataset.label].shots)
    }
    has_all_shots = len(complete) == len(datasets)

    def is_shown(test: Difference) -> bool:
        return {test.a, test.b} <= {*part.methods, reference}

    def keep(tests: Sequence[Headline]) -> list[Headline]:
        return [test for test in tests if is_shown(test) and test.dataset in complete]

    across = [
        replace(
            entry,
            tests=list(filter(is_shown, entry.tests)),
            mean_ranks={method: rank for method, rank in entry.mean_ranks.items() if method in part.methods},
            groups=[[method for method in group if method in part.methods] for group in entry.groups],
        )
        for entry in analysis.across
        if entry.shots in part.shots and set(entry.datasets) <= set(part.datasets)
    ]
    origins = {origin.label: origin for origin in run.methods}
    return replace(run, methods=[origins[label] for label in part.methods], datasets=datasets), replace(
        analysis,
        tests=[test for test in analysis.tests if is_shown(test) and test.shots in part.shots],
        overall=keep(analysis.overall) if has_all_shots else [],
        reversals=keep(analysis.reversals),
        across=[entry for entry in across if entry.tests],
    )


class Findings:
    """All that a report is made from. Methods and data sets go by their labels until they are written.

    With a `part`, the attributes hold only what is shown, and `whole` has the findings of the whole study.
    """

    def __init__(self, run: Run, question: Question, analysis: Analysis, part: Part | None = None) -> None:
        self.whole: Findings = Findings(run, question, analysis) if part else self
        self.names, self.styles = name_run(run, question.names), assign_styles(run.labels, question.styles)
        self._paths = list_paths(run, self.names)
        self.origins = {origin.label: origin for origin in run.methods}
        run = arrange_run(run, question)
        self.pairs = list_pairs(run.labels, question.pairs)
        if part:
            run, analysis = _select(run, analysis, part, question.reference)
        self.run, self.question, self.analysis = run, question, analysis
        self.methods, self.datasets, self.reference = run.labels, run.datasets, question.reference
        self.units = {units.dataset: units for units in analysis.units}
        self.confidence = f"{100 * (1 - question.alpha):g}%"
        self.scales = {
            name: Scale(metric.higher_is_better, metric.percent, metric.role)
            for name, metric in run.metrics.items()
        }
        self._scores = {(row.dataset, row.metric, row.shots, row.method): row for row in analysis.scores}
        self._tests: dict[tuple[str, str], dict[tuple[Shots, str, str], ShotsTest]] = defaultdict(dict)
        for test in analysis.tests:
            self._tests[test.dataset, test.metric][test.shots, test.a, test.b] = test
        remarks = dict.fromkeys(remark for origin in self.run.methods for remark in origin.remarks)
        self._footnotes = {remark: number for number, remark in enumerate(remarks, start=1)}

    def name_method(self, label: str) -> str:
        """Return the name under which a method is shown."""
        return self.names.methods[label]

    def name_dataset(self, label: str) -> str:
        """Return the name under which a data set is shown."""
        return self.names.datasets[label]

    def format_method(self, label: str, *, remarks: bool = False) -> str:
        """Return a method's name with the marks that `list_footnotes` explains."""
        origin = self.origins[label]
        name = self.name_method(label) + _mark(origin)
        if remarks and origin.remarks:
            name += f" (note {','.join(str(self._footnotes[remark]) for remark in origin.remarks)})"
        return name

    def orient(self, test: Tested) -> Tested:
        """Return a test as every output shows it: the later method against the earlier, or the reference."""
        if self.whole.methods.index(test.a) > self.whole.methods.index(test.b):
            return test
        # `0 - value`, since `-value` would turn 0 into -0.
        difference, low, high = (
            None if value is None else 0 - value for value in (test.difference, test.ci_high, test.ci_low)
        )
        changes: dict[str, Any] = {"a": test.b, "b": test.a, "wins": test.losses, "losses": test.wins}
        if isinstance(test, Headline):
            changes["decision"] = {"better": "worse", "worse": "better"}.get(test.decision, test.decision)
        return replace(test, difference=difference, ci_low=low, ci_high=high, **changes)

    def format_pair(self, test: Difference) -> str:
        """Name an oriented test's pair. The reference goes without saying, if all pairs have it."""
        is_implied = test.b == self.reference and self.question.pairs != "all" and type(test) is not Contrast
        return " vs ".join(map(self.format_method, [test.a] if is_implied else [test.a, test.b]))

    def list_footnotes(self) -> list[str]:
        """Explain the marks that `format_method` adds."""
        notes = [f"Note {number}: {self.shorten_paths(text)}" for text, number in self._footnotes.items()]
        return [*self.explain_marks(), *notes]

    def explain_marks(self) -> list[str]:
        """Explain the signs on methods that knew more than their training rows."""
        used = "".join(map(_mark, self.run.methods))
        return [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]

    def shorten_paths(self, text: str) -> str:
        """Cut the run's own paths short in a text that a reader or a plugin wrote."""
        for path, short in self._paths.items():
            text = text.replace(path, short)
        return text

    def format_metric(self, metric: str) -> str:
        """Return a metric's name in words, with its unit and its direction where they are not the usual."""
        scale = self.scales[metric]
        remarks = {"%": scale.percent, "lower is better": not scale.higher_is_better}
        shown = ", ".join(text for text, holds in remarks.items() if holds)
        return metric.replace("_", " ") + (f" ({shown})" if shown else "")

    def format_metrics(self) -> str:
        """Name the verdict's metric, which data sets need not share."""
        return join_words(dict.fromkeys(self.format_metric(row.tested[0]) for row in self.datasets), "or")

    def format_where(self, most: int = 1) -> str:
        """Name the data sets, or count them if they are more than `most`."""
        names = [self.name_dataset(dataset.label) for dataset in self.datasets]
        return join_words(names) if len(names) <= most else f"{len(names)} data sets"

    def format_margin(self) -> str:
        """Write the margin of equivalence, with its unit."""
        scale, margin = self.scales[self.datasets[0].tested[0]], self.question.margin or 0
        if scale.percent:
            return "1 point" if margin == 1 else f"{margin:g} points"
        return COST_FORMATS.get(scale.role, "{:g}".format)(margin)

    def format_units(self, dataset: DatasetRecord) -> str:
        """Write what Wilcoxon's test pairs on a data set, such as "10 splits"."""
        units = self.units[dataset.label]
        noun = {"split": "split", "subject": "test subject", "block": "disjoint block"}[units.kind]
        count = count_noun(max(units.counts), noun)
        if 1 < min(units.counts) < max(units.counts):
            count = f"{min(units.counts)} to {count}"
        return f"{count} of test rows" if units.kind == "block" else count

    @property
    def doubt(self) -> str:
        """The warning of a result that cannot be right, or an empty text."""
        return self.shorten_paths(self.analysis.doubt or "")

    @property
    def has_one_score_per_dataset(self) -> bool:
        """Whether only the test over the data sets can say anything."""
        return len(self.units) > 1 and all(max(units.counts) <= 1 for units in self.analysis.units)

    def higher_is_better(self, metric: str) -> bool:
        return self.scales[metric].higher_is_better

    def get_metric(self, dataset: DatasetRecord, role: str) -> str | None:
        """Return the first recorded metric with a role, such as "time"."""
        return next((name for name in dataset.metrics if self.scales[name].role == role), None)

    def get_score(self, dataset: DatasetRecord, metric: str, shots: Shots, method: str) -> Score:
        return self._scores[dataset.label, metric, shots, method]

    def average_shots(
        self, dataset: DatasetRecord, metric: str | None, method: str, shots: Sequence[Shots] = ()
    ) -> float | None:
        """Return the mean over the numbers of shots, or over those given. None if one has no score."""
        if metric is None:
            return None
        return average_complete(
            self.get_score(dataset, metric, count, method).mean for count in shots or dataset.shots
        )

    def get_test(self, dataset: DatasetRecord, metric: str, shots: Shots, method: str) -> ShotsTest | None:
        """Return the test of a method against the reference."""
        return self._tests[dataset.label, metric].get((shots, self.reference, method))

    def get_tests(self, dataset: DatasetRecord, metric: str) -> list[ShotsTest]:
        """Return the tests at each number of shots."""
        return list(self._tests[dataset.label, metric].values())

    def list_headlines(self, secondary: str | None = None) -> list[Headline]:
        """Return the tests over all shots: of the verdict's metric, or of a secondary one."""
        first = {dataset.label: dataset.tested[0] for dataset in self.whole.datasets}
        if secondary:
            return [test for test in self.analysis.overall if secondary == test.metric != first[test.dataset]]
        return [test for test in self.analysis.overall if test.metric == first[test.dataset]]

    def list_deciding_tests(self) -> Sequence[Headline | ShotsTest]:
        """Return the tests that the verdict tells: the headlines or, without them, those by shots."""
        if self.has_one_score_per_dataset:
            return []
        return self.list_headlines() or [
            test for dataset in self.datasets for test in self.get_tests(dataset, dataset.tested[0])
        ]

    def list_stages(self, dataset: DatasetRecord, shots: Shots) -> dict[str, list[Stage]]:
        """Return the results after each stage, by method. Empty unless the trials had stages."""
        found = defaultdict(list)
        for stage in self.analysis.stages:
            if (stage.dataset, stage.shots) == (dataset.label, shots):
                found[stage.method].append(stage)
        return dict(found)

    def count_units(self, dataset: DatasetRecord, shots: Shots) -> int:
        """Return the number of units of Wilcoxon's test."""
        whole = next(row for row in self.whole.datasets if row.label == dataset.label)
        return self.units[dataset.label].counts[whole.shots.index(shots)]

    def count_lacking(self, dataset: DatasetRecord, method: str) -> int:
        """Return the most units in which the method lacks the verdict's metric, at any number of shots."""
        return max(
            self.count_units(dataset, shots) - self.get_score(dataset, dataset.tested[0], shots, method).n
            for shots in dataset.shots
        )
