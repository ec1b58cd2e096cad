"""The commands for saved models: `fit`, `predict`, `update` and `evaluate`."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from benchkit._utils.notices import escape_controls, results_only, say, warn, wrap_text
from benchkit.cli import flags

if TYPE_CHECKING:
    import pandas as pd

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A model that you trust: it holds code.")]
Labelled = Annotated[str, typer.Argument(metavar="FILE[k=v]", help="Labelled rows, texts or images.")]


@contextmanager
def _run_model() -> Iterator[TextIO]:
    """Yield the standard output. A method that fails ends the command with status 1."""
    with results_only() as output:
        from benchkit.models.state import ModelError

        try:
            yield output
        except ModelError as error:
            say(f"Error: {error}")
            raise typer.Exit(1) from None


def fit(
    method: Annotated[str, typer.Argument(metavar="METHOD[k=v]", help="One method, as compare names it.")],
    dataset: Annotated[str, typer.Option(metavar="FILE[k=v]", help="The labelled rows to learn from.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")],
    source: Annotated[
        str | None,
        typer.Option(metavar="FILE[k=v]", help="The old classes, the known tasks or the source domain."),
    ] = None,
    unlabelled: Annotated[
        str | None, typer.Option(metavar="FILE[k=v]", help="Rows of the target domain, without labels.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME[k=v]", help="Default: the method's first that suits the rows.")
    ] = None,
    set: flags.Set = None,
    tune: flags.Tune = None,
    selection: flags.Selection = None,
    classes: flags.Classes = None,
    seed: flags.Seed = None,
    plugin: flags.Plugin = None,
    comparison: Annotated[
        str | None,
        typer.Option(metavar="DIR|RUN_ID", help="Log the model to MLflow, beside this comparison."),
    ] = None,
    tracking_uri: flags.TrackingUri = None,
    calibrate: Annotated[
        bool, typer.Option(help="Fit five more times, for --confidence and --reject.")
    ] = True,
) -> None:
    """Fit one method on all the rows, and save it as an MLflow model."""
    options = {key: value for key, value in locals().items() if value not in (None, [])}
    with _run_model() as output:
        from benchkit.models import training

        model = training.fit(**options)
        lines = [wrap_text(str(model)), f"Model: {escape_controls(str(out))}"]
        if model.uri:
            lines.append(f"In MLflow: {model.uri}")
        print(*lines, sep="\n", file=output)
    raise typer.Exit(1 if comparison and not model.uri else 0)


def predict(
    folder: Folder,
    rows: Annotated[
        str,
        typer.Argument(metavar="FILE[k=v]", help="A table, texts, one text, or a folder or zip of images."),
    ],
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Add the chance that the label is right.")
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Give K labels, each with its confidence.")
    ] = None,
    reject: Annotated[
        bool, typer.Option("--reject", help="Leave the label empty for none of these.")
    ] = False,
) -> None:
    """Print a saved model's label for each row, as CSV."""
    with _run_model() as output:
        from benchkit.models.model import load_model

        answer = load_model(folder).predict(rows, confidence=confidence, top=top or 0, reject=reject)
        _write_labels(answer.to_frame() if answer.ndim == 1 else answer, output)


def update(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model's folder.")],
    rows: Annotated[
        str | None,
        typer.Argument(metavar="[FILE[k=v]]", help="Labelled rows, texts or images.", show_default=False),
    ] = None,
    add_name: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Learn a class by its name alone. May be repeated."),
    ] = None,
) -> None:
    """Teach a saved model new classes or more rows, without its old data."""
    with _run_model() as output:
        from benchkit.models.model import load_model

        model = load_model(folder).update(rows, add_names=add_name or (), out=out)
        print(wrap_text(str(model)), f"Model: {escape_controls(str(out))}", sep="\n", file=output)


def evaluate(
    folder: Folder,
    rows: Labelled,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="An earlier model: test the change on its classes.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score a saved model on labelled rows."""
    with _run_model() as output:
        from benchkit.models.model import load_model

        scores = load_model(folder).evaluate(rows, against=against)
        print(json.dumps(scores.summary, indent=1) if as_json else scores, file=output)


def _format_cell(value: object, column: str) -> str:
    return "" if value is None else format(value, ".4f") if column.startswith("confidence") else str(value)


def _write_labels(table: "pd.DataFrame", output: TextIO) -> None:
    """Write the answers as CSV, after the file names if they are of images."""
    from benchkit._utils.sheets import guard_text

    columns = table.reset_index() if table.index.name == "file" else table
    cells = [[_format_cell(value, name) for value in columns[name]] for name in columns]
    guarded = {text: guard_text(text) for column in cells for text in dict.fromkeys(column)}
    if formula := next((text for text, cell in guarded.items() if cell != text), None):
        warn(f"A spreadsheet would run {formula} as a formula, so such text gets an apostrophe.")
    rows = [[guarded[text] for text in row] for row in zip(*cells, strict=True)]
    if output.isatty():
        rows = [list(map(escape_controls, row)) for row in rows]
    else:
        output.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[attr-defined]
    csv.writer(output, lineterminator="\n").writerows([list(columns), *rows])
