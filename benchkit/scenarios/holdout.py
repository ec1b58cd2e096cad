"""Plain classification: one fit and one test in each split."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchkit import Data, Pool, Split, Trial, sampling
from benchkit.scenarios import common


@dataclass(frozen=True)
class Holdout:
    """Train, then test on the official part, else on held-out subjects, else on a fifth of each class."""

    name = "holdout"
    shots = ("all",)
    other_shots = (0,)
    metrics = ("accuracy", "balanced_accuracy")

    def describe(self) -> str:
        return "A shot is one training row of every class."

    def describe_data(self, data: Data, split: Split) -> list[str]:
        return [sampling.describe_division(data)]

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, copies=True)
        learning, testing = sampling.divide_classes(data, split, classes, self.name)
        test = sampling.shuffle_test(sampling.select_rows(data, testing.values()), split)
        for shots in split.shots:
            yield Trial("all", shots, common.select_shots(data, learning, shots), test)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.require_classes(data)
        common.reject_extras(pool, source=True)
        return common.make_final(common.select(data, pool.rows))
