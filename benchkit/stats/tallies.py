"""Adding up what the trials showed besides their scores."""

import json
from collections import Counter, defaultdict

import numpy as np

from benchkit._utils.notices import count_noun, join_words
from benchkit.results.analysis import Chosen, ChosenValue, Failure, Hardest
from benchkit.results.run import Run

_HARDEST = 10
_MOST_WARNINGS = 10


def count_choices(run: Run) -> list[Chosen]:
    counts: dict[tuple[str, str, str], Counter[tuple[str, bool]]] = defaultdict(Counter)
    for tally in run.tallies:
        for one in tally.choices:
            counts[tally.dataset, tally.method, one.parameter][json.dumps(one.value), one.at_edge] += (
                one.trials
            )
    return [
        Chosen(
            *where,
            [
                ChosenValue(json.loads(value), trials, at_edge)
                for (value, at_edge), trials in sorted(values.items(), key=lambda item: (-item[1], item[0]))
            ],
        )
        for where, values in sorted(counts.items())
    ]


def find_hardest(run: Run) -> list[Hardest]:
    """The classes or tasks with the lowest recall over all methods, at the fewest shots."""
    found = []
    for dataset in run.datasets:
        totals: dict[str, dict[str, list[tuple[float, int]]]] = defaultdict(lambda: defaultdict(list))
        for tally in run.tallies:
            if (tally.dataset, tally.shots) == (dataset.label, dataset.shots[0]):
                for name, total in tally.recalls.items():
                    totals[name][tally.method].append(total)
        recalls = {
            name: {
                method: round(float(np.divide(*np.sum(sums, axis=0))), 9)
                for method, sums in sorted(methods.items())
            }
            for name, methods in totals.items()
        }
        hardest = sorted(recalls, key=lambda name: (np.mean(list(recalls[name].values())), name))[:_HARDEST]
        found += [Hardest(dataset.label, dataset.shots[0], name, recalls[name]) for name in hardest]
    return found


def count_failures(run: Run) -> list[Failure]:
    messages: dict[tuple[str, str, str], dict[tuple[object, ...], str]] = defaultdict(dict)
    if (failed := run.table["status"] != "ok").any():
        for row in run.table[failed].itertuples():
            messages[row.dataset, row.method, row.status][row.split, row.target, row.shots] = row.message
    return [
        Failure(*where, len(trials), min(trials.values(), key=lambda text: text.startswith("Not run")))
        for where, trials in messages.items()
    ]


def list_warnings(run: Run) -> list[str]:
    warnings = [
        f"The metric {name} failed, and has no value there: {why}" for name, why in run.broken_metrics.items()
    ]
    unscored = {tally.method for tally in run.tallies if tally.unscored}
    if unscored:
        warnings.append(
            f"No decision_function or predict_proba came from {join_words(sorted(unscored))}, "
            "so metrics that need scores have no value."
        )
    counts: Counter[tuple[str, str, str]] = Counter()
    for tally in run.tallies:
        counts.update(
            {(tally.dataset, tally.method, text): trials for text, trials in tally.warnings.items()}
        )
    warnings += [
        f"{method} warned in {count_noun(trials, 'trial')} on {dataset}: {text}"
        for (dataset, method, text), trials in sorted(counts.items(), key=lambda item: (-item[1], item[0]))[
            :_MOST_WARNINGS
        ]
    ]
    return list(dict.fromkeys([*run.input_warnings, *warnings]))
