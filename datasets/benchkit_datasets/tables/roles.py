"""Gives each column of a `Table` its role: feature, label, task, subject, part, domain or id."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common.rows import PARTS
from benchkit_datasets.tables.categories import MOST_CATEGORIES, find_kind
from benchkit_datasets.tables.labels import (
    SEVERAL_LABELS,
    are_measurements,
    find_alike,
    find_distinct,
    find_label_column,
    find_missing,
    from_one_hot,
    list_likely_labels,
    looks_like_labels,
)
from benchkit_datasets.tables.leakage import (
    FILE_NAME,
    HEAD,
    ask_about_groups,
    check_subjects,
    find_counters,
    find_named_ids,
    reject_doubtful,
)
from benchkit_datasets.tables.options import ROLE_NAMES, ReadOptions, find_role
from benchkit_datasets.tables.table import (
    IMAGE,
    LABEL_NAMES,
    MISSING,
    NOT_TEXT,
    Table,
    is_number,
    match_names,
    names_image,
    quote_name,
    quote_text,
)
from benchkit_datasets.tables.vectors import find_written_vectors, get_vector_name

PROSE_WORDS = 5  # a name has fewer

Place = int | str  # a column of a table, or one of its keys


def get_values(table: Table, place: Place) -> NDArray[Any]:
    return table.keys[place] if isinstance(place, str) else table.cells(place)


def get_title(table: Table, place: Place) -> str:
    return quote_text(place) if isinstance(place, str) else table.title(place)


def _get_spec(table: Table, place: Place) -> str:
    return quote_name(place) if isinstance(place, str) else table.spec(place)


def find_key(table: Table, spec: str) -> str | None:
    return next((key for key in table.keys if key.casefold() == spec.casefold()), None)


def find_missing_roles(role: str, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the missing values. NA is no subject, as its rows could be anyone's, but may be a domain."""
    if role == "domain" and not all(map(is_number, _list_present(values))):
        return find_missing(values)
    texts, codes = find_distinct(values)
    return np.array([text.lower() in MISSING for text in texts], dtype=bool)[codes]


def _list_present(values: NDArray[Any]) -> list[str]:
    return [text for text in find_distinct(values)[0] if text.lower() not in MISSING]


def fits_role(role: str, values: NDArray[Any], options: ReadOptions) -> bool:
    """Tell whether a column that is called by a role's name holds what that role needs."""
    texts = set(_list_present(values))
    if role == "part":
        return bool(texts) and all(text.lower() in PARTS for text in texts)
    if not texts or are_measurements(list(texts)):
        return False
    if role == "domain":
        return True
    # One subject for all rows, or one for each, groups nothing, unless a test set has more rows of them.
    return options.test is not None or 1 < len(texts) < (~find_missing_roles(role, values)).sum()


def find_places(
    table: Table, options: ReadOptions, claimed: set[Place]
) -> tuple[dict[str, Place], list[Place]]:
    """Return the column or key of each role, and those that fit a role which the user gave to another.

    `claimed` is what other options name.
    """
    named = {
        role: find_key(table, spec) or table.find_one(role, spec) for role, spec in options.roles.items()
    }
    places, passed_over = dict(named), []
    called: dict[Place, str] = {key: key.rpartition(".")[2] for key in table.keys}
    called |= {c: name for c, name in enumerate(table.names) if find_role(name)}
    if not any(find_role(name) == "part" for name in called.values()):
        called |= {c: "part" for c in table.texts if c not in called and _holds_parts(table.texts[c])}
    for place, name in called.items():
        if (role := find_role(name)) is None or place in claimed or place in named.values():
            continue
        values, spec = get_values(table, place), _get_spec(table, place)
        if not fits_role(role, values, options):
            # Most likely a misspelt part, which must not pass for the label.
            if role == "part" and any(text.lower() in PARTS for text in _list_present(values)):
                _read_parts(table, place, values, f", or give ignore={spec} or label={spec}")
        elif role in named:
            passed_over.append(place)
        elif (rival := places.setdefault(role, place)) != place:
            raise BadInput(
                f"Both {get_title(table, rival)} and {get_title(table, place)} could hold the {role}s. "
                f"Name one: {role}={_get_spec(table, rival)} or {role}={spec}."
            )
    return {role: places[role] for role in ROLE_NAMES if role in places}, passed_over


def _holds_parts(texts: NDArray[Any]) -> bool:
    """Tell whether a column of any name says which rows are for training and which for the test."""
    if str(texts[0]).strip().lower() not in PARTS:
        return False
    parts = {PARTS.get(text.lower()) for text in _list_present(texts)}
    return {"train", "test"} <= parts and None not in parts


def _read_parts(table: Table, place: Place, values: NDArray[Any], hint: str = "") -> NDArray[Any]:
    texts, codes = find_distinct(values)
    unknown = np.array([text.lower() not in PARTS and text.lower() not in MISSING for text in texts])[codes]
    if unknown.any():
        row = int(unknown.argmax())
        raise BadInput(
            f"{table.row(row).capitalize()}, {get_title(table, place)} "
            f"holds {quote_text(texts[codes[row]])}, which is no part. Write train, val or test{hint}."
        )
    return np.array([PARTS.get(text.lower(), "") for text in texts], dtype="U5")[codes]


def read_columns(table: Table, places: Mapping[str, Place]) -> dict[str, NDArray[Any]]:
    """Return each role's values, with the missing ones still in."""
    found = {role: get_values(table, place) for role, place in places.items()}
    start = table.test_start
    if "part" in places:
        found["part"] = _read_parts(table, places["part"], found["part"])
    if start is not None:
        parts = found.setdefault("part", np.full(len(table.numbers), "train"))
        if (parts[:start] == "test").any():
            raise BadInput(
                f"By {get_title(table, places['part'])} it has test rows of its own. Leave out test=, "
                f"or give ignore={_get_spec(table, places['part'])} to train on them too."
            )
        parts[start:] = "test"
    return found


def describe_columns(table: Table, places: Mapping[str, Place], found: Mapping[str, NDArray[Any]]) -> None:
    for role, values in found.items():
        names, sizes = np.unique(values, return_counts=True)
        origins = [get_title(table, places[role])] if role in places else []
        if role == "part":
            if table.test_start is not None:
                origins.append("test=")
            size_of = dict(zip(names.tolist(), sizes.tolist(), strict=True))
            counts = ", ".join(
                f"{size_of[part]:,} {part}" for part in ("train", "val", "test") if part in size_of
            )
            table.notes.append(f"The parts are from {' and '.join(origins)}: {counts} rows.")
            continue
        table.notes.append(f"The {role} is {origins[0]}: {count_noun(len(names), role)}.")
        if alike := find_alike([*map(str, names)]):
            table.warnings.append(
                f"Names that differ only in case or spelling are separate {role}s: "
                f"{join_words(alike, most=6)}."
            )
            table.limits.append(f"{alike[0]} count as separate {role}s")


Views = dict[str, list[int]]  # the table's columns that each view has


@dataclass
class Roles:
    label: list[int]  # several if one-hot; none if the table keeps its labels apart
    task: int | None
    views: Views
    places: dict[str, Place]  # of the subject and the like
    vectors: dict[int, int]  # by column of texts, the length of the vectors that they spell
    categories: Sequence[int] = ()


def flatten_views(views: Views) -> list[int]:
    return [column for members in views.values() for column in members]


def _find_named(table: Table, options: ReadOptions) -> tuple[list[int], int | None, set[Any]]:
    """Return the columns that `label=` and `task=` name, and all columns and keys that are no features."""
    ignored_keys = {find_key(table, spec) for spec in options.ignore}
    ignored = table.find("ignore", [spec for spec in options.ignore if find_key(table, spec) is None])
    task = table.find_one("task", options.task) if table.task is None and options.task is not None else None
    label = table.find("label", [options.label]) if table.label is None and options.label is not None else []
    if table.label is None and not label and not {*map(str.casefold, table.names)} & {*LABEL_NAMES}:
        lists = (view for name, view in table.views.items() if name.casefold() in LABEL_NAMES)
        label = [c for c in next(lists, ()) if c not in ignored]
    return label, task, {*label, task, *ignored, *ignored_keys, *find_blank_columns(table)}


def assign_item_roles(table: Table, items: int, options: ReadOptions) -> Roles:
    """Assign the roles in a table whose only input is the column `items`, of texts or images."""
    label, task, taken = _find_named(table, options)
    taken.add(items)
    places, _ = find_places(table, options, taken)
    named = [(options.item_kind, items), ("task", task), *(("label", c) for c in label), *places.items()]
    for role, place in named[1:]:
        rival = next(other for other, its_place in named if its_place == place)
        if place is not None and rival != role and (rival == options.item_kind or "label" in (rival, role)):
            raise BadInput(
                f"{rival}= and {role}= both name {get_title(table, place)}. Leave out one of them."
            )
    free = [c for c in range(len(table.names)) if c not in taken and c not in places.values()]
    if table.label is None and not label:
        label = [_guess_label(table, list_likely_labels(table, free), places, options)]
    _check_subjects(table, [items, task, *label], places, taken, is_input=False)
    if unused := [c for c in free if c not in label]:
        table.notes.append(f"Left out beside the {options.item_kind}s: {table.titles(unused)}.")
    return Roles(label, task, {options.item_kind: [items]}, places, {})


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Assign the roles in a table of features, which are all other columns but ids and free text."""
    label, task, taken = _find_named(table, options)
    kept_columns = set(table.find("keep", options.keep))
    chosen = table.find("features", () if "features" in table.consumed else options.features)

    viewed = [c for view in options.views for c in match_names(view.partition(":")[2] or view, table.names)]
    claimed: set[Any] = {*taken, *kept_columns, *chosen, *viewed}
    places, passed_over = find_places(table, options, claimed)
    for role, place in places.items():
        if place in label or place in kept_columns:
            other = "label" if place in label else "keep"
            raise BadInput(
                f"{role}= and {other}= both name {get_title(table, place)}. Leave out one of them."
            )
    if passed_over:
        table.notes.append(
            f"Left out: {join_words((get_title(table, place) for place in passed_over), most=6)}."
        )
    taken |= {place for place in (*places.values(), *passed_over) if isinstance(place, int)}

    if copies := [c for c in table.label_copies if c not in claimed]:
        table.notes.append(f"Left out, as the labels are in another file: {table.titles(copies)}.")
        taken.update(copies)

    free = [c for c in range(len(table.names)) if c not in taken]
    wanted = set(chosen or free)
    vectors = find_written_vectors(table, free)
    if table.label is None and not label:
        for c in [c for c in free if table.names[c].casefold() in LABEL_NAMES] or free[-1:]:
            is_named = table.names[c].casefold() in LABEL_NAMES
            if c in vectors and (is_named or looks_like_labels(table.cells(c))):  # such as (1, 2)
                del vectors[c]
    doubted = [c for c in free if c in wanted and c not in kept_columns and c not in vectors]
    by_name = find_named_ids(table, doubted)
    by_value = [c for c in find_counters(table, doubted) if c not in by_name]
    ids = {*by_name, *by_value}
    free = [c for c in free if c not in ids]
    kinds = {c: find_kind(table, c) for c in free if c not in vectors}
    texts = [c for c, kind in kinds.items() if kind == "free text" and c not in kept_columns]
    if table.label is None and not label and free:
        usable = [c for c in free if c not in texts or table.names[c].casefold() in LABEL_NAMES]
        if len(usable) < 2:
            _reject_featureless(table, [*texts, *by_name], ids)
        label = [_guess_label(table, [c for c in usable if c not in vectors] or usable, places, options)]
        free.remove(label[0])

    _check_subjects(table, [task, *label], places, claimed, is_input=True)
    views = _find_views(table, [c for c in free if c in wanted], vectors, options)
    reject_doubtful(table, [c for c in flatten_views(views) if c not in kept_columns and c not in vectors])
    texts = [c for c in flatten_views(views) if c in texts]
    views = {name: [c for c in members if c not in texts] for name, members in views.items()}
    if not (features := flatten_views(views)):
        _reject_featureless(table, [*texts, *by_name], ids)
    for c in features:
        if kinds.get(c) == "many categories" and c not in kept_columns:
            raise ask_about_groups(table, c, f"There are over {MOST_CATEGORIES} values in {table.title(c)}.")
    if texts:
        _describe_free_text(table, texts, is_main=len(features) < 3 and not vectors)
    if by_name:
        table.notes.append(f"Left out as an id: {table.titles(by_name)}.{_advise_images(table, by_name)}")
    if by_value:
        table.warnings.append(
            f"Left out as a row number or id: {table.titles(by_value)}. "
            f"If it is a feature, give {_advise_keeping(table, by_value)}."
        )
    return Roles(
        label, task, views, places, vectors, [c for c in features if kinds.get(c, "numbers") != "numbers"]
    )


def _advise_keeping(table: Table, columns: Iterable[int]) -> str:
    return f"keep=[{','.join(map(table.spec, sorted(columns)[:6]))}]"


def _advise_images(table: Table, columns: Sequence[int]) -> str:
    found = next((c for c in columns if holds_images(table, c)), None)
    return "" if found is None else f" To compare methods on the images, give image={table.spec(found)}."


def holds_images(table: Table, column: int) -> bool:
    """Tell whether most of a column's first cells are images, or the names of their files."""
    head = [cell for cell in table.texts.get(column, ())[:HEAD] if cell]
    return 2 * sum(cell == IMAGE or names_image(cell) for cell in head) > len(head)


def list_images(table: Table, column: int) -> NDArray[Any]:
    """Return each row's path or bytes, or an empty text."""
    if column not in table.texts or not np.isnan(table.numbers[:, column]).any():
        raise BadInput(f"There are no images in {table.title(column)}. It needs their paths or their bytes.")
    cells = (cell.strip() if isinstance(cell, str) else cell for cell in table.texts[column])
    return np.array([cell or "" for cell in cells], dtype=object)


def _count_words(table: Table, column: int) -> float:
    """Return the mean number of words in a column's first texts, which is 0 for names of files."""
    head = [text for text in table.texts.get(column, ())[:HEAD] if text and text not in NOT_TEXT]
    words = [0 if FILE_NAME.fullmatch(text) and " " not in text else len(text.split()) for text in head]
    return sum(words) / max(len(words), 1)


def _describe_free_text(table: Table, columns: Sequence[int], is_main: bool) -> None:
    """Name the columns of names or prose. Ask about prose or images, if the table has little else."""
    longest = max(columns, key=lambda c: _count_words(table, c))
    advice, spec = _advise_images(table, columns), table.spec(longest)
    if not advice and _count_words(table, longest) >= PROSE_WORDS:
        advice = f" To compare methods on the texts, give text={spec}."
    if advice and is_main:
        specs = ",".join(map(table.spec, columns))
        raise BadInput(
            f"It has few features beside {table.titles(columns)}.{advice} Or give ignore=[{specs}]."
        )
    table.notes.append(f"Left out as names or free text: {table.titles(columns)}.{advice}")


def _reject_featureless(table: Table, texts: Sequence[int], ids: Iterable[int]) -> NoReturn:
    longest = max(texts, key=lambda c: _count_words(table, c), default=None)
    if hint := _advise_images(table, texts):
        raise BadInput(f"It holds images or their names, and no features.{hint}")
    if longest is not None and _count_words(table, longest):
        hint = f" To compare methods on the texts in a column, name it, as in text={table.spec(longest)}."
    elif numbered := [c for c in ids if c not in table.texts or not np.isnan(table.numbers[:, c]).all()]:
        hint = f" If the columns that look like ids are features, give {_advise_keeping(table, numbered)}."
    else:
        hint = " A table needs numbers or categories beside its label."
    if len(table.names) == 1 and table.lines is not None:
        hint += " If its rows have several values, name the separator with delimiter=."
    raise BadInput(f"No column is left as a feature.{hint}")


def _check_subjects(
    table: Table, others: Sequence[int | None], places: Mapping[str, Place], settled: set[Any], is_input: bool
) -> None:
    """Check the columns without a role for subjects, unless these are known."""
    if "subject" not in places:
        with_role = {*others, *places.values()}
        check_subjects(table, [c for c in range(len(table.names)) if c not in with_role], settled, is_input)


def _guess_label(table: Table, free: Sequence[int], places: dict[str, Place], options: ReadOptions) -> int:
    """Guess the label, minding the roles found by name: in a file of faces the subject is the class."""
    hint = "".join(
        f" If the {role}s are the classes, give label={table.spec(place)}."
        for role, place in places.items()
        if isinstance(place, int) and role not in ("part", *options.roles)
    )
    try:
        column = find_label_column(table, free)
    except BadInput as error:
        raise BadInput(f"{error}{hint}") from None
    is_sure = table.names[column].casefold() in LABEL_NAMES
    table.notes.insert(0, f"The label is {table.title(column)}.{'' if is_sure else hint}")
    return column


def find_blank_columns(table: Table) -> set[int]:
    """Find columns without a name or a value: a sheet's margin, or a separator at each line's end."""
    if table.lines is None or table.label is not None:
        return set()
    suspects = [c for c in np.flatnonzero(np.isnan(table.numbers[0])).tolist() if not table.names[c]]
    return {c for c in suspects if find_missing(table.cells(c)).all()}


def read_label(table: Table, columns: Sequence[int], spec: str | None) -> NDArray[Any]:
    vector = table.find_vector(columns[0])
    if len(columns) == 1 and not (vector and columns[0] in table.texts):  # those are lists of other lengths
        return table.cells(columns[0])
    hot = from_one_hot(table.numbers[:, columns]) if len(columns) > 1 else None
    if hot is None and vector:
        raise BadInput(f"Column {quote_text(vector)} holds lists. {SEVERAL_LABELS}")
    if hot is None:
        raise BadInput(
            f"label={spec} matches {len(columns)} columns that are not one-hot, and a row takes one label. "
            f"Give one of them by its number, such as label={columns[-1] + 1}."
        )
    return np.array([table.names[c] or str(c + 1) for c in columns], dtype=object)[hot]


def _find_views(table: Table, features: list[int], vectors: Iterable[int], options: ReadOptions) -> Views:
    """Resolve each entry of `views`: NAME:COLUMNS, a view of the file, or the start of columns' names."""
    usable = set(features)
    if not options.views or "views" in table.consumed:
        views = {name: [c for c in members if c in usable] for name, members in table.views.items()}
        for c in sorted(usable.intersection(vectors)):
            views.setdefault(get_vector_name(table, c), []).append(c)
        in_views = set(flatten_views(views))
        views.setdefault("features", []).extend(c for c in features if c not in in_views)
        return views
    views, owners = {}, dict[int, str]()
    for entry in options.views:
        name, _, spec = entry.partition(":")
        members = (
            match_names(spec, table.names)
            if spec
            else table.views.get(name) or match_names(f"{name}*", table.names)
        )
        if not (members := [c for c in members if c in usable]):
            known = f"one of {join_words(table.views, most=6)}, " if table.views else ""
            raise BadInput(
                f"The view {quote_text(entry)} has no features. "
                f"Give {known}the start of some columns' names, "
                "or a name and a range such as shape:1-40."
            )
        for c in members:
            if owners.setdefault(c, entry) != entry:
                raise BadInput(
                    f"The views {quote_text(owners[c])} and {quote_text(entry)} share {table.title(c)}. "
                    "Give each a range of its own, such as shape:1-40."
                )
        views[name] = list(dict.fromkeys([*views.get(name, ()), *members]))
    if outside := [table.title(c) for c in features if c not in owners]:
        table.notes.append(f"In no view, so left out: {join_words(outside, most=6)}.")
    return views
