"""A run, its question and their analysis, indexed for look-up; and how their numbers are written."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from benchkit._utils.notices import format_bytes
from benchkit.protocols import Shots
from benchkit.reports.renaming import rename_all
from benchkit.results.analysis import Analysis, Headline, Score, ShotsTest, Stage
from benchkit.results.names import name_run
from benchkit.results.question import Question, arrange_run
from benchkit.results.run import DatasetRecord, Run
from benchkit.stats.paired import list_pairs

MISSING = "-"
TRANSDUCTIVE = "†"
TRANSDUCTIVE_NOTE = f"{TRANSDUCTIVE} Transductive: it uses the test rows jointly."


def format_p(p: float | None) -> str:
    return MISSING if p is None else f"{p:.3g}"


def format_seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


COST_FORMATS = {"time": format_seconds, "memory": format_bytes}  # by role


class Findings:
    def __init__(self, run: Run, question: Question, analysis: Analysis) -> None:
        self.run, self.question, self.analysis = arrange_run(run, question), question, analysis
        self.methods, self.datasets = self.run.labels, self.run.datasets
        self.names = name_run(run, question.names)
        self.reference, self.alpha = question.reference, question.alpha
        self.units = {units.dataset: units for units in analysis.units}
        self.pairs = list_pairs(self.methods, question.pairs)
        self.confidence = f"{100 * (1 - self.alpha):g}%"
        self._scores = {(row.dataset, row.metric, row.shots, row.method): row for row in analysis.scores}
        self._tests: dict[tuple[str, str], dict[tuple[Shots, str, str], ShotsTest]] = defaultdict(dict)
        for test in analysis.tests:
            self._tests[test.dataset, test.metric][test.shots, test.a, test.b] = test
        self._origins = {origin.label: origin for origin in self.run.methods}
        remarks = dict.fromkeys(remark for origin in self.run.methods for remark in origin.remarks)
        self._footnotes = {remark: number for number, remark in enumerate(remarks, start=1)}

    @cached_property
    def shown(self) -> "Findings":
        """With the names in place of the labels. All that is meant for a reader is drawn from this."""
        shown = Findings(*rename_all(self.run, self.question, self.analysis, self.names))
        shown.shown, shown.names = shown, self.names
        return shown

    def format_method(self, method: str, *, remarks: bool = False) -> str:
        origin = self._origins[method]
        numbers = ",".join(str(self._footnotes[remark]) for remark in origin.remarks) * remarks
        return method + TRANSDUCTIVE * origin.transductive + f" (note {numbers})" * bool(numbers)

    def format_pair(self, a: str, b: str, between: str = " vs ") -> str:
        return between.join(map(self.format_method, (a, b)))

    def list_footnotes(self) -> list[str]:
        """They explain what `format_method` adds."""
        notes = [f"Note {number}: {remark}" for remark, number in self._footnotes.items()]
        if any(origin.transductive for origin in self.run.methods):
            notes.insert(0, TRANSDUCTIVE_NOTE)
        return notes

    def list_stages(self, dataset: DatasetRecord, shots: Shots) -> dict[str, list[Stage]]:
        """By method; empty unless classes came in stages."""
        found = defaultdict(list)
        for stage in self.analysis.stages:
            if (stage.dataset, stage.shots) == (dataset.label, shots):
                found[stage.method].append(stage)
        return dict(found)

    def get_score(self, dataset: DatasetRecord, metric: str, shots: Shots, method: str) -> Score:
        return self._scores[dataset.label, metric, shots, method]

    def get_test(self, dataset: DatasetRecord, metric: str, shots: Shots, method: str) -> ShotsTest | None:
        """Against the reference."""
        return self._tests[dataset.label, metric].get((shots, self.reference, method))

    def get_tests(self, dataset: DatasetRecord, metric: str) -> list[ShotsTest]:
        return list(self._tests[dataset.label, metric].values())

    def list_headlines(self, secondary: str | None = None) -> list[Headline]:
        """The verdict's, or those of a secondary metric."""
        first = {dataset.label: dataset.tested[0] for dataset in self.datasets}
        if secondary:
            return [test for test in self.analysis.overall if secondary == test.metric != first[test.dataset]]
        return [test for test in self.analysis.overall if test.metric == first[test.dataset]]

    def count_units(self, dataset: DatasetRecord, shots: Shots) -> int:
        return self.units[dataset.label].counts[dataset.shots.index(shots)]

    def count_lacking(self, dataset: DatasetRecord, metric: str, method: str) -> int:
        """The most units that the method lacks at any number of shots."""
        return max(
            self.count_units(dataset, shots) - self.get_score(dataset, metric, shots, method).n
            for shots in dataset.shots
        )

    def get_metric(self, dataset: DatasetRecord, role: str) -> str | None:
        return next((name for name in dataset.metrics if self.run.metrics[name].role == role), None)

    def is_starred(self, dataset: DatasetRecord, metric: str, shots: Shots, method: str) -> bool:
        """Whether the method differs significantly from the reference."""
        test = self.get_test(dataset, metric, shots, method)
        return test is not None and test.better is not None

    def average_shots(self, dataset: DatasetRecord, metric: str | None, method: str) -> float | None:
        scores = [self.get_score(dataset, metric, shots, method) for shots in dataset.shots] if metric else []
        means = [score.mean for score in scores if score.mean is not None]
        return sum(means) / len(means) if means else None

    def higher_is_better(self, metric: str) -> bool:
        return self.run.metrics[metric].higher_is_better

    def is_percent(self, metric: str) -> bool:
        return self.run.metrics[metric].percent

    def get_factor(self, metric: str) -> int:
        return 100 if self.is_percent(metric) else 1

    def format_metric(self, metric: str) -> str:
        remarks = {"%": self.is_percent(metric), "lower is better": not self.higher_is_better(metric)}
        shown = ", ".join(text for text, holds in remarks.items() if holds)
        return f"{metric} ({shown})" if shown else metric

    def format_number(self, metric: str, value: float | None) -> str:
        if value is None:
            return MISSING
        if self.is_percent(metric):
            return f"{100 * value:.1f}"
        return f"{value:.0f}" if abs(value) >= 999.5 else f"{value:.3g}"

    def format_difference(self, metric: str, value: float | None) -> str:
        if value is None:
            return MISSING
        if self.is_percent(metric):
            return f"{100 * value:+.2f}"
        return f"{value:+.0f}" if abs(value) >= 999.5 else f"{value:+.3g}"

    def format_gaps(self, metric: str, differences: Sequence[float]) -> str:
        """The size of some differences, for a sentence: one value, or the least and the greatest."""
        show = COST_FORMATS.get(
            self.run.metrics[metric].role, lambda gap: self.format_difference(metric, gap)[1:]
        )
        gaps = sorted(map(abs, differences))
        return " to ".join(dict.fromkeys(map(show, (gaps[0], gaps[-1])))) + " points" * self.is_percent(
            metric
        )

    def format_margin(self) -> str:
        metric, margin = self.datasets[0].tested[0], self.question.margin or 0
        if self.is_percent(metric):
            return f"{margin:g} point{'s' * (margin != 1)}"
        return COST_FORMATS.get(self.run.metrics[metric].role, "{:g}".format)(margin)

    def format_span(self, metric: str, low: float | None, high: float | None) -> str:
        return (
            MISSING
            if low is None
            else " to ".join(self.format_difference(metric, end) for end in (low, high))
        )

    def format_score(self, score: Score) -> str:
        mean = self.format_number(score.metric, score.mean)
        if score.mean is None or score.ci_high is None:
            return mean
        return f"{mean} ±{self.format_number(score.metric, score.ci_high - score.mean)}"
