"""What an update costs, and how good confidence and rejection are: python tests/speed/bench_models.py [DATA]

DATA is a folder with `gas-drift/batch2.dat`, and in `features/` the MiniLM embeddings of CLINC150, of
Banking77 and of CLINC150's out-of-scope texts.
"""

import contextlib
import io
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import benchkit

FEATURES, DRAWS = 384, 3
METHODS = ("simplecil", "balanced-ridge")


def measure_update(classes, rows):
    """Return the seconds and the peak bytes of adding one class of five rows to a loaded model."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(classes + 1, FEATURES))
    old, new = (
        ((centres[y] + 4 * random.normal(size=(len(y), FEATURES))).astype(np.float32), y)
        for y in (np.repeat(np.arange(classes), rows), np.full(5, classes))
    )
    with tempfile.TemporaryDirectory() as folder:
        benchkit.fit("balanced-ridge", benchkit.Data(*old), out=folder)
        model = benchkit.load_model(folder)
    start = time.process_time()
    model.update(new)
    seconds = time.process_time() - start
    tracemalloc.start()
    model.update(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def measure_quality(method, seed, X, y, scaling, sizes, shots, unknown=None, is_test=None):
    """Learn `sizes` classes in turn. The rest, or the rows of `unknown`, are to be rejected."""
    random, y = np.random.default_rng(seed), np.unique(y, return_inverse=True)[1]
    y, model, learnt = random.permutation(y.max() + 1)[y], None, []
    may_learn = np.ones(len(y), bool) if is_test is None else ~is_test
    for labels in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        pools = [random.permutation(np.flatnonzero(may_learn & (y == label))) for label in labels]
        rows = np.concatenate([pool[: min(shots[bool(model)], 2 * len(pool) // 3)] for pool in pools])
        data = benchkit.Data(X[rows], y[rows], scaling=scaling)
        model = model.update((data.X, data.y)) if model else benchkit.fit(method, data)
        learnt += rows.tolist()
    test = np.setdiff1d(np.flatnonzero((y < sum(sizes)) & (True if is_test is None else is_test)), learnt)
    unknown = X[y >= sum(sizes)] if unknown is None else unknown
    rows, labels = np.r_[X[test], unknown], np.r_[y[test], np.full(len(unknown), -1)]
    summary = model.evaluate((rows, labels)).summary
    by_score = np.nan
    if len(unknown):
        fitted = model._state.fitted
        scores = fitted.model.decision_function(fitted.scaler.transform(rows))
        by_score = roc_auc_score(labels < 0, -scores.max(axis=1))
    metrics, rejected = summary["metrics"], summary["rejected"]
    figures = [summary["accuracy"], metrics["ece"], metrics.get("unknown_auc"), by_score, *rejected.values()]
    return 100 * np.array(figures, float)


def list_cases(data):
    digits = load_digits(return_X_y=True)
    yield "digits, 2 unknown", (*digits, "standard", [8], [100])
    yield "digits, 4 + 6 updates", (*digits, "standard", [4, *[1] * 6], [60, 10])
    if data is None:
        return
    cells = [line.split() for line in (data / "gas-drift/batch2.dat").read_text().splitlines()]
    X = np.array([[cell.partition(":")[2] for cell in row[1:]] for row in cells], float)
    yield "gas-drift, 2 unknown", (X, [row[0][0] for row in cells], "standard", [4], [200])
    names, clinc, banking = (
        np.load(data / f"features/{name}.all-MiniLM-L6-v2.npz")
        for name in ("class-names", "clinc150", "banking77")
    )
    unknown, kept = names["clinc150_out_of_scope"].astype(np.float32), clinc["split"] != "val"
    rows = clinc["X"][kept].astype(np.float32), clinc["y"][kept], "unit"
    for title, sizes in (("CLINC150", [150]), ("CLINC150, 50 + 4 updates", [50, *[25] * 4])):
        yield title, (*rows, sizes, [10, 10], unknown, clinc["split"][kept] == "test")
    yield (
        "Banking77, 12 + 2",
        (banking["X"].astype(np.float32), banking["y"], "unit", [12, 2], [40, 5], unknown),
    )


if __name__ == "__main__":
    with threadpool_limits(1), contextlib.redirect_stderr(io.StringIO()):
        (seconds, peak), (later, later_peak) = (measure_update(1000, rows) for rows in (3, 30))
        print(f"One more class for 1,000: {seconds:.2f} s and {later:.2f} s (target: under 1)")
        print(f"After 10 times the rows: {later / seconds:.2f} in time, {later_peak / peak:.2f} in memory")
        print(f"{'':42}accuracy   ece  AUROC  by score  known and unknown rows rejected")
        for title, case in list_cases(Path(sys.argv[1]) if sys.argv[1:] else None):
            for method in METHODS:
                figures = np.mean([measure_quality(method, seed, *case) for seed in range(DRAWS)], axis=0)
                print(f"{title:26}{method:16}", *(f"{value:7.1f}" for value in figures), flush=True)
