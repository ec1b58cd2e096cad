"""The logistic solver against scikit-learn's, at an equal objective: python tests/speed/bench_softmax.py"""

import os
import time
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchkit_incremental import fit_softmax

CLINC = Path(os.environ.get("BENCHKIT_DATA", ""), "features", "clinc150.all-MiniLM-L6-v2.npz")


def load_rows():
    """Return CLINC150's training rows or, without them, made-up ones of the same size."""
    if CLINC.exists():
        stored = np.load(CLINC)
        X, y = (stored[key][stored["split"] == "train"] for key in ("X", "y"))
        return X.astype(np.float32), np.unique(y, return_inverse=True)[1]
    random, y = np.random.default_rng(0), np.arange(15_000) % 150
    X = (random.normal(size=(150, 384))[y] + 2 * random.normal(size=(len(y), 384))) / np.arange(1, 385) ** 0.5
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def fit_reference(X, y, C, tolerance):
    model = LogisticRegression(C=C, tol=tolerance, max_iter=5000).fit(X, y)
    return model.coef_, model.intercept_


def measure(fit, X, y, C, **options):
    """Return the CPU time of a fit, and its objective."""
    start = time.process_time()
    coef, intercept = fit(X, y, C, **options)
    seconds = time.process_time() - start
    losses = -log_softmax(X @ coef.T.astype(float) + intercept, axis=1)[np.arange(len(y)), y]
    return seconds, losses.sum() + (coef.astype(float) ** 2).sum() / (2 * C)


if __name__ == "__main__":
    X, y = load_rows()
    print("scikit-learn's time over ours, at our loosest tolerance that reaches its objective (target: 1.5)")
    with threadpool_limits(1):
        for C in (1, 30):
            ours = [measure(fit_softmax, X, y, C, tolerance=10.0**-power) for power in range(2, 8)]
            for tolerance in (1e-4, 1e-6):  # its default, and one that gets near the minimum
                seconds, objective = measure(fit_reference, X, y, C, tolerance=tolerance)
                quickest, reached = next((pair for pair in ours if pair[1] <= objective), ours[-1])
                print(f"C={C:<3} tol={tolerance:g} {seconds / quickest:5.2f}  {objective:.2f}, {reached:.2f}")
