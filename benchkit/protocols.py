"""All that a plugin author must read: four protocols, and the values that pass between them.

A plugin is a dataclass. Its fields are its parameters, so `logistic[C=10]` sets the field `C`. Annotations
are enforced, `Literal` included, and a `ValueError` from `__post_init__` reaches the user as one message.
A list in brackets sweeps a parameter, unless the field is annotated as a tuple or a list.

Any plugin class may also have `aliases` (other names for it) and `citation` (BibTeX entries, as one string).
The first line of its docstring is shown by `benchkit list`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy.typing import NDArray


class BadInput(ValueError):
    """A fault that the user can mend. The message names the cause and the cure; the command exits with 2."""


# Methods


@dataclass(frozen=True, eq=False)
class Rows:
    """What a method learns from. The arrays are read-only."""

    X: NDArray[Any]  # (rows, features), dense, float32 or float64
    y: NDArray[Any]  # (rows,) the data set's own labels; -1 and +1 in a binary task
    views: Mapping[str, slice]  # the columns of each descriptor type; at least one
    task: NDArray[Any] | None = None  # (rows,) task numbers, from 0
    weight: NDArray[Any] | None = None  # (rows,) of mean 1


class Method(Protocol):
    """A way to learn.

    Optional:
        pretrain(source: Rows, seed) -> memory: the only way that source rows reach a method. The memory is
            serialised and measured, and each `fit` gets a copy of its own.
        warm_up(): imports and compiles, once per worker and off the clock.
        reference_for: the scenarios in which `--methods all` puts this method first.
        fixed: what the method cannot vary, such as {"kernel": "linear"}; reported when `--set` asks for more.
    """

    name: ClassVar[str]
    scenarios: ClassVar[tuple[str, ...]]

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        """Return a model with `predict(X)`, or `predict(X, task)` when the rows have tasks.

        The model may also have:
            decision_function, with the same arguments, for AUC: (rows,) for the greater of two labels, or
                (rows, classes) in the order of its `classes_`, else of the sorted labels.
            chosen_: tuned values by name, for the report.
            grids_: the candidates of each tuned value, so that the report can warn of a choice at the edge.
        """


# Data sets


@dataclass(frozen=True, eq=False)
class Data:
    """A loaded data set."""

    X: NDArray[Any]  # (rows, features), dense and finite
    y: NDArray[Any]  # (rows,) whole numbers or text; with tasks, two labels, and the greater is the positive
    views: Mapping[str, slice] = field(default_factory=dict)
    task: NDArray[Any] | None = None  # (rows,) whole numbers or text
    groups: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # named sets of classes
    # Fitted per trial, on the source rows if there are any, else on the training rows.
    scaling: Literal["none", "standard", "unit", "tfidf"] = "none"
    # By scenario: its parameters, "shots", "targets" and "metrics", for where the user sets none.
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notes: Sequence[str] = ()  # what a reader found; printed before the run and kept in the report
    warnings: Sequence[str] = ()


class Dataset(Protocol):
    """A source of rows.

    Optional:
        draw(seed, rows) -> Data, in place of `load`: a generator, drawn afresh for each split, with `rows`
            independent rows per label and task. Asking for more rows should only add rows.
        default_for: the scenarios that use this data set when the user names none.
        accepts(source) -> bool, a static method: claims a `Path`, a DataFrame or an (X, y) pair that was
            given in place of a name. The class then receives it as its first field.
    """

    name: ClassVar[str]

    def load(self) -> Data: ...


# Scenarios


@dataclass(frozen=True)
class Split:
    """One repetition of the design. A scenario's random choices depend on nothing but this and the data."""

    seed: int
    number: int
    shots: tuple[int, ...]
    targets: int | None = None  # how many classes or tasks take a turn as the new one
    generated: bool = False  # the rows were drawn for this split, so they need no shuffling


@dataclass(frozen=True, eq=False)
class Selection:
    """Rows of a data set, by number, with the labels that they have in a trial."""

    rows: NDArray[Any]
    y: NDArray[Any]
    task: NDArray[Any] | None = None
    weight: NDArray[Any] | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One fit and one test, the same for every method."""

    target: str  # the new class or task, or "all"; the trials of one target share their source
    shots: int
    train: Selection
    test: Selection
    source: Selection | None = None
    new_label: Any = None  # the label that the source lacks
    task_names: Sequence[str] = ()  # by task number, for the report


class Scenario(Protocol):
    """How a data set becomes trials.

    Optional:
        rows_needed(shots) -> int: the rows per label and task to ask of a generator.
        describe() -> str: a sentence or two on the design, for the report.
    """

    name: ClassVar[str]
    shots: ClassVar[tuple[int, ...]]  # the defaults
    metrics: ClassVar[tuple[str, ...]]

    def trials(self, data: Data, split: Split) -> Iterable[Trial]:
        """The trials of one split. Raise `BadInput` if the data does not fit the design."""


# Metrics


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model's answers on the test rows of one task. The harness averages a metric over tasks."""

    y: NDArray[Any]
    predicted: NDArray[Any]
    classes: NDArray[Any]  # the trial's labels, sorted
    scores: NDArray[Any] | None = None  # (rows, classes), for metrics with `needs_scores`
    new_label: Any = None
    fit_seconds: float = 0.0  # `pretrain` and `fit` together
    memory_bytes: int = 0


class Metric(Protocol):
    """How answers become a number.

    Optional:
        higher_is_better: True unless set.
        percent: True to show a fraction in per cent.
        needs_scores: True to receive `Outcome.scores`. A model without scores then has no value.
        scenarios: where the metric has a meaning; everywhere unless set.
    """

    name: ClassVar[str]

    def score(self, outcome: Outcome) -> float: ...


# Experiments


@dataclass(frozen=True)
class Published:
    """A figure from a paper. The data set and the method are spelt as in the experiment's results."""

    dataset: str
    method: str
    shots: int
    value: float
    metric: str = "accuracy"


@dataclass(frozen=True)
class Experiment:
    """What `benchkit reproduce NAME` runs."""

    name: str
    title: str
    config: Path  # an ordinary file for `benchkit compare --config`
    quick: Mapping[str, Any] = field(default_factory=dict)  # the options that `--quick` replaces
    published: Sequence[Published] = ()
    note: str = ""  # how this differs from the paper
    plot: Callable[[Any], Figure] | None = None  # draws a figure of its own from the `Results`
