"""Reads a user's tables, checks their values by role, and makes the `Data`."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from benchkit import BadInput, ClassNames, Data
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.backbones.resolve import Backbone
from benchkit_datasets.common.files import explain_errors
from benchkit_datasets.common.rows import check_duplicates, describe_classes, find_first_copies, make_slices
from benchkit_datasets.images.listed import locate_images, survey_images
from benchkit_datasets.tables.categories import code_categories, encode_one_hot, list_categories
from benchkit_datasets.tables.formats.dispatch import read_source
from benchkit_datasets.tables.items import holds_images, list_items, reject_swallowed
from benchkit_datasets.tables.label_file import attach_labels, pair_rows, read_label_file
from benchkit_datasets.tables.labels import (
    as_labels,
    check_classes,
    count_labels,
    drop_summary_rows,
    ends_in_summary,
    find_equal,
    find_merged,
    reject_several_labels,
)
from benchkit_datasets.tables.leakage import reject_leaks
from benchkit_datasets.tables.missing import choose_for_later_gaps, find_gaps, settle_gaps
from benchkit_datasets.tables.options import ReadOptions, is_frame, is_pair
from benchkit_datasets.tables.recipe import ReadData, write_recipe
from benchkit_datasets.tables.roles import (
    Roles,
    Views,
    assign_item_roles,
    assign_roles,
    describe_roles,
    find_absent,
    flatten_views,
    read_columns,
    read_label,
)
from benchkit_datasets.tables.table import ERRORS, Table, quote_all, quote_text
from benchkit_datasets.tables.test_set import doubt_unseen_labels, match_labels, stack_tables
from benchkit_datasets.tables.vectors import expand_vectors
from benchkit_datasets.texts.items import survey_texts

_LARGEST_FLOAT32 = 1e15  # in float32, sums of squares of greater numbers overflow


Annotations = dict[str, NDArray[Any]]  # by role, the label included: (rows,)


def load_table(options: ReadOptions, backbones: Mapping[str, Backbone] | None = None) -> Data:
    """Load a table of numbers and categories or, with `backbones`, the survey of its texts or images."""
    subjects = _find_subject_file(options)
    _check_sources(options, subjects)
    try:
        table, test = _read_annotated(options.source, options, subjects), None
        if options.test is not None:
            test = _read_annotated(
                options.test, replace(options, labels=options.test_labels), options.test_subject
            )
            if None not in (table.zero_based, test.zero_based):
                table, test = _align_svmlight(table, test, options)
        with explain_errors(options.source):
            if not len(table.numbers):
                raise BadInput("It has no rows.")
            if backbones is None:
                return _assemble_numbers(table, test, options)
            return _assemble_items(table, test, options, backbones)
    except BadInput as error:
        label = options.label
        if label and label in str(error) and os.path.isfile(os.path.expanduser(label)):
            raise BadInput(f"label= names a column or key. For a file, give labels={label}.") from None
        raise


def _check_sources(options: ReadOptions, subjects: str | None) -> None:
    def is_source(given: object) -> bool:
        return isinstance(given, str | os.PathLike) or is_frame(given) or is_pair(given)

    test = options.test
    if not is_source(options.source):
        raise BadInput(
            "Give the path of your data, as in --dataset my.csv, or a DataFrame or an (X, y) pair."
        )
    if not (test is None or is_source(test)):
        raise BadInput("test= takes the path of the test set, or a DataFrame or an (X, y) pair.")
    for option, path in (("labels", options.labels), ("subject", subjects)):
        test_path = getattr(options, f"test_{option}")
        if not all(isinstance(given, str | os.PathLike | None) for given in (path, test_path)):
            raise BadInput(
                f"{option}= and test_{option}= take paths. Give labels from Python in an (X, y) pair."
            )
        is_needed = path is not None and test is not None and not (option == "labels" and is_pair(test))
        if is_needed != (test_path is not None):
            raise BadInput(f"Give test_{option}=FILE if, and only if, you give both test= and {option}=FILE.")


def _find_subject_file(options: ReadOptions) -> str | None:
    spec = options.subject
    return spec if spec and Path(spec).suffix and os.path.isfile(os.path.expanduser(spec)) else None


def _read_annotated(source: Any, options: ReadOptions, subjects: Any) -> Table:
    """Read a table, with its labels and its `subjects` if these are in files of their own."""
    settled: dict[str, Any] = {} if subjects is None else {"subject": None}
    labels = None if options.labels is None else read_label_file(options.labels, replace(options, **settled))
    if labels is not None:
        there = {name.casefold() for name in labels.columns}
        settled |= {role: None for role, spec in options.roles.items() if spec.casefold() in there}
        settled["label"] = None
    table = drop_summary_rows(read_source(source, replace(options, **settled)))
    file = None if subjects is None else read_label_file(subjects, ReadOptions(encoding=options.encoding))
    with explain_errors(source):
        if labels is not None:
            attach_labels(table, labels, options)
        if file is not None:
            table.keys[str(options.subject)] = file.values[pair_rows(table, file, "subject")[0]]
    return table


def _align_svmlight(table: Table, test: Table, options: ReadOptions) -> tuple[Table, Table]:
    """Give two svmlight files the same first and last index, since neither file records them."""
    if table.zero_based != test.zero_based:
        options = replace(options, zero_based=True)
        table, test = read_source(options.source, options), read_source(options.test, options)
    width = max(len(table.names), len(test.names))
    with explain_errors(options.source):
        return table.widen(width), test.widen(width)


def _assemble_numbers(table: Table, test: Table | None, options: ReadOptions) -> Data:
    if not table.numbers.size:
        raise BadInput("It has no features.")
    roles = assign_roles(table, options)
    table, written = _annotate(table, test, roles, options)
    kept_columns = set(table.find("keep", options.keep))
    table, views = expand_vectors(table, roles.views, roles.vectors)
    rows = _find_labelled_rows(table, written, options)
    class_names = _name_classes(table.class_vectors, written["label"][rows])
    categories = _code_categories(table, roles.categories, rows)
    X, views, rows = _read_features(table, views, rows, categories, options)
    columns = flatten_views(views)
    y, task, known = _encode(table, written, rows)
    if options.duplicates == "drop":
        kept, notes = check_duplicates(
            find_first_copies(X), y, task, known, noun="row", name=lambda n: table.row(rows[n]), drop=True
        )
        table.notes += notes
        if kept is not None:
            X, rows, y, task = X[kept], rows[kept], y[kept], None if task is None else task[kept]
            known = {role: values[kept] for role, values in known.items()}
    describe_roles(table, roles.places, known)
    categories = {c: categories[c] for c in columns if c in categories}
    reject_leaks(table, X, y, columns, kept_columns, categories)
    recipe = write_recipe(table, roles, columns, written["label"][rows], y, task, options, X, categories)
    X = encode_one_hot(X, {place: len(categories[c]) for place, c in enumerate(columns) if c in categories})
    names = {c: _name_features(table, c, categories.get(c)) for c in columns}
    if options.scaling == "tfidf" and (X < 0).any():
        raise BadInput("scaling=tfidf needs counts, but some features are negative. Give scaling=standard.")
    slices = make_slices(
        {view: sum(len(names[c]) for c in members) for view, members in views.items() if members}
    )
    return ReadData(
        X,
        y,
        slices,
        task,
        scaling=options.scaling,
        notes=[_summarise(X, y, task, slices, options), *table.notes],
        warnings=table.warnings,
        limits=table.limits,
        columns=known,
        missing=choose_for_later_gaps(options.missing),
        feature_names=list(chain(*names.values())) if any(table.names) or categories else [],
        class_names=class_names,
        recipe=recipe,
    )


def _name_classes(vectors: Any, labels: NDArray[Any]) -> ClassNames | None:
    """Pair a file's `class_vectors` with its labels, sorted as they were written: "10" before "2"."""
    if vectors is None:
        return None
    classes = as_labels(np.unique(as_labels(labels) if labels.dtype.kind == "O" else labels))
    is_matrix = isinstance(vectors, np.ndarray) and vectors.ndim == 2 and vectors.dtype.kind in "iuf"
    if not is_matrix or len(vectors) != len(classes):
        raise BadInput(
            f"class_vectors must have a row of numbers for each of the {len(classes):,} classes, in the "
            "order of the sorted labels. Mend it, or remove it."
        )
    order = np.argsort(classes)
    return ClassNames(classes[order], vectors[order])


def _code_categories(table: Table, columns: Sequence[int], rows: NDArray[np.integer]) -> dict[int, list[str]]:
    """Write a code in place of each category in the table, and return the categories by column."""
    categories = {}
    for c in columns:
        cells = table.cells(c)
        categories[c], variants = list_categories(cells[rows])
        table.numbers[:, c] = code_categories(cells, categories[c])
        if variants:
            table.notes.append(f"In {table.title(c)}, read as a commoner spelling: {quote_all(variants)}.")
    if categories:
        sizes = (f"{table.title(c)} ({len(names):,})" for c, names in categories.items())
        table.notes.append(f"One-hot, with a feature for each category: {join_words(sizes, most=12)}.")
    return categories


def _name_features(table: Table, column: int, categories: Sequence[str] | None) -> list[str]:
    name = table.names[column] or str(column + 1)
    return [name] if categories is None else [f"{name}={category}" for category in categories]


def _assemble_items(
    table: Table, test: Table | None, options: ReadOptions, backbones: Mapping[str, Backbone]
) -> Data:
    column = table.find_one(options.item_kind, str(options.item_column))
    if options.image is None and holds_images(table, column):
        raise BadInput(
            f"There are no texts in {table.title(column)}, but images or their names, which often give the "
            f"label away. Give image={table.spec(column)} in place of text=."
        )
    roles = assign_item_roles(table, column, options)
    table, written = _annotate(table, test, roles, options)
    items = list_items(table, column, options.item_kind)
    rows = _find_labelled_rows(table, written, options, items)
    y, task, known = _encode(table, written, rows)
    if options.image is None and table.is_delimited and options.quoting is None:
        reject_swallowed(table, items, y)
    describe_roles(table, roles.places, known)
    data = ReadData(
        np.empty((len(rows), 0)),
        y,
        task=task,
        scaling=options.scaling,
        notes=table.notes,
        warnings=table.warnings,
        limits=table.limits,
        columns=known,
        row_numbers=rows,
        recipe=write_recipe(table, roles, [column], written["label"][rows], y, task, options),
    )

    def name(number: int) -> str:
        return table.row(rows[number])

    if options.image is None:
        return survey_texts(items[rows].tolist(), name, data, backbones, options.duplicates)
    in_test = rows >= (table.test_start or len(items))
    images = [
        *locate_images(items[rows[~in_test]].tolist(), _as_path(options.source)),
        *locate_images(items[rows[in_test]].tolist(), _as_path(options.test)),
    ]
    return survey_images(images, name, data, backbones, options.duplicates, options.unreadable)


def _as_path(source: object) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def _annotate(
    table: Table, test: Table | None, roles: Roles, options: ReadOptions
) -> tuple[Table, Annotations]:
    """Return the table with the test set's rows below its own, and the annotations as they were written."""
    if test is not None:
        table = stack_tables(table, test, roles, options)
    label = read_label(table, roles.label, options.label)
    if start := table.test_start:
        label = match_labels(table, label, start, count_labels(label[:start]))
    return table, {"label": label, **read_columns(table, roles.places)}


def _encode(
    table: Table, written: Annotations, rows: NDArray[np.integer]
) -> tuple[NDArray[Any], NDArray[Any] | None, Annotations]:
    """Return the rows' labels, tasks and other roles as integers or texts, and warn of doubtful ones."""
    reject_several_labels(written["label"][rows])
    for role, values in written.items():
        if merged := find_merged(values[rows]):
            what = "class" if role == "label" else role
            table.doubt(
                f"Read as one {what}, being the same number: {join_words(merged, most=6)}. "
                "If they differ, rename one.",
                f"{merged[0]} count as one {what}",
            )
    coded = {role: as_labels(values[rows]) for role, values in written.items()}
    y, task = coded.pop("label"), coded.pop("task", None)
    check_classes(table, y)
    if table.test_start is not None:
        doubt_unseen_labels(table, y, coded["part"])
    return y, task, coded


def _read_features(
    table: Table, views: Views, rows: NDArray[np.integer], categories: Container[int], options: ReadOptions
) -> tuple[NDArray[np.floating], Views, NDArray[np.integer]]:
    """Return the feature matrix, and the views and rows that `missing=` has left in it."""
    columns = flatten_views(views)
    X = _take(table.numbers, columns, np.float32 if table.float32.issuperset(columns) else np.float64)
    gaps = find_gaps(X)
    gaps[np.setdiff1d(np.arange(len(X)), rows)] = False
    if gaps.any():
        rows, dropped = settle_gaps(table, X, gaps, columns, rows, categories, options.missing)
        if dropped:
            views = {name: [c for c in members if c not in dropped] for name, members in views.items()}
            X = _take(X, [place for place, c in enumerate(columns) if c not in dropped], X.dtype)
    del gaps
    if not len(rows) or not X.shape[1]:
        raise BadInput(f"missing={options.missing} leaves nothing. Leave it out, to have the gaps filled.")
    X = X if len(rows) == len(X) else X[rows]
    if max(-np.nanmin(X), np.nanmax(X)) > _LARGEST_FLOAT32:
        X = X.astype(np.float64, copy=False)
    return X, views, rows


def _find_labelled_rows(
    table: Table, written: Annotations, options: ReadOptions, items: NDArray[Any] | None = None
) -> NDArray[np.integer]:
    """Return the rows that have a label, every role and their text or image, and are no row of totals."""
    label = written["label"]
    good = np.ones(len(label), dtype=bool)
    for start, end in pairwise(sorted({0, table.test_start or 0, len(label)})):
        if ends_in_summary(label[start:end]):
            table.warnings.append(
                f"Dropped {table.row(end - 1)}, which is labelled {quote_text(label[end - 1])}."
            )
            good[end - 1] = False
    if options.unlabelled is not None:
        if not (unlabelled := find_equal(label, options.unlabelled) | find_absent("label", label)).any():
            raise BadInput(f"No row has the label {quote_text(options.unlabelled)}. Leave out unlabelled=.")
        table.notes.append(f"Left out {table.rows(np.flatnonzero(unlabelled))} as unlabelled.")
        good &= ~unlabelled
    missing = {role: find_absent(role, values) for role, values in written.items()}
    missing |= {} if items is None else {options.item_kind: items == ""}
    for what, absent in missing.items():
        if not (bad := np.flatnonzero(absent & good)).size:
            continue
        if len(bad) == good.sum():
            raise BadInput(f"No row has its {what}. Fill them in, or name another column with {what}=.")
        if options.missing != "drop-rows":
            why = table.why_no_label if what == "label" else ""
            if what == "label" and str(label[bad[0]]).strip().lower() in ERRORS:
                why = f" {quote_text(label[bad[0]])} is a spreadsheet's error."
            cure = "Fill in or remove such rows, or drop every row with any gap: missing=drop-rows."
            if what == "label":
                cure = 'To leave such rows out, give unlabelled="".'
            raise BadInput(f"There is no {what} in {table.rows(bad)}.{why} {cure}")
        table.warnings.append(f"Dropped {table.rows(bad)} without any {what}.")
        good[bad] = False
    return np.flatnonzero(good)


def _take(numbers: NDArray[np.floating], columns: list[int], dtype: DTypeLike) -> NDArray[np.floating]:
    """Copy the columns to C order, in blocks of rows, which is quick whatever the order of `numbers`."""
    if columns == list(range(numbers.shape[1])):
        return np.ascontiguousarray(numbers, dtype)
    X, chosen = np.empty((len(numbers), len(columns)), dtype), np.array(columns, dtype=np.intp)
    for start in range(0, len(X), 512):
        X[start : start + 512] = numbers[start : start + 512, chosen]
    return X


def _summarise(
    X: NDArray[np.floating],
    y: NDArray[Any],
    task: NDArray[Any] | None,
    views: dict[str, slice],
    options: ReadOptions,
) -> str:
    classes = np.unique(y)
    parts = [count_noun(len(X), "row"), count_noun(X.shape[1], "feature"), describe_classes(y)]
    if len(views) > 1:
        widths = (f"{name} ({view.stop - view.start})" for name, view in views.items())
        parts[1] += f" in the views {join_words(widths, most=6)}"
    if task is not None:
        if len(classes) > 2:
            raise BadInput(
                f"With tasks there must be two labels, but there are {len(classes):,}: "
                f"{quote_all(classes)}. "
                "Relabel the rows, or give ignore= in place of task=."
            )
        parts.append(
            f"{count_noun(len(np.unique(task)), 'task')} with {quote_text(classes[1])} as the positive label"
        )
    return f"Found {', '.join(parts)}; scaling={options.scaling}."
