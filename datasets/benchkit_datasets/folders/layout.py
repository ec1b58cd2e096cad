"""From the paths of images or texts to their classes, parts, domains and subjects."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common.rows import PARTS
from benchkit_datasets.folders.files import Parts

ROLES = ("class", "domain", "subject", "ignore")
_MOST_ADVISED = 10
Level = Sequence[str]  # each file's folder at one depth


class NoClasses(BadInput):
    """The folders say nothing of the classes."""


@dataclass(frozen=True)
class Layout:
    labels: NDArray[Any]
    columns: dict[str, NDArray[Any]]
    notes: list[str]
    warnings: list[str]
    question: str  # as in `benchkit.Data`


def read_layout(files: Sequence[Parts], folders: Sequence[Parts], roles: Sequence[str] = ()) -> Layout:
    """Read what the files' paths say of them. `folders` includes the empty ones.

    `roles` has what each level holds, but for the parts. Without it, they are guessed.
    """
    _require_one_depth(files)
    columns, levels = _find_levels(files, len(roles))
    example, question = "/".join(files[0]), ""
    if not levels:
        raise NoClasses(
            f"The files, such as {example}, are not sorted into classes. Give a folder with a subfolder "
            "per class, or a table that lists the files and their labels."
        )
    if not roles:
        roles, question = _guess_roles(levels, example)
    if "class" not in roles[: -len(levels)]:  # a saved model's new files need not lie in domains
        roles = roles[-len(levels) :]
    if len(roles) != len(levels) or "class" not in roles:
        raise BadInput(
            f"levels= needs a role for each of {join_words(level[0] for level in levels)} in {example}, "
            "and one must be class."
        )
    notes, warnings = [], _describe_empty(files, folders)
    for role in dict.fromkeys(role for role in roles if role != "ignore"):
        chosen = [level for level, given in zip(levels, roles, strict=True) if given == role]
        columns[role] = list(map("/".join, zip(*chosen, strict=True)))
    labels = columns.pop("class")
    for role, values in columns.items():
        counts = (f"{name} ({count:,})" for name, count in sorted(Counter(values).items()))
        notes.append(f"The folders give each file's {role}: {join_words(counts, most=12)}.")
        if role != "subject":
            warnings += _describe_absent(role, values, labels)
    # As numbers, 2 comes before 10. With leading zeros, the names sort rightly as they are.
    are_numbers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in set(labels))
    y = np.array(labels).astype(np.int64 if are_numbers else str)
    return Layout(y, {role: np.array(values) for role, values in columns.items()}, notes, warnings, question)


def _find_levels(files: Sequence[Parts], wanted: int) -> tuple[dict[str, Level], list[Level]]:
    """Return the column of parts, if there is one, and the other levels that say something of the files.

    A folder that all files share, such as a zip's top one, says nothing, unless `wanted` levels cannot be had
    without it, as when all files are of one class.
    """
    found = list(zip(*(parts[:-1] for parts in files), strict=True))
    varying = [depth for depth, level in enumerate(found) if len(set(level)) > 1]
    columns: dict[str, Level] = {}
    top = 0
    for depth in varying:
        if parts := _read_parts(found[depth], is_last=depth == varying[-1]):
            columns["part"], top = parts, depth + 1
            varying.remove(depth)
            break
    shared = [depth for depth in range(top, len(found)) if depth not in varying]
    innermost = [depth for depth in reversed(shared) if found[depth][0] != "images"]
    chosen = varying + innermost[: max(0, wanted - len(varying))]
    return columns, [found[depth] for depth in sorted(chosen)]


def find_unlabelled(files: Sequence[Parts]) -> list[Parts]:
    """Return the val and test folders whose files lie together, while those of train are in classes."""
    below: dict[tuple[Parts, str], set[Parts]] = defaultdict(set)
    for folder in {parts[:-1] for parts in files}:
        for depth, name in enumerate(folder, 1):
            if part := _find_part(re.findall("[a-z]+", name.lower())):
                below[folder[:depth], part].add(folder[depth:])
    classes = {
        top[:-1]: set().union(*inner) - set.intersection(*map(set, inner))
        for (top, part), inner in below.items()
        if part == "train"
    }
    return sorted(
        top
        for (top, part), inner in below.items()
        if part != "train"
        and len(inner) == 1
        and (known := classes.get(top[:-1]))
        and known.isdisjoint(*inner)
    )


def _require_one_depth(files: Sequence[Parts]) -> None:
    # By folders first, since one without labels may hold more files than all the classes.
    by_folders, by_files = (
        Counter(len(folder) + 1 for folder in {p[:-1] for p in files}),
        Counter(map(len, files)),
    )
    usual = max(by_files, key=lambda depth: (by_folders[depth], by_files[depth]))
    if len(by_files) == 1:
        return
    needed = {parts[:depth] for parts in files if len(parts) == usual for depth in range(usual)}
    odd = {
        "/".join(next(parts[:depth] for depth in range(len(parts) + 1) if parts[:depth] not in needed)): None
        for parts in files
        if len(parts) != usual
    }
    example = next("/".join(parts) for parts in files if len(parts) == usual)
    cure = f"ignore=[{','.join(map(repr, odd))}]" if len(odd) <= _MOST_ADVISED else "a pattern in ignore="
    raise BadInput(
        f"The files lie at different depths: most as {example} does, but not {join_words(odd, most=5)}. "
        f"Move those, or leave them out with {cure}."
    )


def _find_part(words: Sequence[str]) -> str | None:
    meant = {PARTS[word] for word in words if word in PARTS}
    return meant.pop() if len(meant) == 1 else None


def _read_parts(level: Level, is_last: bool) -> list[str] | None:
    """Return each file's part, if this level holds parts. At the last level, `train` may be a class."""
    found = {
        name: part
        for name in sorted(set(level))
        if (part := _find_part([name.lower()] if is_last else re.findall("[a-z]+", name.lower())))
    }
    others = sorted(set(level) - set(found))
    if found and others and not is_last:
        raise BadInput(
            f"Beside {join_words(found, most=5)} there is {join_words(others, most=5)}, which is not "
            f"train, val or test. Rename it, or leave it out with ignore=['{others[0]}']."
        )
    return None if others else [found[name] for name in level]


def _guess_roles(levels: Sequence[Level], example: str) -> tuple[list[str], str]:
    """Take one level for classes. Two may be domains that share their classes, which leaves a question."""
    if len(levels) == 1:
        return ["class"], ""
    if len(levels) > 2:
        raise BadInput(
            f"The files, such as {example}, lie too deep to guess what each folder is. Give each of "
            f"{join_words(level[0] for level in levels)} a role among {join_words(ROLES)}, as in "
            f"levels=[{'class,' * (len(levels) - 1)}class] if every innermost folder is a class of its own."
        )
    upper, lower = levels
    above = defaultdict(set)
    for upper_name, lower_name in zip(upper, lower, strict=True):
        above[lower_name].add(upper_name)
    sharing = {name for found in above.values() if len(found) > 1 for name in found}
    domains = f"; or levels=[domain,class] if {lower[0]} is the same class wherever it is" if sharing else ""
    question = (
        f"There are two levels of folders, as in {example}. Give levels=[class,class] if "
        f"{upper[0]}/{lower[0]} is a class of its own; levels=[class,subject] if {upper[0]} is the class, "
        f"and {lower[0]} a person or session{domains}."
    )
    # character01 or patient01 may be counted afresh in each upper folder.
    stems = {re.sub(r"[\W_]*\d+$", "#", name).lower() for name in above}
    is_counted = len(stems) == 1 and not stems & {"#", "c#", "class#", "label#"}
    if sharing != set(upper) or is_counted:
        raise BadInput(question)
    return ["domain", "class"], question


def _describe_empty(files: Sequence[Parts], folders: Sequence[Parts]) -> list[str]:
    filled = {parts[:-1] for parts in files}
    parents = {parts[:-1] for parts in filled}
    empty = sorted("/".join(parts) for parts in set(folders) - filled if parts and parts[:-1] in parents)
    return [f"Left out for lack of files: {join_words(empty, most=5)}."] if empty else []


def _describe_absent(role: str, values: Sequence[str], labels: Sequence[str]) -> list[str]:
    present, classes = set(zip(values, labels, strict=True)), sorted(set(labels))
    return [
        f"The {role} {value} lacks {count_noun(len(absent), 'class')}: {join_words(absent, most=5)}."
        for value in sorted(set(values))
        if (absent := [label for label in classes if (value, label) not in present])
    ]
