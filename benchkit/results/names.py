"""The names under which methods and data sets are shown. Their labels stay the keys of all that is stored."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from benchkit._utils.notices import join_words, suggest_name
from benchkit.protocols import BadInput
from benchkit.results.run import Run

Entries = Mapping[str, Iterable[object]]  # by label, the values of the parameters
# Where a label's parameters start, and each of their values.
_BRACKETS = re.compile(r"\[\s*[\w.-]+\s*=")
_VALUE = re.compile(r"""(?<=")[^"]+(?=")|(?<=')[^']+(?=')|(?<=[=,\[(@])\s*[^][(),='"]+""")
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\]\S.*|.*[/\\].*\.[a-z]\w{0,7}|([\w.-]+/)+", re.DOTALL)


@dataclass(frozen=True)
class Names:
    """The names by label. No two methods share a name, nor do two data sets."""

    methods: Mapping[str, str]
    datasets: Mapping[str, str]


def name_run(run: Run, given: Mapping[str, str]) -> Names:
    """Return the names of a run's methods and data sets, with those that the user gave."""
    return Names(*(name_entries(entries, given) for entries in list_entries(run)))


def find_label(typed: str, names: Mapping[str, str], kind: str, hint: str = "") -> str:
    """Return the label that was typed, or that of the name that was, in any case if that is needed."""
    spellings = [*zip(names, names, strict=True), *((name, label) for label, name in names.items())]
    for spelling, label in sorted(spellings, key=lambda pair: pair[0] != typed):
        if spelling.lower() == typed.lower():
            return label
    raise BadInput(
        f"These results have no {kind} '{typed}'.{suggest_name(typed, dict(spellings))} "
        f"They have {join_words(names.values())}.{hint}"
    )


def assign_styles(labels: Sequence[str], earlier: Mapping[str, int]) -> dict[str, int]:
    """Give each method the number of its look in figures: the one that it had, or else the first free one.

    If two had the same, the later in `earlier` keeps it.
    """
    holders = {style: label for label, style in earlier.items() if label in labels}
    kept = {label: style for style, label in holders.items()}
    free = (style for style in itertools.count() if style not in holders)
    return {label: kept[label] if label in kept else next(free) for label in labels}


def list_entries(run: Run) -> list[Entries]:
    """Return the methods, and then the data sets."""
    return [{row.label: row.parameters.values() for row in kind} for kind in (run.methods, run.datasets)]


def name_entries(entries: Entries, given: Mapping[str, str]) -> dict[str, str]:
    """Return the user's names, and for the rest the label with its paths cut short."""
    spans = {label: _find_paths(label, values) for label, values in entries.items()}
    paths = [label[start:end] for label, found in spans.items() for start, end in found]
    # A file called digits must not pass for the built-in set.
    heads = [_get_head(label) for label, found in spans.items() if not found or found[0][0]]
    short = _shorten_paths(paths, heads)
    names = {}
    for label, found in spans.items():
        names[label] = label
        for start, end in reversed(found):
            names[label] = names[label][:start] + short[label[start:end]] + names[label][end:]
    counts = Counter(names.values())  # one file under two spellings
    return {label: given.get(label) or (label if counts[name] > 1 else name) for label, name in names.items()}


def list_paths(run: Run, names: Names) -> dict[str, str]:
    """Return what to show for each path in a run's settings and each label with one, the longest first."""
    values = [value for row in (*run.methods, *run.datasets) for value in row.parameters.values()]
    values += [item for value in values if isinstance(value, list) for item in value]
    values += [*run.unverified, *run.design.set.values()]
    short = _shorten_paths(str(value) for value in values if _is_path(value))
    for kind in (names.methods, names.datasets):
        short |= {label: name for label, name in kind.items() if _find_paths(label, ())}
    return dict(sorted(short.items(), key=lambda item: -len(item[0])))


def _is_path(text: object) -> bool:
    """Tell a path from other text with a slash, such as CIFAR-10/100 or a model's name on a hub."""
    return isinstance(text, str) and "://" not in text and bool(_PATH.fullmatch(text))


def _shorten_paths(paths: Iterable[str], others: Iterable[str] = ()) -> dict[str, str]:
    """Return each path's file name, with as many folders as tell it from the other paths and names."""
    parts = {path: _split_path(path) for path in paths}
    rivals = {*parts.values(), *((name,) for name in others)}

    def shorten(whole: tuple[str, ...]) -> str:
        ends = (whole[-count:] for count in range(1, len(whole)))
        is_unique = (end for end in ends if sum(rival[-len(end) :] == end for rival in rivals) == 1)
        return "/".join(next(is_unique, whole))

    return {path: shorten(whole) or path for path, whole in parts.items()}


def _split_path(path: str) -> tuple[str, ...]:
    pure = PureWindowsPath(path.strip())  # it knows both separators, and results move between systems
    return pure.parts[1:] if pure.anchor else pure.parts


def _get_head(label: str) -> str:
    return _BRACKETS.split(label)[0]


def _find_paths(label: str, values: Iterable[object]) -> list[tuple[int, int]]:
    head = _get_head(label)
    parts = _split_path(head)
    # A relative path to a folder looks like any text with a slash, but the reader got it as a parameter.
    was_read = len(parts) > 1 and any(_split_path(str(value)) == parts for value in values)
    is_whole = was_read or (_is_path(head) and not re.search(r"""@[~./]|\(.*=['"]""", head))
    found = _VALUE.finditer(label, len(head) if is_whole else 0)
    spans = [match.span() for match in found if _is_path(match.group().strip())]
    return [(0, len(head)), *spans] if is_whole else spans


def revise_names(
    stored: Mapping[str, str],
    asked: Mapping[str, str],
    kinds: Sequence[Entries],
    on_unknown: Callable[[str], None] | None = None,
) -> dict[str, str]:
    """Return the user's names by label. An empty name takes the stored one back.

    An unknown method or data set is rejected, unless `on_unknown` takes the message.
    """
    names = {label: name for label, name in stored.items() if any(label in entries for entries in kinds)}
    for typed, name in asked.items():
        if labels := _match_entries(typed, kinds, stored):
            names |= dict.fromkeys(labels, name)
            continue
        known = [shown for entries in kinds for shown in name_entries(entries, stored).values()]
        message = (
            f"There is no method or data set '{typed}' to rename.{suggest_name(typed, known)} "
            f"There are {join_words(known)}."
        )
        if on_unknown is None:
            raise BadInput(message)
        on_unknown(message)
    for entries in kinds:
        holders: dict[str, str] = {}
        for label, name in name_entries(entries, names).items():
            other = holders.setdefault(" ".join(name.split()), label)
            if other != label and (label in names or other in names):
                raise BadInput(
                    f"{other} and {label} would both be shown as '{name}'. "
                    "Give one of them another name with --rename."
                )
    return {label: name for label, name in names.items() if name}


def _match_entries(typed: str, kinds: Sequence[Entries], stored: Mapping[str, str]) -> list[str]:
    """Find entries by label, else by the name shown, else by the end of a path, else in any case."""
    spellings = [
        (label, shown[label], short)
        for entries in kinds
        for shown in [name_entries(entries, stored)]
        for label, short in name_entries(entries, {}).items()
    ]
    cut = name_entries({typed: ()}, {})[typed]
    ways: list[Callable[[str, str, str], bool]] = [
        lambda label, shown, short: typed == label,
        lambda label, shown, short: typed in (shown, short),
        lambda label, shown, short: label != short and label.replace("\\", "/").endswith(f"/{typed}"),
        lambda label, shown, short: label != short == cut,
        lambda *texts: typed.lower() in map(str.lower, texts),
    ]
    for matches in ways:
        labels = list(dict.fromkeys(texts[0] for texts in spellings if matches(*texts)))
        if len(labels) > 1:
            raise BadInput(f"'{typed}' could be {join_words(labels, 'or')}. Give --rename the one in full.")
        if labels:
            return labels
    return []
