import numpy as np
import pytest

from benchkit import Outcome
from benchkit.metrics import stages


def score_by_loops(y, introduced, hits):
    due = [stage for stage in range(len(hits)) if (introduced <= stage).any()]
    histories = [
        hits[stage:, introduced == stage].mean(axis=1) for stage in set(introduced) - {len(hits) - 1}
    ]
    base, later = (
        np.mean([hits[-1, side & (y == label)].mean() for label in set(y[side])])
        for side in (introduced == 0, introduced > 0)
    )
    return {
        stages.AverageAccuracy: np.mean([hits[stage, introduced <= stage].mean() for stage in due]),
        stages.LastAccuracy: hits[-1].mean(),
        stages.Forgetting: np.mean([history.max() - history[-1] for history in histories]),
        stages.BackwardTransfer: np.mean([history[-1] - history[0] for history in histories]),
        stages.HarmonicAccuracy: 2 * base * later / (base + later),
    }


@pytest.mark.parametrize("classes_return", [False, True])
def test_each_metric_with_and_without_a_block_equals_plain_loops(classes_return):
    random = np.random.default_rng(0)
    y, block = random.integers(8, size=90), random.integers(5, size=90)
    introduced = random.integers(4, size=90) if classes_return else y // 2
    block[introduced == 2] = 0  # so that a whole stage is left out once
    hits = (random.random((4, 90)) < 0.7) & (np.arange(4)[:, None] >= introduced)
    outcome = Outcome(y, np.where(hits[-1], y, -1), np.arange(8), introduced=introduced, hits=hits)
    kept = (block != number for number in range(5))
    without = [score_by_loops(y[rows], introduced[rows], hits[:, rows]) for rows in kept]
    for metric, value in score_by_loops(y, introduced, hits).items():
        assert metric().score(outcome) == pytest.approx(value)
        expected = [scores[metric] for scores in without]
        assert metric().score_without_blocks(outcome, block, 5) == pytest.approx(expected)
