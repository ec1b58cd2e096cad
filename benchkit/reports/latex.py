"""Blocks as LaTeX. Tables become floats that fit the page, by widths estimated for Computer Modern."""

import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Sequence

from benchkit.reports.blocks import BETTER, HARM, MISSING, WORSE, Cell, Table

_NEEDS = "% Needs \\usepackage{booktabs}. With graphicx too, a table shrinks to a line that is too narrow.\n"
_CHARACTERS = 80  # about as many fit a page's width
# Widths are in points.
_PAGE, _COLUMN = 345, 215  # the text of the class article, and one column of two; few are narrower
_WIDE_PAGE = 500  # both columns of two
_GAP = 5
_LEAST_LABEL, _WIDE_LABEL, _LEAST_HEADER = 62, 130, 34
_MOST_LINES = 46  # in a float, under its caption
_LONGEST_WORD = 24  # characters that need no place to break
_SMALLER = 0.93  # the type under the small one
# Where a name may go on in the next line: gladly, if it must, and anywhere.
_BREAKS = (r"(?<=[ ,@-])|(?=\[)", r"(?<=[/_.=(])(?!\d)", r"(?<=.)(?=.)")
_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]"},  # after \\ they would be its argument
    "*": "{*}",
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "→": r"$\to$",
    HARM: r"$\downarrow$",
    BETTER: r"$\bigtriangleup$",
    WORSE: r"$\bigtriangledown$",
}
# For a data set whose columns are too many for the line. Without graphicx the table stays as it is.
_SHRINK = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"
)


def render_tables(tables: Iterable[Table], label: str = "") -> str:
    """Draw tables as floats."""
    floats = [text for table in tables for text in _render_floats(table.fit_width(_CHARACTERS), label)]
    return _NEEDS + "\n".join(floats)


def render_paragraph(paragraph: str) -> str:
    """Draw a paragraph."""
    text = textwrap.fill(_escape_prose(paragraph), 100, break_long_words=False, break_on_hyphens=False) + "\n"
    # A line that a long name fills has too few spaces to stretch.
    has_long_name = any(len(word) > _LONGEST_WORD for word in paragraph.split())
    return f"\\begin{{sloppypar}}\n{text}\\end{{sloppypar}}\n" if has_long_name else text


def render_references(citations: Iterable[str]) -> str:
    """Return each BibTeX entry once. A citation in plain words becomes a comment."""
    entries: dict[str, str] = {}
    for citation in citations:
        for part in re.split(r"(?m)^\s*(?=@\w+\s*\{)", textwrap.dedent(citation)):
            if key := re.match(r"@\w+\s*\{\s*([^,\s]+)", part):
                entries.setdefault(key.group(1), part.strip())
            elif part.strip():
                entries.setdefault(part, "% " + " ".join(part.replace("@", " at ").split()))
    return "".join(f"{entry}\n\n" for entry in entries.values())


def escape(text: str) -> str:
    """Return LaTeX that shows the text as it is."""
    spelt = "".join(_SPECIAL.get(character, character) for character in " ".join(text.split()))
    return spelt.replace("--", "-{}-")


def _escape_prose(text: str) -> str:
    """Escape a text, and let a long name break after a dot or before its brackets."""

    def loosen(word: str) -> str:
        return (
            r"\allowbreak{}".join(map(escape, filter(None, re.split("|".join(_BREAKS[:2]), word))))
            if len(word) > _LONGEST_WORD
            else escape(word)
        )

    return " ".join(map(loosen, text.split()))


def _measure(text: str) -> float:
    """Estimate a text's width in small type."""
    widths = {" .,:;'!|[]ijl": 2.5, "()-frstI": 3.3, "mw%=+±@&": 7.0, "MW→": 8.6}
    return sum(
        next(
            (width for letters, width in widths.items() if letter in letters),
            6.4 if letter.isupper() else 4.4,
        )
        for letter in text.strip()
    )


def _measure_cell(cell: Cell) -> float:
    """Estimate a cell's width, with room for a number in bold, and with its spread as a subscript."""
    spread = 0.9 * _measure(f"±{cell.spread}") if cell.spread else 0
    return (
        (1.02 if cell.value is None else 1.13) * _measure(cell.prefix + cell.text)
        + spread
        + _measure(cell.mark)
    )


def _split_name(text: str, width: float, level: int = 0) -> list[str]:
    if level == len(_BREAKS) or _measure(text) <= width:
        return [text]
    return [part for piece in re.split(_BREAKS[level], text) for part in _split_name(piece, width, level + 1)]


def _wrap(text: str, width: float) -> list[str]:
    lines = [""]
    for part in _split_name(" ".join(text.split()), width):
        if lines[-1] and _measure(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return lines


def _stack(text: str, width: float, place: str) -> str:
    lines = list(map(escape, _wrap(text, width)))
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}{place}" + r"\\".join(lines) + r"\end{tabular}"


def _render_cell(cell: Cell) -> str:
    if cell.text == MISSING:
        return "--"
    text = re.sub(r"(?<![^ ])-(?=\d)", "$-$", escape(cell.text))  # a hyphen is no minus sign
    if cell.is_bold:
        text = rf"\textbf{{{text}}}"
    if cell.spread:
        text += rf"$_{{\pm{cell.spread}}}$"
    if cell.mark:  # it takes no room, so that the digits stay in line
        text += rf"\rlap{{\tiny{escape(cell.mark)}}}"
    return cell.prefix + text


def _size_columns(table: Table) -> list[float]:
    """Return the widths. A header folds to its column's, unless a word is wider or it would take 4 lines."""
    widths = [max(map(_measure, (table.header[0], *(row[0].text for row in table.cells))))]
    for name, *cells in list(zip(table.header, *table.cells, strict=True))[1:]:
        word = min(max(map(_measure, re.split(_BREAKS[0], name))), _LEAST_LABEL)
        header = min(_measure(name), max(word, _LEAST_HEADER, min(_measure(name) / 2.5, _WIDE_LABEL)))
        widths.append(max(header, *map(_measure_cell, cells)))
    return widths


def _divide_columns(table: Table, widths: Sequence[float], page: float) -> list[list[int]]:
    """Divide the columns into as few panels as fit, of about one width. A data set's group stays whole."""

    def measure(columns: Sequence[int]) -> float:
        return sum(widths[at] + _GAP for at in columns)

    room = page - min(widths[0], max(_LEAST_LABEL, min(widths[0] / 2, _WIDE_LABEL)))
    pieces: list[list[int]] = []
    for name, members in itertools.groupby(
        range(1, len(widths)), lambda at: table.groups and table.groups[at]
    ):
        columns = list(members)
        # A lone group is the heading of the stages.
        pieces += [columns] if name and len({*table.groups} - {""}) > 1 else [[at] for at in columns]

    def fill(limit: float) -> list[list[int]]:
        panels: list[list[int]] = [[]]
        for piece in pieces:
            if panels[-1] and measure(panels[-1] + piece) > limit:
                panels.append([])
            panels[-1] = panels[-1] + piece
        return panels

    fewest = len(fill(room))
    limits = range(math.floor(min(room, measure(range(1, len(widths))) / fewest)), math.ceil(room), 4)
    return next((panels for panels in map(fill, limits) if len(panels) == fewest), fill(room))


def _render_groups(table: Table, columns: Sequence[int], widths: Sequence[float]) -> list[str]:
    cells, rules, start = [""], "", 2
    for name, members in itertools.groupby(columns, table.groups.__getitem__):
        spanned = [widths[at] + _GAP for at in members]
        text = _stack(name, sum(spanned) - _GAP, "[b]{@{}c@{}}")
        cells.append(rf"\multicolumn{{{len(spanned)}}}{{c}}{{{text}}}")
        if name:
            rules += rf"\cmidrule(lr){{{start}-{start + len(spanned) - 1}}}"
        start += len(spanned)
    return [" & ".join(cells) + r" \\", rules] if rules else []


def _render_panel(
    table: Table, rows: Sequence[int], columns: Sequence[int], widths: Sequence[float], fits: bool
) -> list[str]:
    header = [_stack(table.header[at], widths[at], "[b]{@{}r@{}}") for at in columns]
    lines = [
        r"\toprule",
        *(_render_groups(table, columns, widths) if table.groups else []),
        " & ".join([escape(table.header[0]), *header]) + r" \\",
    ]
    for row in rows:
        if row == rows[0] or row in table.sections:
            lines.append(r"\midrule")
        if row in table.sections:
            lines.append(
                rf"\multicolumn{{{len(columns) + 1}}}{{@{{}}l}}{{\emph{{{escape(table.sections[row])}}}}} \\"
            )
        cells = [_render_cell(table.cells[row][at]) for at in columns]
        lines.append(
            " & ".join([_stack(table.cells[row][0].text, widths[0], "[t]{@{}l@{}}"), *cells]) + r" \\"
        )
    lines, layout = [*lines, r"\bottomrule"], f"l{'r' * len(columns)}@{{}}"
    if fits:
        return [
            rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{layout}}}",
            *lines,
            r"\end{tabular*}",
        ]
    return [rf"\sbox0{{\begin{{tabular}}{{@{{}}{layout}}}", *lines, r"\end{tabular}}%", _SHRINK]


def _render_floats(table: Table, label: str) -> list[str]:
    """Draw a table that fills one column or the full width, with panels and further floats for the rest."""
    caption, widths = f"{table.title}. {table.caption}", _size_columns(table)
    size, page = r"\footnotesize", float(_PAGE)
    if len(_divide_columns(table, widths, page / _SMALLER)) < len(_divide_columns(table, widths, page)):
        page /= _SMALLER
        size = rf"\ifdim\linewidth<{page:.0f}pt\scriptsize\else\footnotesize\fi"
    is_whole = table.is_one_piece and len(_divide_columns(table, widths, _WIDE_PAGE)) == 1
    panels = _divide_columns(table, widths, _WIDE_PAGE if is_whole else page)
    numbers = max(sum(widths[at] + _GAP for at in columns) for columns in panels)
    widths[0] = min(widths[0], max(page - numbers, _LEAST_LABEL))
    most = _MOST_LINES - max(0, len(caption + table.note) // 70 - 5)
    heights = [
        len(_wrap(row[0].text, widths[0])) + 1.5 * (at in table.sections)
        for at, row in enumerate(table.cells)
    ]
    pages = [
        [row for row, _ in members]
        for _, members in itertools.groupby(
            enumerate(itertools.accumulate(heights)), lambda item: (item[1] - 1) // max(most - 5, 10)
        )
    ]
    floats: list[list[str]] = []
    used = math.inf
    for columns, rows in itertools.product(panels, pages):
        height = sum(heights[row] for row in rows) + (5 if table.groups else 3)
        if (used := used + height) > most:
            floats.append([])
            used = height
        floats[-1] += [
            r"\par\medskip",
            *_render_panel(table, rows, columns, widths, widths[0] + numbers < page + 1),
        ]
    if table.note:
        floats[-1].append(rf"\par\smallskip\raggedright {_escape_prose(table.note)}")
    kind = "table" if len(panels) == 1 and widths[0] + numbers <= _COLUMN else "table*"
    return [
        "\n".join(
            [
                rf"\begin{{{kind}}}",
                rf"\caption{{{_escape_prose(f'{table.title}, continued.' if number else caption)}}}",
                *([rf"\label{{{label}}}"] if label and not number else []),
                rf"\centering{size}\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}",
                *lines,
                rf"\end{{{kind}}}",
                "",
            ]
        )
        for number, lines in enumerate(floats)
    ]
