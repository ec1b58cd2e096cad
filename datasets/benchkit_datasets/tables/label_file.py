"""Labels in a file of their own, with what else it says of each row."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common.files import explain_errors
from benchkit_datasets.tables.formats.arrays import (
    LABEL_KEYS,
    describe_contents,
    find_called,
    find_keys,
    get_value,
    is_vector,
    read_label_vector,
)
from benchkit_datasets.tables.formats.dispatch import open_path
from benchkit_datasets.tables.labels import (
    ELSEWHERE,
    as_texts,
    drop_summary_rows,
    find_distinct,
    find_label_column,
    find_missing,
    from_one_hot,
)
from benchkit_datasets.tables.leakage import find_counters, find_named_ids
from benchkit_datasets.tables.options import ROLE_NAMES, ReadOptions
from benchkit_datasets.tables.roles import read_label
from benchkit_datasets.tables.table import LABEL_NAMES, Table, quote_text


@dataclass
class LabelFile:
    name: str
    values: NDArray[Any]  # (rows,)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)  # the others, by name; "" for unnamed ids
    notes: list[str] = field(default_factory=list)


def read_label_file(source: Any, options: ReadOptions) -> LabelFile:
    shared = {name: getattr(options, name) for name in ("label", "encoding", *ROLE_NAMES)}
    with explain_errors(source):
        return _read_path(Path(source).expanduser(), ReadOptions(labels=source, **shared))


def _read_path(path: Path, options: ReadOptions) -> LabelFile:
    content = open_path(path, options)
    if not isinstance(content, Table):
        return _from_arrays(path.name, content.arrays, options)
    found = _from_table(path.name, content, options)
    is_one_column = content.lines is not None and len(content.names) == 1
    if is_one_column and options.header is None and content.names[0] in set(found.values.tolist()):
        return _read_path(path, replace(options, header=False))  # the header is a class that recurs late
    return found


def _from_arrays(name: str, arrays: dict[str, Any], options: ReadOptions) -> LabelFile:
    free = [key for key in arrays if not options.may_have_role(key)] or list(arrays)
    keys = find_keys(arrays, options.label) if options.label else find_called(free, LABEL_KEYS) or free
    if len(keys) != 1:
        raise BadInput(
            f"Say which key holds the labels, with label=KEY. It holds {describe_contents(arrays)}."
        )
    value = get_value(arrays, keys[0])
    if isinstance(value, list):
        raise BadInput(f"{quote_text(keys[0])} has several cells of labels. Save one vector of them.")
    values = read_label_vector(keys[0], value, [max(value.shape, default=0)])
    beside = {
        k: v.ravel() for k, v in arrays.items() if k != keys[0] and is_vector(v) and v.size == len(values)
    }
    return LabelFile(name, values, beside)


def _from_table(name: str, table: Table, options: ReadOptions) -> LabelFile:
    if table.label is not None:
        return LabelFile(name, table.label)
    table = drop_summary_rows(table)
    if not len(table.numbers):
        raise BadInput("It has no rows.")
    last = find_distinct(table.cells(len(table.names) - 1))
    if not any(table.names) and last[0][last[1][0]] == "0" and len(table.numbers) > 1:
        # pandas heads a nameless Series with 0, which shows if no class is 0, or by its index's empty cell.
        is_indexed = len(table.names) == 2 and find_missing(table.cells(0))[0]
        if is_indexed or (last[1] == last[1][0]).sum() == 1:
            table = table.take(slice(1, None))
    columns = table.list_columns()
    ids = [*find_named_ids(table, columns), *find_counters(table, columns)]
    if options.label is not None:
        chosen = table.find("label", [options.label])
    else:
        chosen = [c for c in columns if c not in ids and not options.may_have_role(table.names[c])]
        chosen = chosen or columns[-1:]
        if len(chosen) > 1 and from_one_hot(table.numbers[:, chosen]) is None:
            try:
                chosen = [find_label_column(table, chosen)]
            except BadInput as error:
                raise BadInput(str(error).removesuffix(ELSEWHERE)) from None
    beside = {
        table.names[c]: table.cells(c) for c in columns if c not in chosen and (table.names[c] or c in ids)
    }
    found = LabelFile(name, read_label(table, chosen, options.label), beside | table.keys)
    if len(chosen) == 1 < len(columns):
        found.notes.append(f"The label is {table.title(chosen[0])} of that file.")
    return found


def attach_labels(table: Table, file: LabelFile, options: ReadOptions) -> None:
    if table.label is not None:
        raise BadInput("It has labels of its own. Leave out labels=.")
    order, how = pair_rows(table, file, "label")
    table.label = file.values[order]
    present = {name.casefold() for name in (*table.names, *table.keys)}
    for name, values in file.columns.items():
        if options.may_have_role(name) and name.casefold() not in present:
            table.keys[name] = values[order]
    table.notes[:0] = [f"The labels are from {quote_text(file.name)}, paired by {how}.", *file.notes]
    copies = {*LABEL_NAMES, str(options.label).casefold()} - {"y"}
    table.label_copies = [c for c, name in enumerate(table.names) if name.casefold() in copies]


def pair_rows(table: Table, file: LabelFile, what: str) -> tuple[NDArray[np.integer], str]:
    """Return each row's place in the file of labels: by an id that both have, or else by position."""
    rows = len(table.numbers)
    places = {name.casefold(): c for c, name in reversed(list(enumerate(table.names)))}
    keys = {name.casefold(): values for name, values in table.keys.items()}
    for name, values in sorted(file.columns.items(), key=lambda item: not item[0]):
        folded = name.casefold()
        if folded not in places and folded not in keys:
            continue
        theirs = {text: row for row, text in enumerate(as_texts(values))}
        mine = as_texts(table.cells(places[folded]) if folded in places else keys[folded])
        if len(theirs) < len(values) or (not name and set(mine) != set(theirs)) or mine == list(theirs):
            continue
        if not name:
            raise BadInput(
                f"Its first column has the ids of {quote_text(file.name)} in another order. "
                "Call both columns id to pair the rows by them, or remove one to pair them by position."
            )
        if lacking := [text for text in mine if text not in theirs]:
            raise BadInput(
                f"{quote_text(file.name)} has no row whose {quote_text(name)} is {quote_text(lacking[0])}. "
                "Add it, or rename that column there to pair the rows by position."
            )
        return np.array([theirs[text] for text in mine]), quote_text(name)
    if (count := len(file.values)) != rows:
        hint = f"Give one {what} per row."
        if count == len(table.names) and not any(table.names) and table.lines is None:
            hint = "If the examples are its columns, give transpose=true."
        elif count == rows + 1 and table.is_delimited and any(table.names):
            hint = "If its first line is no header, give header=false. If theirs is, write label there."
        elif count == rows + 1:
            hint = f"If the {what}s' first line is a header, write label there."
        raise BadInput(f"It has {rows:,} rows, but {quote_text(file.name)} has {count:,} {what}s. {hint}")
    return np.arange(rows), "position"
