"""The N to N+1 methods against the paper's Algorithm 1 and scikit-learn, on one thread.

python tests/speed/bench_incremental.py [digits|caltech256]
"""

import sys
import tempfile
import timeit

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

import benchkit
from benchkit_incremental import LSSVM, Multiple

STEPS, SHOTS = 10_000, (5, 10, 15, 20)
SHAPES = {"digits": (10, 64), "caltech256": (19, 405)}  # classes and features


def signs(y, classes):
    return np.where(y[:, None] == np.arange(classes), 1.0, -1.0)


def bordered(X, ridge):
    matrix = np.ones((len(X) + 1, len(X) + 1))
    matrix[:-1, :-1] = X @ X.T + np.eye(len(X)) * ridge
    matrix[-1, -1] = 0
    return matrix


def lssvm(X, Y, C):
    solution = np.linalg.solve(bordered(X, 1 / C), np.vstack([Y, np.zeros(Y.shape[1])]))
    return X.T @ solution[:-1], solution[-1]


def project(beta):
    beta = np.maximum(beta, 0)
    return beta / max(1.0, np.linalg.norm(beta))


def multiple(X, y, source, C, steps=STEPS):
    """Algorithm 1. `source` is (features, N) and the new class is number N. Returns W, b and beta."""
    rows, new = len(X), source.shape[1]
    Y, P = signs(y, new + 1), np.linalg.inv(bordered(X, 1 / C))
    A1, A2, diagonal = P[:, :-1] @ Y, P[:, :-1] @ X @ source, np.diag(P)[:-1, None]
    beta, gain, is_new, every = np.zeros(new), A2[:-1] / diagonal, y == new, np.arange(rows)
    loo = Y - A1[:-1] / diagonal
    loo[:, :new] += gain
    at_zero, own, best_old = loo[:, new], loo[every, y], loo[:, :new].max(axis=1)
    for t in range(1, steps + 1):
        score = at_zero + gain @ beta
        too_high = ~is_new & (1 + score - own > 0)
        too_low = is_new & (1 + best_old - score > 0)
        gradient = gain[too_high].sum(axis=0) - gain[too_low].sum(axis=0)
        beta = project(beta - gradient / (rows * np.sqrt(t)))
    A = A1 - np.column_stack([A2, A2 @ beta])
    return np.column_stack([source, source @ beta]) + X.T @ A[:-1], A[-1], beta


def digits(split):
    """(classes, 80, features): each class's source, training and test rows, of unit length."""
    X, y = load_digits(return_X_y=True)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    random = np.random.default_rng(split)
    return np.array([random.permutation(X[y == label])[:80] for label in range(10)])


def labelled(block):
    return block.reshape(-1, block.shape[2]), np.repeat(np.arange(len(block)), block.shape[1])


def seconds(work, repeats):
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def report(work, against, ours, theirs, target):
    verdict = "met" if theirs / ours >= target else "MISSED"
    print(
        f"{work} | {against} | {1000 * ours:.1f} ms | {1000 * theirs:.1f} ms | "
        f"{theirs / ours:.1f} times as fast | target {target}: {verdict}"
    )


def one_fit():
    data = digits(0)
    old, few = labelled(data[:-1, :30]), labelled(data[:, 30:50])
    source = LSSVM().fit(*old)
    W, _ = lssvm(old[0], signs(old[1], 9), source.C_)
    # The two must be doing the same work.
    np.testing.assert_allclose(Multiple(source).fit(*few).beta_, multiple(*few, W, source.C_)[2], atol=0.05)
    ours, theirs = (
        seconds(lambda: Multiple(source).fit(*few), 101),
        seconds(lambda: multiple(*few, W, source.C_), 7),
    )
    report("one MULTIpLE fit, 200 rows, 9 sources", "Algorithm 1 in NumPy", ours, theirs, 25)


def choosing_C():
    old = labelled(digits(0)[:-1, :30])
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
    theirs = np.mean([seconds(lambda n=n: multiple(*labelled(rows[:, :n]), W, 1.0), 3) for n in SHOTS])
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
