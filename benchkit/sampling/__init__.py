"""The parts that scenarios are made of."""

from benchkit.sampling.draws import (
    choose_targets,
    derive_seed,
    drop_copies,
    interleave,
    make_rng,
    select_binary,
    select_rows,
    shuffle_classes,
    shuffle_tasks,
    shuffle_test,
)
from benchkit.sampling.train_test import (
    cut_rows,
    describe_division,
    divide_classes,
    hold_out,
    is_apart,
    require_rows,
)

__all__ = [
    "choose_targets",
    "cut_rows",
    "derive_seed",
    "describe_division",
    "divide_classes",
    "drop_copies",
    "hold_out",
    "interleave",
    "is_apart",
    "make_rng",
    "require_rows",
    "select_binary",
    "select_rows",
    "shuffle_classes",
    "shuffle_tasks",
    "shuffle_test",
]
