"""A data set, and the rows that it gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from benchkit.protocols.basics import Copies, Label, Scaling

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class ClassNames:
    """The names of some classes, as vectors in the space of the rows.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
        The labels. A method gets them sorted.
    vectors : ndarray of shape (classes, features)
        From the backbone that made the rows.
    texts : sequence of str
        The wording that each vector was made from, or none if that is not known.
    """

    classes: NDArray
    vectors: NDArray
    texts: Sequence[str] = ()

    def take(self, labels: NDArray) -> ClassNames:
        """Keep the classes that are among these labels.

        Parameters
        ----------
        labels : ndarray

        Returns
        -------
        ClassNames
        """
        import numpy as np

        kept = np.flatnonzero(np.isin(self.classes, labels))
        texts = tuple(self.texts[place] for place in kept.tolist()) if len(self.texts) else ()
        return ClassNames(self.classes[kept], self.vectors[kept], texts)


@dataclass(frozen=True, eq=False)
class Data:
    """A loaded data set.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        Dense and finite, but for the NaN that `missing` allows.
    y : ndarray of shape (rows,)
        Whole numbers or text. With tasks there are two labels, and the greater is the positive.
    views : mapping of str to slice
        The columns of each descriptor type.
    task : ndarray of shape (rows,) or None
        Whole numbers or text.
    groups : mapping of str to sequence
        Named sets of classes.
    scaling : {"none", "standard", "unit", "tfidf"}
        Fitted per trial, on the source rows if there are any, else on the training rows.
    defaults : mapping of str to mapping
        By scenario: its parameters, "shots", "targets" and "metrics", for where the user sets none.
    notes, warnings : sequence of str
        What a reader found; printed before the run and kept in the report.
    limits : sequence of str
        What limits any result on these rows, as clauses that can follow "but", such as "12% of the test rows
        are copies of training rows". The verdict carries them.
    question : str
        If the column "domain" is a guess on which the labels depend, the message that asks about it. It stops
        the run before any fitting, unless the scenario adapts between domains, which confirms the guess.
    missing : {"refuse", "impute", "keep"}
        What a NaN in X gets: an error, in each trial the median of the rows that scaling is fitted on, or
        nothing, for methods that take gaps.
    columns : mapping of str to ndarray of shape (rows,)
        What is known of each row besides its label. Scenarios see it, and methods never do. Four names
        have a meaning: "subject"; "domain"; "part", whose values are "train", "val" and "test"; and "copy",
        which has one value for all versions of an item. benchkit adds to it the rows with equal features.
    copies : {"auto", "together", "independent"}
        Whether equal rows are copies, which no split may part. "auto" says so unless chance explains them.
        "independent" also ignores the column "copy".
    feature_names : sequence of str
        One per column of X, or none. If X is a DataFrame, they default to its own.
    row_numbers : ndarray of shape (rows,) or None
        If rows were dropped, the place from 0 that each row had before. `benchkit splits` writes these.
    extractors : mapping of str to callable
        From a data set's `survey`, whose X only identifies the items. Each takes these rows, or some of them,
        and returns them with features; its notes say where those came from. With several, each method on each
        is one entry, ``method@name``. Scenarios see only the survey, so all entries meet the same rows.
    class_names : ClassNames, callable or None
        For the methods that need names. If they take long to make, ``class_names(labels, extractor)`` returns
        those of the sorted labels, or raises `BadInput`. It is called only for such a method, before any
        extractor runs: once with the name of each, or with "" if there are none.
    examples : callable or None
        From a data set's `survey`, for `benchkit errors`. ``examples(rows)`` takes some of these rows, and
        returns a pair for each: its text and no bytes, or its image's name and a thumbnail as PNG.
    """

    X: NDArray
    y: NDArray
    views: Mapping[str, slice] = field(default_factory=dict)
    task: NDArray | None = None
    groups: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    scaling: Scaling = "none"
    defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    _: KW_ONLY
    limits: Sequence[str] = ()
    question: str = ""
    missing: Literal["refuse", "impute", "keep"] = "refuse"
    columns: Mapping[str, NDArray] = field(default_factory=dict)
    copies: Copies = "auto"
    feature_names: Sequence[str] = ()
    row_numbers: NDArray | None = None
    extractors: Mapping[str, Callable[[Data], Data]] = field(default_factory=dict)
    class_names: ClassNames | Callable[[NDArray, str], ClassNames] | None = None
    examples: Callable[[Data], Sequence[tuple[str, bytes]]] | None = None

    def take(self, rows: NDArray) -> Data:
        """Keep some rows, with all that is known of them.

        Parameters
        ----------
        rows : ndarray
            Row numbers, or a mask.

        Returns
        -------
        Data
        """
        task = None if self.task is None else self.task[rows]
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            task=task,
            columns=columns,
            row_numbers=number_rows(self)[rows],
        )


def number_rows(data: Data) -> NDArray:
    """Return each row's number from 0 in the data as the user gave it, before any row was dropped."""
    import numpy as np

    known = data.row_numbers
    return known if known is not None and len(known) == len(data.y) else np.arange(len(data.y))


@dataclass(frozen=True, eq=False)
class NewRows:
    """What a `Reader` makes of its input: all the rows, in their order.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        As the data set would have given them: not yet scaled, and with NaN where `Data.missing` allows it.
    task : sequence of str or None
        Each row's task, if the data set has tasks.
    files : sequence of str
        Where each row is a file, its name.
    notes, warnings : sequence of str
    labels : sequence of str
        From `read_labelled`: each row's label, as it was written.
    columns : mapping of str to ndarray of shape (rows,)
        From `read_labelled`: each row's "subject" and "part", where they are known.
    """

    X: NDArray
    task: Sequence[str] | None = None
    files: Sequence[str] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    _: KW_ONLY
    labels: Sequence[str] = ()
    columns: Mapping[str, NDArray] = field(default_factory=dict)


class Reader(Protocol):
    """The way from new input to a data set's features. A saved model stores its fields, as JSON.

    Attributes
    ----------
    inputs : mapping of str to str, optional
        For the model's signature, the columns of the DataFrame that `read` takes: each "float", "text",
        "bytes" or "any". Without it, `read` takes a matrix.
    labels : mapping of str to bool, int, float or str, optional
        By the text of each label of the data, what the user wrote for it, where that differs.
    extractor : str, optional
        Names what makes the features. The rows of two data sets can be joined only if theirs are equal.
    requires : tuple of str, optional
        The distributions that it needs besides benchkit's own requirements.
    modules : tuple of str, optional
        The modules that it imports by name, such as a backbone's. They are saved as a method's are.
    read_labelled : callable, optional
        As `read`, with `NewRows.labels`, for `benchkit update` and `evaluate`. One class is enough. Without
        it, labelled rows can be given only from Python, as a pair.
    class_names : callable, optional
        ``class_names(labels) -> ClassNames``, worded as the data set's were, so that a model can learn a
        class by its name.
    """

    def read(self, given: Any, **options: Any) -> NewRows:
        """Read a `Path`, or what was passed in Python. `options` are from the brackets after the path."""


class Dataset(Protocol):
    """A provider of rows.

    Attributes
    ----------
    name : str
    draw : callable, optional
        ``draw(seed, rows) -> Data``, in place of `load`: a generator, drawn afresh for each split, with
        `rows` independent rows per label and task. Asking for more rows should only add rows.
    survey : callable, optional
        ``survey() -> Data | None``, for features that take long to make: the rows without them, and with
        `Data.extractors`. These run once the design is known to fit. None leaves it to `load`.
    feature_cache : object, optional
        Where the class keeps what it extracts, for `benchkit cache`. It has a `path`, ``clear()`` and
        ``contents()``, which lists a name, a number of items and their bytes for each kind of features.
    make_reader : callable, optional
        ``make_reader(data) -> Reader``, for `benchkit fit`. `data` is what `survey` or `load` gave, with at
        most one extractor. Without it, a saved model takes tables of the features themselves.
    default_for : tuple of str, optional
        The scenarios that use this data set when the user names none.
    accepts : static method, optional
        ``accepts(given) -> bool`` claims a `Path`, a DataFrame or an (X, y) pair that was given in place of
        a name. The class then receives it as its first field.
    """

    name: ClassVar[str]

    def load(self) -> Data:
        """Return the rows."""
