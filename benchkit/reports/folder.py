"""The reports and figures in a comparison's folder."""

import importlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from benchkit._utils.files import write_atomically
from benchkit.protocols import BadInput
from benchkit.reports import document, html, latex, markdown
from benchkit.reports.design import describe_design
from benchkit.reports.findings import Findings
from benchkit.reports.paper_table import PaperTable
from benchkit.results.folder import DATA_FILES, SUMMARY

FILES = (
    *DATA_FILES,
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
    """Return the figures in a folder that a report wrote."""
    return sorted(path for path in (folder / "figures").glob("*") if _FIGURE.fullmatch(path.name))


def require_ours(folder: Path) -> None:
    """Reject a folder in which a report would overwrite files that are not earlier results."""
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
    """Read an experiment's figure, by format. Only its plugin could draw it again."""
    return {
        path.suffix[1:]: path.read_bytes() for path in list_figure_files(folder) if path.stem == "experiment"
    }


def warm_up() -> None:
    """Import matplotlib, which is slow, while the trials run."""
    importlib.import_module("benchkit.reports.plots")


def encode_figures(findings: Findings) -> dict[str, Mapping[str, bytes]]:
    """Draw the figures, and return their files' contents by name and format."""
    from benchkit.reports import plots

    with plots.use_style():
        return {name: plots.encode_figure(figure) for name, figure in plots.draw_figures(findings)}


def write_reports(folder: Path, findings: Findings, own_figure: Mapping[str, bytes]) -> None:
    """Write the figures, the two reports and the parts for a manuscript."""
    figures = encode_figures(findings) | ({"experiment": own_figure} if "png" in own_figure else {})
    for name, formats in figures.items():
        for suffix, content in formats.items():
            write_atomically(folder / "figures" / f"{name}.{suffix}", [content])
    for path in list_figure_files(folder):
        if path.stem not in figures:  # left by an earlier comparison in this folder
            path.unlink(missing_ok=True)
    blocks = document.list_blocks(findings, figures)
    images = {name: formats["png"] for name, formats in figures.items()}
    write_atomically(folder / "report.html", html.render(blocks, images, document.write_title(findings)))
    write_atomically(folder / "report.md", markdown.render(blocks))
    study = PaperTable(findings)
    table = latex.render_tables([study.tabulate()], "tab:results", study.advise_author())
    write_atomically(folder / "table.tex", table)
    write_atomically(folder / "details.tex", latex.render_tables(document.list_appendix_tables(findings)))
    write_atomically(folder / "design.tex", latex.render_paragraph(describe_design(findings)))
    citations = (origin.citation for origin in (*findings.run.methods, *findings.datasets))
    write_atomically(folder / "references.bib", latex.render_references(citations))
