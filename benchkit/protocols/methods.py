"""A method, and what it is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from benchkit.protocols.datasets import ClassNames


@dataclass(frozen=True, eq=False)
class Rows:
    """What a method learns from. The arrays are read-only.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        Dense and scaled; float32 or float64.
    y : ndarray of shape (rows,)
        The data set's own labels; -1 and +1 in a binary task.
    views : mapping of str to slice
        The columns of each descriptor type; at least one.
    task : ndarray of shape (rows,) or None
        Task numbers, from 0.
    weight : ndarray of shape (rows,) or None
        Row weights of mean 1.
    feature_names : sequence of str
        One per column of X, or none.
    is_target : ndarray of bool, shape (rows,), or None
        With two domains, which rows are the target's. The others are the source's.
    unlabelled : ndarray of shape (other rows, features) or None
        With two domains, further rows of the target, scaled as its others are. There may be none. In a
        design where they are the test rows, a method that reads this is marked as transductive.
    all_classes : ndarray or None
        In stages, for a method with `carry`: every label of the trial, those still to come included.
    is_episode : bool
        Whether the trial consists of steps that are each fitted by themselves, as few-shot episodes are.
    class_names : ClassNames or None
        For a method with `needs_names`, those of the classes that it has met and may now predict: in
        `pretrain` the source's, in stages all so far, and in an episode its own. Scaled as the rows are.
    """

    X: NDArray
    y: NDArray
    views: Mapping[str, slice]
    task: NDArray | None = None
    weight: NDArray | None = None
    _: KW_ONLY
    feature_names: Sequence[str] = ()
    is_target: NDArray | None = None
    unlabelled: NDArray | None = None
    all_classes: NDArray | None = None
    is_episode: bool = False
    class_names: ClassNames | None = None


@dataclass(frozen=True, kw_only=True)
class Size:
    """The size of one fit: of a trial, of one of its episodes, or of all its stages together.

    Attributes
    ----------
    source, train, unlabelled, test : int
        Rows.
    features, classes, tasks, views : int
    """

    source: int
    train: int
    unlabelled: int
    test: int
    features: int
    classes: int
    tasks: int
    views: int


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What a method expects one trial to take, pretraining included. The order of size is enough.

    Attributes
    ----------
    memory : float
        The most bytes at one time. A method that the machine cannot hold is rejected before any fitting.
    flops : float
        Operations at the speed of a matrix product. A warning tells of fits that take minutes.
    advice : str
        How to make it cheaper, as a sentence.
    """

    memory: float
    flops: float = 0.0
    advice: str = ""


class Method(Protocol):
    """A way to learn.

    Attributes
    ----------
    name : str
    scenarios : tuple of str
        Where it runs. "classes" stands for every scenario whose rows have plain classes.
    pretrain : callable, optional
        ``pretrain(source: Rows, seed) -> memory``. Apart from the statistics that scale all rows, this is the
        only way that source rows reach a method. The memory is serialised and measured, and each `fit` gets
        a copy of its own.
    carry : callable, optional
        ``carry(model, train: Rows, memory) -> memory``. In a trial that carries memory, this is all that the
        next stage's `fit` gets besides its own rows. It is serialised and measured. A method without it is
        refitted on all rows so far, which count as its memory.
    transductive : bool, default=False
        Whether the model's prediction for a row may depend on the other rows that it is given. Such a
        method is marked in the tables, and `benchkit check` catches one that does not say so.
    unscaled : bool, default=False
        Receive the rows without the data set's scaling, as a method that takes their roots must.
    allow_nan : bool, default=False
        Take the gaps that a data set leaves as NaN under ``missing=keep``.
    needs_names : bool, default=False
        Receive `Rows.class_names`. Rows and names then have unit length in place of the data set's scaling,
        unless the method is `unscaled`. Such a method is marked in the tables.
    needs_rows : bool, default=True
        With False it also runs where there are no training rows, as with ``--shots 0`` in `holdout`.
    validate_rows : callable, optional
        ``validate_rows(train: Rows)`` raises `ValueError` if the method cannot learn from such rows. It is
        called before any fitting, and ``--methods all`` leaves such a method out.
    estimate_cost : callable, optional
        ``estimate_cost(size: Size) -> Cost``, called before any fitting.
    warm_up : callable, optional
        Imports and compiles, once per worker and off the clock.
    cache_inputs : tuple of str or Path, optional
        The files and folders that the method reads by itself, and environment variables as ``"$NAME"``.
        When one of them changes, its trials are fitted again.
    reference_for : tuple of str, optional
        The scenarios in which ``--methods all`` puts this method first. A table by pair of domains shows
        where the others fall below it.
    family : str, optional
        Its row in the table with which ``benchkit list`` starts. By default, its package.
    listed_in : tuple of str, optional
        The scenarios in which ``--methods all`` includes this method. By default, all in which it runs.
    space : mapping of str to list, optional
        The grid that ``--tune`` searches, by hyperparameter. A property may make it depend on the others.
    fixed : mapping, optional
        What the method cannot vary, such as ``{"kernel": "linear"}``; reported when ``--set`` asks for more.
    """

    name: ClassVar[str]
    scenarios: ClassVar[tuple[str, ...]]

    def fit(self, train: Rows, memory: Any, seed: int) -> Any:
        """Learn from the training rows and the memory.

        Parameters
        ----------
        train : Rows
        memory : object
            What `pretrain` returned or, after the first stage, `carry`. Else None.
        seed : int

        Returns
        -------
        model : object
            With ``predict(X)``, or ``predict(X, task)`` when the rows have tasks. It may also have:

            - ``decision_function`` or ``predict_proba``, with the same arguments, for AUC: (rows,) for the
              greater of two labels, or (rows, classes) in the order of its ``classes_``, else of the labels.
            - ``chosen_``: tuned hyperparameters by name, for the report.
            - ``grids_``: the candidates of each, so that the report can warn of a choice at the edge.
        """
