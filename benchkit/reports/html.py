"""Blocks as one self-contained page: no script, no link out, images inline."""

import base64
import re
from collections.abc import Mapping, Sequence
from importlib import resources

from benchkit.reports.blocks import Block

# Messages put a command between backticks. Any other backtick is a user's text, and stays.
_COMMAND = re.compile(r"`((?:benchkit|compare) [\w -]+)`")


def render(blocks: Sequence[Block], images: Mapping[str, bytes], title: str | None) -> str:
    """Draw a whole page if there is a title, and else a fragment for a notebook."""
    import jinja2  # not before the verdict is printed

    source = resources.files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["inline"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    environment.filters["split_commands"] = _COMMAND.split
    # At one scale, so that all have letters of one size. A PNG file gives its width at byte 16.
    widths = {name: int.from_bytes(content[16:20]) * 3 // 5 for name, content in images.items()}
    return environment.from_string(source).render(blocks=blocks, images=images, widths=widths, title=title)
