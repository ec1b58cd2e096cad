"""The names under which methods and data sets are shown. Their labels stay the keys of all that is stored."""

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
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\]\S.*|.*[/\\].*\.[a-z]\w{0,7}", re.DOTALL)


@dataclass(frozen=True)
class Names:
    """By label. No two methods share a name, nor do two data sets."""

    methods: Mapping[str, str]
    datasets: Mapping[str, str]


def name_run(run: Run, given: Mapping[str, str]) -> Names:
    return Names(*(name_entries(entries, given) for entries in list_entries(run)))


def list_entries(run: Run) -> list[Entries]:
    """The methods, then the data sets."""
    return [{one.label: one.parameters.values() for one in kind} for kind in (run.methods, run.datasets)]


def name_entries(entries: Entries, given: Mapping[str, str]) -> dict[str, str]:
    """The user's names, and for the rest the label with its paths cut short."""
    spans = {label: _find_paths(label, values) for label, values in entries.items()}
    paths = [label[start:end] for label, own in spans.items() for start, end in own]
    # A file called digits must not pass for the built-in set.
    short = shorten_paths(paths, [_get_head(label) for label, own in spans.items() if not own or own[0][0]])
    names = {}
    for label, own in spans.items():
        names[label] = label
        for start, end in reversed(own):
            names[label] = names[label][:start] + short[label[start:end]] + names[label][end:]
    counts = Counter(names.values())  # one file under two spellings
    return {label: given.get(label) or (label if counts[name] > 1 else name) for label, name in names.items()}


def is_path(text: object) -> bool:
    """Not CIFAR-10/100, nor a model's name on a hub."""
    return isinstance(text, str) and "://" not in text and bool(_PATH.fullmatch(text))


def shorten_paths(paths: Iterable[str], others: Iterable[str] = ()) -> dict[str, str]:
    """Each path's file name, with as many of its folders as tell it from the other paths and names."""
    parts = {path: _split_path(path) for path in paths}
    rivals = {*parts.values(), *((name,) for name in others)}

    def shorten(own: tuple[str, ...]) -> str:
        ends = (own[-count:] for count in range(1, len(own)))
        is_unique = (end for end in ends if sum(rival[-len(end) :] == end for rival in rivals) == 1)
        return "/".join(next(is_unique, own))

    return {path: shorten(own) or path for path, own in parts.items()}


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
    is_whole = was_read or (is_path(head) and not re.search(r"""@[~./]|\(.*=['"]""", head))
    found = _VALUE.finditer(label, len(head) if is_whole else 0)
    return [(0, len(head))] * is_whole + [one.span() for one in found if is_path(one.group().strip())]


def revise_names(
    stored: Mapping[str, str],
    asked: Mapping[str, str],
    kinds: Sequence[Entries],
    on_unknown: Callable[[str], None] | None = None,
) -> dict[str, str]:
    """The user's names by label. An empty one is taken back. An unknown entry is refused, or else told of."""
    names = {label: name for label, name in stored.items() if any(label in entries for entries in kinds)}
    for typed, name in asked.items():
        if labels := _match_entries(typed, kinds, stored):
            names |= dict.fromkeys(labels, name)
            continue
        known = [shown for entries in kinds for shown in name_entries(entries, stored).values()]
        fault = (
            f"There is no method or data set '{typed}' to rename.{suggest_name(typed, known)} "
            f"There are {join_words(known)}."
        )
        if on_unknown is None:
            raise BadInput(fault)
        on_unknown(fault)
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
    """By label, else by the name shown, else by the end of a path, else in any case."""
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
        lambda *own: typed.lower() in map(str.lower, own),
    ]
    for matches in ways:
        labels = list(dict.fromkeys(own[0] for own in spellings if matches(*own)))
        if len(labels) > 1:
            raise BadInput(f"'{typed}' could be {join_words(labels, 'or')}. Give --rename the one in full.")
        if labels:
            return labels
    return []
