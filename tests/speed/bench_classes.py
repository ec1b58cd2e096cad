"""The least-squares methods with hundreds of classes, against scikit-learn.

python tests/speed/bench_classes.py [FEATURES.npz]

Without a file of `X` and `y`, the classes are Gaussian clusters. Times are CPU seconds on one thread.
"""

import resource
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from threadpoolctl import threadpool_limits

from benchkit_incremental import LSSVM, Multiple

SOURCE, SHOTS, TEST = 30, 5, 30  # rows per class
ALPHAS = 10.0 ** -np.arange(-5, 9)


def draw_clusters(classes):
    """(classes, rows, features)"""
    random = np.random.default_rng(0)
    means = 0.3 * random.normal(size=(classes, 1, 384))
    return means + random.normal(size=(classes, SOURCE + SHOTS + TEST, 384))


def read_classes(path):
    with np.load(path) as file:
        X, y, random = file["X"].astype(float), file["y"], np.random.default_rng(0)
    return np.array([random.permutation(X[y == label])[: SOURCE + SHOTS + TEST] for label in np.unique(y)])


def label(rows):
    return rows.reshape(-1, rows.shape[2]), np.repeat(np.arange(len(rows)), rows.shape[1])


def divide(rows):
    return label(rows[:-1, :SOURCE]), label(rows[:, SOURCE:-TEST]), label(rows[:, -TEST:])


def seconds(work, repeats=3):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def report(work, against, ours, theirs, target):
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{work} | {against} | {ours:.3f} s | {theirs:.3f} s | "
        f"{theirs / ours:.1f} times as fast | target {target:.2g}: {verdict}",
        flush=True,
    )


def against_ridge(rows):
    old, few, _ = divide(rows)
    size = f"{len(rows)} x {rows.shape[2]}"
    ours, theirs = seconds(lambda: LSSVM(1.0).fit(*old)), seconds(lambda: RidgeClassifier().fit(*old))
    report(f"the source model, fixed C, {size}", "RidgeClassifier", ours, theirs, 1 / 3)
    source, theirs = LSSVM(), seconds(lambda: RidgeClassifierCV(ALPHAS).fit(*old), 1)
    ours = seconds(lambda: source.fit(*old), 1)
    report(f"the source model, choosing C, {size}", "RidgeClassifierCV", ours, theirs, 1 / 3)
    ours = seconds(lambda: Multiple(source).fit(*few), 1)
    report(f"one fit of multiple, {size}", "RidgeClassifierCV", ours, theirs, 1)


def whole_run(rows):
    """The largest process of a comparison. It must be this program's first child."""
    with tempfile.TemporaryDirectory() as folder:
        X, y = label(rows.astype(np.float32))
        np.savez(Path(folder, "rows.npz"), X=X, y=y)
        command = "compare --methods multiple --dataset rows.npz --splits 1 --targets 1 --shots 5 --jobs 1"
        subprocess.run(
            [Path(sys.executable).with_name("benchkit"), *command.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    verdict = "met" if peak < 2 else "MISSED"
    print(f"a whole run of multiple, {len(rows)} classes | {peak:.2f} GB | target 2: {verdict}", flush=True)


def main(path=None):
    if path:
        against_ridge(read_classes(path))
    else:
        whole_run(draw_clusters(1000))
        against_ridge(draw_clusters(300))
        against_ridge(draw_clusters(1000))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
