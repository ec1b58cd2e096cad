"""Class-incremental learning: stages of new classes, with a memory carried between them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common
from benchkit.scenarios.common import spell_scenario


@dataclass(frozen=True)
class Continual:
    """A base stage, then stages of new classes; tested on all classes so far after each."""

    base: Annotated[int, Ge(2)] | None = None  # classes; by default about half
    increment: Annotated[int, Ge(1)] | None = None  # by default a tenth
    order: Literal["random", "given"] = "random"  # given: the labels, sorted

    name = "continual"
    shots = ("all",)
    metrics = ("average_accuracy", "last_accuracy", "forgetting", "backward_transfer", "harmonic_accuracy")

    def describe(self) -> str:
        order = "an order drawn for each split" if self.order == "random" else "the order of their labels"
        return (
            f"Classes came in stages, in {order}. The base stage had all its training rows, and a shot is "
            "one row of each later class. After each stage a method was tested on all classes so far, and "
            "kept only its measured memory."
        )

    def describe_data(self, data: Data, split: Split) -> list[str]:
        base, *later = np.diff([0, *self._list_ends(len(np.unique(data.y)))]).tolist()
        runs = ((size, len(list(run))) for size, run in itertools.groupby(later))
        sizes = (
            f"{size} in each of {count} more" if count > 1 else f"{size} in one more" for size, count in runs
        )
        stages = f"There are {base} classes in the first stage, then {', then '.join(sizes)}."
        return [stages, sampling.describe_division(data)]

    def rehearse(self, data: Data) -> "Continual":
        increment = self.increment and min(self.increment, max(len(np.unique(data.y)) // 2, 1))
        return replace(self, base=None, increment=increment, order="random")

    def _list_ends(self, classes: int) -> list[int]:
        """Return the number of classes after each stage. Those left over form the last."""
        increment = self.increment or max(classes // 10, 2 if classes >= 6 else 1)
        base = self.base or max(2, classes - increment * math.ceil(classes / 2 / increment))
        if base >= classes:
            raise BadInput(
                f"base={base} leaves none of the {classes} classes for a later stage. "
                f"Give at most base={classes - 1}."
            )
        return [*range(base, classes, increment), classes]

    def _order(self, labels: list[Label], split: Split) -> list[Label]:
        return common.shuffle_labels(labels, split, "order") if self.order == "random" else labels

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, least=3, copies=True)
        labels = self._order(list(classes), split)
        stages = [labels[start:end] for start, end in itertools.pairwise([0, *self._list_ends(len(labels))])]
        learning, testing = sampling.divide_classes(data, split, classes, spell_scenario(self))
        if unlearnt := [label for label, rows in learning.items() if not len(rows)]:
            raise BadInput(f"class '{unlearnt[0]}' has no training row. Leave it out with --classes.")
        test = sampling.shuffle_test(sampling.select_rows(data, testing.values()), split)
        for shots in split.shots:
            parts = [
                common.select_shots(
                    data, {label: learning[label] for label in stage}, shots if number else "all"
                )
                for number, stage in enumerate(stages)
            ]
            train = common.select(data, np.concatenate([part.rows for part in parts]))
            yield Trial("all", shots, train, test, stages=stages)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        """Make the source the base stage. Without one, there are stages only if their sizes are given."""
        common.require_classes(data)
        common.reject_extras(pool)
        labels, rows = self._order(np.unique(data.y[pool.rows]).tolist(), split), pool.rows
        if pool.source is None:
            ends = self._list_ends(len(labels)) if self.base or self.increment else [len(labels)]
        else:
            base = np.unique(data.y[pool.source]).tolist()
            if shared := [label for label in base if label in labels]:
                raise BadInput(
                    f"the source is the base stage, so --dataset must hold new classes only, and both have "
                    f"{common.quote_names(shared)}. Move those rows to the source."
                )
            labels, rows = base + labels, np.r_[pool.source, rows]
            ends = [*range(len(base), len(labels), self.increment or len(labels)), len(labels)]
        stages = [labels[start:end] for start, end in itertools.pairwise([0, *ends])]
        return common.make_final(common.select(data, rows), stages=stages)
