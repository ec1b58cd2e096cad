"""A summary, indexed for look-up, and how its numbers are written."""

from collections.abc import Mapping
from typing import Any

Entry = Mapping[str, Any]
MISSING = "-"


def p_value(p: float | None) -> str:
    return MISSING if p is None else f"{p:.3g}"


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


def size(value: float) -> str:
    for unit in ("B", "kB", "MB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:.3g} GB"


def shots_text(shots: int) -> str:
    return f"{shots} shot{'s' * (shots != 1)}"


class Findings:
    def __init__(self, summary: Entry) -> None:
        self.summary = summary
        self.options: Entry = summary["options"]
        self.alpha: float = self.options["alpha"]
        self.methods: list[str] = self.options["methods"]
        self.reference = self.methods[0]
        self.datasets: list[Entry] = summary["datasets"]
        self.confidence = f"{100 * (1 - self.alpha):g}%"
        self._scores = {
            (row["dataset"], row["metric"], row["shots"], row["method"]): row for row in summary["scores"]
        }
        self._tests = {
            (row["dataset"], row["metric"], row["shots"], row["a"], row["b"]): row for row in summary["tests"]
        }

    def score(self, dataset: Entry, metric: str, shots: int, method: str) -> Entry:
        return self._scores[dataset["label"], metric, shots, method]

    def test(self, dataset: Entry, metric: str, shots: int, a: str, b: str) -> Entry | None:
        return self._tests.get((dataset["label"], metric, shots, a, b))

    def tests(self, dataset: Entry, metric: str) -> list[Entry]:
        return [row for key, row in self._tests.items() if key[:2] == (dataset["label"], metric)]

    def family_size(self) -> int:
        count = len(self.methods)
        return count * (count - 1) // 2 if self.options["pairs"] == "all" else count - 1

    def starred(self, dataset: Entry, metric: str, shots: int, method: str) -> bool:
        """Whether the method differs significantly from the reference."""
        test = self.test(dataset, metric, shots, self.reference, method)
        return test is not None and test["better"] is not None

    def overall(self, dataset: Entry, metric: str, method: str) -> float | None:
        """The mean over the values of shots."""
        means = [self.score(dataset, metric, shots, method)["mean"] for shots in dataset["shots"]]
        means = [mean for mean in means if mean is not None]
        return sum(means) / len(means) if means else None

    def higher_is_better(self, metric: str) -> bool:
        return bool(self.summary["metrics"][metric]["higher_is_better"])

    def factor(self, metric: str) -> int:
        return 100 if self.summary["metrics"][metric]["percent"] else 1

    def title(self, metric: str) -> str:
        remarks = ["%"] * (self.factor(metric) == 100) + ["lower is better"] * (
            not self.higher_is_better(metric)
        )
        return f"{metric} ({', '.join(remarks)})" if remarks else metric

    def number(self, metric: str, value: float | None) -> str:
        if value is None:
            return MISSING
        return (
            f"{100 * value:.1f}"
            if self.factor(metric) == 100
            else f"{value:.0f}"
            if abs(value) >= 999.5
            else f"{value:.3g}"
        )

    def difference(self, metric: str, value: float | None) -> str:
        if value is None:
            return MISSING
        if self.factor(metric) == 100:
            return f"{100 * value:+.2f}"
        return f"{value:+.0f}" if abs(value) >= 999.5 else f"{value:+.3g}"

    def amount(self, metric: str, value: float) -> str:
        """The size of a difference, for a sentence."""
        with_unit = {"fit_seconds": seconds, "memory_bytes": size}.get(metric)
        return with_unit(value) if with_unit else self.difference(metric, value)[1:]

    def span(self, metric: str, low: float | None, high: float | None) -> str:
        return (
            MISSING if low is None else f"{self.difference(metric, low)} to {self.difference(metric, high)}"
        )

    def mean_and_margin(self, score: Entry) -> str:
        mean = self.number(score["metric"], score["mean"])
        if score["ci_high"] is None:
            return mean
        return f"{mean} ±{self.number(score['metric'], score['ci_high'] - score['mean'])}"
