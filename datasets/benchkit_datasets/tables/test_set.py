"""Puts the rows of `test=` below the others, so that both are checked and coded as one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun
from benchkit_datasets.common import limits
from benchkit_datasets.tables.labels import count_labels, map_texts
from benchkit_datasets.tables.leakage import find_counters, find_named_ids
from benchkit_datasets.tables.options import ReadOptions, find_role
from benchkit_datasets.tables.roles import Roles, flatten_views
from benchkit_datasets.tables.table import Table, pair_columns, quote_all, quote_text

SAME = "Save both sets in the same way."


def stack_tables(train: Table, test: Table, roles: Roles, options: ReadOptions) -> Table:
    """Stack the test set below `train`, whose columns and roles hold. It may lack those not used."""
    if not len(test.numbers):
        raise BadInput("The test set has no rows.")
    if (train.label is None) != (test.label is None):
        raise BadInput(
            f"Only one of the training and test sets has its labels apart from its columns. {SAME}"
        )
    partners = _match_columns(train, test, roles, options)
    start, rows = len(train.numbers), len(train.numbers) + len(test.numbers)
    limits.check_shape(rows, len(train.names))
    numbers = np.full((rows, len(train.names)), np.nan, np.result_type(train.numbers, test.numbers))
    numbers[:start] = train.numbers
    numbers[start:, list(partners)] = test.numbers[:, list(partners.values())]
    texts = {}
    for c in range(len(train.names)):
        if c in train.texts or partners.get(c) in test.texts:
            texts[c] = np.full(rows, None)
            texts[c][:start] = train.texts.get(c)
            texts[c][start:] = test.texts.get(partners.get(c, -1))
    keys = {}
    for role, key in roles.places.items():
        if isinstance(key, str):
            partner = test.find_key(key)
            if partner is None and role != "part":
                raise BadInput(f"The test set lacks {quote_text(key)}, with a {role} for each row. {SAME}")
            keys[key] = _join(train.keys[key], test.keys[partner] if partner else np.full(rows - start, None))
    lines = [
        np.arange(1, len(part.numbers) + 1) if part.lines is None else part.lines for part in (train, test)
    ]
    return replace(
        train,
        numbers=numbers,
        texts=texts,
        lines=np.concatenate(lines),
        label=None if train.label is None else _join(train.label, test.label),
        keys=keys,
        notes=train.notes + [f"In the test set: {note}" for note in test.notes if note not in train.notes],
        warnings=train.warnings + [f"In the test set: {warning}" for warning in test.warnings],
        limits=train.limits + test.limits,
        test_start=start,
        float32={c for c in train.float32 if partners.get(c) in test.float32},
    )


def _join(*parts: Any) -> NDArray[Any]:
    # As objects, since NumPy would spell the number 3.0 as a text unlike "3".
    return np.concatenate(parts, dtype=object)


def _match_columns(train: Table, test: Table, roles: Roles, options: ReadOptions) -> dict[int, int]:
    """Return the test set's column for each one that is used."""
    used: set[Any] = {*flatten_views(roles.views), *roles.label}
    used |= {place for role, place in roles.places.items() if role != "part"}
    needed = [c for c in range(len(train.names)) if c in used]
    train_columns, test_columns = train.list_columns(), test.list_columns()
    if not (any(train.names) and any(test.names)):
        if len(train_columns) != len(test_columns):
            raise BadInput(
                f"The test set has {count_noun(len(test_columns), 'column')}, "
                f"and the training set {len(train_columns):,}. {SAME}"
            )
        if list(train.views.items()) != list(test.views.items()):
            raise BadInput(f"The test set has other views than the training set. {SAME}")
        if any(train.names) or any(test.names):
            train.warnings.append(
                "Only one set has names, so the test set's columns are matched by position."
            )
        return {c: partner for c, partner in zip(train_columns, test_columns, strict=True) if c in used}

    partners = pair_columns(
        {c: train.names[c] for c in train_columns}, {c: test.names[c] for c in test_columns}, used
    )
    lacking = [c for c in needed if c not in partners]
    is_chosen = options.features or options.views or options.item_column
    extra = [] if is_chosen else sorted({*test_columns} - {*partners.values()})
    ids = {*find_named_ids(test, extra), *find_counters(test, extra)}
    extra = [c for c in extra if c not in ids and find_role(test.names[c]) != "part"]
    problems = [f"lacks {train.titles(lacking)}"] if lacking else []
    if extra:
        problems.append(f"alone has {test.titles(extra)}")
    if problems:
        raise BadInput(f"The test set {', and '.join(problems)}. Give both sets the same columns.")
    return {c: partners[c] for c in needed}


def match_labels(table: Table, labels: NDArray[Any], start: int, known: Collection[str]) -> NDArray[Any]:
    """Spell the labels from row `start` on as the `known` ones, where they differ by a last full stop."""
    stems = {text.removesuffix("."): text for text in known}
    unseen = count_labels(labels[start:]).keys() - known
    if not (same := {text: stems[stem] for text in unseen if (stem := text.removesuffix(".")) in stems}):
        return labels
    table.notes.append(f"Read as the training set's labels, but for a full stop: {quote_all(sorted(same))}.")
    return _join(labels[:start], map_texts(lambda text: same.get(text, text), labels[start:], object))


def doubt_unseen_labels(table: Table, y: NDArray[Any], part: NDArray[Any]) -> None:
    if unseen := quote_all(np.setdiff1d(y[part == "test"], y[part != "test"])):
        table.doubt(
            f"Only the test set has the labels {unseen}. Check how both sets write them.",
            f"only the test set has the labels {unseen}",
        )
