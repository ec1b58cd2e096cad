"""The labels, subjects and parts of a table that a saved model is to learn from or be scored on."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.tables.label_file import attach_labels, read_label_file
from benchkit_datasets.tables.labels import as_texts, ends_in_summary, find_missing, reject_several_labels
from benchkit_datasets.tables.missing import require_values
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.roles import find_absent, find_places, read_columns, read_label
from benchkit_datasets.tables.table import LABEL_NAMES, Table, quote_text
from benchkit_datasets.tables.test_set import match_labels

OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("label", "subject", "part"), str | int),
    "labels": str | os.PathLike,
}


def find_label_columns(
    table: Table, options: ReadOptions, typed: object, names: Sequence[str], stored: Sequence[int]
) -> list[int]:
    """Return the label's columns: those that were `typed`, else as in training, else by a usual name.

    `names` are the training table's, and `stored` its label's places. With labels apart, there are none.
    """
    if isinstance(options.labels, str | os.PathLike):
        attach_labels(table, read_label_file(options.labels, options), options)
    if table.label is not None:
        return []
    if typed is not None:
        return table.find("label", [str(typed)])
    if not (any(table.names) and any(names)) and stored and len(table.names) == len(names):
        return list(stored)
    folded = [name.casefold() for name in table.names]
    wanted = {names[c].casefold() for c in stored} - {""}
    usual = set(LABEL_NAMES) - {name.casefold() for name in names}
    found = [c for c, name in enumerate(folded) if name in wanted]
    if not found and len(found := [c for c, name in enumerate(folded) if name in usual]) != 1:
        called = f" {quote_text(names[stored[0]])}" if wanted else ""
        raise BadInput(f"It lacks the column{called} with the labels. Add it, or name it with label=.")
    return found


def read_labels(table: Table, columns: Sequence[int], spec: str | None, known: Sequence[str]) -> list[str]:
    """Return each row's label as it was written."""
    cells = read_label(table, columns, spec)
    require_values(table, "label", find_missing(cells))
    if ends_in_summary(cells) and len(cells) > 1:
        raise BadInput(f"The last row is labelled {quote_text(cells[-1])}. Remove it, or move it up.")
    reject_several_labels(cells)
    return as_texts(match_labels(table, cells, 0, known))


def read_roles(table: Table, options: ReadOptions, claimed: Sequence[int]) -> dict[str, NDArray[Any]]:
    """Return the subjects and parts that stand beside the `claimed` columns."""
    places, _ = find_places(table, replace(options, task=None), set(claimed))
    found = read_columns(table, {role: places[role] for role in ("subject", "part") if role in places})
    for role, values in found.items():
        require_values(table, role, find_absent(role, values))
    return {role: np.array(as_texts(values)) for role, values in found.items()}
