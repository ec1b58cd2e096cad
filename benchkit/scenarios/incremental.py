"""Transfer from N known classes to N+1."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from benchkit import BadInput, Data, Pool, Split, Trial, sampling
from benchkit.scenarios import common

_MANY_CLASSES, _FEW_TARGETS = 200, 20


@dataclass(frozen=True)
class Incremental:
    """From N known classes to N+1, with a few training rows of each."""

    source: Annotated[int, Ge(1)] = 30  # rows per class
    test: Annotated[int, Ge(1)] = 30

    name = "incremental"
    like = ("classes",)
    shots = (5, 10, 15, 20)
    metrics = ("accuracy", "old_accuracy", "new_accuracy")

    def describe(self) -> str:
        return (
            f"Each class gave {self.source} source and {self.test} test rows, and a shot is one training row "
            "of every class. The source held all classes but the new one."
        )

    def describe_data(self, data: Data, split: Split) -> list[str]:
        if split.targets or (classes := len(np.unique(data.y))) <= _MANY_CLASSES:
            return []
        return [
            f"With over {_MANY_CLASSES} classes, {_FEW_TARGETS} take a turn as the new one; "
            f"--targets {classes} takes them all."
        ]

    def rows_needed(self, shots: tuple[int, ...]) -> int:
        return self.test + self.source + max(shots)

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, least=3)
        held = sampling.hold_out(data, split, classes, self.name, source=self.source, test=self.test)
        cuts = {label: sampling.cut_rows(rows, held, self.test) for label, rows in classes.items()}
        test = sampling.shuffle_test(sampling.select_rows(data, [rows for _, rows in cuts.values()]), split)
        training = {
            shots: sampling.select_rows(data, [rows[self.source :][:shots] for rows, _ in cuts.values()])
            for shots in map(int, split.shots)
        }
        default = _FEW_TARGETS if len(classes) > _MANY_CLASSES else None
        for target in sampling.choose_targets(classes, split, default):
            known = [rows[: self.source] for label, (rows, _) in cuts.items() if label != target]
            source = sampling.select_rows(data, known)
            for shots, train in training.items():
                yield Trial(str(target), shots, train, test, source, new_label=target)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        common.require_classes(data)
        common.reject_extras(pool)
        train = common.select(data, pool.rows)
        common.require_source(pool, "the old classes", "a few rows of every class, old and new")
        if pool.source is None:
            return common.make_final(train)
        source = common.select(data, pool.source)
        if (lacking := np.setdiff1d(source.y, train.y)).size:
            raise BadInput(
                f"--dataset needs a few rows of every class of the source, and lacks "
                f"{common.quote_names(lacking)}. Add some, or leave those classes out of the source."
            )
        new = np.setdiff1d(train.y, source.y).tolist()
        return common.make_final(train, source, new_label=new[0] if len(new) == 1 else None)
