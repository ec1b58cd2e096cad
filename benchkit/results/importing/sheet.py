"""A table of scores as text, from a file or a DataFrame, with the options in its brackets."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from benchkit._utils.notices import join_words, suggest_name
from benchkit._utils.sheets import Line, read_sheet, unguard_text
from benchkit.protocols import BadInput
from benchkit.registry.specs import Word, format_label

MOST_BYTES, MOST_SCORES = 50_000_000, 500_000
_LATEX_WITHIN = 30  # lines
_HEADINGS = {
    "method": ("method", "model", "algorithm", "classifier", "estimator"),
    "split": ("split", "seed", "fold", "run", "repeat", "repetition", "resample", "random_state"),
    "value": ("value", "score"),
    "dataset": ("dataset", "data_set", "datasets"),
    "shots": ("shots", "shot", "n_shots"),
    "status": ("status", "state"),
    **{name: (name,) for name in ("metric", "target", "rows_sha", "unit", "message")},
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_ROLES |= {f"{name}_name": role for role in ("method", "dataset", "metric") for name in _HEADINGS[role]}
ROLE_OPTIONS = ("method", "dataset", "split", "value", "metric", "shots", "target")
_OPTIONS = (*ROLE_OPTIONS, "columns", "ignore", "keep")
# What MLflow's and W&B's exports put before a name.
_PREFIX = re.compile(r"(params|metrics|tags|config|summary)[./]", re.IGNORECASE)
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,2})([^*_].*?)\1(?!\w)")
_RULE = re.compile(r"(:?-+:?)?")  # a cell of the line under a Markdown table's header
_LATEX = re.compile(r"^\\begin\{(tabular|table|longtable)|&[^&]*\\\\\s*(\\\w+)?$")


@dataclass
class Sheet:
    """The cells of a table, and what was noted while reading them."""

    name: str
    stem: str
    options: Mapping[str, list[str]]
    header: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    delimiter: str = ","
    is_frame: bool = False
    ignored: list[str] = field(default_factory=list)  # columns
    notes: list[str] = field(default_factory=list)

    def locate(self, line: int) -> str:
        """Name a line for a message."""
        return f"{'row' if self.is_frame else 'line'} {line}"

    def refuse(self, text: str, line: int | None = None) -> BadInput:
        """Return the error of a fault in this table."""
        return BadInput(f"{self.name}{'' if line is None else f', {self.locate(line)}'}: {text}")

    def require_at_most(self, count: int, most: int, what: str) -> None:
        """Refuse a table that is over a limit."""
        if count > most:
            raise self.refuse(f"it has {count:,} {what}, and the limit is {most:,}. Give a part of it.")

    def advise(self, option: str, values: list[str]) -> str:
        """Spell the source with one more option, as the user would give it."""
        given = {**self.options, option: list(dict.fromkeys([*self.options.get(option, []), *values]))}
        values_by_key = {key: items[0] if len(items) == 1 else items for key, items in given.items()}
        if self.is_frame:
            return f"(frame, {values_by_key!r})"
        return f"'{format_label(self.name, values_by_key)}'"

    def list_cells(self, column: int) -> list[str]:
        """Return a column's cells."""
        return [row[column] for _, row in self.lines]


def simplify_name(text: str) -> str:
    """Return a name in lower case, with underscores between its words."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def split_prefix(heading: str) -> tuple[str, str]:
    """Return the group of an exported column, such as "params", and its own name."""
    found = _PREFIX.match(heading)
    return (found[1].lower(), heading[found.end() :]) if found else ("", heading)


def find_role(heading: str) -> str | None:
    """Return what a column under this heading usually holds."""
    return _ROLES.get(simplify_name(split_prefix(heading)[1]))


def open_sheet(source: Path | pd.DataFrame, name: str, options: Mapping[str, object]) -> Sheet:
    """Read a table's cells as text."""
    is_frame = isinstance(source, pd.DataFrame)
    sheet = Sheet(
        name, "scores" if is_frame else source.stem, _list_options(options, name), is_frame=is_frame
    )
    if is_frame:
        _read_frame(sheet, source)
    else:
        _read_file(sheet, source)
    return sheet


def _list_options(options: Mapping[str, object], name: str) -> dict[str, list[str]]:
    for key in options:
        if key not in _OPTIONS:
            raise BadInput(
                f"{name}: a table of scores has no option '{key}'.{suggest_name(key, _OPTIONS)} "
                f"It takes {join_words(_OPTIONS)}."
            )
    lists = {key: value if isinstance(value, list | tuple) else [value] for key, value in options.items()}
    return {
        key: [item.text if isinstance(item, Word) else str(item) for item in items]
        for key, items in lists.items()
    }


def _read_frame(sheet: Sheet, frame: pd.DataFrame) -> None:
    sheet.require_at_most(len(frame), MOST_SCORES, "rows")
    if frame.columns.nlevels > 1:
        raise sheet.refuse("its columns have several levels. Stack them into one score per row.")
    names = ["" if name is None or name in frame.columns else str(name) for name in frame.index.names]
    sheet.header = [*names, *(str(name).strip() for name in frame.columns)]
    columns = [frame.index.get_level_values(level) for level in range(len(names))]
    cells = [column.tolist() for column in (*columns, *(column for _, column in frame.items()))]
    sheet.lines = [
        (number, ["" if pd.isna(cell) is True else str(cell).strip() for cell in row])
        for number, row in enumerate(zip(*cells, strict=True))
    ]


def _strip_markup(sheet: Sheet, lines: Iterable[Line]) -> Iterator[Line]:
    """Yield plain cells, without Markdown's rule, outer bars and emphasis. Refuse LaTeX."""
    is_markdown, is_framed = sheet.delimiter == "|", False
    for place, (number, row) in enumerate(lines):
        row = [unguard_text(cell.strip()) for cell in row]
        if place < _LATEX_WITHIN and _LATEX.search(sheet.delimiter.join(row)):
            raise sheet.refuse(
                "it is a LaTeX table. Save its header and rows as CSV: put a comma for each &, ± for \\pm, "
                "and delete the other commands, $ and \\\\, as in: Ours,80.1 ± 0.2,69.9"
            )
        if not place:
            is_framed = is_markdown and not row[0] and not row[-1]
        if is_framed and not row[0]:
            row = row[1:] if row[-1] else row[1:-1]
        if not (is_markdown and all(map(_RULE.fullmatch, row))):
            yield number, [_strip_emphasis(cell, is_markdown) for cell in row]


def _strip_emphasis(cell: str, is_markdown: bool) -> str:
    # In any other file only a number can be bold: a name keeps its stars.
    found = _EMPHASIS.match(cell)
    return found[2] + cell[found.end() :] if found and (is_markdown or found[2][0] in "0123456789-") else cell


def _read_file(sheet: Sheet, path: Path) -> None:
    sheet.require_at_most(path.stat().st_size if path.exists() else 0, MOST_BYTES, "bytes")
    named = {name for role in ROLE_OPTIONS for name in sheet.options.get(role, ())}
    sheet.delimiter, lines = read_sheet(path, lambda cell: bool(find_role(cell)) or cell.strip() in named)
    for number, row in _strip_markup(sheet, lines):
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
