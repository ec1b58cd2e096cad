import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

from benchkit.results import table
from benchkit.results.measurements import make_measurements
from benchkit.results.question import pose_question
from benchkit.results.run import Counts, DatasetRecord, Design, MetricRecord, Origin, Run
from benchkit.stats.analysis import analyse


@pytest.fixture(scope="session")
def simulating():
    spec = importlib.util.spec_from_file_location("simulating", Path(__file__).with_name("simulating.py"))
    sys.modules["simulating"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def analyse_rows():
    """Analyse made-up rows of `trials.csv`, whose one metric is called m."""

    def call(rows, higher=True, **asked):
        trials = table.make_table(rows)
        methods = [Origin(name, name, "", {}, "") for name in trials["method"].unique()]
        shots = sorted(trials["shots"].unique().tolist())
        facts = ([""], False, 0, 0, 0, None, "none", {}, "", 1, shots, [1] * len(shots), ["m"], ["m"])
        datasets = [DatasetRecord(name, name, "", {}, "", *facts) for name in trials["dataset"].unique()]
        design = Design("", {}, (), int(trials["split"].max()) + 1, 0, None, None)
        known = (methods, datasets, {"m": MetricRecord(higher, True)}, {}, [], [], {}, "")
        run = Run(
            "", "", Counts(0, 0, 0), design, None, *known, table=trials, measurements=make_measurements({})
        )
        return analyse(run, pose_question(run, test="wilcoxon", **asked))

    return call


@pytest.fixture
def analyse_values(analyse_rows):
    """Analyse an array of shape (methods, splits, shots), with data sets first if there are several."""

    def call(values, **asked):
        cells = np.ndenumerate(values.reshape(-1, *values.shape[-3:]))
        rows = [
            (f"d{d}", f"m{m}", split, "all", k + 1, "m", value, "ok", "") for (d, m, split, k), value in cells
        ]
        return analyse_rows(rows, **asked)

    return call
