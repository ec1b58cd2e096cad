"""Whether a stage's cost grows with earlier rows, and the harness's share of a real continual run.

    python tests/speed/bench_continual.py [SPLITS]

The real run needs the CLINC150 features in $BENCHKIT_DATA/features. Times are CPU seconds, on one thread.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import benchkit
from benchkit.fitting import lifecycle
from benchkit.fitting.memory import keep_memory
from benchkit.registry.registry import Registry

METHODS = (
    *("simplecil", "teen", "slda", "fecam", "acil", "herding", "replay-lssvm", "finetune", "joint"),
    *("ncm", "lda", "balanced-ridge", "ranpac", "multiple"),
)
FEATURES, BASE, NEW, ROWS = 64, 20, 5, 150


def time_stage(name, base_rows):
    """Of the same new classes, after a base stage with so many rows per class."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(BASE + NEW, FEATURES))
    base, new = (
        benchkit.Rows(centres[y] + 2 * random.normal(size=(len(y), FEATURES)), y, {"all": slice(0, FEATURES)})
        for y in (np.repeat(np.arange(BASE), base_rows), np.repeat(np.arange(BASE, BASE + NEW), ROWS))
    )
    method, times = Registry().methods.find(name).value(), []
    memory = keep_memory(method.carry(method.fit(base, None, 0), base, None), "carry")
    for _ in range(3):
        start, value = time.process_time(), memory.copy_value()
        keep_memory(method.carry(method.fit(new, value, 0), new, value), "carry")
        times.append(time.process_time() - start)
    return min(times)


def count_time(function, seconds):
    def timed(*args, **kwargs):
        start = time.process_time()
        try:
            return function(*args, **kwargs)
        finally:
            seconds.append(time.process_time() - start)

    return timed


def run_clinc(path, splits):
    fitting, predicting = [], []
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, BENCHKIT_HOME=home),
        mock.patch.object(lifecycle, "_time", count_time(lifecycle._time, fitting)),
        mock.patch.object(lifecycle, "read_predictions", count_time(lifecycle.read_predictions, predicting)),
    ):
        start = time.process_time()
        results = benchkit.compare(
            ["balanced-ridge", *(name for name in METHODS if name != "balanced-ridge")],
            f"{path}[scaling=unit]",
            scenario="continual[base=60,increment=10]",
            shots=[5, "all"],
            splits=splits,
            jobs=0,
            track=False,
            out=os.environ.get("OUT"),
        )
        harness = time.process_time() - start - sum(fitting) - sum(predicting)
    print(results)
    print(f"\nfitting {sum(fitting):.1f} s, predicting {sum(predicting):.1f} s, all else {harness:.1f} s")
    print(f"harness / fitting: {harness / sum(fitting):.3f} (target: under 0.1)")


if __name__ == "__main__":
    with threadpool_limits(1):
        print("A stage's time after 10 times as many earlier rows, as a ratio (target: about 1, joint aside)")
        for name in METHODS:
            print(f"{name:16}{time_stage(name, 10 * ROWS) / time_stage(name, ROWS):6.2f}")
        path = Path(os.environ.get("BENCHKIT_DATA", "."), "features", "clinc150.all-MiniLM-L6-v2.npz")
        if path.exists():
            run_clinc(path, int(sys.argv[1]) if len(sys.argv) > 1 else 10)
        else:
            print(f"No {path}, so no real run.")
