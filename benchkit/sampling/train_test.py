"""Train/test splits, which keep subjects and copies whole, and advice for a design that does not fit."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun
from benchkit.protocols import BadInput, Data, Label, Shots, Split
from benchkit.sampling.draws import drop_copies, make_rng, number_items

Classes = Mapping[Label, NDArray]
Pools = Classes | Mapping[Label, tuple[NDArray, NDArray]]
_TEST_SHARE = 1 / 5
_ATTEMPTS = 20
_TINY = 4  # times smaller than the median class
_MOST_LISTED = 200
_NOT_SUBJECTS = "If one subject may be on both sides, give the file ignore= with that column's name."


def require_rows(pools: Pools, scenario: str, shots: Sequence[Shots], **parts: int) -> None:
    """Reject a design that the smallest class cannot fill, and offer one that it can.

    Parameters
    ----------
    pools : dict
        From `shuffle_classes` or `shuffle_tasks`.
    scenario : str
        As the user would type it.
    shots : sequence of int
    **parts : int
        The rows that each class gives besides its shots, by the scenario's parameter, as in ``test=30``.
    """
    name, size = min(((name, len(rows)) for name, rows in _name_pools(pools)), key=lambda item: item[1])
    most = _count_most(shots)
    needed = most + sum(parts.values())
    if size >= needed:
        return
    uses = " + ".join([f"{most} training", *(f"{rows} {part}" for part, rows in parts.items())])
    problem = f"{name} has {count_noun(size, 'row')}, and the design needs {needed} ({uses})."
    if advice := _advise_without_tiny(pools, scenario, shots, parts):
        raise BadInput(f"{problem} {advice}")
    if size <= len(parts):
        raise BadInput(f"{problem} No design fits so few: add rows, or leave it out with --classes.")
    offer = _shrink_design(size, scenario, shots, parts)
    raise BadInput(f"{problem} This fits: {offer}. Or choose larger classes with --classes.")


def _shrink_design(size: int, scenario: str, shots: Sequence[Shots], parts: Mapping[str, int]) -> str:
    """Spell a design that classes of this size can fill."""
    most = _count_most(shots)
    if size < (needed := most + sum(parts.values())):
        shots = _lower_shots(shots, min(max(1, size * most // needed), size - len(parts)))
        share = (size - _count_most(shots)) // max(len(parts), 1)
        parts = {part: min(rows, share) for part, rows in parts.items()}
    return _spell_design(scenario, shots, parts)


def _advise_without_tiny(
    pools: Pools, scenario: str, shots: Sequence[Shots], parts: Mapping[str, int]
) -> str:
    """Offer a design on the other classes, if a few are so tiny that they would shrink all test sets."""
    sizes = {label: len(rows) for label, rows in pools.items() if not isinstance(rows, tuple)}
    least = np.median(list(sizes.values()) or [0]) / _TINY
    large = {str(label): size for label, size in sizes.items() if size > least}
    if not parts or not 3 <= len(large) < len(sizes) or min(large.values()) <= len(parts):
        return ""
    tiniest = min(sizes.values())
    few: Sequence[Shots] = [tiniest] if tiniest < _count_most(shots) else shots
    names = shlex.quote(",".join(large)) if len(large) <= _MOST_LISTED else "and all their names"
    return (
        f"So few rows can test nothing. Compare on the {len(large)} larger classes, "
        f"which can play the new one: "
        f"{_shrink_design(min(large.values()), scenario, few, parts)} --classes {names}. "
        "Then `benchkit fit` the best method on them, and teach it the rest with `benchkit update`."
    )


def hold_out(data: Data, split: Split, pools: Pools, scenario: str, **parts: int) -> NDArray | None:
    """Choose whole subjects to test on: about a fifth of them, and more if the design needs their rows.

    A design that the rows or the subjects cannot fill is rejected, as by `require_rows`.

    Parameters
    ----------
    data : Data
    split : Split
    pools, scenario, **parts
        As for `require_rows`. The last part is the one that is tested; without any, one row is enough.

    Returns
    -------
    ndarray of bool, or None
        The rows of those subjects, for `cut_rows`. None if the data has no subjects.
    """
    if "subject" not in data.columns:
        require_rows(pools, scenario, split.shots, **parts)
        return None
    subjects, codes = np.unique(data.columns["subject"], return_inverse=True)
    names, rows = zip(*_name_pools(pools), strict=True)
    counts = np.array([np.bincount(codes[pool], minlength=len(subjects)) for pool in rows]).T

    def search(split: Split, shots: Sequence[Shots], parts: Mapping[str, int]) -> NDArray | None:
        *learnt, tested = parts.values() or [1]
        return _search_subjects(counts, max(_count_most(shots), 1) + sum(learnt), tested, split)

    # The first split was drawn before any fitting, so its choice is there for a later one that finds none.
    first = replace(split, number=0)
    for attempt in dict.fromkeys([split, first]):
        if (held := search(attempt, split.shots, parts)) is not None:
            return held[codes]
    spread = np.count_nonzero(counts, axis=0)
    problem = (
        f"the subjects are too few for the design, which keeps each on one side of the test: "
        f"{names[spread.argmin()]} has {count_noun(int(spread.min()), 'subject')}."
    )
    most = _count_most(split.shots)
    for share in np.geomspace(0.9, 1 / max(most, 1, *parts.values()), 24):
        shots = _lower_shots(split.shots, max(1, int(most * share)))
        smaller = {part: max(1, int(size * share)) for part, size in parts.items()}
        if search(first, shots, smaller) is not None:
            offer = _spell_design(scenario, shots, smaller)
            raise BadInput(f"{problem} This fits: {offer}. {_NOT_SUBJECTS}")
    raise BadInput(f"{problem} No design fits: add subjects, or leave it out with --classes. {_NOT_SUBJECTS}")


def cut_rows(rows: NDArray, held: NDArray | None, test: int) -> tuple[NDArray, NDArray]:
    """Cut a class's rows in two, keeping their order.

    Parameters
    ----------
    rows : ndarray
    held : ndarray of bool, or None
        From `hold_out`.
    test : int
        The most test rows.

    Returns
    -------
    learning, testing : ndarray
    """
    return (rows[test:], rows[:test]) if held is None else (rows[~held[rows]], rows[held[rows]][:test])


def divide_classes(data: Data, split: Split, classes: Classes, scenario: str) -> tuple[Classes, Classes]:
    """Test on the official part, else on held-out subjects, else on a fifth of each class.

    Outside an official part, an item's other copies go to the side of its first, after all distinct items.

    Parameters
    ----------
    data : Data
    split : Split
    classes, scenario
        As for `require_rows`.

    Returns
    -------
    learning, testing : dict of label to ndarray
        With an official part, a class may have no rows on one side.
    """
    held = None
    if tested := _find_tested_part(data, np.concatenate(list(classes.values()))):
        part = data.columns["part"]
        cuts = [(rows[part[rows] == "train"], rows[part[rows] == tested]) for rows in classes.values()]
    elif "subject" in data.columns:
        distinct = drop_copies(data, classes)
        held = hold_out(data, split, distinct, scenario)
        cuts = [cut_rows(rows, held, len(rows)) for rows in distinct.values()]
    else:
        cuts = [
            cut_rows(rows, None, max(round(len(rows) * _TEST_SHARE), int(len(rows) > 1)))
            for rows in drop_copies(data, classes).values()
        ]
    learning, testing = (dict(zip(classes, side, strict=True)) for side in zip(*cuts, strict=True))
    if not any(map(len, testing.values())):
        raise BadInput("no class has a second row to test on. Check that the label is the right column.")
    label = min(learning, key=lambda label: len(learning[label]))
    size, most = len(learning[label]), max(shots if shots != "all" else 0 for shots in split.shots)
    if size < most:
        offer = f"This fits: {_spell_design(scenario, _lower_shots(split.shots, size), {})}. Or leave"
        raise BadInput(
            f"class '{label}' has {count_noun(size, 'row')} besides its test rows, and --shots asks for "
            f"{most}. {offer if size else 'Leave'} it out with --classes."
        )
    if tested or "copy" not in data.columns:
        return learning, testing
    return (
        _add_copies(data, learning, classes, None if held is None else ~held),
        _add_copies(data, testing, classes, held),
    )


def _add_copies(data: Data, side: Classes, classes: Classes, is_allowed: NDArray | None) -> Classes:
    """Append the copies of a side's rows, but for those whose subject is on the other side."""
    items, firsts = data.columns["copy"], np.concatenate(list(side.values()))
    is_added = np.isin(items, items[firsts]) & (True if is_allowed is None else is_allowed)
    is_added[firsts] = False
    return {label: np.r_[side[label], rows[is_added[rows]]] for label, rows in classes.items()}


def is_apart(data: Data, rows: NDArray, tested: NDArray) -> NDArray:
    """Tell which rows may be learnt from: no tested row, no copy of one, and no row of a tested subject.

    Parameters
    ----------
    data : Data
    rows, tested : ndarray
        Row numbers.

    Returns
    -------
    ndarray of bool
        For each of `rows`.
    """
    keys = [number_items(data), *([data.columns["subject"]] if "subject" in data.columns else [])]
    return ~np.any([np.isin(key[rows], key[tested]) for key in keys], axis=0)


def describe_division(data: Data) -> str:
    """Say which rows `divide_classes` tests on.

    Parameters
    ----------
    data : Data

    Returns
    -------
    str
    """
    if tested := _find_tested_part(data, slice(None)):
        unused = ", and the val part is unused" if tested == "test" and "val" in data.columns["part"] else ""
        return f"The test rows are the official {tested} part{unused}."
    if "subject" in data.columns:
        return "The test rows are those of held-out subjects, about a fifth of them."
    return "The test rows are a fifth of each class."


def _find_tested_part(data: Data, rows: NDArray | slice) -> str | None:
    parts = set(np.unique(data.columns["part"][rows]).tolist()) if "part" in data.columns else set()
    return next((name for name in ("test", "val") if {"train", name} <= parts), None)


def _name_pools(pools: Pools) -> Iterator[tuple[str, NDArray]]:
    for label, pool in pools.items():
        if isinstance(pool, tuple):
            yield f"the positive side of task '{label}'", pool[0]
            yield f"the negative side of task '{label}'", pool[1]
        else:
            yield f"class '{label}'", pool


def _search_subjects(counts: NDArray, learnt: int, tested: int, split: Split) -> NDArray | None:
    """Return test subjects that leave each pool enough rows on both sides. `counts` is subjects by pools."""
    random, present = make_rng(split, "subjects"), np.flatnonzero(counts.any(axis=1))
    for attempt in range(_ATTEMPTS):
        # Subjects who fill no need may use up what a pool can spare, so later attempts pass them by.
        wanted = math.ceil(len(present) * _TEST_SHARE) if attempt < _ATTEMPTS / 2 else 0
        held = np.zeros(len(counts), bool)
        spare, lacking = counts.sum(axis=0) - learnt, np.full(counts.shape[1], tested)
        for subject in random.permutation(present):
            rows = counts[subject]
            if (rows <= spare).all() and (wanted > 0 or rows[lacking > 0].any()):
                held[subject], spare, lacking, wanted = True, spare - rows, lacking - rows, wanted - 1
                if wanted <= 0 and (lacking <= 0).all():
                    break
        if (lacking <= 0).all():
            return held
    return None


def _count_most(shots: Sequence[Shots]) -> int:
    return max(1 if value == "all" else value for value in shots)


def _lower_shots(shots: Sequence[Shots], most: int) -> list[Shots]:
    return [value for value in shots if value == "all" or value <= most] or [most]


def _spell_design(scenario: str, shots: Sequence[Shots], parts: Mapping[str, int]) -> str:
    if bracket := ",".join(f"{part}={rows}" for part, rows in parts.items()):
        scenario = f"{scenario[:-1]},{bracket}]" if scenario.endswith("]") else f"{scenario}[{bracket}]"
    return f"--scenario '{scenario}' --shots {','.join(map(str, shots))}"
