"""Measure what --tune does to the scores, against the same methods untuned. docs/tuning.md has the table.

Usage: python tests/speed/bench_tuning.py [SCENARIO=DATASET ...]
"""

import sys
from unittest import mock

import benchkit

SPLITS = 5
# By scenario: the data set, the methods, the shots and the targets.
STUDIES = {
    "incremental": ("handwritten", ["multiple", "lda"], [1, 5], 2),
    "multitask": ("landuse21", ["sklearn.svm.SVC[C=[0.1,1,10,100]]"], [5], None),
    "novel-task": ("scene15", ["sklearn.svm.SVC[C=[0.1,1,10,100]]"], [1, 5], 2),
    "holdout": ("scene15", ["slda", "fecam"], [5], None),
    "continual": ("landuse21", ["teen", "slda", "fecam"], [1, 5], None),
    "episodes[episodes=20]": ("landuse21", ["pt-map"], [1, 5], None),
    "domains[target=[1,9]]": ("gas-drift", ["coral"], [1, 5], 3),
}


def measure(scenario, dataset, methods, shots, targets):
    design = {"scenario": scenario, "dataset": dataset, "shots": shots, "targets": targets}
    design |= {"splits": SPLITS, "jobs": 0, "track": False}
    untuned = [method.partition("[")[0] for method in methods]
    runs = [benchkit.compare(untuned, **design), benchkit.compare(methods, tune=True, **design)]
    for name, method in zip(untuned, methods, strict=True):
        for count in shots:
            before, after = (
                read_scores(run, label, count) for run, label in zip(runs, (name, method), strict=True)
            )
            gains = after - before
            print(
                f"| {scenario} | {dataset} | {name} | {count} | {before.mean():.1f} | "
                f"{gains.mean():+.1f} ± {gains.sem():.1f} |",
                flush=True,
            )


def read_scores(results, method, shots):
    trials = results.trials
    rows = (trials.method == method) & (trials.shots == shots) & (trials.metric == trials.metric[0])
    return 100 * trials[rows].groupby("split").value.mean()


if __name__ == "__main__":
    mock.patch(
        "benchkit.reports.folder.encode_figures", return_value={}
    ).start()  # they take most of the time
    for scenario, dataset in [word.rsplit("=", 1) for word in sys.argv[1:]] or [
        (name, "") for name in STUDIES
    ]:
        measure(scenario, dataset or STUDIES[scenario][0], *STUDIES[scenario][1:])
