"""Replays a stored recipe: reads a saved model's new rows as its training table was read.

Columns are found by name or, without names, by position. No row is dropped, since each gets a label.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchkit import BadInput, ClassNames, NewRows
from benchkit._utils.notices import count_noun
from benchkit_datasets.backbones.class_names import embed_saved_names
from benchkit_datasets.backbones.extraction import embed_new, index_texts
from benchkit_datasets.backbones.resolve import describe_backbone, list_modules, list_requirements
from benchkit_datasets.common.files import explain_errors
from benchkit_datasets.common.options import check_new_options
from benchkit_datasets.folders.files import IMAGE_ENDINGS
from benchkit_datasets.images.dataset import ImageReader
from benchkit_datasets.images.listed import index_images, locate_images
from benchkit_datasets.tables import labelled
from benchkit_datasets.tables.categories import code_categories, encode_one_hot, list_categories
from benchkit_datasets.tables.formats.arrays import as_matrix, make_table, read_arrays
from benchkit_datasets.tables.formats.delimited import read_lines
from benchkit_datasets.tables.formats.dispatch import open_path, read_source
from benchkit_datasets.tables.items import list_items
from benchkit_datasets.tables.labels import (
    MAX_LABEL_LENGTH,
    are_measurements,
    as_labels,
    count_labels,
    drop_summary_rows,
    ends_in_summary,
    map_texts,
)
from benchkit_datasets.tables.leakage import FEWEST_ROWS
from benchkit_datasets.tables.missing import (
    describe_cells,
    describe_gaps,
    fill_gaps,
    find_gaps,
    find_rejected,
    require_values,
)
from benchkit_datasets.tables.options import ReadOptions, is_frame
from benchkit_datasets.tables.recipe import order_columns
from benchkit_datasets.tables.table import (
    Table,
    clean,
    is_missing,
    is_number,
    is_text,
    pair_columns,
    quote_all,
    quote_text,
)
from benchkit_datasets.tables.vectors import expand_vectors, find_written_vectors, read_vector

_FORMAT_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("header", "quoting", "transpose", "zero_based"), bool),
    **dict.fromkeys(("delimiter", "decimal", "encoding"), str),
    "skip": int,
    "sheet": str | int,
}
_NUMBER_OPTIONS = _FORMAT_OPTIONS | {"missing": int | float, "features": str | list | tuple}
_TEXT_OPTIONS = _FORMAT_OPTIONS | {"backbone": str | os.PathLike, "device": str}
_HEADER_WITHIN = 200  # rows


@dataclass(eq=False)
class NewOptions(ReadOptions):
    """A few new rows are too little to guess a layout from, but the names to look for are known."""

    expected: frozenset[str] = frozenset()  # in lower case; none if the training file had no header
    categories: frozenset[str] = frozenset()  # of any column, in lower case
    worded: frozenset[str] = frozenset()  # the names of those columns
    takes_row_names: bool = False
    is_labelled: bool = False

    least_lines = 1

    def find_header(self, rows: Sequence[Sequence[Any]]) -> tuple[int | None, int] | None:
        if self.header is False or not self.expected:
            # Nothing tells a header from a text, so none is taken for one unless the user says so.
            is_data = self.item_column is not None or (
                rows and not self.categories.isdisjoint(map(_fold, rows[0]))
            )
            return (None, 0) if is_data and not self.header else None
        for header, cells in enumerate(rows[:_HEADER_WITHIN]):
            if len(cells) >= len(self.expected) and self.expected <= set(map(_fold, cells)):
                used = [c for c, cell in enumerate(cells) if self.is_used(_fold(cell))]
                has_units = (
                    self.item_column is None and header + 2 < len(rows) and _is_units(rows[header + 1], used)
                )
                return header, header + 1 + has_units
        return None

    def is_used(self, name: str) -> bool:
        return not self.expected or (name.casefold() in self.expected and name.casefold() not in self.worded)


def _fold(cell: Any) -> str:
    return (clean(cell).removeprefix("# ") if isinstance(cell, str) else f"{cell:.15g}").casefold()


def _is_units(row: Sequence[Any], columns: Sequence[int]) -> bool:
    """Tell whether a row holds units: words and no number, under the names of several features."""
    cells = [row[c] for c in columns if c < len(row)]
    has_values = any(is_number(cell) or read_vector(cell) is not None for cell in cells)
    return len(cells) > 1 and not has_values and any(map(is_text, cells))


@dataclass
class TableReader:
    """Turns new tables into a saved model's features.

    The fields are the recipe, which saved models store as JSON: keep their names, and give a new one a
    default. A column's number is its place in `names`, where a vector has a column for each value.
    """

    names: list[str]  # all empty without a header
    used: list[int]  # in the order of the features
    _: KW_ONLY
    label: list[int] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)
    classes: list[str] = field(default_factory=list)  # by which a column of labels is known
    vectors: dict[str, int] = field(default_factory=dict)  # the length of each
    fractions: list[int] = field(default_factory=list)  # the columns that hold more than whole numbers
    fill: float | None = None
    leaves_gaps: bool = False  # as NaN, for the model to fill or take
    categories: list[tuple[int, list[str]]] = field(default_factory=list)  # with their columns
    keys: list[str] = field(default_factory=list)  # of the features, in a file of arrays
    zero_based: bool | None = None
    task: str | None = None
    task_column: int | None = None
    tasks_are_numbers: bool = False
    subject: str | None = None  # the name of that column
    backbone: dict[str, Any] | None = None  # with one, the only column in `used` holds texts or images

    @property
    def inputs(self) -> dict[str, str]:
        if self._image_reader:
            return self._image_reader.inputs
        inputs = {self._text_name: "text"} if self.backbone else self._list_number_inputs()
        if self.task is None:
            return inputs
        return (inputs or {"features": "any"}) | {self.task: "any" if self.tasks_are_numbers else "text"}

    @property
    def extractor(self) -> str:
        return describe_backbone(self.backbone) if self.backbone else ""

    @property
    def requires(self) -> tuple[str, ...]:
        return list_requirements(self.backbone) if self.backbone else ()

    @property
    def modules(self) -> tuple[str, ...]:
        return list_modules(self.backbone) if self.backbone else ()

    def class_names(self, labels: NDArray[Any]) -> ClassNames:
        if not self.backbone:
            raise BadInput("The model has no backbone that could embed a name. Fit it again with the class.")
        return embed_saved_names(self.backbone, labels)

    def read(self, given: Any, **options: Any) -> NewRows:
        if self._image_reader and not _is_listing(given):
            return self._image_reader.read(given, **options)
        return self._read(given, options, is_labelled=False)

    def read_labelled(self, given: Any, **options: Any) -> NewRows:
        if self._image_reader and not _is_listing(given):
            return self._image_reader.read_labelled(given, **options)
        # The brackets of the training file may be given again.
        for role in ("text", "image") if self.backbone else ():
            if options.get(role) == self.names[self.used[0]]:
                del options[role]
        return self._read(given, options, is_labelled=True)

    def _read(self, given: Any, options: dict[str, Any], is_labelled: bool) -> NewRows:
        known = _TEXT_OPTIONS if self.backbone else _NUMBER_OPTIONS
        check_new_options(options, known | labelled.OPTIONS if is_labelled else known)
        backbone_folder, device = options.pop("backbone", None), options.pop("device", None)
        settings, typed, more_fields = self._make_options(options), options.get("label"), dict[str, Any]()
        if is_labelled and typed is None and len(self.label) == 1 and "labels" not in options:
            settings.label = self.names[self.label[0]] or None  # so that its cells are kept as written
        settings.is_labelled = is_labelled
        with explain_errors(given):
            table, label = self._open(given, settings), []
            if not len(table.numbers):
                raise BadInput("It has no rows.")
            if "features" in options and not table.consumed:
                raise BadInput("features= names the keys of a file of arrays. Leave it out.")
            if is_labelled:
                table = drop_summary_rows(table)
                label = labelled.find_label_columns(table, settings, typed, self.names, self.label)
                more_fields["labels"] = labelled.read_labels(table, label, settings.label, self.classes)
            table, columns, task = self._match(table, label)
            if is_labelled:
                if settings.subject is None and self.subject in (*table.names, *table.keys):
                    settings.subject = self.subject
                more_fields["columns"] = labelled.read_roles(table, settings, [*columns, *label])
            if self._image_reader:
                items = index_images(locate_images(_read_items(table, columns[0], "image"), given))
            elif self.backbone:
                items = index_texts(_read_items(table, columns[0], "text"), table.row)
            else:
                X = self._read_features(table, columns, options.get("missing", self.fill))
        warnings = table.warnings + ([] if is_labelled else _describe_odd_rows(table))
        if self.backbone:
            X, more = embed_new(
                items, self.backbone, backbone_folder, cached=isinstance(given, Path), device=device
            )
            warnings += more
        return NewRows(X, task, notes=table.notes, warnings=warnings, **more_fields)

    @property
    def _image_reader(self) -> ImageReader | None:
        """Return the reader of images that no table lists, if the model takes images."""
        return ImageReader(self.backbone) if self.backbone and self.backbone["kind"] == "picture" else None

    @property
    def _text_name(self) -> str:
        return self.names[self.used[0]] or "text"

    def _list_number_inputs(self) -> dict[str, str]:
        """Return the kind of each column that is needed, or nothing if names do not tell them apart."""
        counts, fractions, inputs = Counter(self.names), set(self.fractions), {}
        for c in sorted(self.used):
            if not self.names[c] or counts[self.names[c]] > 1:
                return {}
            title = self._get_title(c)
            # Whole numbers get no type: MLflow would reject them as floats, or cut fractions down to them.
            inputs[title] = "float" if c in fractions and title == self.names[c] else "any"
        return inputs

    def _read_features(self, table: Table, columns: list[int], fill: float | None) -> NDArray[np.floating]:
        """Return the features. Gaps are left to the model, filled with `fill`, or else rejected."""
        known = dict(self.categories)
        categories = {place: known[c] for place, c in enumerate(self.used) if c in known}
        X = table.numbers[:, columns]
        for place, names in categories.items():
            X[:, place] = _code_new_categories(table, columns[place], names)
        if (gaps := find_gaps(X)).any():
            missing = fill if fill is not None else "keep" if self.leaves_gaps else "refuse"
            if (rejected := find_rejected(table, X, gaps, columns, missing)).any():
                cure = ", or fit the model with missing=impute" if missing == "refuse" else ""
                problem = describe_cells(table, rejected, columns)
                raise BadInput(f"{problem} Every row gets a label, so correct it{cure}.")
            if fill is None:
                table.notes.append(describe_gaps(table, gaps, columns))
            else:
                fill_gaps(table, X, gaps, fill)
        return encode_one_hot(X, {place: len(names) for place, names in categories.items()})

    def _make_options(self, given: Mapping[str, Any]) -> NewOptions:
        expected = frozenset(self._get_title(c).casefold() for c in self.used) - {""}
        items = (self.names[self.used[0]] or str(self.used[0] + 1)) if self.backbone else None
        task = self.task if self.task_column is None or self.names[self.task_column] else None
        if self.task_column is not None and not expected:
            task = str(self.task_column + 1)  # so that its cells are kept as they are written
        text, image = (None, items) if self._image_reader else (items, None)
        options = NewOptions(**given, task=task, text=text, image=image, expected=expected)
        options.categories = frozenset(name.casefold() for _, names in self.categories for name in names)
        options.worded = frozenset(self.names[c].casefold() for c, _ in self.categories)
        options.takes_row_names = items is None and bool(expected) and not self.names[0]
        return options

    def _open(self, given: Any, options: NewOptions) -> Table:
        is_list = isinstance(given, list | tuple | np.ndarray | pd.Series)
        if self.backbone and is_list and np.ndim(np.asarray(given, object)) == 1:
            given = pd.DataFrame({self._text_name: list(given)})
        if is_frame(given):
            return read_source(given, options)
        if not isinstance(given, Path):
            options.refuse_unused("an array", "decimal")
            return make_table({"X": as_matrix(given)}, options)
        if os.path.isdir(given):
            raise BadInput("It is a folder, and the model was fitted on a table. Name a file.")
        is_plain = options.text and not (self.task or options.is_labelled)
        if is_plain and (lines := read_lines(given, self.names[self.used[0]], options)):
            return lines
        content = open_path(given, options)
        if isinstance(content, Table):
            # An svmlight file does not show where its indices start.
            if options.zero_based is None and {content.zero_based, self.zero_based} == {True, False}:
                if content.zero_based:
                    raise BadInput(
                        "Its indices start at 0, and the model's at 1. Number them as the model's."
                    )
                return self._open(given, replace(options, zero_based=True))
            return content
        if self.backbone:
            raise BadInput("It holds arrays, and the model takes texts. Save them as CSV or Parquet.")
        features = options.features or tuple(self.keys if set(self.keys) <= set(content.arrays) else ())
        # With labels elsewhere, none are looked for.
        if options.label in self.names and options.label not in content.arrays:
            options = replace(options, label=None)
        labels = options.labels if options.is_labelled else given
        return read_arrays(content.arrays, replace(options, features=features, labels=labels), content.matlab)

    def _get_title(self, column: int) -> str:
        """Return the name that the user knows: of a vector's value, the vector's."""
        vector = self.names[column].rpartition(".")[0]
        return vector if vector in self.vectors else self.names[column]

    def _match(self, table: Table, label: Sequence[int]) -> tuple[Table, list[int], list[str] | None]:
        """Return the table with its vectors expanded, its column for each used one, and the rows' tasks."""
        numbered = [str(number) for number in range(len(table.names))]  # as pandas names a matrix's columns
        has_names = any(table.names) and (table.names != numbered or "0" in self.names)
        by_name = has_names and any(self.names)
        wanted = {name.casefold() for name in self.vectors}
        columns = [c for c in table.texts if not by_name or table.names[c].casefold() in wanted]
        columns = [c for c in columns if c not in label]
        expanded = {} if self.backbone else find_written_vectors(table, columns)
        table, _ = expand_vectors(table, {"": list(expanded)}, expanded)
        if table.zero_based is not None:
            table = self._fit_width(table)
        order = [c for c in order_columns(table, expanded) if c not in label]
        values = self._find_task_values(table, order)
        if by_name:
            partners = self._match_names(table, order)
        else:
            # One column of vectors or of texts can be in no other order.
            has_names &= len({table.find_vector(c) or c for c in order}) > 1
            partners = self._match_places(table, order, has_names, with_task=values is None)
        if self.task is not None and values is None:
            if self.task_column not in partners:
                raise BadInput(f"It lacks the column {quote_text(self.task)}, with each row's task. Add it.")
            values = table.cells(partners[self.task_column or 0])
        return table, [partners[c] for c in self.used], None if values is None else self._name_tasks(values)

    def _fit_width(self, table: Table) -> Table:
        """Pad or cut an svmlight table, which ends at its highest index, to the model's width."""
        width = len(self.names)
        if len(table.names) > width:
            table.warnings.append(f"The model knows {count_noun(width, 'feature')}; the rest are left out.")
            table.numbers, table.names = table.numbers[:, :width], table.names[:width]
        return table.widen(width)

    def _find_task_values(self, table: Table, order: list[int]) -> Any:
        """Return the rows' tasks, if they are found by name, and take their column out of `order`."""
        if self.task is None:
            return None
        if key := table.find_key(self.task):
            return table.keys[key]
        column = next((c for c in order if table.names[c].casefold() == self.task.casefold()), None)
        if column is None:
            return None
        order.remove(column)
        return table.cells(column)

    def _name_tasks(self, values: Any) -> list[str]:
        return map_texts(_as_label if self.tasks_are_numbers else str, values, object).tolist()

    def _match_names(self, table: Table, order: Sequence[int]) -> dict[int, int]:
        self._check_vectors(table)
        partners = pair_columns(
            dict(enumerate(self.names)), {c: table.names[c] for c in order}, set(self.used)
        )
        if not (absent := [c for c in self.used if c not in partners]):
            return {c: partners[c] for c in self.used}
        lacking = dict.fromkeys(self._get_title(c) or f"column {c + 1}, which had no name" for c in absent)
        hint = "Add it" if len(lacking) == 1 else "Add them"
        if others := [table.names[c] for c in sorted({*order} - {*partners.values()})]:
            hint += f", or rename {quote_all(others)}"
        if len(absent) == len(self.used):
            hint += ". If that row is data, give header=false"
        raise BadInput(f"It lacks the column{'s' if len(lacking) > 1 else ''} {quote_all(lacking)}. {hint}.")

    def _check_vectors(self, table: Table) -> None:
        lengths = {name.casefold(): len(view) for name, view in table.views.items()}
        for name, length in self.vectors.items():
            if (found := lengths.get(name.casefold(), length)) != length:
                raise BadInput(
                    f"Column {quote_text(name)} has {found:,} numbers in a cell, and the model needs "
                    f"{length:,}. Make the vectors as those that it was fitted on."
                )

    def _match_places(
        self, table: Table, order: Sequence[int], has_names: bool, with_task: bool
    ) -> dict[int, int]:
        everything = [c for c in range(len(self.names)) if with_task or c != self.task_column]
        wanted = {*self.used, self.task_column}
        needed = [c for c in everything if c in wanted]
        layouts: dict[str, Sequence[int]] = {
            "the model's inputs alone": needed,
            "the training table's without the label": [c for c in everything if c not in self.label],
            "the training table's": everything,
        }
        for what, layout in layouts.items():
            if len(layout) == len(order):
                partners = dict(zip(layout, order, strict=True))
                if doubt := self._find_misfit(table, partners, needed):
                    header = "Give it a header with the model's names, or save" if any(self.names) else "Save"
                    raise BadInput(
                        f"Its columns go by position, as {what}, but {doubt}. "
                        f"{header} just the model's {count_noun(len(needed), 'input')}, without an index."
                    )
                if has_names or any(self.names):
                    who = "The model has" if has_names else "It has"
                    table.warnings.append(f"{who} no column names, so they are taken by position, as {what}.")
                elif len(layout) > len(needed):
                    table.notes.append(f"The columns are taken by position, as {what}.")
                return partners
        widths = {len(layout): what for what, layout in reversed(layouts.items())}
        choices = ", or ".join(f"{width:,} ({what})" for width, what in sorted(widths.items()))
        hint = " Or give it a header with the model's names." if any(self.names) else ""
        if len(table.numbers) == len(needed) and table.lines is None:
            hint += " If the examples are its columns, transpose it."
        raise BadInput(f"It has {count_noun(len(order), 'column')}, to go by position. Give {choices}.{hint}")

    def _find_misfit(self, table: Table, partners: Mapping[int, int], needed: Sequence[int]) -> str | None:
        """Say what shows that the columns are not those that their number suggests."""
        first, column = next(iter(partners.items()))
        has_more = len(partners) > len(needed)
        if first in needed and self._is_index(table, first, column, fewest=2 if has_more else FEWEST_ROWS):
            return f"{table.title(column)} seems to number the rows"
        if len(self.label) != 1 or not has_more:
            return None
        if (label := partners.get(self.label[0])) is not None:
            if self._holds_labels(table, label) is False:
                return f"{table.title(label)} does not hold the model's labels"
            return None
        # As many columns may be the inputs and the label, without the training table's id.
        rival = sorted([*needed, *self.label])
        if len(rival) == len(partners):
            others = dict(zip(rival, partners.values(), strict=True))
            label = others[self.label[0]]
            if self._holds_labels(table, label) and any(others[c] != partners[c] for c in needed):
                return f"{table.title(label)} seems to hold labels"
        return None

    def _is_index(self, table: Table, stored: int, column: int, fewest: int) -> bool:
        """Tell whether a column numbers the rows: in order or, where the model has fractions, in any."""
        values = table.numbers[:, column]
        if len(values) < fewest or not (np.isfinite(values).all() and (values % 1 == 0).all()):
            return False
        is_distinct = len(np.unique(values)) == len(values) >= FEWEST_ROWS
        return bool((np.diff(values) == 1).all()) or (is_distinct and stored in self.fractions)

    def _holds_labels(self, table: Table, column: int) -> bool | None:
        """Tell whether most cells are the model's labels. None if they may be other classes, or are empty."""
        counts = count_labels(table.cells(column))
        texts = [text for text in counts if not is_missing(text)]
        known = {_as_label(name) for name in (*self.classes, *self.labels.values())}
        if 2 * sum(count for text, count in counts.items() if _as_label(text) in known) > counts.total():
            return True
        if not texts or not all(map(is_number, texts)):
            return None
        is_placeholder = len(counts) == 1 < counts.total()
        return False if are_measurements(texts) or (self.classes and not is_placeholder) else None


def _as_label(value: object) -> str:
    """Return the text of a label, which is the same for 3, 3.0 and 03."""
    return str(as_labels(np.array([str(value)[:MAX_LABEL_LENGTH]]))[0])


def _is_listing(given: Any) -> bool:
    """Tell whether a file may list images. A DataFrame may not, as it could be a server's request."""
    return (
        isinstance(given, Path) and given.is_file() and given.suffix.lower() not in (".zip", *IMAGE_ENDINGS)
    )


def _read_items(table: Table, column: int, kind: str) -> list[Any]:
    items = list_items(table, column, kind, is_new=True)
    require_values(table, kind, items == "")
    return items.tolist()


def _code_new_categories(table: Table, column: int, categories: Sequence[str]) -> NDArray[np.floating]:
    """Return the codes of a column's categories. A gap and an unknown value are in none of them."""
    cells = table.cells(column)
    codes = code_categories(cells, categories)
    if (unknown := np.flatnonzero(codes < 0)).size:
        names, _ = list_categories(cells[unknown])
        table.warnings.append(
            f"In {table.title(column)}, the model has not met {quote_all(names)}. "
            f"It takes that for none of {quote_all(categories)}, in {table.rows(unknown)}."
        )
    return np.nan_to_num(codes, nan=-1)


def _describe_odd_rows(table: Table) -> list[str]:
    """Warn of rows that keep the predictions from lining up with the rows that the user sees."""
    warnings = []
    if totals := [texts[-1] for texts in table.texts.values() if ends_in_summary(texts)]:
        last = table.row(len(table.numbers) - 1).capitalize()
        warnings.append(f"{last} says {quote_text(totals[0])}, and gets a label like any other row.")
    if table.lines is None:
        return warnings
    ends = table.lines.copy()
    for texts in table.texts.values() if table.is_delimited else ():
        ends += [(text or "").count("\n") for text in texts]
    if (blank := np.flatnonzero(ends[:-1] + 1 < table.lines[1:])).size:
        warnings.append(f"Row {ends[blank[0]] + 1} is blank. Blank rows get no label, and no line of output.")
    if (long := np.flatnonzero(ends > table.lines)).size:
        warnings.append(
            f"A quoted value runs over several lines in {table.rows(long)}. A row gets one label, "
            "so if those lines are rows of their own, close the quote."
        )
    return warnings
