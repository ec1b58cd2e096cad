"""What the figures share. Methods differ in marker and dash as well as in colour."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchkit._utils.notices import escape_controls
from benchkit.reports.findings import Findings

# Okabe and Ito's palette, without its yellow, which is faint on white.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vPX<>*h"
_DASHES = ("-", "--", "-.", ":")
WIDTH = 4.2  # inches. In a column of 3.3, letters of 9 points come out at 7, and those of 8 above 6
_STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@contextmanager
def use_style(names_are_text: bool = True) -> Iterator[None]:
    """Draw from matplotlib's own defaults, so that the user's settings cannot spoil a report."""
    settings = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with (
        mpl.rc_context(settings | _STYLE | {"text.parse_math": not names_are_text}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def encode_figure(figure: Figure) -> dict[str, bytes]:
    """Return the figure as PNG and PDF."""
    figure.savefig(png := io.BytesIO(), format="png", dpi=200, pil_kwargs={"compress_level": 3})
    figure.set_layout_engine("none")  # the layout is the slow part, and it is done
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def fold(name: str, width: int) -> str:
    """Fold a name to a few lines."""
    return fold_apart([name], width)[0]


def fold_apart(names: Sequence[str], width: int) -> list[str]:
    """Fold each name to a few lines. A longer name loses its middle, unless that tells it from another."""
    names, half = list(map(escape_controls, names)), width + width // 2
    cut = [f"{name[:half]}…{name[-half:]}" if len(name) > 2 * half + 1 else name for name in names]
    folded = []
    for name, short in zip(names, cut, strict=True):
        if twins := [other for other, its in zip(names, cut, strict=True) if its == short and other != name]:
            places = sorted({_find_difference(name, other) for other in twins})
            middles = (name[max(at - 4, 0) : at + 8] for at in places)
            short = "…".join([name[:width], *middles, name[-width // 2 :]])
        folded.append(_fill(short, width))
    return folded


def _fill(text: str, width: int) -> str:
    """Break lines after a space, else between the parts of a long name, else anywhere."""
    lines = [""]
    for word in re.split(r"(?<=\s)", text):
        for piece in (
            re.split(r"(?<=[-,/_@…])|(?<=\.)(?!\d)|(?=\[)", word) if len(word.strip()) > width else [word]
        ):
            for part in list(piece) if len(piece.strip()) > width else [piece]:
                if lines[-1] and len((lines[-1] + part).rstrip()) > width:
                    lines.append("")
                lines[-1] += part
    return "\n".join(map(str.strip, lines))


def _find_difference(name: str, other: str) -> int:
    return next(at for at, (a, b) in enumerate(zip_longest(name, other)) if a != b)


def get_look(findings: Findings, method: str) -> dict[str, Any]:
    """Return a method's colour, marker and dash, which stay in every figure, and when methods are added."""
    index = findings.styles[method]
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "markerfacecolor": "white" if index % 2 else None,
    }


def make_figure(findings: Findings, height: float, **changes: Any) -> Figure:
    """Make an empty figure with the legend of the methods below it."""
    names = [findings.format_method(method) for method in findings.methods]
    return make_legend(names, [get_look(findings, method) | changes for method in findings.methods], height)


def make_legend(names: Sequence[str], looks: Sequence[dict[str, Any]], height: float) -> Figure:
    """Make an empty figure with a legend below it."""
    labels = fold_apart(names, 52)
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), 3, 62 // (longest + 7)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # evenly filled
    rows = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure = Figure((WIDTH, height + 0.18 * rows), layout="constrained")
    handles = [Line2D([], [], **look) for look in looks]
    legend = figure.legend(
        handles,
        ["name"] * len(labels),
        loc="outside lower center",
        ncols=columns,
        handlelength=2.8,
        fontsize=8,
        columnspacing=1.2,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # set afterwards, or a name that starts with _ is left out
    return figure
