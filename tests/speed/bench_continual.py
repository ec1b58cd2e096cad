"""Whether a stage's time grows with the rows of the earlier stages: python tests/speed/bench_continual.py"""

import pickle
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchkit import Rows
from benchkit_continual import plugin as continual
from benchkit_incremental import plugin as incremental

FEATURES, BASE, NEW, ROWS = 64, 20, 5, 150


def time_stage(method, base_rows):
    """Time the same new classes, after a base stage with so many rows per class."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(BASE + NEW, FEATURES))
    base, new = (
        Rows(centres[y] + 2 * random.normal(size=(len(y), FEATURES)), y, {"all": slice(0, FEATURES)})
        for y in (np.repeat(np.arange(BASE), base_rows), np.repeat(np.arange(BASE, BASE + NEW), ROWS))
    )
    stored, times = pickle.dumps(method.carry(method.fit(base, None, 0), base, None)), []
    for _ in range(3):
        start, memory = time.process_time(), pickle.loads(stored)
        pickle.dumps(method.carry(method.fit(new, memory, 0), new, memory))
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print("A stage's time after 10 times as many earlier rows, as a ratio (target: about 1, joint aside)")
    with threadpool_limits(1):
        for kind in (*continual.benchkit_methods(), *incremental.benchkit_methods()):
            if "continual" in kind.scenarios:
                # A stage's time stops growing at width / 2 rows, which both bases must be past.
                method = kind(width=500) if hasattr(kind, "width") else kind()
                print(f"{kind.name:16}{time_stage(method, 10 * ROWS) / time_stage(method, ROWS):6.2f}")
