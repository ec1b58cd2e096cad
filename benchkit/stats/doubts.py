"""Noticing a result that cannot be right."""

from collections import defaultdict

import numpy as np

from benchkit._utils.notices import format_shots_list, join_words
from benchkit.protocols import Shots
from benchkit.results.run import Run, Tally

# Skill is balanced accuracy on a scale from chance, 0, to perfect, 1.
_NO_SKILL, _CLEAR_SKILL = 0.05, 0.3
_MOST_NAMED = 3


def describe_doubts(run: Run) -> str | None:
    cells: dict[tuple[str, Shots], dict[str, list[Tally]]] = defaultdict(lambda: defaultdict(list))
    for tally in run.tallies:
        if tally.trials:
            cells[tally.dataset, tally.shots][tally.method].append(tally)
    faults: dict[tuple[str, str, str], list[Shots]] = defaultdict(list)
    for dataset in run.datasets:
        for shots in dataset.shots:
            totals = {
                method: np.sum([(one.constant, one.skill, one.trials) for one in tallies], axis=0)
                for method, tallies in sorted(cells[dataset.label, shots].items())
            }
            best = max((skill / trials for _, skill, trials in totals.values()), default=0)
            for method, (constant, skill, trials) in totals.items():
                if constant > trials / 2:
                    faults[method, "gave one answer for all test rows", dataset.label].append(shots)
                elif skill / trials < _NO_SKILL and best > _CLEAR_SKILL:
                    faults[
                        method, "is no better than chance, where others are far above it,", dataset.label
                    ].append(shots)
    clauses = [
        f"{method} {fault} on {label} {format_shots_list(shots)}"
        for (method, fault, label), shots in faults.items()
    ]
    if len(clauses) > _MOST_NAMED:
        others = sorted({method for method, _, _ in list(faults)[_MOST_NAMED:]})
        clauses[_MOST_NAMED:] = [f"there is more of the kind from {join_words(others)}"]
    return f"Check this before you rely on the verdict: {'; '.join(clauses)}." if clauses else None
