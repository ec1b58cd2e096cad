"""From a table of any layout to one entry per score."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchkit._utils.notices import join_words
from benchkit._utils.sheets import Line, read_sheet, unguard_text
from benchkit.protocols import BadInput

MOST_BYTES, MOST_SCORES = 50_000_000, 500_000
_HEADINGS = {
    "method": ("method", "model", "algorithm", "classifier"),
    "split": ("split", "seed", "fold", "run", "repeat", "repetition"),
    "value": ("value", "score"),
    "dataset": ("dataset", "data_set"),
    "shots": ("shots", "shot", "n_shots"),
    **{name: (name,) for name in ("metric", "target", "rows_sha", "unit", "status", "message")},
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_SUMMARIES = {"mean", "average", "avg", "median", "std", "sd", "stdev", "total", "sum", "min", "max"}


class Entry(NamedTuple):
    """A score, as it was typed. A column that the table lacks is empty."""

    line: int
    split: tuple[str, ...]
    method: str = ""
    metric: str = ""
    value: str = ""
    dataset: str = ""
    shots: str = ""
    target: str = ""
    rows_sha: str = ""
    unit: str = ""
    status: str = ""
    message: str = ""
    fold: str = ""  # among the split's names, the one under the heading fold


@dataclass
class Sheet:
    name: str
    header: list[str]
    lines: list[Line]
    delimiter: str = ","
    is_frame: bool = False
    ignored: list[str] = field(default_factory=list)  # columns
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def locate(self, line: int) -> str:
        return f"{'row' if self.is_frame else 'line'} {line}"

    def refuse(self, text: str, line: int | None = None) -> BadInput:
        return BadInput(f"{self.name}{'' if line is None else f', {self.locate(line)}'}: {text}")

    def require_at_most(self, count: int, most: int, what: str) -> None:
        if count > most:
            raise self.refuse(f"it has {count:,} {what}, and the limit is {most:,}. Give a part of it.")


def simplify_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def open_sheet(source: Path | pd.DataFrame, name: str) -> Sheet:
    sheet = Sheet(name, [], [], is_frame=isinstance(source, pd.DataFrame))
    if isinstance(source, pd.DataFrame):
        sheet.require_at_most(len(source), MOST_SCORES, "rows")
        if source.columns.nlevels > 1:
            raise sheet.refuse("its columns have several levels. Stack them into one score per row.")
        names = ["" if name is None or name in source.columns else str(name) for name in source.index.names]
        sheet.header = [*names, *(str(name).strip() for name in source.columns)]
        columns = [source.index.get_level_values(level) for level in range(len(names))]
        cells = [column.tolist() for column in (*columns, *(column for _, column in source.items()))]
        sheet.lines = [
            (number, ["" if pd.isna(cell) is True else str(cell).strip() for cell in row])
            for number, row in enumerate(zip(*cells, strict=True))
        ]
        return sheet
    sheet.require_at_most(source.stat().st_size if source.exists() else 0, MOST_BYTES, "bytes")
    sheet.delimiter, lines = read_sheet(source, lambda cell: simplify_name(cell) in _ROLES)
    for number, row in lines:
        row = [unguard_text(cell.strip()) for cell in row]
        if not sheet.header:
            sheet.header = row
        elif any(row[len(sheet.header) :]):
            raise sheet.refuse(
                f"it has {len(row)} cells, and the header has {len(sheet.header)}. "
                f"Put quotes round a name or a number that holds '{sheet.delimiter}'.",
                number,
            )
        elif row != sheet.header:  # files that were joined end to end repeat it
            sheet.lines.append((number, row + [""] * (len(sheet.header) - len(row))))
        if len(sheet.lines) > MOST_SCORES:
            raise sheet.refuse(f"it has more lines than the limit of {MOST_SCORES:,}. Give a part of it.")
    return sheet


def list_entries(sheet: Sheet) -> list[Entry]:
    roles, splits, others = _assign_roles(sheet)
    lines = _drop_summaries(sheet, splits)
    # Without a column of values, the other columns are metrics or, without one of methods, the methods.
    spread = "metric" if "method" in roles else "method"
    scored = [
        column
        for column in (() if "value" in roles else others)
        if any(re.match(r"[-+\u2212]?[.,]?\d", row[column]) for _, row in lines)
    ]
    sheet.ignored = [sheet.header[column] for column in others if column not in scored]
    if sheet.ignored:
        sheet.notes.append(f"Columns left out: {join_words(sheet.ignored)}.")
    if not lines or not (scored or "value" in roles):
        raise sheet.refuse("it has no scores. Give the columns method, split and value, and a row per score.")
    if spread in roles and scored:
        raise sheet.refuse("it has a column of metrics, but none called value. Give the scores that heading.")
    sheet.require_at_most(len(lines) * max(len(scored), 1), MOST_SCORES, "scores")
    roles |= {name: column for column in splits if (name := simplify_name(sheet.header[column])) == "fold"}
    # Of a seed and a fold, one that never changes tells no splits apart.
    splits = [column for column in splits if len({row[column] for _, row in lines}) > 1] or splits[:1]
    needed = [*splits, *(roles[role] for role in ("method", "dataset", "shots", "metric") if role in roles)]
    _unify_spellings(lines, [roles[role] for role in ("method", "dataset", "metric") if role in roles])
    entries = []
    for line, row in lines:
        if empty := [sheet.header[column] for column in needed if not row[column]]:
            raise sheet.refuse(f"it has no {empty[0] or 'split'}. Fill in the cell, or delete the row.", line)
        keys = {role: row[column] for role, column in roles.items()}
        cells = [{spread: sheet.header[column], "value": row[column]} for column in scored] or [{}]
        entries += [Entry(line, tuple(row[column] for column in splits), **keys, **cell) for cell in cells]
    return entries


def _unify_spellings(lines: Sequence[Line], columns: Sequence[int]) -> None:
    """Names that look alike are one name, however their spaces and accents are encoded."""
    for column in columns:
        first: dict[str, str] = {}
        spellings = {
            name: first.setdefault(" ".join(unicodedata.normalize("NFC", name).split()), name)
            for name in dict.fromkeys(row[column] for _, row in lines)
        }
        for _, row in lines:
            row[column] = spellings[row[column]]


def _assign_roles(sheet: Sheet) -> tuple[dict[str, int], list[int], list[int]]:
    roles: dict[str, int] = {}
    splits, others, unnamed = [], [], []
    for column, heading in enumerate(sheet.header):
        role = _ROLES.get(simplify_name(heading))
        if _UNNAMED.fullmatch(heading):
            unnamed.append(column)
        elif role in roles or heading in sheet.header[:column]:
            first = sheet.header[roles[role]] if role in roles else heading
            raise sheet.refuse(f"the columns '{first}' and '{heading}' mean the same. Rename or delete one.")
        elif role == "split":
            splits.append(column)
        elif role:
            roles[role] = column
        else:
            others.append(column)
    for column in unnamed:
        if column and any(row[column] for _, row in sheet.lines):
            raise sheet.refuse(f"column {column + 1} has no heading. Name it, or delete it.")
    if not splits and "dataset" not in roles:
        if "method" in roles or 0 not in unnamed:
            raise sheet.refuse(
                "it has no column called split, seed or fold, which says what scores to pair. "
                f"Its columns are {join_words(repr(name[:40]) for name in sheet.header[:8] if name)}."
            )
        splits = [0]  # a DataFrame's index
    if "value" in roles and "method" not in roles:
        raise sheet.refuse("it has no column called method. Add one, or name the scores' column after it.")
    return roles, splits, others


def _drop_summaries(sheet: Sheet, splits: Sequence[int]) -> list[Line]:
    """Such as a last row of means."""
    columns = splits or [0]
    dropped = {
        line
        for line, row in sheet.lines
        if any(row[column].lower() in _SUMMARIES for column in columns)
        and (splits or simplify_name(sheet.header[0]) in _HEADINGS["dataset"])
    }
    if dropped:
        sheet.notes.append(f"Rows that sum up others are left out, from {sheet.locate(min(dropped))} on.")
    return [(line, row) for line, row in sheet.lines if line not in dropped]
