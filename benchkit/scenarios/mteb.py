"""The training rows of the Massive Text Embedding Benchmark (Muennighoff and others, 2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchkit import Data, Split, Trial, sampling

_SEED = 42


@dataclass(frozen=True)
class MTEB:
    """As holdout, with the very training rows that MTEB's classification tasks draw."""

    name = "mteb"
    like = ("holdout",)
    shots = (8,)
    metrics = ("accuracy",)

    def describe(self) -> str:
        return "A shot is one training row of every class, drawn as in MTEB."

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        learning, testing = sampling.divide_classes(
            data, split, sampling.shuffle_classes(data, split, copies=True), self.name
        )
        test = sampling.shuffle_test(sampling.select_rows(data, testing.values()), split)
        order = np.sort(np.concatenate(list(learning.values())))
        for _ in range(split.number + 1):  # each split shuffles the last one's order, with a new generator
            np.random.RandomState(_SEED + split.seed).shuffle(order)
        classes = [order[data.y[order] == label] for label in learning]
        for shots in map(int, split.shots):
            yield Trial("all", shots, sampling.select_rows(data, [rows[:shots] for rows in classes]), test)
