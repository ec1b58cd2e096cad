"""What a run showed besides its scores: chosen values, hard classes, failures, warnings and sanity checks."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchkit._utils.notices import count_noun, format_shots_list, join_words
from benchkit.protocols import Shots
from benchkit.results.analysis import Chosen, ChosenValue, Failure, Hardest, Headline, Score
from benchkit.results.measurements import pool_measurements
from benchkit.results.question import Question
from benchkit.results.run import Run
from benchkit.stats.paired import decide_metric
from benchkit.stats.samples import Samples

_HARDEST = 10
_MOST_WARNINGS = 10
_MOST_NAMED = 3
# Skill is balanced accuracy on a scale from chance, 0, to perfect, 1.
_NO_SKILL, _CLEAR_SKILL = 0.05, 0.3
# A score is near the majority's share if it is within 5 points, and removes under a quarter of its errors.
_NEAR_POINTS, _NEAR_ERRORS = 0.05, 0.25


def _pool(run: Run, by: str, keys: list[str]) -> dict[tuple, tuple[float, int]]:
    table = run.measurements
    return pool_measurements(table[table["by"] == by], keys) if len(table) else {}


def count_choices(run: Run) -> list[Chosen]:
    """Count the trials in which each hyperparameter took each value."""
    found: dict[tuple[str, str, str], list[tuple[int, str, bool]]] = defaultdict(list)
    for (*where, value), (at_edge, trials) in _pool(
        run, "choice", ["dataset", "method", "metric", "key"]
    ).items():
        edge = round(at_edge * trials)
        found[tuple(where)] += [(-trials + edge, value, False), (-edge, value, True)]
    return [
        Chosen(
            *where,
            [ChosenValue(json.loads(value), -count, edge) for count, value, edge in sorted(values) if count],
        )
        for where, values in sorted(found.items())
    ]


def find_hardest(run: Run) -> list[Hardest]:
    """Return the classes or tasks with the lowest recall over all methods, at the fewest shots."""
    recalls: dict[tuple[str, Shots], dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for (label, shots, name, method), (mean, _) in _pool(
        run, "class", ["dataset", "shots", "key", "method"]
    ).items():
        recalls[label, shots][name][method] = round(mean, 9)
    found = []
    for dataset in run.datasets:
        by_name = {
            name: dict(sorted(row.items())) for name, row in recalls[dataset.label, dataset.shots[0]].items()
        }
        hardest = sorted((np.mean(list(row.values())), name) for name, row in by_name.items())[:_HARDEST]
        found += [Hardest(dataset.label, dataset.shots[0], name, by_name[name]) for _, name in hardest]
    return found


def count_failures(run: Run) -> list[Failure]:
    """Count each method's failed trials by status, with the first message as an example."""
    messages: dict[tuple[str, str, str], dict[tuple[object, ...], str]] = defaultdict(dict)
    if (failed := run.table["status"] != "ok").any():
        for row in run.table[failed].itertuples():
            messages[row.dataset, row.method, row.status][row.split, row.target, row.shots] = row.message
    return [Failure(*where, len(trials), next(iter(trials.values()))) for where, trials in messages.items()]


def list_warnings(run: Run) -> list[str]:
    """Return the warnings about the input, the metrics and the fits."""
    warnings = [
        f"The metric {name} failed, and has no value there: {why}" for name, why in run.broken_metrics.items()
    ]
    if unscored := {
        method for metric, method in _pool(run, "trial", ["metric", "method"]) if metric == "unscored"
    }:
        warnings.append(
            f"No decision_function or predict_proba came from {join_words(sorted(unscored))}, "
            "so metrics that need scores have no value."
        )
    counts = sorted(
        (-trials, *key) for key, (_, trials) in _pool(run, "warning", ["dataset", "method", "key"]).items()
    )
    warnings += [
        f"{method} warned in {count_noun(-trials, 'trial')} on {dataset}: {text}"
        for trials, dataset, method, text in counts[:_MOST_WARNINGS]
    ]
    return list(dict.fromkeys([*run.input_warnings, *warnings]))


def check_sanity(run: Run) -> str | None:
    """Return a warning of methods that predict only one label, or are at chance where others are not."""
    means = {
        key: mean for key, (mean, _) in _pool(run, "trial", ["dataset", "shots", "method", "metric"]).items()
    }
    signs: dict[tuple[str, str, str], list[Shots]] = defaultdict(list)
    for dataset in run.datasets:
        for shots in dataset.shots:
            cell = (dataset.label, shots)
            skills = {
                name: means[*cell, name, "skill"]
                for name in sorted(run.labels)
                if (*cell, name, "skill") in means
            }
            for method, skill in skills.items():
                if means[*cell, method, "constant"] > 0.5:
                    signs[method, "gave one answer for all test rows", dataset.label].append(shots)
                elif skill < _NO_SKILL and max(skills.values()) > _CLEAR_SKILL:
                    signs[
                        method, "is no better than chance, where others are far above it,", dataset.label
                    ].append(shots)
    clauses = [
        f"{method} {sign} on {label} {format_shots_list(shots)}"
        for (method, sign, label), shots in signs.items()
    ]
    if len(clauses) > _MOST_NAMED:
        others = sorted({method for method, _, _ in list(signs)[_MOST_NAMED:]})
        clauses[_MOST_NAMED:] = [f"there is more of the kind from {join_words(others)}"]
    return f"Check this before you rely on the verdict: {'; '.join(clauses)}." if clauses else None


def find_reversals(
    run: Run, question: Question, samples: Samples, overall: Sequence[Headline]
) -> list[Headline]:
    """Return the tests by balanced accuracy whose winner is not that of a decided test by accuracy."""
    balanced = [name for name, record in run.metrics.items() if record.role == "balanced"][:1]
    datasets = [
        dataset
        for dataset in run.datasets
        if run.metrics[dataset.tested[0]].role == "accuracy" and set(balanced) & set(dataset.metrics)
    ]
    decided = {
        (test.dataset, test.a, test.b): test.decision
        for dataset in datasets
        for test in overall
        if (test.dataset, test.metric) == (dataset.label, dataset.tested[0]) and test.decision != "undecided"
    }
    if not decided:
        return []
    tests = [test for test in overall if test.metric in balanced]
    if not all(balanced[0] in dataset.tested for dataset in datasets):
        asked = replace(run, datasets=[replace(dataset, tested=balanced) for dataset in datasets])
        tests = decide_metric(asked, question, balanced[0], samples)[1]
    return [
        test
        for test in tests
        if test.decision in ("better", "worse")
        and decided.get((test.dataset, test.a, test.b), test.decision) != test.decision
    ]


def find_majorities(run: Run, scores: Sequence[Score]) -> dict[str, float]:
    """Return the commonest class's share of the test rows, where the best accuracy is not far above it."""
    means, found = _pool(run, "trial", ["dataset", "metric"]), {}
    for dataset in run.datasets:
        where = (dataset.label, dataset.tested[0])
        if (dataset.label, "majority") in means and run.metrics[where[1]].role == "accuracy":
            share = means[dataset.label, "majority"][0]
            best = max(score.mean or 0 for score in scores if (score.dataset, score.metric) == where)
            if best <= share + min(_NEAR_POINTS, _NEAR_ERRORS * (1 - share)):
                found[dataset.label] = round(share, 9)
    return found
