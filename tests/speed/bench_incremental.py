"""The N to N+1 methods against plain NumPy and scikit-learn, on one thread.

python tests/speed/bench_incremental.py [digits|caltech256]
"""

import runpy
import sys
import tempfile
import timeit
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import benchkit
from benchkit_incremental import LSSVM, Multiple

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain_numpy.py"))))
SHAPES = {"digits": (10, 64), "caltech256": (19, 405)}  # classes and features


def seconds(work, repeats):
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def report(work, against, ours, theirs, target):
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{work} | {against} | {1000 * ours:.1f} ms | {1000 * theirs:.1f} ms | "
        f"{theirs / ours:.1f} times as fast | target {target}: {verdict}"
    )


def one_fit():
    data = plain.digits(0)
    old, few = plain.labelled(data[:-1, :30]), plain.labelled(data[:, 30:50])
    source = LSSVM().fit(*old)
    W, _ = plain.lssvm(old[0], plain.signs(old[1], 9), source.C_)
    # The two must be doing the same work.
    np.testing.assert_allclose(
        Multiple(source).fit(*few).beta_, plain.multiple(*few, W, source.C_)[2], atol=0.05
    )
    ours, theirs = (
        seconds(lambda: Multiple(source).fit(*few), 101),
        seconds(lambda: plain.multiple(*few, W, source.C_), 7),
    )
    report("one MULTIpLE fit, 200 rows, 9 sources", "Algorithm 1 in NumPy", ours, theirs, 25)


def choosing_C():
    old = plain.labelled(plain.digits(0)[:-1, :30])
    search = GridSearchCV(RidgeClassifier(), {"alpha": 10.0 ** -np.arange(-5, 9)}, cv=5)
    ours, theirs = seconds(lambda: LSSVM().fit(*old), 51), seconds(lambda: search.fit(*old), 5)
    report("choosing C, 14 values, 5 folds, 270 rows", "GridSearchCV over RidgeClassifier", ours, theirs, 15)


def every_method(dataset):
    """Mean fit time, with the source model's and all tuning, over the default shots."""
    (classes, features), random = SHAPES[dataset], np.random.default_rng(0)
    # Algorithm 1 takes a fixed number of steps, so only the shape of its rows matters.
    rows, W = (
        random.normal(size=(classes, 20, features)),
        random.normal(size=(features, classes - 1)) / features,
    )
    theirs = np.mean(
        [seconds(lambda n=n: plain.multiple(*plain.labelled(rows[:, :n]), W, 1.0), 3) for n in plain.SHOTS]
    )
    with tempfile.TemporaryDirectory() as folder:
        results = benchkit.compare(
            methods="all", dataset=dataset, splits=2, targets=3, jobs=1, track=False, cache=False, out=folder
        )
    times = results.trials.query("metric == 'fit_seconds'").groupby("method")["value"].mean()
    for method, ours in times.sort_values().items():
        report(f"mean fit of {method} on {dataset}", "Algorithm 1 in NumPy", ours, theirs, 0.5)


def main(dataset="digits"):
    with threadpool_limits(1):
        one_fit()
        choosing_C()
        every_method(dataset)


if __name__ == "__main__":
    main(*sys.argv[1:2])
