"""Blocks as Markdown."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from benchkit.reports.blocks import Block, Code, Folded, Heading, Image, Points, Table, Text

# Not every renderer honours a backslash before these, but all of them read an entity.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&#124;", "$": "&#36;", "~": "&#126;"}
_SPECIAL = re.compile(r"[&<>|$~\\`*\[\]#]|(?<![^\W_])_|_(?![^\W_])")


def escape(text: str) -> str:
    """Return Markdown that shows the text as it is."""
    text = _SPECIAL.sub(lambda match: _ENTITIES.get(match.group(), "\\" + match.group()), text.strip())
    return re.sub(r"\s*[\r\n]\s*", "<br>", text)


def _escape_line(text: str) -> str:
    """Escape a text that starts a line, where a name could begin a list."""
    return re.sub(r"^(\d*)([-+.)=])", r"\1\\\2", escape(text))


def _render_table(table: Table) -> str:
    rule = [":--" if column < table.labels else "--:" for column in range(len(table.header))]
    names = zip_longest(table.groups, table.header, fillvalue="")
    rows = [[escape(f"{group}\n{name}") for group, name in names], rule]
    for row, cells in enumerate(table.cells):
        if row in table.sections:
            rows.append([f"**{escape(table.sections[row])}**", *[""] * (len(cells) - 1)])
        rows.append([f"**{escape(str(cell))}**" if cell.is_bold else escape(str(cell)) for cell in cells])
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    below = _escape_line(f"{table.caption} {table.note}")
    return "\n\n".join(filter(None, [table.title and f"### {escape(table.title)}", body, below]))


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Text(text):
            return _escape_line(text)
        case Points(items, kind):
            opening = "- **Warning:** " if kind == "warning" else "- "
            return "\n".join(opening + _escape_line(item) for item in items)
        case Code(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}\n{text.rstrip()}\n{fence}"
        case Image(name, caption):
            return f"![{name}](figures/{name}.png)\n\n{_escape_line(caption)}"
        case Folded(title, inner):
            return render([Heading(title), *inner]).rstrip()
    return _render_table(block)


def render(blocks: Sequence[Block]) -> str:
    """Draw blocks. Figures are links to the files in the folder `figures`."""
    # Folded sections become headings of their own, which would leave the one above them empty.
    pairs = zip_longest(blocks, blocks[1:])
    shown = (
        block for block, after in pairs if not (isinstance(block, Heading) and isinstance(after, Folded))
    )
    return "\n\n".join(map(_render_block, shown)) + "\n"
