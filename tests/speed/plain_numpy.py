"""The default comparison as a plain NumPy script: the yardstick of the speed benchmarks.

    python tests/speed/plain_numpy.py [splits]

With 10 splits it makes the same 800 fits on digits: 10 targets x 4 shots x MULTIpLE and MultiKT-OVA.
All that does not depend on beta is computed before the loop, as the paper's section 4.1 assumes.
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits

STEPS = 10_000
SHOTS = (5, 10, 15, 20)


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


def choose_C(X, y):
    Y, fold, ranks = signs(y, y.max() + 1), np.arange(len(y)) % 5, []
    for C in 10.0 ** np.arange(-5, 9):
        scores = np.empty_like(Y)
        for held in fold == np.arange(5)[:, None]:
            W, b = lssvm(X[~held], Y[~held], C)
            scores[held] = X[held] @ W + b
        ranks.append(((scores.argmax(axis=1) != y).sum(), ((scores - Y) ** 2).sum(), C))
    return min(ranks)[2]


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


def multikt(X, y, source, C, steps=STEPS):
    """One weighted binary problem per class. Their descents share a loop, for speed."""
    rows, Y = len(X), signs(y, source.shape[1] + 1).T
    positives = (Y > 0).sum(axis=1, keepdims=True)
    zeta = np.where(Y > 0, rows / (2 * positives), rows / (2 * (rows - positives)))
    P = np.linalg.inv([bordered(X, 1 / (C * weights)) for weights in zeta])
    a, B, diagonal = (
        P[:, :, :-1] @ Y[:, :, None],
        P[:, :, :-1] @ (X @ source),
        np.einsum("cii->ci", P)[:, :-1],
    )
    at_zero, gain = 1 - Y * a[:, :-1, 0] / diagonal, B[:, :-1] * (Y / diagonal)[:, :, None]
    beta = np.zeros((len(Y), source.shape[1], 1))
    for t in range(1, steps + 1):
        active = zeta * (at_zero + (gain @ beta)[:, :, 0] < 1)
        beta = np.maximum(beta + (active[:, None] @ gain).mT / (rows * np.sqrt(t)), 0)
        beta /= np.maximum(1, np.linalg.norm(beta, axis=1, keepdims=True))
    A = (a - B @ beta)[:, :, 0].T
    return source @ beta[:, :, 0].T + X.T @ A[:-1], A[-1], beta[:, :, 0]


def digits(split):
    """(classes, 80, features): each class's source, training and test rows, of unit length."""
    X, y = load_digits(return_X_y=True)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    random = np.random.default_rng(split)
    return np.array([random.permutation(X[y == label])[:80] for label in range(10)])


def labelled(block):
    return block.reshape(-1, block.shape[2]), np.repeat(np.arange(len(block)), block.shape[1])


def main(splits=10):
    start, accuracies = time.perf_counter(), {}
    for split in range(splits):
        data = digits(split)
        for target in range(10):
            ordered = np.roll(data, -1 - target, axis=0)  # the new class last
            X_old, y_old = labelled(ordered[:-1, :30])
            X_test, y_test = labelled(ordered[:, 50:])
            C = choose_C(X_old, y_old)
            source, _ = lssvm(X_old, signs(y_old, 9), C)
            for method in (multiple, multikt):
                for shots in SHOTS:
                    W, b, _ = method(*labelled(ordered[:, 30 : 30 + shots]), source, C)
                    right = (X_test @ W + b).argmax(axis=1) == y_test
                    accuracies.setdefault((method.__name__, shots), []).append(right.mean())
    for (name, shots), values in accuracies.items():
        print(f"{name:9} {shots:2} shots  {100 * np.mean(values):.1f}%")
    print(f"{sum(map(len, accuracies.values()))} fits in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
