"""Weka's ARFF, dense or sparse, and KEEL's dialect of it. The rows are handed on as lines of CSV."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.categories import name_category
from benchkit_datasets.tables.formats.delimited import Dialect, read_body
from benchkit_datasets.tables.formats.grid import Grid, Layout, find_named_columns
from benchkit_datasets.tables.formats.text import TextFile
from benchkit_datasets.tables.labels import map_texts
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import (
    LABEL_NAMES,
    Notation,
    Table,
    clean,
    is_number,
    match_any,
    quote_all,
    quote_text,
    spell_cell,
)

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"\s*({QUOTED}|[^\s{{]++)\s*(\S.*)", re.DOTALL)
VALUE = re.compile(rf"\s*+({QUOTED}|[^,]*+)\s*+(?:,|$)")
WORD = re.compile(rf"{QUOTED}|\S+")
ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++({QUOTED}|[^,]++)\s*+(?:,|$)|(.+)")
BEFORE_COMMENT = re.compile(rf"(?:{QUOTED}|\\.|[^%]|(?<=[^\s}}])%)*+")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
SPECIAL = re.compile(r"""['"%?<{]""")


@dataclass
class Header:
    names: list[str] = field(default_factory=list)
    zeros: list[str] = field(default_factory=list)  # what a sparse row means by leaving a value out
    spelt_size: int = 0  # of the file, if every row were sparse and written out
    nominal: dict[int, list[str]] = field(default_factory=dict)  # the values that each declares
    worded: set[int] = field(default_factory=set)
    listed: dict[str, list[str]] = field(default_factory=dict)  # KEEL's @inputs and @outputs


def is_arff(lines: Iterable[str]) -> bool:
    declared = islice((line for line in lines if line.strip() and line.lstrip()[0] != "%"), 8)
    return any(re.match(r"\s*@(relation|attribute)\s", line, re.IGNORECASE) for line in declared)


def read_arff(text: TextFile, options: ReadOptions) -> Table:
    options.refuse_unused("ARFF", "encoding", "skip", "header", "decimal")
    with text.open() as file:
        lines = islice(enumerate(file, 1), options.skip, None)
        header, start = _read_header(lines)
        names, width = header.names, len(header.names)
        limits.check_shape(text.lines - start + 1, width)
        header.spelt_size = (text.lines - start + 1) * sum(map(len, header.zeros))
        outputs = [names.index(name) for name in header.listed.get("output", ()) if name in names]
        verbatim = {*header.worded, *outputs, width - 1} | find_named_columns(names, options)
        grid = Grid(Layout(start, names, width, verbatim, [], []), Notation(), text.lines)
        read_body((_write_row(line, number, header) for number, line in lines), grid, Dialect(","))
    table = grid.table()
    table.nominal = set(header.nominal)
    ignored = match_any(options.ignore, names)
    for column in sorted(table.nominal - ignored):
        _check_declared(table, column, header.nominal[column])
    if len(outputs) == 1:
        table.declared["label"] = outputs[0]
    elif header.nominal.keys() == {width - 1} and {*map(str.casefold, names)}.isdisjoint(LABEL_NAMES):
        table.declared["label"] = width - 1
    if "input" in header.listed and outputs:
        named = match_any((*options.keep, *options.features, *options.roles.values(), options.label), names)
        used, inputs = {*ignored, *outputs, *named}, set(header.listed["input"])
        if others := [c for c, name in enumerate(names) if c not in used and name not in inputs]:
            specs = table.specs(others)
            raise BadInput(f"Not all columns are among its @inputs. Give ignore={specs} or keep={specs}.")
    return table


def _check_declared(table: Table, column: int, declared: list[str]) -> None:
    values = [*declared, *map(Notation().number, declared)]  # true may have been read as 1
    known = {"", *(name_category(spell_cell(value)) for value in values)}
    cells = table.cells(column)
    if (rows := np.flatnonzero(map_texts(lambda text: name_category(text) not in known, cells))).size:
        raise BadInput(
            f"{table.cell(rows[0], column)} holds {quote_text(spell_cell(cells[rows[0]]))}, "
            f"and its @attribute line declares {quote_all(declared)}. Correct the row, or declare the value."
        )


def _read_header(lines: Iterator[tuple[int, str]]) -> tuple[Header, int]:
    """Return the header, and the number of the line after @data."""
    header, declaration, start = Header(), list[str](), 0
    for number, whole_line in lines:
        line = _drop_comment(whole_line)
        if line.startswith("@"):
            _declare(header, " ".join(declaration), start)
            declaration, start = [], number
            if re.match(r"@data\b", line, re.IGNORECASE):
                if not header.names:
                    break
                return header, number + 1
        if line:
            declaration.append(line)  # a list of classes may run over several lines
        if len(declaration) > 10_000:
            break
    raise BadInput("It starts as ARFF does, but lacks its @attribute lines or the line @data. Add them.")


def _declare(header: Header, declaration: str, line: int) -> None:
    keyword, rest, *_ = *declaration.split(maxsplit=1), "", ""
    keyword = keyword.lower().removesuffix("s")
    if keyword in ("@input", "@output"):
        header.listed[keyword[1:]] = [clean(_unquote(name)) for name in _split(rest)]
    if keyword != "@attribute":
        return
    if not (match := ATTRIBUTE.fullmatch(rest)):
        raise BadInput(f"Row {line} lacks a name or a type. Write it as in @attribute width numeric.")
    column, kind, zero = len(header.names), match[2].lower(), "0"
    if kind.startswith("relational"):
        raise BadInput(f"Row {line} declares a bag of rows (relational). Save it with a row per example.")
    if kind.startswith("{"):
        values = _split(match[2][1:].removesuffix("}"))
        if len(values) == 1:  # Weka also takes spaces
            values = WORD.findall(values[0]) or values
        zero = _write_value(values[0])
        header.nominal[column] = list(map(_unquote, values))
        if not all(is_number(_unquote(value)) for value in values):
            header.worded.add(column)
    elif kind.startswith(("string", "date")):
        zero = ""
        header.worded.add(column)
    header.names.append(clean(_unquote(match[1])))
    header.zeros.append(zero)
    limits.check_count(column + 1, limits.MAX_COLUMNS, "columns")


def _write_row(line: str, number: int, header: Header) -> str:
    if "," in line and not SPECIAL.search(line):
        return line.replace(", ", ",")
    if not (line := _drop_comment(line)):
        return "\n"
    if re.search(r",\s*\{[\d.]+\}$", line):
        raise BadInput(f"Row {number} ends in a weight, and weights cannot be used. Remove them.")
    if not line.startswith("{"):
        values = _split(line)
        if len(values) == 1 < len(header.names):  # Weka also takes spaces and tabs
            values = WORD.findall(line)
        return ",".join(map(_write_value, values)) + "\n"
    if not line.endswith("}"):
        raise BadInput(f"Row {number} lacks its closing brace. Fix or remove that row.")
    limits.check_count(header.spelt_size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
    row, seen = header.zeros.copy(), set()
    for index, value, wrong in ENTRY.findall(line[1:-1].strip()):
        if wrong or int(index) >= len(row) or int(index) in seen:
            raise BadInput(
                f"Row {number} has {quote_text(wrong or f'{index} {value}')} where a new index from 0 to "
                f"{len(row) - 1} and a value belong. Fix or remove that row."
            )
        seen.add(int(index))
        row[int(index)] = _write_value(value.strip())
    return ",".join(row) + "\n"


def _drop_comment(line: str) -> str:
    match = BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _split(text: str) -> list[str]:
    values = [value.strip() for value in VALUE.findall(text)]
    return values[:-1] or [""]  # the pattern matches once more at the very end


def _unquote(value: str) -> str:
    if len(value) < 2 or value[0] not in "'\"" or value[0] != value[-1]:
        return value
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), value[1:-1])


def _write_value(value: str) -> str:
    if value in ("?", "<null>"):
        return '""'
    return '"' + _unquote(value).replace('"', '""') + '"' if "'" in value or '"' in value else value
