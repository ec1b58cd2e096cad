"""Label leakage: columns that name or number the rows, or that repeat the label."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.tables.table import Table

ID_WORDS = ("id", "uid", "uuid", "guid", "idx", "rowid", "rownames", "filename", "filepath")
# These mean an id only above whole numbers or texts that never repeat: an index may be a refractive one.
MAYBE_ID_WORDS = (
    *("index", "row", "no", "nr", "number", "key", "name", "file", "path", "url", "image", "img"),
    *("sample", "instance", "record", "case", "subject", "patient"),
)
SUBJECT_WORDS = ("subject", "subj", "participant", "patient", "person", "speaker", "user", "writer", "animal")
PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|level_0")
FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w{1,4}")
FEWEST_ROWS = 12  # in fewer, a column may rise by chance
COUNTING = 0.9  # the share of steps that go on in a count that starts afresh now and then
HEAD = 200


def _last_word(name: str) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return words[-1].lower() if words else ""


def _is_whole(values: NDArray[Any]) -> NDArray[np.bool_] | np.bool_:
    return (np.isfinite(values) & (values == np.round(values))).all(axis=0)


def _is_index(table: Table, column: int) -> bool:
    """Tell whether pandas or R would have written its index here."""
    name = table.names[column]
    return bool(PANDAS_INDEX.fullmatch(name)) or (column == 0 and not name and any(table.names))


def find_named_ids(table: Table, columns: Sequence[int]) -> list[int]:
    """Return the columns that never repeat a value, and are called an id or hold file names."""
    found = []
    for c in columns:
        called = _is_index(table, c) or _last_word(table.names[c]) in (*ID_WORDS, *MAYBE_ID_WORDS)
        if not (called or c in table.texts):
            continue
        numbers, cells = table.numbers[:, c], table.cells(c)
        is_text = c in table.texts and np.isnan(numbers).mean() > 0.5
        file_names = is_text and all(FILE_NAME.fullmatch(str(cell).strip()) for cell in cells[:HEAD])
        if (file_names or (called and (is_text or _is_whole(numbers)))) and len({*cells.tolist()}) == len(
            cells
        ):
            found.append(c)
    return found


def reject_doubtful(table: Table, columns: Sequence[int]) -> None:
    """Reject a column that is called an id or a task, and yet would be a feature."""
    for c in columns:
        name, numbers = table.names[c], table.numbers[:, c]
        called = name.casefold() in ("task", "fold", "split") or _last_word(name) in ID_WORDS
        if _is_index(table, c) or (called and _is_whole(numbers[~np.isnan(numbers)])):
            spec = table.spec(c)
            keep = f", or keep={spec} if it is one" if not np.isnan(numbers).all() else ""
            raise BadInput(
                f"By its header, {table.title(c)} is not a feature. Give task={spec} if it holds tasks, "
                f"subject={spec} if subjects, "
                f"ignore={spec} to leave it out{keep}."
            )


def describe_possible_subjects(
    table: Table, columns: Sequence[int], kept_columns: Container[int]
) -> list[str]:
    return [
        f"By its header, {table.title(c)} tells who a row is from, and yet it is a feature. Give "
        f"subject={table.spec(c)} to test on other people, or keep={table.spec(c)} if it is one."
        for c in columns
        if table.names[c].casefold() in SUBJECT_WORDS
        and c not in kept_columns
        and _is_whole(table.numbers[:, c])
    ]


def find_counters(table: Table, columns: Sequence[int]) -> list[int]:
    """Return the columns that number the rows: in order, with gaps, afresh in each class, or shuffled."""
    if len(table.numbers) < FEWEST_ROWS:
        return []
    head = table.numbers[:HEAD, columns]
    with np.errstate(invalid="ignore"):
        counting = _counts_up(np.diff(head, axis=0))
        distinct = (np.diff(np.sort(head, axis=0), axis=0) != 0).all(axis=0)
    found = []
    for c in np.asarray(columns, dtype=int)[_is_whole(head) & (counting | distinct)].tolist():
        values = table.numbers[:, c].copy()
        if not _is_whole(values):
            continue
        steps = np.diff(values)
        shuffled = np.ptp(values) < 2 * len(values) and len(np.unique(values)) == len(values)
        if shuffled or _counts_up(steps) or _only_rises_or_falls(steps):
            found.append(c)
    return found


def _counts_up(steps: NDArray[np.floating]) -> NDArray[np.bool_] | np.bool_:
    """Tell whether values rise mostly by 1, and further where rows were taken out."""
    return ((steps == 1).mean(axis=0) >= 2 / 3) & ((steps >= 1).mean(axis=0) >= COUNTING)


def _mostly_rises_or_falls(X: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Mark the columns that behave like record numbers, of which some repeat or are out of place."""
    rises, falls = (X[1:] > X[:-1]).sum(axis=0), (X[1:] < X[:-1]).sum(axis=0)
    return np.maximum(rises, falls) >= np.maximum(
        COUNTING * (rises + falls), max(len(X) / 2, FEWEST_ROWS - 1)
    )


def _only_rises_or_falls(steps: NDArray[np.floating]) -> NDArray[np.bool_] | np.bool_:
    return (steps > 0).all(axis=0) | (steps < 0).all(axis=0)


def describe_leaks(
    table: Table, X: NDArray[np.floating], y: NDArray[Any], columns: Sequence[int], kept_columns: set[int]
) -> list[str]:
    """Warn of possible leakage: features that behave like a time stamp or a copy of the label."""
    if len(X) < FEWEST_ROWS:
        return []
    codes = np.unique(y, return_inverse=True)[1]
    # A sample rules out nearly every column, and only the rest are checked in full.
    step = max(1, len(X) // 1000)
    ordered = np.flatnonzero(_mostly_rises_or_falls(X[:1000]))
    ordered = ordered[_mostly_rises_or_falls(X[:, ordered])]
    telling = np.flatnonzero(_tells_class(X[::step], codes[::step]))
    telling = np.setdiff1d(telling[_tells_class(X[:, telling], codes)], ordered)
    warnings = []
    for found, what in (
        (
            ordered,
            "The rows are in the order of {}, as with a time stamp or a record number, "
            "so it may leak the label",
        ),
        (telling, "The class can be told from {} alone, as from an id, or a copy or the source of the label"),
    ):
        if suspects := [columns[f] for f in found.tolist() if columns[f] not in kept_columns]:
            titles, specs = (
                table.titles(suspects),
                ",".join(map(table.spec, suspects[:200])),
            )
            warnings.append(f"{what.format(titles)}. To leave it out, give ignore=[{specs}].")
    return warnings


def _tells_class(X: NDArray[np.floating], codes: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Mark the columns that give the class away: codes, a one-hot copy, or what it was cut from."""
    order = np.argsort(codes, kind="stable")
    _, starts, sizes = np.unique(codes[order], return_index=True, return_counts=True)
    lows, highs = (end.reduceat(X[order], starts) for end in (np.minimum, np.maximum))
    spans, common = highs - lows, lows[sizes >= 3]
    is_copy = (spans == 0).all(axis=0) & (common != common[:1]).any(axis=0)
    between = np.sort(lows, axis=0)[1:] - np.sort(highs, axis=0)[:-1]
    apart = (between > 0).all(axis=0)
    # Bins touch, or nearly; a fraction that keeps the classes far apart is just a good feature.
    is_cut = (
        (apart | (spans > 0).all(axis=0))
        & (between >= 0).all(axis=0)
        & (4 * between.sum(axis=0) < spans.sum(axis=0))
    )
    return is_copy | np.where(_is_whole(X), apart, is_cut)
