"""From the paths of images to their classes, parts and domains."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common.rows import PARTS
from benchkit_datasets.images.files import Parts

_LAYOUTS = "Give a folder with a subfolder per class, as in photos/cat/1.jpg and photos/dog/1.jpg."


@dataclass(frozen=True)
class Layout:
    labels: list[str]
    columns: dict[str, list[str]]
    warnings: list[str]


def read_layout(files: Sequence[Parts], folders: Sequence[Parts]) -> Layout:
    """Read classes, parts and domains from the images' paths. `folders` includes the empty ones."""
    _require_one_depth(files)
    levels = list(zip(*(parts[:-1] for parts in files), strict=True))
    # A folder that all images share, such as a zip's top one, says nothing of them.
    levels = [level for level in levels[:-1] if len(set(level)) > 1] + levels[-1:]
    columns = {}
    for place, level in enumerate(levels):
        if parts := _read_parts(level, is_last=place == len(levels) - 1):
            columns["part"] = parts
            del levels[place]
            break
    if not levels or len(set(levels[-1])) < 2:
        raise BadInput(f"The images, such as {'/'.join(files[0])}, are not sorted into classes. {_LAYOUTS}")
    *above, labels = levels
    if len(above) > 1:
        raise BadInput(
            f"The images, such as {'/'.join(files[0])}, lie too deep. Above the classes there may be one "
            "level of domains, and one of train, val and test. Give one of its subfolders."
        )
    if above:
        _require_shared_classes(above[0], labels)
        columns["domain"] = list(above[0])
    warnings = _describe_empty(files, folders)
    for role, values in columns.items():
        warnings += _describe_absent(role, values, labels)
    return Layout(list(labels), columns, warnings)


def _require_one_depth(files: Sequence[Parts]) -> None:
    usual = Counter(map(len, files)).most_common(1)[0][0]
    if odd := ["/".join(parts) for parts in files if len(parts) != usual]:
        example = next("/".join(parts) for parts in files if len(parts) == usual)
        raise BadInput(
            f"The images lie at different depths: most as {example} does, "
            f"but not {join_words(odd, most=5)}. "
            f"Move those, or leave them out by path or pattern, as in ignore=['{odd[0]}']."
        )


def _read_parts(level: Sequence[str], is_last: bool) -> list[str] | None:
    """Return each image's part, if this level holds parts. At the last level, `train` may be a class."""
    found = {}
    for name in sorted(set(level)):
        words = [name.lower()] if is_last else re.findall("[a-z]+", name.lower())
        if len(meant := {PARTS[word] for word in words if word in PARTS}) == 1:
            found[name] = meant.pop()
    others = sorted(set(level) - set(found))
    if found and others and not is_last:
        raise BadInput(
            f"Beside {join_words(found, most=5)} there is {join_words(others, most=5)}, which is not "
            f"train, val or test. Rename it, or leave it out with ignore=['{others[0]}']."
        )
    return None if others else [found[name] for name in level]


def _require_shared_classes(domains: Sequence[str], labels: Sequence[str]) -> None:
    domains_of = defaultdict(set)
    for domain, label in zip(domains, labels, strict=True):
        domains_of[label].add(domain)
    sharing = {domain for found in domains_of.values() if len(found) > 1 for domain in found}
    if alone := sorted(set(domains) - sharing):
        raise BadInput(
            f"There are two levels of folders, but the upper ones are no domains: no class in "
            f"{join_words(alone, most=5)} is in another of them. Move the classes' folders side by side, "
            "or give one of the upper folders."
        )


def _describe_empty(files: Sequence[Parts], folders: Sequence[Parts]) -> list[str]:
    filled = {parts[:-1] for parts in files}
    parents = {parts[:-1] for parts in filled}
    empty = sorted("/".join(parts) for parts in set(folders) - filled if parts and parts[:-1] in parents)
    return [f"Left out for lack of images: {join_words(empty, most=5)}."] if empty else []


def _describe_absent(role: str, values: Sequence[str], labels: Sequence[str]) -> list[str]:
    present, classes = set(zip(values, labels, strict=True)), sorted(set(labels))
    return [
        f"The {role} {value} lacks {count_noun(len(absent), 'class')}: {join_words(absent, most=5)}."
        for value in sorted(set(values))
        if (absent := [label for label in classes if (value, label) not in present])
    ]
