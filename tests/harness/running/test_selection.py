"""The rule by which tuning leaves a default."""

import numpy as np
import pytest

from benchkit.running.selection import FoldScore, select_best


def score(hits, margin=0.0):
    """Return the scores on folds that have one row in each block."""
    rows = hits.shape[1]
    scores = {}
    for fold, is_right in enumerate(hits):
        blocks = np.arange(rows) + fold * rows
        drops = [is_right.mean() - np.delete(is_right, row).mean() for row in range(rows)]
        scores[str(fold)] = FoldScore(is_right.mean(), np.bincount(blocks, drops, 40), blocks, margin)
    return scores


def test_a_default_among_its_equals_is_seldom_left():
    random = np.random.default_rng(0)
    studies = [[score(hits) for hits in random.random((6, 3, 13)) < 0.6] for _ in range(200)]
    assert np.mean([select_best(scores, 0) != [0] for scores in studies]) < 0.1
    assert np.mean([0 not in select_best(scores, None) for scores in studies]) > 0.6


@pytest.mark.parametrize(("rows", "chosen"), [(2, 0), (3, 1)])
def test_winning_every_row_takes_enough_rows(rows, chosen):
    """With 5 rivals the bar is 2.05, and winning all of n rows gives the root of n."""
    wrong, right = score(np.zeros((2, rows))), score(np.ones((2, rows)))
    assert select_best([wrong, right, *[wrong] * 4], 0) == [chosen]


def test_a_gain_in_one_fold_alone_or_within_the_margin_is_no_evidence():
    wrong, some = np.zeros((3, 13)), np.tile(np.arange(13) < 4, (3, 1))
    assert select_best([score(wrong), score(some)], 0) == [1]
    assert select_best([score(wrong, 0.25), score(some, 0.25)], 0) == [0]
    assert select_best([score(wrong), score(np.arange(39).reshape(3, 13) < 12)], 0) == [0]
