"""What passes from one fit to the next: shared work, and the measured memory."""

import sys
import time

import numpy as np
import pytest
from sklearn.neighbors import NearestCentroid

from benchkit import Data
from benchkit.fitting import sharing


def test_shared_work_is_done_once_and_charged_to_every_caller(monkeypatch):
    now, calls = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    @sharing.shared
    def inner(values):
        calls.append("inner")
        now[0] += 5
        return values.sum()

    @sharing.shared
    def outer(values, extra):
        calls.append("outer")
        now[0] += 1
        return inner(values) + extra

    work, charged = sharing.SharedWork(), []
    with work.activate():
        for values, extra in ((np.ones(3), 0), (np.ones(3), 1), (np.ones(3), 1), (np.ones(4), 1)):
            start = work.clock()
            assert outer(values, extra) == len(values) + extra
            charged.append(work.clock() - start)
    assert charged == [6] * 4
    assert calls == ["outer", "inner", "outer", "outer", "inner"]


@pytest.mark.long
def test_memory_is_measured_and_nothing_can_be_smuggled_past_it(compare):
    class Smuggler:
        name, scenarios = "smuggler", ("incremental",)

        def pretrain(self, source, seed):
            self.hidden = source

        def fit(self, train, memory, seed):
            return self.hidden

    results = compare(["mean", "keeper", Smuggler()], splits=1)
    kept = results.scores.query("metric == 'memory_bytes'").groupby("method")["mean"].mean()
    assert kept["mean"] == 0 and 0 < kept["keeper"] - 90 * 7 * 8 < 500
    assert "no attribute 'hidden'" in results.summary["failures"][0]["example"]


@sharing.shared
def count_rows(train, peeks):
    return len(train.unlabelled if peeks else train.y)


@pytest.mark.long
def test_passing_rows_to_shared_work_is_transductive_only_if_that_reads_the_unlabelled_ones(compare):
    def make(peeks):
        class Sharing:
            name, scenarios = "sharing", ("domains",)

            def fit(self, train, memory, seed):
                count_rows(train, peeks)
                return NearestCentroid().fit(train.X, train.y)

        return Sharing()

    y = np.tile(range(2), 20)
    data = Data(np.random.default_rng(0).normal(size=(40, 2)), y, columns={"domain": np.arange(40) // 20})
    methods = {"blind": make(False), "peeks": make(True), "peeks later": make(True), "noreg": "noreg"}
    summary = compare([methods], scenario="domains[design=full]", dataset=data, shots=0, splits=1).summary
    assert [method["transductive"] for method in summary["methods"]] == [False, True, True, False]


@pytest.mark.slow
def test_a_script_can_share_work_between_its_methods(shell):
    script = """
from dataclasses import dataclass
from sklearn.neighbors import NearestCentroid
import benchkit

@benchkit.shared
def learn(X, y):
    with open("calls", "a") as log:
        log.write("x")
    return NearestCentroid().fit(X, y)

@dataclass
class Sharing:
    name, scenarios = "sharing", ("holdout",)
    unused: int = 0
    def fit(self, train, memory, seed):
        return learn(train.X, train.y)

print(benchkit.compare([Sharing(), Sharing(1)], "digits", splits=1, shots=5, jobs=1, track=False).ok)
"""
    assert shell.run(["-c", script], program=[sys.executable]).stdout.split() == ["True"]
    assert (shell.folder / "calls").read_text() == "x"
