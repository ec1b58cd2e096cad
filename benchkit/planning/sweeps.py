"""With --tune, a sweep or a method's own space becomes one entry. Without it, a sweep gets a warning."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from benchkit._utils.notices import count_noun
from benchkit.fitting.classifiers.adapter import EstimatorMethod, is_estimator
from benchkit.planning.entry import Entry, Settings
from benchkit.protocols import BadInput
from benchkit.registry.info import MethodInfo
from benchkit.registry.parameters import combine_values, match_key, parse_literal

_UNEQUAL = 4  # times as many candidates


def fold_sweep(item: object, build: Callable[[Settings], list[Entry]]) -> Entry:
    """`build` gives the item's entries under further settings."""
    entries = build({})
    label = entries[0].sweep or entries[0].label
    if len(entries) == 1:
        space = _read_space(item, entries[0])
        entries = [build(values)[0] for values in combine_values(space)]
    given = [{key: parse_literal(value) for key, value in one.given.items()} for one in entries]
    varied = [key for key in given[0] if len({repr(own[key]) for own in given}) > 1]
    candidates = {
        repr(values): replace(one, given=values)
        for one, own in zip(entries, given, strict=True)
        if (values := {key: own[key] for key in varied})
    }
    tuned = replace(entries[0], label=label, sweep="", candidates=list(candidates.values()))
    return replace(tuned, parameters={**tuned.parameters, **tuned.space})


def _read_space(item: object, entry: Entry) -> dict[str, Sequence[object]]:
    """What the method declares, less the parameters that the user has set."""
    owner: Any = entry.method.estimator if isinstance(entry.method, EstimatorMethod) else entry.method
    owner = item if is_estimator(item) and not isinstance(item, type) else owner  # a clone has lost it
    space = MethodInfo.of(owner).space
    if "space" in entry.parameters:  # a parameter of that name is the method's own affair
        return {}
    if not isinstance(space, Mapping) or not all(
        isinstance(values, list | tuple | range | np.ndarray) and len(values) for values in space.values()
    ):
        raise BadInput(f"The space of {entry.label} must list values by parameter, as {{'C': [0.1, 1, 10]}}.")
    known = owner.get_params() if is_estimator(owner) else entry.parameters
    if strange := [key for key in space if key not in known]:
        raise BadInput(f"The space of {entry.label} has '{strange[0]}', which is none of its parameters.")
    return {
        key: values.tolist() if isinstance(values, np.ndarray) else values
        for key, values in space.items()
        if match_key(key, entry.given) is None
    }


def warn_of_unfairness(entries: Sequence[Entry], is_tuned: bool) -> Iterator[str]:
    for text, count in Counter(one.sweep for one in entries if one.sweep).items():
        yield (
            f"{text} is a sweep of {count} entries. Its best entry was picked on the test rows, so that "
            "score is too high. `compare --tune` makes it one method, which chooses from its training rows."
        )
    if not is_tuned:
        return
    fewest, *_, most = sorted([*entries, entries[0]], key=lambda one: len(one.candidates))
    if not most.candidates:
        yield "--tune changes nothing: no method has a space. List values, as in name[C=[0.1,1,10]]."
    elif len(most.candidates) >= _UNEQUAL * max(len(fewest.candidates), 1):
        own = count_noun(len(fewest.candidates), "candidate") if fewest.candidates else "nothing to tune"
        yield (
            f"The budgets are very unequal: {most.label} has {len(most.candidates)} candidates, and "
            f"{fewest.label} has {own}. If it has parameters that matter, list values for them."
        )
