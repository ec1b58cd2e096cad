"""Gives each column of a `Table` its role: feature, label, task, subject, part, domain or id."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common.rows import PARTS
from benchkit_datasets.tables.categories import MOST_CATEGORIES, find_kind
from benchkit_datasets.tables.items import advise_items
from benchkit_datasets.tables.labels import (
    SEVERAL_LABELS,
    are_measurements,
    count_labels,
    doubt_spellings,
    find_distinct,
    find_label_column,
    find_missing,
    from_one_hot,
    list_likely_labels,
    looks_like_labels,
    map_texts,
)
from benchkit_datasets.tables.leakage import (
    ask_about_groups,
    check_subjects,
    find_counters,
    find_named_ids,
    reject_doubtful,
)
from benchkit_datasets.tables.options import ROLE_NAMES, ReadOptions, find_role
from benchkit_datasets.tables.table import (
    LABEL_NAMES,
    MISSING,
    Place,
    Table,
    is_number,
    match_any,
    match_names,
    quote_text,
    spell_cell,
)
from benchkit_datasets.tables.vectors import find_written_vectors, get_vector_name

PROSE_WORDS = 5  # a name has fewer


def find_absent(role: str, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the missing values. NA is no subject, as its rows could be anyone's, but may be another name."""
    if role in ("label", "task") or (role == "domain" and not all(map(is_number, _list_present(values)))):
        return find_missing(values)
    return map_texts(lambda text: text.lower() in MISSING, values)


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
    return options.test is not None or 1 < len(texts) < (~find_absent(role, values)).sum()


def find_places(
    table: Table, options: ReadOptions, claimed: set[Place]
) -> tuple[dict[str, Place], list[Place]]:
    """Return the column or key of each role, and those that fit a role which the user gave to another.

    `claimed` is what other options name.
    """
    named = {role: table.find_key(spec) or table.find_one(role, spec) for role, spec in options.roles.items()}
    places, passed_over = table.declared | named, []
    called: dict[Place, str] = {key: key.rpartition(".")[2] for key in table.keys}
    called |= {c: name for c, name in enumerate(table.names) if find_role(name)}
    if not any(find_role(name) == "part" for name in called.values()):
        called |= {c: "part" for c in table.texts if c not in called and _holds_parts(table.texts[c])}
    for place, name in called.items():
        if (role := find_role(name)) is None or place in claimed or place in named.values():
            continue
        values, spec = table.cells(place), table.spec(place)
        if not fits_role(role, values, options):
            # Most likely a misspelt part, which must not pass for the label.
            if role == "part" and any(text.lower() in PARTS for text in _list_present(values)):
                _read_parts(table, place, values, f", or give ignore={spec} or label={spec}")
        elif role in named:
            passed_over.append(place)
        elif (rival := places.setdefault(role, place)) != place:
            raise BadInput(
                f"Both {table.title(rival)} and {table.title(place)} could hold the {role}s. "
                f"Name one: {role}={table.spec(rival)} or {role}={spec}."
            )
    return {role: places[role] for role in ROLE_NAMES if role in places}, passed_over


def _holds_parts(texts: NDArray[Any]) -> bool:
    """Tell whether a column of any name says which rows are for training and which for the test."""
    if str(texts[0]).strip().lower() not in PARTS:
        return False
    parts = {PARTS.get(text.lower()) for text in _list_present(texts)}
    return {"train", "test"} <= parts and None not in parts


def _read_parts(table: Table, place: Place, values: NDArray[Any], hint: str = "") -> NDArray[Any]:
    if (unknown := map_texts(lambda text: text.lower() not in {*PARTS, *MISSING}, values)).any():
        row = int(unknown.argmax())
        raise BadInput(
            f"{table.cell(row, place)} holds {quote_text(spell_cell(values[row]))}, which is no part. "
            f"Write train, val or test{hint}."
        )
    return map_texts(lambda text: PARTS.get(text.lower(), ""), values, "U5")


def read_columns(table: Table, places: Mapping[str, Place]) -> dict[str, NDArray[Any]]:
    """Return each role's values, with the missing ones still in."""
    found = {role: table.cells(place) for role, place in places.items()}
    start = table.test_start
    if "part" in places:
        found["part"] = _read_parts(table, places["part"], found["part"])
    if start is not None:
        parts = found.setdefault("part", np.full(len(table.numbers), "train"))
        if (parts[:start] == "test").any():
            raise BadInput(
                f"By {table.title(places['part'])} it has test rows of its own. Leave out test=, "
                f"or give ignore={table.spec(places['part'])} to train on them too."
            )
        parts[start:] = "test"
    return found


def describe_roles(table: Table, places: Mapping[str, Place], found: Mapping[str, NDArray[Any]]) -> None:
    for role, place in places.items():
        if role not in ("task", "part"):
            names = np.unique(found[role])
            table.notes.append(f"The {role} is {table.title(place)}: {count_noun(len(names), role)}.")
            doubt_spellings(table, names, f"{role}s")
    if "part" in found:
        origins = [table.title(places["part"])] if "part" in places else []
        origins += [] if table.test_start is None else ["test="]
        sizes = count_labels(found["part"])
        counts = ", ".join(f"{sizes[part]:,} {part}" for part in ("train", "val", "test") if sizes[part])
        table.notes.append(f"The parts are from {' and '.join(origins)}: {counts} rows.")


Views = dict[str, list[int]]  # the table's columns that each view has


@dataclass
class Roles:
    label: list[int]  # several if one-hot; none if the table keeps its labels apart
    views: Views
    places: dict[str, Place]  # of the task, the subject and the like
    vectors: dict[int, int]  # by column of texts, the length of the vectors that they spell
    categories: Sequence[int] = ()


def flatten_views(views: Views) -> list[int]:
    return [column for members in views.values() for column in members]


def _find_named(table: Table, options: ReadOptions) -> tuple[list[int], set[Any]]:
    """Return the label's columns, if they are named, and the columns and keys that are ignored."""
    keys = {spec: table.find_key(spec) for spec in options.ignore}
    ignored = {*keys.values(), *table.find("ignore", [spec for spec, key in keys.items() if key is None])}
    if table.label is None and options.label is not None:
        return table.find("label", [options.label]), ignored
    if table.label is None and not any(map(table.is_called_label, range(len(table.names)))):
        lists = (view for name, view in table.views.items() if name.casefold() in LABEL_NAMES)
        return [c for c in next(lists, ()) if c not in ignored], ignored
    return [], ignored


def _reject_shared(table: Table, places: Mapping[str, Place], option: str, columns: Container[Any]) -> None:
    for role, place in places.items():
        if place in columns:
            raise BadInput(f"{role}= and {option}= both name {table.title(place)}. Leave out one of them.")


def assign_item_roles(table: Table, items: int, options: ReadOptions) -> Roles:
    """Assign the roles in a table whose only input is the column `items`, of texts or images."""
    label, ignored = _find_named(table, options)
    claimed, kind = {items, *label, *ignored}, options.item_kind
    places, _ = find_places(table, options, claimed)
    _reject_shared(table, {kind: items, **places}, "label", label)
    _reject_shared(table, places, kind, [items])
    free = [c for c in table.list_columns() if c not in claimed and c not in places.values()]
    if table.label is None and not label:
        label = [_guess_label(table, list_likely_labels(table, free), places, options)]
    check_subjects(table, [items, *label], places, claimed, is_input=False)
    if unused := [c for c in free if c not in label]:
        table.notes.append(f"Left out beside the {kind}s: {table.titles(unused)}.")
    return Roles(label, {kind: [items]}, places, {})


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Assign the roles in a table of features, which are all other columns but ids and free text."""
    label, ignored = _find_named(table, options)
    kept = set(table.find("keep", options.keep))
    chosen = table.find("features", () if "features" in table.consumed else options.features)
    viewed = match_any((view.partition(":")[2] or view for view in options.views), table.names)
    claimed = {*label, *ignored, *kept, *chosen, *viewed}
    places, passed_over = find_places(table, options, claimed)
    _reject_shared(table, places, "label", label)
    _reject_shared(table, places, "keep", kept)
    if passed_over:
        table.notes.append(f"Left out: {table.titles(passed_over)}.")
    if copies := [c for c in table.label_copies if c not in claimed and c not in places.values()]:
        table.notes.append(f"Left out, as the labels are in another file: {table.titles(copies)}.")
    taken = {*label, *ignored, *places.values(), *passed_over, *copies}

    free = [c for c in table.list_columns() if c not in taken]
    wanted, lacks_label = set(chosen or free), table.label is None and not label
    vectors = find_written_vectors(table, free)
    for c in (list(filter(table.is_called_label, free)) or free[-1:]) if lacks_label else ():
        if c in vectors and (table.is_called_label(c) or looks_like_labels(table.cells(c))):  # such as (1, 2)
            del vectors[c]
    doubted = [c for c in free if c in wanted and c not in kept and c not in vectors]
    by_name = find_named_ids(table, doubted)
    by_value = [c for c in find_counters(table, doubted) if c not in by_name]
    ids = {*by_name, *by_value}
    free = [c for c in free if c not in ids]
    kinds = {c: find_kind(table, c) for c in free if c not in vectors}
    texts = [c for c, kind in kinds.items() if kind == "free text" and c not in kept]
    if lacks_label and free:
        usable = [c for c in free if c not in texts or table.is_called_label(c)]
        if len(usable) < 2:
            _reject_featureless(table, [*texts, *by_name], ids)
        label = [_guess_label(table, [c for c in usable if c not in vectors] or usable, places, options)]
        free.remove(label[0])

    check_subjects(table, label, places, claimed, is_input=True)
    views = _find_views(table, [c for c in free if c in wanted], vectors, options)
    reject_doubtful(table, [c for c in flatten_views(views) if c not in kept and c not in vectors])
    texts = [c for c in flatten_views(views) if c in texts]
    views = {name: [c for c in members if c not in texts] for name, members in views.items()}
    if not (features := flatten_views(views)):
        _reject_featureless(table, [*texts, *by_name], ids)
    for c in features:
        if kinds.get(c) == "many categories" and c not in kept:
            raise ask_about_groups(table, c, f"There are over {MOST_CATEGORIES} values in {table.title(c)}.")
    if texts:
        _describe_free_text(table, texts, is_main=len(features) < 3 and not vectors)
    if by_name:
        table.notes.append(
            f"Left out as an id: {table.titles(by_name)}.{advise_items(table, by_name, math.inf)}"
        )
    if by_value:
        table.warnings.append(
            f"Left out as a row number or id: {table.titles(by_value)}. "
            f"If it is a feature, give keep={table.specs(by_value)}."
        )
    return Roles(label, views, places, vectors, [c for c in features if kinds.get(c, "numbers") != "numbers"])


def _describe_free_text(table: Table, columns: Sequence[int], is_main: bool) -> None:
    """Name the columns of names or prose. Ask about prose or images, if the table has little else."""
    titles, advice = table.titles(columns), advise_items(table, columns, PROSE_WORDS)
    if advice and is_main:
        raise BadInput(f"It has few features beside {titles}.{advice} Or give ignore={table.specs(columns)}.")
    table.notes.append(f"Left out as names or free text: {titles}.{advice}")


def _reject_featureless(table: Table, texts: Sequence[int], ids: Iterable[int]) -> NoReturn:
    hint = advise_items(table, texts, fewest_words=0.5)
    if not hint and (numbered := sorted(c for c in ids if not table.has_words(c))):
        hint = f" If the columns that look like ids are features, give keep={table.specs(numbered)}."
    hint = hint or " A table needs numbers or categories beside its label."
    if len(table.names) == 1 and table.lines is not None:
        hint += " If its rows have several values, name the separator with delimiter=."
    raise BadInput(f"No column is left as a feature.{hint}")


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
    table.notes.insert(
        0, f"The label is {table.title(column)}.{'' if table.is_called_label(column) else hint}"
    )
    return column


def read_label(table: Table, columns: Sequence[int], spec: str | None) -> NDArray[Any]:
    """Return each row's label as it was written, from these columns unless the table keeps them apart."""
    if table.label is not None:
        return table.label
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
