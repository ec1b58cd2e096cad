"""Whole commands against the scripts that they replace, in wall time, and their memory against the data's.

python tests/speed/bench_harness.py [small] [episodes] [memory] [default] [workers] [scale]

`small` and `episodes` need two files in $BENCHKIT_DATA/features. Every process has one BLAS thread.
The sides take turns, and a figure is the median of the rounds.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

HERE, BENCHKIT = Path(__file__).absolute().parent, Path(sys.executable).with_name("benchkit")
FEATURES = Path(os.environ.get("BENCHKIT_DATA", ""), "features").absolute()
CLASSIFIERS = "sklearn.linear_model.RidgeClassifier,sklearn.neighbors.KNeighborsClassifier"


class Timing(NamedTuple):
    verdict: float  # seconds until the first output
    whole: float
    cpu: float
    # If memory was watched:
    largest: float  # bytes of the largest process, with the data that it maps
    together: float  # bytes of all processes at one moment, a shared page counted once


def read_peak(process):
    """Return a process's own peak. `ru_maxrss` would start at its parent's."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def run(command, folder, watch_memory=False):
    with tempfile.TemporaryFile("w+") as log:
        start, largest, together = time.perf_counter(), 0, 0
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, stderr=log)
        while watch_memory and process.status() != psutil.STATUS_ZOMBIE:
            with contextlib.suppress(psutil.Error, OSError):
                family = [process, *process.children(recursive=True)]
                largest = max(largest, *map(read_peak, family))
                together = max(together, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.1)
        process.stdout.readline()
        verdict = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        whole = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read()}")
    return Timing(verdict, whole, usage.ru_utime + usage.ru_stime, largest, together)


def compare(folder, *options, **more):
    return run([BENCHKIT, "compare", *options], folder, **more)


def show(work, ours, theirs, target):
    ratios = np.divide(ours, theirs)
    print(
        f"{work}: {np.median(ours):.2f} s against {np.median(theirs):.2f} s; ratio {np.median(ratios):.2f}, "
        f"from {ratios.min():.2f} to {ratios.max():.2f} (target: {target})",
        flush=True,
    )


def small(folder):
    file = FEATURES / "caltech101-small.dinov2-small.npz"
    job = ["--scenario", "holdout", "--methods", CLASSIFIERS, "--dataset", f"{file}[scaling=unit]"]
    script, rounds = [sys.executable, HERE / "script_holdout.py", file], []
    compare(folder, *job)  # compiles the bytecode
    for _ in range(int(os.environ.get("ROUNDS", 7))):
        shutil.rmtree(folder / "benchkit-runs")
        first, before, cached = compare(folder, *job), run(script, folder), compare(folder, *job)
        shutil.rmtree(folder / "benchkit-runs/cache")
        later, after = compare(folder, *job), run(script, folder)
        rounds.append(
            [(before.whole + after.whole) / 2, later.verdict, later.whole, first.whole, cached.whole]
        )
    theirs, verdict, later, first, cached = np.transpose(rounds)
    show("the small job, until the verdict", verdict, theirs, "at most 1.3")
    show("the whole process", later, theirs, "at most 2")
    show("the same in an empty folder, where it makes the MLflow store", first, theirs, "at most 2")
    show("the same from the cache", cached, theirs, "at most 1.3")


def episodes(folder):
    file = FEATURES / "clinc150.all-MiniLM-L6-v2.npz"
    job = [
        "--scenario",
        "episodes",
        "--methods",
        "protonet,simpleshot,bd-cspn",
        "--dataset",
        file,
        "--no-cache",
    ]
    script = [sys.executable, HERE / "script_episodes.py", file]
    ours, theirs = zip(*((compare(folder, *job), run(script, folder)) for _ in range(3)), strict=True)
    whole = [timing.whole for timing in theirs]
    show("6,000 episodes, until the verdict", [timing.verdict for timing in ours], whole, "at most 0.5")
    show("the whole process, in CPU time", *([t.cpu for t in side] for side in (ours, theirs)), "none")


def memory(folder):
    random, y = np.random.default_rng(0), np.arange(300_000) % 20
    X = random.standard_normal((len(y), 384), np.float32)
    X += 0.1 * random.standard_normal((20, 384), np.float32)[y]
    np.savez(folder / "rows.npz", X=X, y=y)
    size = X.nbytes
    for methods in ("simplecil,ncm,lda", "sklearn.naive_bayes.GaussianNB", "probe"):
        job = ["--scenario", "holdout", "--methods", methods, "--dataset", "rows.npz", "--splits", 2]
        timing = compare(folder, *job, watch_memory=True)
        print(
            f"{methods} on {size / 1e6:.0f} MB: the largest process holds {timing.largest / size:.1f} times "
            f"that (target: at most 3), and all together {timing.together / size:.1f} times",
            flush=True,
        )


def default(folder):
    rounds = []
    for number in range(3):
        (empty := folder / str(number)).mkdir()
        rounds.append([compare(empty, "--methods", "multiple,multikt").whole for _ in range(2)])
    show("the default comparison, against itself from the cache", *np.transpose(rounds), "none")


def workers(folder):
    compare(folder, "--methods", "all", "--splits", 1, "--targets", 1, "--no-track")  # compiles
    job = ("--methods", "all", "--splits", 20, "--no-cache")
    one, two = ([compare(folder, *job, "--jobs", jobs).whole] for jobs in (1, 2))
    show("all methods on digits with 1 worker, against 2", one, two, "at least 1.7")


def scale(folder):
    job = ["--plugin", HERE / "idle.py", "--methods", "idle", "--no-track", "--jobs", 1]
    for classes, splits in ((10, 10), (10, 100), (10, 1000), (100, 10)):
        timing = compare(
            folder, *job, "--dataset", f"blank[count={classes}]", "--splits", splits, watch_memory=True
        )
        print(
            f"{4 * classes * splits:,} trials that do nothing, on {classes} classes: {timing.whole:.1f} s, "
            f"peak {timing.largest / 1e6:.0f} MB",
            flush=True,
        )


def main():
    for name in ("BENCHKIT_HOME", "MLFLOW_TRACKING_URI", "PYTHONHASHSEED"):
        os.environ.pop(name, None)
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    for benchmark in (small, episodes, memory, default, workers, scale):
        if benchmark in (small, episodes) and not FEATURES.is_dir():
            print(f"{benchmark.__name__} is left out: there is no {FEATURES}.")
        elif benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                benchmark(Path(folder))


if __name__ == "__main__":
    main()
