"""What `benchkit errors` shows. A user's texts and images are read here, and enter no report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchkit._utils.files import write_atomically
from benchkit._utils.notices import escape_controls, format_shots, format_shots_list, warn
from benchkit.planning.data import list_providers
from benchkit.planning.options import gather_options, validate_shots
from benchkit.planning.plan import load_registry
from benchkit.protocols import BadInput, Shots
from benchkit.protocols.datasets import number_rows
from benchkit.reports import html, terminal
from benchkit.reports.blocks import Block, Cell, Heading, Points, Table, Text
from benchkit.reports.findings import Findings
from benchkit.reports.tables import tabulate_confusions
from benchkit.results.folder import read_run
from benchkit.results.names import find_label
from benchkit.results.run import DatasetRecord
from benchkit.stats.errors import count_confusions, find_misses, read_answers

_TITLE = "Errors, from benchkit"
_LONGEST_TEXT = 300


def show_errors(
    folder: Path,
    method: str | None,
    against: str | None,
    dataset: str | None,
    shots: str | None,
    top: int,
    plugin: Sequence[Path] | None,
    out: Path | None,
) -> str:
    """Return a method's errors as text, and write them as a page if that is asked for or there are images."""
    findings = Findings(*read_run(folder))
    if not findings.run.predictions:
        raise BadInput(
            f"{folder} holds no predictions. Imported scores, MLflow runs and folders of formats 1 and 2 "
            "have none. Run the comparison again: cached trials are not refitted."
        )
    method = find_label(method, findings.names.methods, "method") if method else findings.reference
    against = against and find_label(against, findings.names.methods, "method")
    if against == method:
        raise BadInput("--against names the method itself. Name another with it, or with --method.")
    chosen = _choose_shots(findings, dataset, shots)
    methods = [method, against] if against else [method]
    answers = read_answers(findings.run.predictions, chosen, methods)
    blocks: list[Block] = []
    for record in (record for record in findings.datasets if record.label in chosen):
        where = f"{findings.name_dataset(record.label)}, {format_shots(chosen[record.label])}"
        blocks.append(Heading(f"{findings.name_method(method)} on {where}"))
        found = answers.get(record.label)
        if found is None or found["method"].nunique() < len(methods):
            blocks.append(Text("There are no predictions to show: the trials failed, or ran elsewhere."))
        elif (shares := count_confusions(found, top, [method])).empty:
            blocks.append(Text("It made no error."))
        else:
            blocks.append(tabulate_confusions(findings, shares, methods, chosen[record.label]))
            if not record.generated:  # whose rows are new in every split
                blocks += _show_misses(findings, record, found, methods, top, plugin)
    tables = (block for block in blocks if isinstance(block, Table))
    has_images = any(cell.image for table in tables for row in table.cells for cell in row)
    if not (path := out or (folder / "errors.html" if has_images else None)):
        return terminal.render(blocks)
    if path.exists() and not (path.is_file() and f"<title>{_TITLE}".encode() in path.read_bytes()):
        raise BadInput(
            f"{path} is not from `benchkit errors`, and would be overwritten. Give --out a new file."
        )
    write_atomically(path, html.render(blocks, {}, _TITLE))
    return f"{terminal.render(blocks)}\n\nPage, with your data in it: {escape_controls(str(path))}"


def _choose_shots(findings: Findings, dataset: str | None, shots: str | None) -> dict[str, Shots]:
    """Return the number of shots to look at, by data set."""
    label = dataset and find_label(dataset, findings.names.datasets, "data set")
    records = [record for record in findings.datasets if label in (None, record.label)]
    if shots is None:
        return {record.label: record.shots[-1] for record in records}
    wanted = validate_shots(shots)
    chosen = {record.label: count for record in records for count in record.shots if (count,) == wanted}
    if not chosen:
        raise BadInput(
            f"These results have scores {format_shots_list(records[0].shots)}. Give --shots one of those."
        )
    return chosen


def _show_misses(
    findings: Findings,
    record: DatasetRecord,
    answers: pd.DataFrame,
    methods: Sequence[str],
    top: int,
    plugin: Sequence[Path] | None,
) -> list[Block]:
    misses = find_misses(answers, methods[0], methods[1] if methods[1:] else None, top)
    title = "Rows that " + " wrong and ".join(f"{findings.name_method(label)} gets" for label in methods)
    title += " right" if methods[1:] else " wrong"
    if misses.empty:
        return [Text(f"{title}: none.")]
    try:
        examples = _read_examples(record, answers, misses.index.tolist(), plugin)
    except BadInput as error:
        warn(f"The rows are shown by number alone, since the data is not at hand. {error}")
        examples = []
    header = ["row", "true", "predicted", "trials"]
    rows = [
        [str(row.Index), row.label, row.predicted, f"{row.missed} of {row.tested}"]
        for row in misses.itertuples()
    ]
    note = "Rows count from 0, as in `benchkit splits`."
    if any(image for _, image in examples):
        cells = [[*row, Cell(name, image=image)] for row, (name, image) in zip(rows, examples, strict=True)]
        return [Table(title, [*header, "image"], cells, note, labels=5)]
    if not examples:
        return [Table(title, header, rows, note, labels=3)]
    lines = [
        f"Row {number}, {label} → {predicted} ({trials}): {' '.join(text.split())[:_LONGEST_TEXT]}"
        for (number, label, predicted, trials), (text, _) in zip(rows, examples, strict=True)
    ]
    return [Text(f"{title}, with the true class, the prediction and the number of trials:"), Points(lines)]


def _read_examples(
    record: DatasetRecord, answers: pd.DataFrame, rows: Sequence[int], plugin: Sequence[Path] | None
) -> Sequence[tuple[str, bytes]]:
    """Return the texts or images of some rows, if the data set has any. No feature is extracted."""
    # Not the plugins that the folder names: it may be somebody else's, and they are code.
    registry = load_registry(gather_options({"plugin": plugin or None}))
    reader = registry.datasets.get(record.name)
    if reader is not None and not reader.info.survey:
        return []
    survey = list_providers([record.label], (), [], registry)[0].info.survey
    if not (data := survey and survey()) or not data.examples:
        return []
    labels = pd.Series(np.asarray(data.y).astype(str), number_rows(data))
    tested = answers.drop_duplicates("row")
    if labels.reindex(tested["row"]).tolist() != tested["label"].tolist():
        raise BadInput(f"The rows of {record.label} have other labels than when the comparison ran.")
    return data.examples(data.take(labels.index.get_indexer(pd.Index(rows))))
