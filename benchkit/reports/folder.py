"""A comparison's folder: its data files, reports and figures, which are replaced together."""

import functools
import importlib
import json
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchkit._utils import files, folders
from benchkit._utils.notices import join_words, say
from benchkit._utils.processes import Helper
from benchkit.protocols import BadInput
from benchkit.reports import document, html, latex, markdown
from benchkit.reports.design import describe_design
from benchkit.reports.figure_cache import Figures, recall_figures
from benchkit.reports.findings import Findings
from benchkit.reports.paper_table import PaperTable
from benchkit.results.config import CONFIG, write_config
from benchkit.results.folder import DATA_FILES, TALLIES, TRIALS, Occupant, read_occupant, write_run
from benchkit.results.names import assign_styles
from benchkit.results.question import Question
from benchkit.results.run import Run
from benchkit.results.summary import Summary, parse_value

# Not the config, since the folder may hold a user's own of that name.
FILES = (
    *DATA_FILES,
    "report.html",
    "report.md",
    "table.tex",
    "details.tex",
    "design.tex",
    "references.bib",
)
_FIGURE_FORMATS = ("png", "pdf")
_MOST_STYLES = 1000  # that are remembered


def claim_folder(folder: Path, run_id: str | None = None) -> None:
    """Check that a comparison can be written to a folder, and say if it will replace another."""
    occupant = read_occupant(folder)
    present = [folder / name for name in FILES if (folder / name).exists()]
    if present and not occupant and not folders.read_hashes(folder):
        raise BadInput(
            f"{present[0]} is not from benchkit, and would be overwritten. Give --out another folder."
        )
    files.require_writable(folder)
    if occupant and occupant.id != run_id:
        say(
            f"This replaces the comparison in {folder}: {join_words(occupant.methods, most=4)} on "
            f"{join_words(occupant.datasets, most=4)}, from {occupant.created[:16].replace('T', ' ')} UTC."
        )


def recall_styles(folder: Path, run: Run, question: Question) -> Question:
    """Give each method the look that it had in this folder, or else in its latest comparison."""
    path, known = files.home() / "styles.json", dict[str, int]()
    with suppress(OSError, ValueError):  # colours are not worth an error
        known = parse_value(dict[str, int], json.loads(path.read_bytes()))
    earlier = known | dict(occupant.styles if (occupant := read_occupant(folder)) else {})
    styles = assign_styles(run.labels, question.styles if earlier.keys().isdisjoint(run.labels) else earlier)
    if path.parent.is_dir():
        others = [item for item in known.items() if item[0] not in styles][-_MOST_STYLES:]
        with suppress(OSError):
            files.write_atomically(path, json.dumps(dict(others) | styles))
    return replace(question, styles=styles)


def secure_run(folder: Path, run: Run, summary: Summary) -> None:
    """Store a run before its reports are drawn, unless that would replace half of an earlier comparison."""
    if not any((folder / name).exists() for name in FILES):
        with folders.replace_files(folder, essential=DATA_FILES) as draft:
            write_run(draft, run, summary)


def write_folder(
    folder: Path,
    run: Run,
    summary: Summary,
    findings: Findings,
    own_figure: Mapping[str, bytes],
    *,
    keep_trials: bool = False,
    cache: bool = False,
    helper: Helper | None = None,
) -> None:
    """Write a comparison's whole folder, or change nothing. With `cache`, the figures may come from there."""
    draw = functools.partial(encode_figures, findings, helper)
    drawn = recall_figures(summary, draw) if cache else draw()
    figures = {**drawn, **({"experiment": own_figure} if "png" in own_figure else {})}
    occupant, recorded = read_occupant(folder), folders.read_hashes(folder)
    # An edited report may stay beside its own run's data, but would be a second verdict beside another's.
    essential = {*DATA_FILES, TALLIES}
    if occupant and not recorded:
        essential |= {*FILES, *_list_possible_figures(occupant)}
    elif not occupant or occupant.id != run.id:
        essential |= {*FILES, *recorded}
    with folders.replace_files(
        folder, essential=essential, retained=[TRIALS] if keep_trials else []
    ) as draft:
        write_run(draft, run, summary, with_table=not keep_trials)
        for name, formats in figures.items():
            for suffix, content in formats.items():
                files.write_atomically(draft / "figures" / f"{name}.{suffix}", [content])
        for name, text in _render_reports(findings, figures).items():
            files.write_atomically(draft / name, text)


def read_own_figure(folder: Path) -> dict[str, bytes]:
    """Read an experiment's figure, by format. Only its plugin could draw it again."""
    paths = {suffix: folder / "figures" / f"experiment.{suffix}" for suffix in _FIGURE_FORMATS}
    return {suffix: path.read_bytes() for suffix, path in paths.items() if path.is_file()}


def warm_up() -> None:
    """Import matplotlib, which is slow."""
    importlib.import_module("benchkit.reports.plots")
    importlib.import_module("matplotlib.backends.backend_pdf")


def encode_figures(findings: Findings, helper: Helper | None = None) -> Figures:
    """Draw the figures, and return their files' contents. A helper draws from the last one back."""
    if helper:
        helper.submit(warm_up)
    from benchkit.reports import plots

    figures, shared, encoded = plots.list_figures(findings), {}, {}
    if helper:
        pickled = pickle.dumps((replace(findings.run, predictions=b""), findings.question, findings.analysis))
        shared = {name: helper.submit(_encode_figure, pickled, name) for name in reversed(figures)}
    with plots.use_style():
        for name, draw in figures.items():
            is_done = name in shared and not shared[name].cancel() and not shared[name].exception()
            encoded[name] = shared[name].result() if is_done else plots.encode_figure(draw())
    return encoded


def _encode_figure(pickled: bytes, name: str) -> Mapping[str, bytes]:
    from benchkit.reports import plots

    with plots.use_style():
        return plots.encode_figure(plots.list_figures(_load_findings(pickled))[name]())


@functools.lru_cache(maxsize=1)
def _load_findings(pickled: bytes) -> Findings:
    return Findings(*pickle.loads(pickled))


def _render_reports(findings: Findings, figures: Figures) -> dict[str, str]:
    """Return the two reports and the parts for a manuscript, by file name."""
    blocks = document.list_blocks(findings, figures)
    images = {name: formats["png"] for name, formats in figures.items()}
    citations = (origin.citation for origin in (*findings.whole.run.methods, *findings.whole.datasets))
    config = {CONFIG: write_config(findings.whole.run, findings.question)} if findings.run.config else {}
    return config | {
        "report.html": html.render(blocks, images, findings.question.title or document.write_title(findings)),
        "report.md": markdown.render(blocks),
        "table.tex": latex.render_tables([PaperTable(findings).tabulate()], "tab:results"),
        "details.tex": latex.render_tables(document.list_appendix_tables(findings)),
        "design.tex": latex.render_paragraph(describe_design(findings)),
        "references.bib": latex.render_references(citations),
    }


def _list_possible_figures(occupant: Occupant) -> list[str]:
    """Return the figures that a comparison may have, for a folder that has no list of its files."""
    kinds = ["curves", "old-new", "cost"]
    kinds += [f"{kind}-{shots}" for kind in ("stages", "matrices") for shots in occupant.shots]
    if (count := len(occupant.datasets)) > 1:
        kinds = [f"{kind}-{number}" for kind in kinds for number in range(1, count + 1)]
    names = ["differences", "experiment", *kinds, *(f"ranks-{shots}" for shots in occupant.shots)]
    return [f"figures/{name}.{suffix}" for name in names for suffix in _FIGURE_FORMATS]
