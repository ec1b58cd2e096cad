"""What a worker is given for a fit, and what it returns. Test labels are not among it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.files import Json
from benchkit.protocols import ClassNames, Scaling, Selection, Step


@dataclass(frozen=True, eq=False)
class Features:
    """All that a worker knows of a data set."""

    key: str  # names the content
    X: NDArray
    views: Mapping[str, slice]
    scaling: Scaling
    names: Sequence[str] = ()
    imputes: bool = False  # whether gaps get the medians of the rows that scaling is fitted on


@dataclass(frozen=True, eq=False)
class Steps:
    """A trial's steps, held as arrays since there may be 100,000. Iterating gives each as a `Step`.

    A trial that the scenario did not divide is one step with all its rows, and has no step numbers.
    """

    classes: NDArray  # of the whole trial, sorted
    positions: Sequence[NDArray] | NDArray  # for each step, those of its classes among them
    train_step: NDArray | None = None  # the step of each training row
    test_step: NDArray | None = None  # the first step that tests each test row
    carries_memory: bool = False

    @property
    def are_independent(self) -> bool:
        """Whether the trial is divided into steps that are each fitted and scored by themselves."""
        return self.train_step is not None and not self.carries_memory

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Step]:
        tests = self._group_rows(self.test_step)
        if self.carries_memory and (first := self.test_step) is not None:
            tests = (first <= number for number in range(len(self)))
        classes = (self.classes[positions] for positions in self.positions)
        return map(Step, self._group_rows(self.train_step), tests, classes)

    def _group_rows(self, numbers: NDArray | None) -> Iterable[NDArray | slice]:
        if numbers is None:
            return [slice(None)]
        ends = np.cumsum(np.bincount(numbers.astype(np.intp, copy=False), minlength=len(self)))
        spans = itertools.starmap(slice, itertools.pairwise([0, *ends.tolist()]))
        if (numbers[:-1] <= numbers[1:]).all():
            return spans
        return map(np.argsort(numbers, kind="stable").__getitem__, spans)


@dataclass(frozen=True, eq=False)
class Problem:
    """A trial, as a worker sees it."""

    source: Selection | None
    train: Selection
    test_rows: NDArray
    test_task: NDArray | None
    steps: Steps
    pretrain_seed: int
    seed: int
    unlabelled: NDArray | None = None
    scale_apart: bool = False
    class_names: ClassNames | None = None  # a method gets only some of them, and only if it needs names
    unknown: NDArray | None = None  # rows of other classes, which get only a novelty
    # To calibrate on: problems within the first step's training rows, each with the labels of its test rows.
    folds: Sequence[tuple["Problem", NDArray]] = ()

    @property
    def classes(self) -> NDArray:
        """The labels that may be predicted, sorted."""
        return self.steps.classes


@dataclass(frozen=True, eq=False)
class Prediction:
    """The result of one method on one trial, or its failure."""

    status: str = "ok"
    message: str = ""
    predicted: NDArray | None = None  # positions in the problem's classes
    scores: NDArray | None = None  # (rows,) for two classes, else (rows, the step's classes)
    probabilities: NDArray | None = None  # if it was calibrated and has scores: (rows, classes)
    novelty: NDArray | None = None  # if it was calibrated: of the test rows, and then of the unknown ones
    history: NDArray | None = None  # with carried memory: `predicted` after each step
    stage_bytes: Sequence[int] = ()  # with carried memory: its size after each step
    fit_seconds: float = 0.0
    memory_bytes: int = 0
    chosen: Mapping[str, Json] = field(default_factory=dict)
    at_edge: Sequence[str] = ()
    warnings: Sequence[str] = ()
    read_unlabelled: bool = False
    imports: str = ""  # what the method had imported by then, for the cache
