"""Labels: the same values whatever the format, their checks, and which column holds them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from benchkit import BadInput
from benchkit._utils.notices import join_words
from benchkit_datasets.tables.table import (
    MISSING,
    Notation,
    Table,
    clean,
    quote_name,
    quote_text,
    spell_cell,
)

MAX_LABEL_LENGTH = 300
SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")
SEVERAL_LABELS = (
    "Several labels per row (multi-label data) are not supported. Compare on one label at a time or, to "
    "make each combination a class, join its labels with +."
)


def read_whole(text: str) -> int | None:
    """Return the whole number that the text spells, if any."""
    for notation in (Notation("."), Notation(",")):
        number = notation.number(text)
        if abs(number) < 2**63 and number.is_integer() and not (notation.mark == "," and text[-4:-3] == ","):
            # Beyond 2**53 a float would merge neighbours.
            return int(number) if abs(number) < 2**53 else int(Decimal(text.replace(",", ".")))
    return None


def find_distinct(values: NDArray[Any]) -> tuple[list[str], NDArray[Any]]:
    """Return the values' distinct texts, and each row's place among them."""
    if values.dtype != object:
        unique, codes = np.unique(values, return_inverse=True)
        return [spell_cell(value) for value in unique], codes
    places: dict[object, int] = {}
    try:
        codes = np.array([places.setdefault(value, len(places)) for value in values], dtype=np.intp)
    except TypeError:
        raise BadInput("A label is a list or the like. Give each row one number or text.") from None
    return [spell_cell(value) for value in places], codes


def map_texts(function: Callable[[str], Any], values: NDArray[Any], dtype: DTypeLike = bool) -> NDArray[Any]:
    """Apply a function to each value's text, calling it once for each distinct one."""
    texts, codes = find_distinct(values)
    return np.array(list(map(function, texts)), dtype)[codes]


def as_texts(values: NDArray[Any]) -> list[str]:
    """Return each value as text, which is empty where the value is missing."""
    return map_texts(str, values, object).tolist()


def find_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows that have no label."""
    return ~map_texts(bool, values)


def ends_in_summary(values: NDArray[Any]) -> bool:
    """Tell whether the last row is a spreadsheet's row of totals."""
    return spell_cell(values[-1]).casefold() in SUMMARY_WORDS and (values == values[-1]).sum() == 1


def drop_summary_rows(table: Table) -> Table:
    """Drop last rows such as totals, if they stand out by an empty cell or a word among numbers."""
    while table.label is None and len(table.numbers) > 2:
        words = [c for c, texts in table.texts.items() if ends_in_summary(texts)]
        if not words:
            break
        empty = (c for c in np.flatnonzero(np.isnan(table.numbers[-1])).tolist() if c not in words)
        has_gap = any(find_missing(table.cells(c)[[0, -1]]).tolist() == [False, True] for c in empty)
        if not (has_gap or np.isnan(table.numbers[:, words[0]]).mean() < 0.5):
            break
        word = quote_text(table.texts[words[0]][-1])
        table.warnings.append(f"Dropped {table.row(len(table.numbers) - 1)}, which is labelled {word}.")
        table = table.take(slice(-1))
    return table


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Convert labels to int64 if all are whole numbers (3, 3.0 or "3"), else to text."""
    texts, codes = find_distinct(values)
    wholes = [read_whole(text) for text in texts]
    if None not in wholes:
        digits = {text for text in texts if text.isdigit()}
        if len({int(text) for text in digits if len(text) < 100}) == len(digits):  # else 07 and 7 would merge
            return np.array(wholes, dtype=np.int64)[codes]
    longest = max(texts, key=len)
    if len(longest) > MAX_LABEL_LENGTH:
        raise BadInput(
            f"{quote_text(longest)} is too long for a label. Look for an open quote, or give label=."
        )
    return np.array(texts, dtype=str)[codes]


def looks_like_labels(values: NDArray[Any]) -> bool:
    """Tell whether the values are text or whole numbers, of a few kinds that repeat."""
    counts = count_labels(values)
    if len(counts) < 2 or 2 * len(counts) > counts.total() or are_measurements(list(counts)):
        return False
    if any(read_whole(text) is None and text.lower() not in MISSING for text in counts):
        return True
    return 4 * len(counts) <= counts.total() and sum(n < 3 for n in counts.values()) <= len(counts) // 10


def count_labels(values: NDArray[Any], rename: Callable[[str], str] = str) -> Counter[str]:
    """Count the values by their texts, leaving out the missing ones."""
    texts, codes = find_distinct(values)
    counts: Counter[str] = Counter()
    for text, number in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        counts[rename(text)] += number
    del counts[""]
    return counts


def are_measurements(texts: Sequence[str]) -> bool:
    numbers = [Notation().number(text.replace(",", ".")) for text in texts]
    numbers = [number for number in numbers if math.isfinite(number)]
    return 2 * len(numbers) > len(texts) and not all(number.is_integer() for number in numbers)


def from_one_hot(matrix: NDArray[Any]) -> NDArray[Any] | None:
    """Return the column of each row's 1, if every row has one and is otherwise 0 or -1."""
    ones = matrix == 1
    if (ones.sum(axis=1) == 1).all() and (ones | (matrix == 0) | (matrix == -1)).all():
        return ones.argmax(axis=1)
    return None


def fold_spelling(name: str) -> str:
    """Return a name without what typing varies: case, spaces and a last full stop."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def doubt_spellings(table: Table, names: Iterable[object], plural: str) -> None:
    """Warn of names that differ only in case, spaces or a last full stop."""
    spellings = defaultdict(list)
    for name in names:
        spellings[fold_spelling(str(name))].append(quote_text(name))
    if alike := [" and ".join(written) for written in spellings.values() if len(written) > 1]:
        table.doubt(
            f"Names that differ only in case or spelling are separate {plural}: {join_words(alike, most=6)}.",
            f"{alike[0]} count as separate {plural}",
        )


def find_merged(values: NDArray[Any]) -> list[str]:
    """Return the sets of codes, such as 1E1 and 10, that are one number. 3 and 3.0 do not count."""
    if values.dtype.kind in "biuf":
        return []
    spellings: dict[int | None, dict[str, str]] = defaultdict(dict)
    for text in find_distinct(values)[0]:
        spellings[read_whole(text)].setdefault(re.sub(r"^\+|[.,]0*$", "", text.lower()), quote_text(text))
    merged = [" and ".join(written.values()) for written in spellings.values() if len(written) > 1]
    return merged if merged and as_labels(values).dtype.kind == "i" else []


def find_equal(values: NDArray[Any], label: str) -> NDArray[np.bool_]:
    """Mark the rows that have this label, however it is written."""
    whole = read_whole(label)
    return map_texts(
        lambda text: text == clean(label) if whole is None else read_whole(text) == whole, values
    )


def reject_several_labels(values: NDArray[Any]) -> None:
    """Reject labels that are lists, or other labels with separators between them."""
    texts = set(find_distinct(values)[0]) - {""}
    found = sorted(texts & {"<list>", "<ndarray>"})
    lists = {text: re.findall(r"'[^']*'|[^\s,]+", text[1:-1]) for text in texts if text[0] + text[-1] == "[]"}
    items = {item for members in lists.values() for item in members}
    if items <= {"0", "1", "0.0", "1.0", "0.", "1."}:  # one-hot rows have one label each
        found += [text for text, members in lists.items() if sum(item[0] == "1" for item in members) > 1]
    elif len({*map(len, lists.values())}) > 1 or "'" in "".join(items):  # unlike bins, such as [0, 10]
        found += [text for text, members in lists.items() if len(members) > 1]
    parts = {text: {part.strip() for part in re.split("[,;|]", text)} for text in texts}
    joined = [text for text, members in parts.items() if len(members) > 1 and members <= texts]
    if found or len(joined) > 1:
        raise BadInput(f"A row has the labels {quote_text(min(found or joined))}. {SEVERAL_LABELS}")


def check_classes(table: Table, y: NDArray[Any]) -> None:
    """Refuse what cannot be classes. Doubtful ones get a warning, and limit the verdict."""
    classes = [str(name) for name in np.unique(y)]
    if len(classes) < 2:
        raise BadInput(
            f"Every row has the label {quote_text(classes[0])}. Name another column with label=. "
            "To teach a saved model one class, use `benchkit update`."
        )
    if len(classes) > max(20, len(y) / 2) or (len(classes) > len(y) / 4 and are_measurements(classes)):
        raise BadInput(
            f"The labels have {len(classes):,} values in {len(y):,} rows, such as {quote_text(classes[0])}, "
            "so they are not classes. Name another column with label=, or group the values into classes."
        )
    doubt_spellings(table, classes, "classes")
    words = [name for name in classes if read_whole(name) is None]
    mark = words[0] if len(words) == 1 and words[0].lower() in MISSING else None
    if len(classes) > 2 and classes[:2] == ["-1", "0"]:
        mark = "0" if table.zero_based is not None and classes[2:] == ["1"] else "-1"  # as SVMlight has it
    if mark is not None:
        table.doubt(
            f"The label {quote_text(mark)} is read as a class, but it often means no label. "
            f"To leave its rows out, give unlabelled={quote_name(mark)}.",
            f"the label {quote_text(mark)} counts as a class",
        )


ELSEWHERE = " If the labels are in another file, give labels=FILE."


def find_label_column(table: Table, free: Sequence[int]) -> int:
    """Return the label among the columns that have no other role, if it is plain which one that is."""
    if isinstance(declared := table.declared.get("label"), int) and declared in free:
        return declared
    named = list(filter(table.is_called_label, free))
    # Beside a column x, y may be a coordinate; so may a y of fractions.
    has_x = "x" in map(str.casefold, table.names)
    likely = [c for c in named if looks_like_labels(table.cells(c))]
    sure = likely or [c for c in named if table.names[c].casefold() != "y"]
    last = free[-1]
    if has_x and len(sure) == 1 and table.names[sure[0]].casefold() == "y" and sure[0] != last:
        sure += [last] if looks_like_labels(table.cells(last)) else []
    if len(sure) == 1:
        return sure[0]
    if sure:
        raise _ask(table, "Several columns could be the label", sure)

    is_likely = looks_like_labels(table.cells(last))
    has_rival = any(table.has_words(c) and looks_like_labels(table.cells(c)) for c in free[:-1])
    if is_likely and not table.has_words(last):
        _reject_one_hot(table, free)
        is_likely = has_rival or not (_rivals_last(table, free) or _passes_for_feature(table, free))
    if is_likely and not has_rival:
        return last
    # Of the columns of numbers, only flags and those at the ends are worth naming.
    columns = [c for c in free if c in (free[0], last) or table.has_words(c) or _is_flag(table, c, free)]
    cause = "No column is called label, class, target or y, and the last one is not plainly the label"
    sizes = {c: len(count_labels(table.cells(c))) for c in columns if looks_like_labels(table.cells(c))}
    raise _ask(table, cause, sorted(sorted(sizes, key=lambda c: (c != last, sizes[c]))[:6]), ELSEWHERE)


def _is_flag(table: Table, column: int, free: Sequence[int]) -> bool:
    return len(free) < 30 and bool(np.isin(table.numbers[:, column], (0, 1)).all())


def list_likely_labels(table: Table, free: Sequence[int]) -> list[int]:
    """List the columns that could be the label beside texts, where a column's place says little."""
    if named := [c for c in free if table.is_called_label(c) or c == table.declared.get("label")]:
        return named
    likely = [c for c in free if looks_like_labels(table.cells(c))]
    if len(likely) != 1:
        cause = "Several columns could be the label" if likely else "No column looks like classes"
        raise _ask(table, cause, likely or free, ELSEWHERE)
    return likely


def _rivals_last(table: Table, free: Sequence[int]) -> bool:
    """Tell whether the first column could be the label too. Classes are more even than counts are."""
    first, last = free[0], free[-1]
    if first == last or not looks_like_labels(table.cells(first)):
        return False
    if not _are_whole(table, free[1:-1]) or 2 * _evenness(table, first) >= _evenness(table, last):
        return True
    if _continues(table, free[-2], last) and not _continues(table, first, free[1]):  # outcome, f0, ..., f11
        return True
    if not _is_doubtful(table, free):
        return False
    told_by_first, told_by_last = _measure_telling(table, free, [first, last])
    return told_by_first > max(0.01, 2 * told_by_last)


def _passes_for_feature(table: Table, free: Sequence[int]) -> bool:
    """Tell whether the last column tells less of the others than most of them do, as labels seldom do."""
    if not _is_doubtful(table, free):
        return False
    others = free[: -1 : max(1, len(free) // 30)]
    *told_by_others, told_by_last = _measure_telling(table, free, [*others, free[-1]])
    # A column with fewer values than the others is bound to tell less, so it must tell next to nothing.
    *kinds, kinds_of_last = (len(np.unique(table.numbers[:1000, c])) for c in (*others, free[-1]))
    handicap = 1 if 2 * kinds_of_last > np.median(kinds) else 10
    return bool(np.median(told_by_others) > max(0.01, handicap * told_by_last))


def _is_doubtful(table: Table, free: Sequence[int]) -> bool:
    """Tell whether nothing sets the last column apart: its name, or its values' kind, order or balance."""
    last = free[-1]
    if len(free) < 4 or not _are_whole(table, free):
        return False
    if table.names[last] and not _continues(table, free[-2], last):
        return False
    values = table.numbers[:, last]
    is_sorted = np.count_nonzero(np.diff(values)) < 2 * len(np.unique(values))
    return not is_sorted and _evenness(table, last) < 0.75


def _are_whole(table: Table, columns: Sequence[int]) -> bool:
    head = table.numbers[:200, columns]
    return bool((head == np.round(head)).all())


def _continues(table: Table, column: int, after: int) -> bool:
    """Tell whether two names differ only in their numbers."""
    stems = {re.sub(r"\d+", "0", table.names[c]) for c in (column, after)}
    return len(stems) == 1 and stems != {""}


def _evenness(table: Table, column: int) -> float:
    counts = count_labels(table.cells(column)).values()
    return min(counts) / max(counts)


def _measure_telling(table: Table, free: Sequence[int], columns: Sequence[int]) -> list[float]:
    """Return for each column the mean share of the others' variance that it explains beyond chance."""
    rows = table.numbers[:: max(1, len(table.numbers) // 1000)]
    sampled = np.array(free[:: max(1, len(free) // 200)])
    X = np.nan_to_num(rows[:, sampled]).clip(-1e100, 1e100)
    varies = X.std(axis=0) > 0
    X, sampled = (X[:, varies] - X[:, varies].mean(axis=0)) / X[:, varies].std(axis=0), sampled[varies]

    def explain(values: NDArray[Any], others: NDArray[Any]) -> float:
        _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), others.shape[1]))
        np.add.at(sums, codes, others)
        share = (sums**2 / sizes[:, None]).sum() / max(others.size, 1)
        return float(share - (len(sizes) - 1) / (len(values) - 1))

    return [explain(rows[:, c], X[:, sampled != c]) for c in columns]


def _reject_one_hot(table: Table, free: Sequence[int]) -> None:
    total = np.zeros(len(table.numbers))
    for column in reversed(free):
        values = table.numbers[:, column]
        total += values
        if not np.isin(values, (0, 1)).all() or total.max() > 1:
            return
        if total.min() == 1:
            span = f"{column + 1}-{free[-1] + 1}"
            raise BadInput(f"Columns {span} are one-hot. Name the label: label={span} takes them all.")


def _ask(table: Table, cause: str, columns: Sequence[int], more: str = "") -> BadInput:
    choices = (
        join_words((f"label={table.spec(c)}" for c in columns), "or", most=6) or "label=NAME or label=NUMBER"
    )
    return BadInput(f"{cause}. Name it: {choices}.{more}")
