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


class NoClasses(BadInput):
    """The folders say nothing of the classes."""


@dataclass(frozen=True)
class Layout:
    labels: NDArray[Any]
    columns: dict[str, NDArray[Any]]
    notes: list[str]
    warnings: list[str]


def read_layout(files: Sequence[Parts], folders: Sequence[Parts], roles: Sequence[str] = ()) -> Layout:
    """Read what the files' paths say of them. `folders` includes the empty ones.

    `roles` has what each level holds, but for the parts and the levels with one name. Without it, they are
    guessed where that is safe.
    """
    _require_one_depth(files)
    # A folder that all files share, such as a zip's top one, says nothing of them.
    levels = [level for level in zip(*(parts[:-1] for parts in files), strict=True) if len(set(level)) > 1]
    columns: dict[str, Sequence[str]] = {}
    for place, level in enumerate(levels):
        if parts := _read_parts(level, is_last=place == len(levels) - 1):
            columns["part"] = parts
            del levels[place]
            break
    example = "/".join(files[0])
    if not levels:
        raise NoClasses(
            f"The files, such as {example}, are not sorted into classes. Give a folder with a subfolder "
            "per class, or a table that lists the files and their labels."
        )
    notes: list[str] = []
    warnings = _describe_empty(files, folders)
    if not roles:
        roles = _guess_roles(levels, example)
        if len(levels) == 2:
            is_doubtful = all(re.search(r"\d$", name) for name in set(levels[1]))
            (warnings if is_doubtful else notes).append(
                f"Folders of one name, such as {levels[1][0]}, count as one class in every domain. "
                "If they are different classes, give levels=[class,class]."
            )
    if len(roles) != len(levels) or "class" not in roles:
        raise BadInput(
            f"levels= needs a role for each of {join_words(level[0] for level in levels)} in {example}, "
            "and one must be class."
        )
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
    return Layout(y, {role: np.array(values) for role, values in columns.items()}, notes, warnings)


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


def _read_parts(level: Sequence[str], is_last: bool) -> list[str] | None:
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


def _guess_roles(levels: Sequence[Sequence[str]], example: str) -> list[str]:
    """Take one level for classes, and two for domains that share their classes. Ask about anything else."""
    if len(levels) == 1:
        return ["class"]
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
    # character01 or patient01 may be counted afresh in each upper folder.
    stems = {re.sub(r"[\W_]*\d+$", "#", name).lower() for name in above}
    is_counted = len(stems) == 1 and not stems & {"#", "c#", "class#", "label#"}
    if sharing == set(upper) and not is_counted:
        return ["domain", "class"]
    domains = f"; or levels=[domain,class] if {lower[0]} is the same class wherever it is" if sharing else ""
    raise BadInput(
        f"There are two levels of folders, as in {example}. Give levels=[class,class] if "
        f"{upper[0]}/{lower[0]} is a class of its own; levels=[class,subject] if {upper[0]} is the class, "
        f"and {lower[0]} a person or session{domains}."
    )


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
