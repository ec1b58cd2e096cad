"""From a table of any layout to one entry per score.

Some columns are keys: they name a score's method, split, data set and so on. Unless one column holds the
values, the other columns of numbers do, and their headings are the key that the table otherwise lacks.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from benchkit._utils.notices import join_words, suggest_name
from benchkit.results.importing.sheet import (
    MOST_SCORES,
    ROLE_OPTIONS,
    Sheet,
    find_role,
    simplify_name,
    split_prefix,
)

Keys = dict[str, list[int]]  # by role, its columns
_SPREADS = ("method", "metric", "dataset", "split")
_UNNAMED = re.compile(r"(Unnamed: \d+)?")
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d")
_NUMBERED_SPLIT = re.compile(r"((split|seed|fold|run|rep|repeat|resample)_?)?\d+")
_SPLITS_HEADING = re.compile(r"(folds|resamples|splits|seeds):?")  # over the data sets, in tsml's files
# A name that is made of these words alone, with at least one of the first kind, is no method or data set.
_SUMMARY_WORDS = {"mean", "average", "avg", "median", "std", "sd", "stdev", "stddev", "sem", "total", "sum"}
_SUMMARY_WORDS |= {"min", "max", "rank", "ranks", "ranking", "wins", "win", "losses", "ties", "overall"}
_SUMMARY_WORDS |= {"diff", "difference", "delta", "gain", "improvement", "wtl", "wdl", "pvalue", "geomean"}
_SETTING_WORDS = {"epochs", "epoch", "lr", "steps", "step", "batch", "iterations", "params", "parameters"}
_SETTING_WORDS |= {"runtime", "time", "seconds", "duration", "size", "length", "year", "id", "index", "flops"}
_SETTING_WORDS |= {"classes", "features", "attributes", "instances", "samples", "rows", "rate", "decay"}
_FILLER_WORDS = {"n", "no", "num", "number", "of", "the", "all", "s", "dev", "train", "test", "training"}
_FILLER_WORDS |= {"accuracy", "acc", "score", "error", "run", "learning", "weight", "fit", "m", "g"}
_SPREAD_SUFFIXES = {"std", "sd", "stdev", "sem", "se", "ci", "rank"}


class Entry(NamedTuple):
    """A score, as it was typed. A column that the table lacks is empty."""

    line: int
    split: tuple[str, ...] = ()
    method: str = ""
    metric: str = ""
    value: str = ""
    dataset: str = ""
    shots: str = ""
    target: str = ""
    rows_sha: str = ""
    unit: str = ""
    status: str = ""
    message: str = ""
    fold: str = ""  # among the split's names, the one under the heading fold


def list_entries(
    sheet: Sheet, is_metric: Callable[[str], bool], has_metric: bool, takes_any: bool
) -> list[Entry]:
    """Return the table's scores.

    `is_metric` knows the metrics by name. `has_metric` says that the user gave a metric or a direction, and
    `takes_any` that there is a direction for metrics that are not known.
    """
    keys, others = _assign_roles(sheet)
    numeric = [column for column in others if any(map(_NUMBER.match, sheet.list_cells(column)))]
    if "value" in keys and "method" not in keys:
        raise _ask_for_key(sheet, "method", others)
    spread, scored = "", list[int]()
    if "value" not in keys and numeric:
        # A bare direction may be for columns of metrics, but those need splits or data sets beside them.
        is_named = has_metric and not (takes_any and "split" in keys)
        spread = _choose_spread(sheet, keys, numeric, is_metric, is_named)
        scored = _choose_scores(sheet, numeric, spread, is_metric, takes_any)
    sheet.ignored += [sheet.header[column] for column in others if column not in scored]
    if sheet.ignored:
        sheet.notes.append(f"Columns left out: {join_words(sheet.ignored).removesuffix('.')}.")
    _drop_summaries(sheet, keys, spread)
    if not sheet.lines or not (scored or "value" in keys):
        raise sheet.refuse("it has no scores. Give the columns method, split and value, and a row per score.")
    if not {"split", "dataset"} & {spread, *keys}:
        raise _ask_for_key(sheet, "split", [column for column in others if column not in scored])
    sheet.require_at_most(len(sheet.lines) * max(len(scored), 1), MOST_SCORES, "scores")
    return _unpivot(sheet, keys, spread, scored, _name_method(sheet.stem, is_metric))


def _unpivot(sheet: Sheet, keys: Keys, spread: str, scored: Sequence[int], method: str) -> list[Entry]:
    splits = keys.pop("split", [])
    keys["fold"] = [column for column in splits if _simplify(sheet.header[column]) == "fold"]
    # Of a seed and a fold, one that never changes tells no splits apart.
    splits = [column for column in splits if len(set(sheet.list_cells(column))) > 1] or splits[:1]
    needed = [*splits, *(keys[role][0] for role in ("method", "dataset", "shots", "metric") if role in keys)]
    _unify_spellings(
        sheet, [column for role in ("method", "dataset", "metric") for column in keys.get(role, ())]
    )
    entries = []
    for line, row in sheet.lines:
        if empty := [sheet.header[column] for column in needed if not row[column]]:
            raise sheet.refuse(f"it has no {empty[0] or 'split'}. Fill in the cell, or delete the row.", line)
        cells = {role: " ".join(filter(None, (row[at] for at in columns))) for role, columns in keys.items()}
        entry = Entry(line, tuple(row[column] for column in splits), **{"method": method} | cells)
        for column in scored:
            heading = split_prefix(sheet.header[column])[1]
            key = (*entry.split, heading) if spread == "split" else heading
            entries.append(entry._replace(value=row[column], **{spread: key}))  # type: ignore[arg-type]
        entries += [] if scored else [entry]
    return entries


def _simplify(heading: str) -> str:
    return simplify_name(split_prefix(heading)[1])


def _name_method(stem: str, is_metric: Callable[[str], bool]) -> str:
    """Return the method of a file that holds only one: its name, without a metric at the end."""
    name, _, ending = stem.rpartition("_")
    return name if name and is_metric(ending) else stem


def _unify_spellings(sheet: Sheet, columns: Sequence[int]) -> None:
    """Make names that look alike one name, however their spaces and accents are encoded."""
    for column in columns:
        first: dict[str, str] = {}
        spellings = {
            name: first.setdefault(" ".join(unicodedata.normalize("NFC", name).split()), name)
            for name in dict.fromkeys(sheet.list_cells(column))
        }
        for _, row in sheet.lines:
            row[column] = spellings[row[column]]


def _locate(sheet: Sheet, option: str) -> list[int]:
    """Return the columns that an option names, by their headings or their places from 1."""
    found = []
    for name in sheet.options.get(option, ()):
        matches = [at for at, heading in enumerate(sheet.header) if heading == name]
        matches += [
            at for at, heading in enumerate(sheet.header) if _simplify(heading) == simplify_name(name)
        ]
        if name.isdecimal() and 0 < int(name) <= len(sheet.header):
            matches.append(int(name) - 1 + sheet.is_frame)
        if not matches and not (option in ("ignore", "keep") and any(name in row for _, row in sheet.lines)):
            raise sheet.refuse(
                f"{option}={name} matches no column.{suggest_name(name, sheet.header)} {_list_columns(sheet)}"
            )
        found += matches[:1]
    return found


def _list_columns(sheet: Sheet) -> str:
    return f"Its columns are {join_words(repr(name[:40]) for name in sheet.header[:8] if name)}."


def _assign_roles(sheet: Sheet) -> tuple[Keys, list[int]]:
    """Return the key columns, and the others that are not ignored."""
    keys = {role: columns for role in ROLE_OPTIONS if (columns := _locate(sheet, role))}
    given, ignored, others = dict(keys), _locate(sheet, "ignore"), []
    sheet.ignored += [sheet.header[column] for column in ignored]
    taken = {*ignored, *(column for columns in keys.values() for column in columns)}
    for column, heading in enumerate(sheet.header):
        role, cells = find_role(heading), sheet.list_cells(column)
        if column in taken or (_UNNAMED.fullmatch(heading) and not (column and any(cells))):
            continue
        if _UNNAMED.fullmatch(heading) and not (sheet.is_frame and column == 1):
            raise sheet.refuse(f"column {column + 1} has no heading. Name it, or delete it.")
        if heading and heading in sheet.header[:column]:
            raise sheet.refuse(f"two columns are called '{heading}'. Rename or delete one.")
        if role and role in keys and role not in given and role != "split":
            raise sheet.refuse(
                f"the columns '{sheet.header[keys[role][0]]}' and '{heading}' mean the same. "
                f"Choose one, as in {sheet.advise(role, [heading])}."
            )
        if role and role not in given:
            keys.setdefault(role, []).append(column)
        elif not _UNNAMED.fullmatch(heading):
            others.append(column)
    if not keys.keys() & {"split", "dataset", "method"}:
        keys |= _find_index(sheet, taken)
    return keys, [column for column in others if [column] not in keys.values()]


def _find_index(sheet: Sheet, taken: set[int]) -> Keys:
    """Return the role of the first column, in a table whose headings name no key."""
    # A frame that was read from such a file has its own index first.
    for column in [
        at for at in ((1, 0) if sheet.is_frame else (0,)) if at < len(sheet.header) and at not in taken
    ]:
        heading, cells = sheet.header[column], sheet.list_cells(column)
        if _SPLITS_HEADING.fullmatch(heading.lower()) and not any(map(_NUMBER.match, cells)):
            return {"dataset": [column]}
        if heading and not _UNNAMED.fullmatch(heading):
            if not any(map(_NUMBER.match, cells)):
                break  # names, of which only the user knows what they are
        elif any(_NUMBERED_SPLIT.fullmatch(simplify_name(cell)) for cell in cells):
            return {"split": [column]}
        elif any(cells):
            break
    else:
        return {}
    name = heading if not _UNNAMED.fullmatch(heading) else str(column + 1 - sheet.is_frame)
    raise sheet.refuse(
        f"do the rows, such as '{cells[0][:40]}', stand for data sets, methods or splits? "
        f"Say so, as in {sheet.advise('dataset', [name])}, or with method= or split=."
    )


def _ask_for_key(sheet: Sheet, role: str, candidates: Sequence[int]) -> Exception:
    lack = "split, seed or fold, nor dataset, to say what scores to pair" if role == "split" else role
    example = sheet.header[candidates[0]] if candidates else "COLUMN"
    return sheet.refuse(
        f"it has no column called {lack}. {_list_columns(sheet)} "
        f"Add one, or name it, as in {sheet.advise(role, [example])}."
    )


def _choose_spread(
    sheet: Sheet, keys: Keys, numeric: Sequence[int], is_metric: Callable[[str], bool], has_metric: bool
) -> str:
    """Return what the headings of the columns of scores name."""
    headings = [split_prefix(sheet.header[column])[1] for column in numeric]
    if given := sheet.options.get("columns"):
        if (spread := given[0].removesuffix("s")) not in _SPREADS or (spread in keys and spread != "split"):
            free = [role for role in _SPREADS if role not in keys]
            raise sheet.refuse(f"columns= takes {join_words(free, 'or')} here, not {given[0]}.")
        return spread
    scores = [heading for heading in headings if not _is_no_score(heading)]
    if (
        "split" not in keys
        and keys
        and all(_NUMBERED_SPLIT.fullmatch(simplify_name(name)) for name in scores)
    ):
        return "split"
    if "method" not in keys:
        if metric := next(filter(is_metric, headings), None):
            raise sheet.refuse(
                f"'{metric}' is a metric, and no column is called method. Name that column, as in "
                f"{sheet.advise('method', ['COLUMN'])}, or give columns=metric if the file holds one method."
            )
        return "method"
    if "dataset" not in keys and not any(map(is_metric, headings)) and (has_metric or "metric" in keys):
        return "dataset"
    if "metric" in keys:
        raise sheet.refuse(
            "it has a column of metrics, but none called value. "
            f"Name it, as in {sheet.advise('value', headings[:1])}."
        )
    if not keys.keys() & {"split", "dataset"} and not any(map(is_metric, headings)):
        raise sheet.refuse(
            f"its columns, such as '{headings[0]}', seem to be data sets. Name their metric with --metric."
        )
    return "metric"


def _is_made_of(name: str, vocabulary: set[str]) -> bool:
    words = set(re.findall(r"[^\W_]+", re.sub(r"(?<=\b\w)[/-](?=\w)", "", name.lower())))
    return bool(words & vocabulary) and words <= vocabulary | _FILLER_WORDS


def _is_no_score(heading: str) -> bool:
    *name, ending = simplify_name(heading).split("_")
    return _is_made_of(heading, _SUMMARY_WORDS | _SETTING_WORDS) or bool(name and ending in _SPREAD_SUFFIXES)


def _choose_scores(
    sheet: Sheet, numeric: Sequence[int], spread: str, is_metric: Callable[[str], bool], takes_any: bool
) -> list[int]:
    """Return the columns of scores, without those of settings and summaries."""
    kept = _locate(sheet, "keep")
    names = {column: split_prefix(sheet.header[column]) for column in numeric}
    known = [column for column in numeric if spread == "metric" and is_metric(names[column][1])]
    plain = [
        column
        for column, (prefix, name) in names.items()
        if prefix in ("", "metrics", "summary") and not _is_no_score(name)
    ]
    wanted = {*kept, *known, *(plain if takes_any or not known else ())}
    scored = [column for column in numeric if column in wanted]
    if spread != "metric":
        _ask_about_counts(sheet, {column: sheet.list_cells(column) for column in scored}, kept, spread)
    return scored


def _ask_about_counts(sheet: Sheet, cells: Mapping[int, list[str]], kept: Sequence[int], spread: str) -> None:
    """Refuse a column of whole numbers beside scores with decimals, as it may be a setting or a count."""
    whole = [
        column
        for column, texts in cells.items()
        if all(re.fullmatch(r"(\d+([.,]0+)?)?", text) for text in texts)
        and len(list(filter(None, texts))) > 2
    ]
    if len(whole) < len(cells) and (odd := [sheet.header[column] for column in whole if column not in kept]):
        raise sheet.refuse(
            f"'{odd[0]}' holds whole numbers, and the other columns do not. If it is no {spread}, give "
            f"{sheet.advise('ignore', odd)}; if it is one, {sheet.advise('keep', odd)}."
        )


def _drop_summaries(sheet: Sheet, keys: Keys, spread: str) -> None:
    """Drop the rows that `ignore` names, and those that sum up others, such as a last row of means."""
    # In a list of runs, a method may well be called mean.
    roles = ("split", "dataset", "method") if spread == "dataset" else ("split", "dataset")
    ignored, kept = (set(sheet.options.get(option, ())) for option in ("ignore", "keep"))
    names = {
        (column, name)
        for role, columns in keys.items()
        for column in columns
        for name in set(sheet.list_cells(column))
        if name in ignored or (role in roles and name not in kept and _is_made_of(name, _SUMMARY_WORDS))
    }
    if names:
        sheet.notes.append(f"Rows left out: {join_words(sorted({name for _, name in names}))}.")
        sheet.lines = [
            (line, row) for line, row in sheet.lines if not any(row[at] == name for at, name in names)
        ]
