"""What passes from one fit to the next: shared work, and the measured memory."""

import time

import numpy as np
import pytest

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
