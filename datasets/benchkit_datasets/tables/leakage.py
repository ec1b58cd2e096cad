"""Leakage: columns that name or number the rows, that hold subjects, or that give the label away."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.tables.labels import count_labels
from benchkit_datasets.tables.table import Place, Table

ID_WORDS = ("id", "uid", "uuid", "guid", "idx", "rowid", "rownames", "filename", "filepath")
SUBJECT_WORDS = (
    *("subject", "subj", "participant", "patient", "person", "speaker", "user", "writer", "animal"),
    *("donor", "volunteer", "respondent", "individual", "customer", "author"),
)
# These mean an id only above whole numbers or texts that never repeat: an index may be a refractive one.
MAYBE_ID_WORDS = (
    *("index", "row", "no", "nr", "number", "key", "name", "file", "path", "url", "image", "img"),
    *("sample", "instance", "record", "case", *SUBJECT_WORDS),
)
SUBJECT_NAME = re.compile(
    rf"({'|'.join(SUBJECT_WORDS)})s?[\W_]*(u?u?id|idx|no|n?br|nr|num|number|code|name|key)?\W*"
)
PANDAS_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|level_0")
FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w{1,4}")
FEWEST_ROWS = 12  # in fewer, a column may rise or repeat the label by chance
FEWEST_TO_SEPARATE = 40  # in fewer rows, one of many honest columns may keep the classes apart
TYPOS = 0.01  # the share of rows in which a copy of the label may differ from it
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
        cells, is_text = table.cells(c), table.has_words(c)
        file_names = is_text and all(FILE_NAME.fullmatch(str(cell).strip()) for cell in cells[:HEAD])
        may_be_id = file_names or (called and (is_text or _is_whole(table.numbers[:, c])))
        if may_be_id and len({*cells.tolist()}) == len(cells):
            found.append(c)
    return found


def reject_doubtful(table: Table, columns: Sequence[int]) -> None:
    """Reject a column that is called an id or a task, and yet would be a feature."""
    for c in columns:
        name, numbers = table.names[c], table.numbers[:, c]
        called = name.casefold() in ("task", "fold", "split") or _last_word(name) in ID_WORDS
        if _is_index(table, c) or (called and _is_whole(numbers[~np.isnan(numbers)])):
            raise ask_about_groups(table, c, f"By its header, {table.title(c)} is not a feature.")


def ask_about_groups(table: Table, column: int, cause: str) -> BadInput:
    """Return the question about a column whose values may group the rows."""
    spec = table.spec(column)
    return BadInput(
        f"{cause} Give subject={spec} if rows with one value belong together, so that they stay on one side "
        f"of each split, or task={spec} if it holds tasks. "
        f"Otherwise give ignore={spec} to leave it out, or keep={spec} if it is a feature."
    )


def check_subjects(
    table: Table, taken: Sequence[int], places: Mapping[str, Place], settled: Container[int], is_input: bool
) -> None:
    """Ask about a column that looks like subjects. If an option gives it another use, limit the verdict.

    `is_input` tells whether the table's columns can be features, as they cannot beside texts or images.
    """
    for c, name in enumerate(() if "subject" in places else table.names):
        if not SUBJECT_NAME.fullmatch(name.casefold()) or c in (*taken, *places.values()):
            continue
        counts, numbers = count_labels(table.cells(c)), table.numbers[:, c]
        if not (2 < len(counts) < counts.total() and _is_whole(numbers[~np.isnan(numbers)])):
            continue
        if c not in settled:
            spec = table.spec(c)
            raise BadInput(
                f"By its header, {table.title(c)} tells who a row is from. Give subject={spec}, to test on "
                "subjects that were not trained on. Only if the rows of one subject are unrelated, give "
                f"ignore={spec} to leave it out"
                + (f", or keep={spec} if it is a feature." if is_input else ".")
            )
        table.limits.append(f"the splits do not keep the rows of one value of {table.title(c)} together")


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
        if shuffled or _counts_up(steps) or (steps > 0).all() or (steps < 0).all():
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


def reject_leaks(
    table: Table,
    X: NDArray[np.floating],
    y: NDArray[Any],
    columns: Sequence[int],
    kept_columns: Container[int],
    categories: Container[int] = (),
) -> None:
    """Ask about features that give the label away. X has `columns`, with a code for each category."""
    if len(X) < FEWEST_ROWS:
        return
    codes = np.unique(y, return_inverse=True)[1]

    def ask(found: Sequence[int], cause: str, are_groups: bool = False) -> None:
        if not (suspects := [columns[f] for f in found if columns[f] not in kept_columns]):
            return
        if len(suspects) == len(columns):  # there is nothing to compare on without them
            table.limits.append(f"the label can be read off {table.titles(suspects)}")
            return
        specs = table.specs(suspects)
        subject = f"subject={table.spec(suspects[0])} if rows with one value belong together, or else "
        raise BadInput(
            f"{cause.format(table.titles(suspects))}. Give {subject if are_groups else ''}ignore={specs} "
            f"to leave it out, or keep={specs} if it is known before the label is."
        )

    copies, is_whole_label = _find_copies(X, codes)
    if is_whole_label:
        ask(copies, "The label is repeated in {}")
    elif flags := [columns[f] for f in copies if columns[f] not in kept_columns]:
        table.limits.append(f"some classes can be read off {table.titles(flags)} alone")
    if len(X) < FEWEST_TO_SEPARATE:
        return
    cuts = [f for f in _screen_cuts(X, codes) if columns[f] not in categories and _is_cut(X[:, f], codes)]
    groups = [
        f
        for f in _screen_groups(X, codes)
        if 3 * len(np.unique(X[:, f])) < 2 * len(X)
        and (columns[f] in categories or f in cuts or _alternate(X[:, f], codes))
        and _groups_by_class(X[:, f], codes)
    ]
    cuts, groups = ([f for f in found if f not in copies] for found in (cuts, groups))
    cause = "The label can be told from {} alone, as from an id or from what the label was made of"
    ask([*groups, *(f for f in cuts if f not in groups)], cause, are_groups=bool(groups))
    if _come_in_runs(codes):
        ordered = np.flatnonzero(_mostly_rises_or_falls(X[:1000]))
        ask(
            ordered[_mostly_rises_or_falls(X[:, ordered])].tolist(),
            "The classes come in runs, and the rows in the order of {}, which so gives the label away",
        )


def _list_class_rows(codes: NDArray[np.integer]) -> list[NDArray[np.integer]]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _find_copies(X: NDArray[np.floating], codes: NDArray[np.integer]) -> tuple[list[int], bool]:
    """Return the columns that have one value per class, and whether together they tell all the classes."""
    classes = _list_class_rows(codes)
    # NaN sorts last, so the value a little below the middle survives both a typo and some gaps.
    usual = np.array([np.sort(X[rows[:9]], axis=0)[min(len(rows), 9) // 3] for rows in classes])
    is_large = np.bincount(codes) >= 3
    step = max(1, len(X) // 500)
    differs = np.abs(X[::step] - usual[codes[::step]]) > 0
    varies = (usual[is_large] != usual[is_large][:1]).any(axis=0) & np.isfinite(usual[is_large]).all(axis=0)
    found = []
    for f in np.flatnonzero(varies & (differs.mean(axis=0) <= 5 * TYPOS)).tolist():
        present = ~np.isnan(X[:, f])
        expected = usual[codes[present], f]
        # A rare flag agrees with a rare class nearly everywhere, just by being 0.
        unusual = len(expected) - np.unique(expected, return_counts=True)[1].max()
        if (X[present, f] != expected).sum() <= min(TYPOS * len(expected), unusual / 10):
            found.append(f)
    return found, bool(found) and len(np.unique(usual[is_large][:, found], axis=0)) == is_large.sum()


def _screen_cuts(X: NDArray[np.floating], codes: NDArray[np.integer]) -> list[int]:
    """Return the columns that nearly keep a sample of the two largest classes apart. Few others do."""
    random = np.random.default_rng(0)
    largest = sorted(_list_class_rows(codes), key=len)[-2:]
    size = min(100, len(largest[0]))
    rows = random.permutation(np.concatenate([random.choice(part, size, replace=False) for part in largest]))
    values, changes = _sort_with_classes(X[rows], codes[rows])
    return np.flatnonzero((changes & ~np.isnan(values[1:])).sum(axis=0) <= 1 + size / 10).tolist()


def _screen_groups(X: NDArray[np.floating], codes: NDArray[np.integer]) -> list[int]:
    """Return the columns of whole numbers whose ties in a sample mostly lie within one class."""
    # Even codes that only two rows share give so large a sample some dozens of ties.
    rows = np.random.default_rng(0).permutation(len(X))[: int(10 * len(X) ** 0.5)]
    whole = np.flatnonzero(_is_whole(np.nan_to_num(X[rows[:HEAD]])))
    values, changes = _sort_with_classes(X[np.ix_(rows, whole)], codes[rows])
    ties = values[1:] == values[:-1]
    return whole[ties.any(axis=0) & (4 * (ties & changes).sum(axis=0) <= ties.sum(axis=0))].tolist()


def _sort_with_classes(X: NDArray[np.floating], codes: NDArray[np.integer]) -> tuple[NDArray[Any], ...]:
    """Sort each column, and mark where the class changes from one of its values to the next."""
    order = np.argsort(X, axis=0, kind="stable")
    return np.take_along_axis(X, order, axis=0), np.diff(codes[order], axis=0) != 0


def _alternate(values: NDArray[np.floating], codes: NDArray[np.integer]) -> bool:
    """Tell whether the class changes often along the values, as it does not along a measurement."""
    classes = codes[np.unique(values, return_index=True)[1]]
    return bool(np.count_nonzero(np.diff(classes)) > max(codes.max(), len(classes) / 4))


def _groups_by_class(values: NDArray[np.floating], codes: NDArray[np.integer]) -> bool:
    """Tell whether the values are codes that repeat, each within one class."""
    present = ~np.isnan(values)
    if not _is_whole(values[present]) or present.mean() < 0.5:
        return False
    groups, codes = np.unique(values[present], return_inverse=True)[1], codes[present]
    _, pairs, sizes = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True, return_counts=True)
    alike, largest = sizes[pairs], np.zeros(groups.max() + 1, dtype=int)
    np.maximum.at(largest, groups, alike)
    strays = np.bincount(groups).sum() - largest.sum()
    is_told = (alike == largest[groups]) & (alike > 1)
    recalls = [is_told[rows].mean() for rows in _list_class_rows(codes) if len(rows)]
    return strays <= TYPOS * len(codes) and len(recalls) > 1 and bool(np.mean(recalls) >= 0.9)


def _is_cut(values: NDArray[np.floating], codes: NDArray[np.integer]) -> bool:
    """Tell whether the classes are ranges of the values, as bins or blocks of ids are."""
    parts = [np.sort(values[rows][~np.isnan(values[rows])]) for rows in _list_class_rows(codes)]
    parts = sorted((part for part in parts if len(part) >= 3), key=_get_median)
    if len(parts) < 2 or 2 * sum(map(len, parts)) < len(values):
        return False
    if any(np.quantile(a, 0.75) > np.quantile(b, 0.25) for a, b in pairwise(parts)):
        return False  # as nearly always, which is quicker to see than the count of strays
    if all(_is_whole(part) for part in parts) and all(a.max() < b.min() for a, b in pairwise(parts)):
        return all(len(np.unique(part)) > len(part) / 2 for part in parts) or _are_bins(parts)
    strays = 0
    for lower, upper in pairwise(parts):
        edges = np.r_[lower, upper]
        # The fewest rows on the wrong side of any edge. Rounded fractions may lie on it from both sides.
        above = len(lower) - np.searchsorted(edges[: len(lower)], edges, side="right")
        side: Literal["left", "right"] = "right" if _is_whole(edges) or not np.ptp(lower) else "left"
        strays += (above + np.searchsorted(edges[len(lower) :], edges, side=side)).min()
    return strays <= TYPOS * len(values) and _are_bins(parts)


def _get_median(ordered: NDArray[np.floating]) -> float:
    return ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2


def _are_bins(parts: Sequence[NDArray[np.floating]]) -> bool:
    """Tell whether the ranges are crowded where they meet. The classes of a good feature thin out there."""
    lows, highs = np.array([np.quantile(part, [0.1, 0.9]) for part in parts]).T
    widths = highs - lows
    step = np.diff(np.unique(np.concatenate(parts))).min(initial=np.inf)  # grades can lie no closer
    return bool(2 * (lows[1:] - highs[:-1] - step).sum() <= np.minimum(widths[1:], widths[:-1]).sum())


def _come_in_runs(codes: NDArray[np.integer]) -> bool:
    """Tell whether the class changes from row to row a tenth as often as by chance, or less."""
    by_chance = 1 - ((np.bincount(codes) / len(codes)) ** 2).sum()
    return bool(10 * (np.diff(codes) != 0).mean() <= by_chance)
