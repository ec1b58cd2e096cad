"""The commands `fit` and `predict`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from benchkit._utils.notices import escape_controls, results_only, say, warn, wrap_text
from benchkit.cli import flags

if TYPE_CHECKING:
    import pandas as pd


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
    classes: flags.Classes = None,
    seed: flags.Seed = None,
    plugin: flags.Plugin = None,
    comparison: Annotated[
        str | None,
        typer.Option(metavar="DIR|RUN_ID", help="Log the model to MLflow, beside this comparison."),
    ] = None,
    tracking_uri: flags.TrackingUri = None,
) -> None:
    """Fit one method on all the rows, and save it as an MLflow model."""
    options = {key: value for key, value in locals().items() if value not in (None, [])}
    with results_only() as output:
        from benchkit.models import training

        try:
            model = training.fit(**options)
        except training.FitError as error:
            say(f"Error: {error}")
            raise typer.Exit(1) from None
        lines = [wrap_text(str(model)), f"Model: {escape_controls(str(out))}"]
        if model.uri:
            lines.append(f"In MLflow: {model.uri}")
        print(*lines, sep="\n", file=output)
    raise typer.Exit(1 if comparison and not model.uri else 0)


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A model that you trust: it holds code.")],
    rows: Annotated[
        str, typer.Argument(metavar="FILE[k=v]", help="A table, texts, or a folder or zip of images.")
    ],
) -> None:
    """Print a saved model's label for each row, as CSV."""
    with results_only() as output:
        from benchkit.models.model import PredictError, load_model

        try:
            labels = load_model(folder).predict(rows)
        except PredictError as error:
            say(f"Error: {error}")
            raise typer.Exit(1) from None
        _write_labels(labels, output)


def _write_labels(labels: "pd.Series", output: TextIO) -> None:
    """Write the labels as CSV, after the file names if they are of images."""
    from benchkit._utils.sheets import guard_text

    columns = {"file": labels.index} if labels.index.name == "file" else {}
    cells = [list(map(str, values)) for values in (columns | {"label": labels}).values()]
    guarded = {text: guard_text(text) for column in cells for text in dict.fromkeys(column)}
    if formula := next((text for text, cell in guarded.items() if cell != text), None):
        warn(f"A spreadsheet would run {formula} as a formula, so such text gets an apostrophe.")
    rows = [[guarded[text] for text in row] for row in zip(*cells, strict=True)]
    if output.isatty():
        rows = [list(map(escape_controls, row)) for row in rows]
    else:
        output.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[attr-defined]
    csv.writer(output, lineterminator="\n").writerows([[*columns, "label"], *rows])
