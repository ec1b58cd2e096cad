"""Writing a run to its folder, and reading it back."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from benchkit._utils.files import write_atomically
from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput
from benchkit.results import table
from benchkit.results.analysis import Analysis
from benchkit.results.migrations import FORMAT, recover_tallies
from benchkit.results.question import Question
from benchkit.results.run import Run, Tally
from benchkit.results.summary import Summary, dump_value, parse_summary, parse_value, to_json

SUMMARY, TRIALS, TALLIES = "summary.json", "trials.csv", "tallies.jsonl"
EDITED = "trials.csv was changed after the run. The scores and tests follow the changed file."
_CURE = "Run the comparison again: cached trials are not refitted."


def write_run(folder: Path, run: Run, summary: Summary, with_table: bool = True) -> None:
    write_atomically(folder / SUMMARY, to_json(summary))
    write_atomically(
        folder / TALLIES, (f"{json.dumps(dump_value(Tally, one))}\n".encode() for one in run.tallies)
    )
    if with_table:
        write_atomically(folder / TRIALS, table.to_csv(run.table))


def read_run(folder: Path) -> tuple[Run, Question, Analysis]:
    """The analysis is the stored one, which the table may no longer give."""
    path = folder / SUMMARY
    try:
        summary = json.loads(path.read_bytes())
        if int(summary["format"]) > FORMAT:
            raise BadInput(
                f"{path} has format {summary['format']}, and this benchkit reads up to {FORMAT}. "
                "Upgrade benchkit."
            )
        run, question, stored = parse_summary(summary, table.read_table(folder / TRIALS))
        path = folder / TALLIES
        # An earlier release that wrote over this folder left the tallies of another run.
        if summary["format"] > 1 and path.exists():
            tallies = [parse_value(Tally, json.loads(line)) for line in path.read_bytes().splitlines()]
        else:
            tallies = recover_tallies(run, stored)
    except BadInput:
        raise
    except OSError as error:
        raise BadInput(
            f"Cannot read {path}: {error.strerror}. Give the folder that `benchkit compare` printed."
        ) from error
    except (ValueError, LookupError, TypeError) as error:
        raise BadInput(f"{path} is not a benchkit summary ({_explain(error)}). {_CURE}") from error
    if table.compute_checksum(run.table) != run.table_sha256:
        _require_same_names(run, folder / TRIALS)
        run = replace(run, input_warnings=list(dict.fromkeys([*run.input_warnings, EDITED])))
    return replace(run, tallies=tallies), question, stored


def _require_same_names(run: Run, path: Path) -> None:
    """A spreadsheet turns 007 into 7 and 1-2 into a date, and another encoding loses letters."""
    if run.table.empty:
        raise BadInput(f"{path} has lost its rows. {table.CURE}")
    known: dict[str, Sequence[object]] = {
        "dataset": [one.label for one in run.datasets],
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
