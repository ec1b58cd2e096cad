"""Measures the harness's speed, by timing whole processes in empty folders.

python tests/speed/bench_harness.py [overhead] [default] [workers] [scale]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE, BIN = Path(__file__).absolute().parent, Path(sys.executable).parent
IDLE = ["--plugin", HERE / "idle.py", "--methods", "idle", "--no-track", "--jobs", "1"]
BENCHOPT = {
    "objective.py": """
class Objective(BaseObjective):
    name = "nothing"
    def set_data(self, x): pass
    def get_objective(self): return {"x": 0}
    def get_one_result(self): return {"x": 0}
    def evaluate_result(self, x): return {"value": 0.0}
""",
    "datasets/blank.py": """
class Dataset(BaseDataset):
    name = "blank"
    def get_data(self): return {"x": 0}
""",
    "solvers/idle.py": """
class Solver(BaseSolver):
    name = "idle"
    sampling_strategy = "run_once"
    def set_objective(self, x): pass
    def run(self, _): pass
    def get_result(self): return {"x": 0}
""",
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(command, folder):
    environment = {
        key: value for key, value in os.environ.items() if key not in ("BENCHKIT_HOME", "MLFLOW_TRACKING_URI")
    }
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read()}")
        return Run(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)


def compare(*options, folder=None):
    with tempfile.TemporaryDirectory() as empty:
        return timed([BIN / "benchkit", "compare", "--json", *map(str, options)], folder or empty)


def benchopt(repetitions):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in BENCHOPT.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(
                f"from benchopt import BaseDataset, BaseObjective, BaseSolver\n{text}"
            )
        return timed([BIN / "benchopt", "run", ".", "--no-plot", "-r", str(repetitions)], folder)


def show(work, ours, against, theirs, target, unit="s"):
    print(
        f"{work}: {ours:.3g} {unit}; {against}: {theirs:.3g} {unit}; "
        f"ratio {theirs / ours:.2f} (target {target})",
        flush=True,
    )


def overhead():
    """Take the slope between a small and a large run, which leaves start-up out on both sides."""
    ours = (
        compare(*IDLE, "--dataset", "blank", "--splits", 510).seconds
        - compare(*IDLE, "--dataset", "blank").seconds
    ) / 20_000
    theirs = (benchopt(1010).seconds - benchopt(10).seconds) / 1000
    show("a trial that does nothing", 1e3 * ours, "a benchopt repetition", 1e3 * theirs, 10, "ms")


def default():
    methods = ("--methods", "multiple,multikt")
    with tempfile.TemporaryDirectory() as folder:
        # The median of three, each in an empty folder: a short run is at the mercy of a busy moment.
        first = sorted([compare(*methods), compare(*methods), compare(*methods, folder=folder)])[1]
        again = compare(*methods, folder=folder)
        plain = timed([sys.executable, HERE / "plain_numpy.py"], folder)
    show("the default comparison", first.seconds, "plain NumPy", plain.seconds, 15)
    show(
        f"again, with {json.loads(again.output)['trials']['run']} fits",
        again.seconds,
        "its first run",
        first.seconds,
        "no fit",
    )


def workers():
    job = ("--methods", "all", "--splits", 20)
    compare("--methods", "all", "--splits", 1, "--targets", 1, "--no-track")  # compiles
    serial, parallel = (compare(*job, "--jobs", jobs) for jobs in (1, 2))
    show("all methods on digits, 2 workers", parallel.seconds, "1 worker", serial.seconds, 1.7)


def scale():
    for classes, splits in ((10, 10), (10, 100), (10, 1000), (100, 10), (100, 100)):
        run = compare(*IDLE, "--dataset", f"blank[count={classes}]", "--splits", splits)
        trials = json.loads(run.output)["trials"]["run"]
        print(
            f"{classes} classes, {splits} splits, {trials} trials: "
            f"{run.seconds:.1f} s, peak {run.megabytes:.0f} MB",
            flush=True,
        )


def main():
    for benchmark in (overhead, default, workers, scale):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()


if __name__ == "__main__":
    main()
