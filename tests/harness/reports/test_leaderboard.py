import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit.reports.findings import Findings
from benchkit.reports.leaderboard import describe_outcome, list_standings
from benchkit.results.summary import parse_summary

BASE = np.full(10, 0.5)
LEAD = np.linspace(0.05, 0.06, 10)


def find(results):
    return Findings(*parse_summary(results.summary, results.trials))


def test_rows_are_told_from_the_methods_side_and_the_best_is_first(make_scores):
    findings = find(benchkit.load(make_scores({"base": BASE, "poor": BASE - LEAD, "top": BASE + LEAD})))
    top, base, poor = list_standings(findings)
    assert [(row.method, row.outcome) for row in (top, base, poor)] == [
        ("top", "better"),
        ("base", "reference"),
        ("poor", "worse"),
    ]
    assert top.cells["difference"].value == pytest.approx(0.055) == -poor.cells["difference"].value
    assert top.cells["interval"].text == "+5.26 to +5.74" and "these runs" in top.cells["holds"].text
    outcome = describe_outcome(findings)
    assert (outcome["outcome"], outcome["top score"]) == ("against base: 1 better, 1 worse", "top (55.5)")


def test_without_headlines_leads_that_cross_are_mixed(make_scores):
    scores = pd.concat(
        make_scores({"base": BASE, "new": BASE + gaps}, shots=shots)
        for shots, gaps in ((1, LEAD), (2, -2 * LEAD))
    )
    _, new = list_standings(find(benchkit.load(scores, family="shots")))
    assert (new.outcome, new.cells["decision"].text) == ("mixed", "better at 1 shot; worse at 2 shots")


@pytest.mark.parametrize("test", ["crossed", "wilcoxon"])
def test_the_scores_differ_by_the_difference_though_all_rows_have_one_split(test, compare):
    y = np.tile([0, 1, 2], 40)
    X = np.random.default_rng(0).normal(size=(120, 8)) * np.arange(1, 9) + y[:, None]
    data = benchkit.Data(X, y, columns={"part": np.repeat(["train", "test"], 60)})
    results = compare("ncm,lda", dataset=data, scenario="holdout", shots=[2, "all"], splits=3, test=test)
    cells = {row.method: row.cells for row in list_standings(find(results))}
    gap = cells["lda"]["score"].value - cells["ncm"]["score"].value
    assert cells["lda"]["difference"].value == pytest.approx(gap) != 0
