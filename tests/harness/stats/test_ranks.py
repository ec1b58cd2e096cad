import itertools
from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import benchkit
from benchkit import Data
from benchkit.stats import ranks


def test_friedman_matches_scipy_with_ties():
    values = np.random.default_rng(0).integers(0, 4, (9, 4))
    assert astuple(ranks.compute_friedman(scipy.stats.rankdata(values, axis=1))) == pytest.approx(
        tuple(scipy.stats.friedmanchisquare(*values.T))
    )


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_the_largest_sets_without_a_significant_pair(seed):
    random, methods = np.random.default_rng(seed), list("abcdef")
    differing = {pair for pair in itertools.combinations(methods, 2) if random.random() < 0.4}
    sets = [set(part) for size in range(1, 7) for part in itertools.combinations(methods, size)]
    sets = [part for part in sets if not any(set(pair) <= part for pair in differing)]
    expected = sorted(
        sorted(part) for part in sets if len(part) > 1 and not any(part < other for other in sets)
    )
    assert ranks.find_groups(methods, [SimpleNamespace(a=a, b=b, better=a) for a, b in differing]) == expected


def test_over_data_sets_neither_order_nor_direction_changes_the_winner(analyse_rows):
    random = np.random.default_rng(0)
    means = {
        name: level + random.normal(0, 0.02, 12) for name, level in zip("abc", (0.7, 0.8, 0.71), strict=True)
    }
    rows = [
        (f"d{at}", name, 0, "all", 5, "m", means[name][at], "ok", "") for name in "abc" for at in range(12)
    ]
    (plain,) = analyse_rows(rows).across
    (flipped,) = analyse_rows([(*row[:6], 1 - row[6], *row[7:]) for row in rows[::-1]], higher=False).across
    assert next(iter(plain.mean_ranks)) == "b"
    assert (plain.mean_ranks, plain.groups, plain.friedman) == (
        flipped.mean_ranks,
        flipped.groups,
        flipped.friedman,
    )
    verdicts = [[(test.better, test.wins, test.p_holm) for test in found.tests] for found in (plain, flipped)]
    assert verdicts[0] == verdicts[1]


def make_data(seed, rows=slice(None)):
    random, y = np.random.default_rng(seed), np.arange(200) % 4
    return Data((random.normal(size=(4, 3))[y] + random.normal(size=(200, 3)))[rows], y[rows])


def test_data_sets_that_share_rows_count_once(compare):
    sets = {
        "one": make_data(0),
        "copy": make_data(0),
        "most": make_data(0, slice(160)),
        "other": make_data(1),
    }
    (across,) = compare("ncm,lda", dataset=sets, scenario="holdout", shots=5).summary["across"]
    assert across["copies"] == [["one", "copy", "most"]] and across["tests"][0]["n"] == 2


def make_scores():
    random = np.random.default_rng(0)
    leads = {"best": 0.1, "middle": 0.05, "worst": 0}
    scores = {
        name: np.linspace(0.5, 0.8, 10) + lead + random.normal(0, 0.003, 10) for name, lead in leads.items()
    }
    return pd.DataFrame({"dataset": list("pqrstuvwxy"), **scores})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_score_per_data_set_gets_the_test_over_the_sets():
    results = benchkit.load(make_scores(), metric="accuracy")
    assert [test["p"] for test in results.summary["across"][0]["tests"]] == [2 / 1024] * 3
    assert "best is significantly better than" in results.summary["verdict"][0]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_gap_drops_its_data_set_and_not_the_method():
    scores = make_scores()
    scores.loc[3, "best"] = np.nan
    (across,) = benchkit.load(scores, metric="accuracy").summary["across"]
    assert across["datasets_left_out"] == ["s"] and list(across["mean_ranks"]) == ["best", "middle", "worst"]
