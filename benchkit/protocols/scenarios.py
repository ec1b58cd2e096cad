"""A scenario, and the trials that it makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from benchkit.protocols.basics import Label, Shots
from benchkit.protocols.datasets import Data

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Split:
    """One repetition of the design. A scenario's random choices depend on nothing but this and the data.

    Attributes
    ----------
    seed, number : int
        The run's seed, and the split's number from 0.
    shots : tuple of int or "all"
        The sizes of the training sets, rising. 0 and "all" reach only a scenario that lists them.
    targets : int or None
        How many classes or tasks take a turn as the new one.
    generated : bool
        Whether the rows were drawn for this split, so that they need no shuffling.
    """

    seed: int
    number: int
    shots: tuple[Shots, ...]
    targets: int | None = None
    generated: bool = False


@dataclass(frozen=True, eq=False)
class Selection:
    """Rows of a data set, with the labels that they have in a trial.

    Attributes
    ----------
    rows, y : ndarray of shape (rows,)
        Row numbers from 0, and labels.
    task, weight, is_target : ndarray of shape (rows,) or None
        As in `Rows`.
    episode : ndarray of shape (rows,) or None
        Each row's step, as numbers from 0, rising: short for `Trial.steps` without carried memory, and
        quicker where there are thousands.
    """

    rows: NDArray
    y: NDArray
    task: NDArray | None = None
    weight: NDArray | None = None
    _: KW_ONLY
    is_target: NDArray | None = None
    episode: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """One fit and one test within a trial, such as a stage of continual learning or a few-shot episode.

    Attributes
    ----------
    train, test : ndarray or slice
        Which rows of the trial's `train` and `test` it has: a mask, positions or a slice. Each training row
        belongs to one step. So does each test row, unless the trial carries memory: then a step also tests
        all the rows of the step before.
    classes : ndarray or None
        The labels that may be predicted. By default those of its training rows and, with carried memory, of
        the steps before. Without carried memory, all steps must have equally many.
    """

    train: NDArray | slice
    test: NDArray | slice
    classes: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """What a method learns and is tested on, the same for every method. It is cached, and fails, as a whole.

    Attributes
    ----------
    target : str
        Names the trial, together with `shots`, within its split: the new class or task, or "all".
    shots : int or "all"
    train, test : Selection
    source : Selection or None
        What `pretrain` learns from.
    new_label : int, str or None
        The label that the source lacks.
    task_names : sequence of str
        By task number, for the report.
    base : str or None
        Neighbouring trials with one base and one source share one `pretrain`. By default it is the target.
    classes : ndarray or None
        The labels that may be predicted. By default, all those of `train`, `test` and `source`.
    steps : iterable of Step
        By default the trial is one step, with all its rows.
    carries_memory : bool, default=False
        Whether the steps are stages: each hands its memory to the next, and metrics see the results after
        each. Otherwise each step is fitted and tested by itself, and metrics are averaged over them.
    stages : sequence of sequences of labels
        The new classes of each stage: short for the `steps` of class-incremental learning, with carried
        memory. A method gets one stage's training rows at a time, and is then tested on the classes so far.
    unlabelled : ndarray or None
        The numbers of target rows that a method sees without their labels.
    transductive : bool, default=False
        Whether those may be test rows.
    scale_apart : bool, default=False
        Scale the target's rows by their own statistics, and not by the source's.
    unknown : Selection or None
        Further test rows, of classes that the trial never learns. Only metrics with `needs_unknown` see them.
    """

    target: str
    shots: Shots
    train: Selection
    test: Selection
    source: Selection | None = None
    new_label: Label | None = None
    task_names: Sequence[str] = ()
    _: KW_ONLY
    base: str | None = None
    classes: NDArray | None = None
    steps: Iterable[Step] = ()
    carries_memory: bool = False
    stages: Sequence[Sequence[Label]] = ()
    unlabelled: NDArray | None = None
    transductive: bool = False
    scale_apart: bool = False
    unknown: Selection | None = None


@dataclass(frozen=True, eq=False)
class Pool:
    """All the rows that `benchkit fit` was given, as row numbers in one `Data`.

    Attributes
    ----------
    rows : ndarray
        Those of ``--dataset``.
    source, unlabelled : ndarray or None
        Those of ``--source`` and ``--unlabelled``. Where a part lacks tasks or a column, its rows hold "".
        The labels of unlabelled rows mean nothing.
    pretrains : bool
        Whether the method has `pretrain`.
    """

    rows: NDArray
    source: NDArray | None = None
    unlabelled: NDArray | None = None
    pretrains: bool = False


class Scenario(Protocol):
    """How a data set becomes trials. `benchkit.sampling` has the parts.

    Attributes
    ----------
    name : str
    shots : tuple of int or "all"
    metrics : tuple of str
        The defaults of ``--shots`` and ``--metrics``.
    other_shots : tuple, optional
        0 or "all", if it takes them though they are not among its `shots`.
    like : tuple of str, optional
        Scenarios whose trials these also are. Their methods, metrics and data defaults apply here.
        "classes" says that its rows have plain classes, and "adaptation" that its trials have a source and
        a target domain.
    setting : str, optional
        A word or two, such as "5-way", that a table's caption puts after the data set's name.
    rows_needed : callable, optional
        ``rows_needed(shots) -> int``: the rows per label and task to ask of a generator.
    describe : callable, optional
        ``describe() -> str``: a sentence or two on the design, for the report.
    describe_data : callable, optional
        ``describe_data(data, split) -> list of str``: what the design makes of this data set. Printed before
        the run, and kept in the report.
    rehearse : callable, optional
        ``rehearse(data) -> Scenario``. For a trial of several steps, ``--tune`` runs the scenario on the
        rows that a method learns from first: the first stage, or the source. This returns a design that
        fits those.
    final_trial : callable, optional
        ``final_trial(data, pool: Pool, split) -> Trial``, for `benchkit fit`: it learns from the whole pool,
        and has no test rows. Raises `BadInput` if the pool does not suit the design. Without it, the pool's
        rows are the training rows, and its source is the source.
    """

    name: ClassVar[str]
    shots: ClassVar[tuple[Shots, ...]]
    metrics: ClassVar[tuple[str, ...]]

    def trials(self, data: Data, split: Split) -> Iterable[Trial]:
        """Yield the trials of one split. Raise `BadInput` if the data does not fit the design."""
