"""A comparison's folder."""

import importlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from benchkit._utils.files import write_atomically
from benchkit.protocols import BadInput
from benchkit.reports import document, html, latex, markdown
from benchkit.reports.findings import Findings
from benchkit.results.folder import SUMMARY, TALLIES, TRIALS

FILES = (
    SUMMARY,
    TRIALS,
    TALLIES,
    "report.html",
    "report.md",
    "table.tex",
    "details.tex",
    "design.tex",
    "references.bib",
)
_FIGURE = re.compile(
    r"(differences|curves|old-new|cost|ranks|experiment|stages|matrices)(-\d+|-all){0,2}\.(png|pdf)"
)


def list_figure_files(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / "figures").glob("*") if _FIGURE.fullmatch(path.name))


def require_ours(folder: Path) -> None:
    """Earlier results may be replaced; somebody else's files of the same names may not."""
    if present := [
        path for path in (*(folder / name for name in FILES), *list_figure_files(folder)) if path.exists()
    ]:
        try:
            ours = "table_sha256" in json.loads((folder / SUMMARY).read_bytes())
        except (OSError, ValueError, TypeError):
            ours = False
        if not ours:
            raise BadInput(
                f"{present[0]} is not from benchkit, and would be overwritten. Give --out another folder."
            )


def read_own_figure(folder: Path) -> dict[str, bytes]:
    """An experiment's figure, by format. Only its plugin could draw it again."""
    return {
        path.suffix[1:]: path.read_bytes() for path in list_figure_files(folder) if path.stem == "experiment"
    }


def warm_up() -> None:
    importlib.import_module("benchkit.reports.plots")


def encode_figures(findings: Findings) -> dict[str, Mapping[str, bytes]]:
    from benchkit.reports import plots

    with plots.use_style():
        return {name: plots.encode_figure(figure) for name, figure in plots.draw_figures(findings)}


def write_reports(folder: Path, findings: Findings, own_figure: Mapping[str, bytes]) -> None:
    findings = findings.shown
    figures = encode_figures(findings) | ({"experiment": own_figure} if "png" in own_figure else {})
    for name, formats in figures.items():
        for suffix, content in formats.items():
            write_atomically(folder / "figures" / f"{name}.{suffix}", [content])
    for path in list_figure_files(folder):
        if path.stem not in figures:  # left by an earlier comparison in this folder
            path.unlink(missing_ok=True)
    blocks = document.list_blocks(findings, figures)
    pictures = {name: formats["png"] for name, formats in figures.items()}
    write_atomically(folder / "report.html", html.render(blocks, pictures, document.write_title(findings)))
    write_atomically(folder / "report.md", markdown.render(blocks))
    write_atomically(folder / "table.tex", latex.render_table(findings))
    write_atomically(folder / "details.tex", latex.render_details(findings))
    write_atomically(folder / "design.tex", latex.render_design(findings))
    write_atomically(folder / "references.bib", latex.render_references(findings))
