"""Writing a run to its folder, and reading it back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from benchkit._utils.files import write_atomically
from benchkit._utils.folders import recover
from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput, Shots
from benchkit.results import table
from benchkit.results.analysis import Analysis
from benchkit.results.measurements import decode_measurements, encode_measurements
from benchkit.results.migrations import FORMAT, migrate_tallies
from benchkit.results.predictions import check_predictions
from benchkit.results.question import Question
from benchkit.results.run import Run
from benchkit.results.summary import Summary, parse_summary, to_json

SUMMARY, TRIALS = "summary.json", "trials.csv"
MEASUREMENTS, PREDICTIONS = "measurements.parquet", "predictions.parquet"
TALLIES = "tallies.jsonl"  # format 2's measurements
DATA_FILES = (SUMMARY, TRIALS, MEASUREMENTS, PREDICTIONS)
EDITED = "trials.csv was changed after the run. The scores and tests follow the changed file."
_HINT = "Run the comparison again: cached trials are not refitted."


@dataclass(frozen=True)
class Occupant:
    """The comparison that a folder holds, as far as one that replaces it must know."""

    id: str
    created: str
    methods: Sequence[str]
    datasets: Sequence[str]
    shots: Sequence[Shots]
    styles: Mapping[str, int]


def write_run(draft: Path, run: Run, summary: Summary, with_table: bool = True) -> None:
    """Write a run's data files into an empty folder."""
    write_atomically(draft / MEASUREMENTS, [encode_measurements(run.measurements, run.id)])
    write_atomically(draft / SUMMARY, to_json(summary))
    if with_table:
        write_atomically(draft / TRIALS, table.to_csv(run.table))
    if run.predictions:
        write_atomically(draft / PREDICTIONS, [run.predictions])


def read_occupant(folder: Path) -> Occupant | None:
    """Return the comparison in a folder of any format, or None if it has no summary of benchkit's."""
    recover(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        methods, datasets = ([row["label"] for row in summary[key]] for key in ("methods", "datasets"))
        shots, styles = summary["options"]["shots"], dict(summary.get("question", {}).get("styles", {}))
        return Occupant(summary["id"], summary["created"], methods, datasets, shots, styles)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def read_run(folder: Path) -> tuple[Run, Question, Analysis]:
    """Read a folder of any format. The analysis is the stored one, which an edited table may not give."""
    recover(folder)
    path = folder / SUMMARY
    try:
        summary = json.loads(path.read_bytes())
        if int(summary["format"]) > FORMAT:
            raise BadInput(
                f"{path} has format {summary['format']}, and this benchkit reads up to {FORMAT}. "
                "Upgrade benchkit."
            )
        run, question, stored = parse_summary(summary, table.read_table(folder / TRIALS))
        # The format decides, since an earlier release that wrote over a folder left the later one's files.
        if summary["format"] == 2 and (path := folder / TALLIES).exists():
            run = replace(run, measurements=migrate_tallies(path.read_bytes().splitlines()))
        elif summary["format"] > 2:
            run = replace(
                run, measurements=decode_measurements((path := folder / MEASUREMENTS).read_bytes(), run.id)
            )
            if (path := folder / PREDICTIONS).exists():
                run = replace(run, predictions=check_predictions(path.read_bytes()))
    except BadInput:
        raise
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror or error}. "
            "Give the whole folder that `benchkit compare` printed."
        ) from error
    except (ValueError, LookupError, TypeError) as error:
        kind = "summary" if path.name == SUMMARY else "table"
        raise BadInput(f"{path} is not a benchkit {kind} ({_explain(error)}). {_HINT}") from error
    if table.compute_checksum(run.table) != run.table_sha256:
        _require_same_names(run, folder / TRIALS)
        run = replace(run, input_warnings=list(dict.fromkeys([*run.input_warnings, EDITED])))
    return run, question, stored


def _require_same_names(run: Run, path: Path) -> None:
    """Refuse changed names: a spreadsheet turns 007 into 7, and another encoding loses letters."""
    if run.table.empty:
        raise BadInput(f"{path} has lost its rows. {table.CURE}")
    known: dict[str, Sequence[object]] = {
        "dataset": [dataset.label for dataset in run.datasets],
        "method": run.labels,
        "metric": list(run.metrics),
        "shots": run.shots,
    }
    for column, names in known.items():
        if strange := set(run.table[column].tolist()).difference(names):
            raise BadInput(
                f"{path} has the {column} '{min(map(str, strange))}', and the run had {join_words(names)}. "
                f"A spreadsheet or another encoding may have changed the name. {table.CURE}"
            )
    if (repeats := run.table.duplicated(list(table.COLUMNS[:6]))).any():
        row = table.list_rows(run.table[repeats])[0]
        raise BadInput(
            f"{path} has two rows for {row.method} in split {row.split} with the target '{row.target}'. "
            f"A row was copied, or a spreadsheet made two names alike. {table.CURE}"
        )


def _explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)
