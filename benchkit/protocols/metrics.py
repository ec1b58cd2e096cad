"""A metric, and what it is given."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from benchkit.protocols.basics import Label

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Outcome:
    """A model's predictions on the test rows of one task or episode. The harness averages a metric over them.

    Attributes
    ----------
    y, predicted : ndarray of shape (rows,)
    classes : ndarray of shape (classes,)
        The labels that could be predicted, sorted.
    scores : ndarray of shape (rows, classes) or None
        For metrics with `needs_scores`.
    new_label : int, str or None
    fit_seconds : float
        `pretrain` and `fit` together.
    memory_bytes : int
    introduced : ndarray of shape (rows,) or None
        In stages, the first that tests each row. `predicted` and `scores` are the last stage's.
    hits : ndarray of bool, shape (stages, rows), or None
        Whether each row was right after each stage; False before its own.
    probabilities : ndarray of shape (rows, classes) or None
        For metrics with `needs_confidence`: as a saved model would give them. None without scores.
    novelty : ndarray of shape (rows,) or None
        For those metrics too: what a saved model rejects a row by. It is larger for one unlike all classes.
    """

    y: NDArray
    predicted: NDArray
    classes: NDArray
    scores: NDArray | None = None
    new_label: Label | None = None
    fit_seconds: float = 0.0
    memory_bytes: int = 0
    _: KW_ONLY
    introduced: NDArray | None = None
    hits: NDArray | None = None
    probabilities: NDArray | None = None
    novelty: NDArray | None = None


class Metric(Protocol):
    """A way to score predictions.

    Attributes
    ----------
    name : str
    higher_is_better : bool, default=True
    percent : bool, default=False
        Show a fraction in per cent.
    needs_scores : bool, default=False
        Receive `Outcome.scores`. A model without scores then has no value.
    needs_confidence : bool, default=False
        Receive `Outcome.probabilities` and `Outcome.novelty`, at the cost of five more fits in each trial.
    needs_unknown : bool, default=False
        With `needs_confidence`, receive the rows of `Trial.unknown` too, whose labels are not among the
        `classes`. The outcome then has only `y`, `classes` and `novelty` to go by.
    scenarios : tuple of str, optional
        Where the metric has a meaning; everywhere unless set.
    role : {"time", "memory", "old", "new", "accuracy", "balanced"}, optional
        Its place in the report: seconds or bytes in the costs, or an axis of the old-against-new figure.
        "accuracy" weighs all rows alike, and "balanced" all classes: where classes are imbalanced, a verdict
        on the first is checked against the second.
    score_without_blocks : callable, optional
        ``score_without_blocks(outcome, block, count) -> ndarray of shape (count,)``: for each number below
        `count`, the score on the rows whose `block` is another. It is only a short cut: without it, the
        crossed test calls `score` up to 40 more times for each trial.
    """

    name: ClassVar[str]

    def score(self, outcome: Outcome) -> float:
        """Return the value, or NaN where there is none."""
