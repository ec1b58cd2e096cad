"""The table of the whole study, on scores that are made up so that each test's outcome is known."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy.stats import rankdata

import benchkit

RELEASED = Path(__file__).parents[2] / "released/fixtures"
SWING = np.tile([0.01, -0.01], 5)
SHAKE = np.arange(10) / 1000


@pytest.fixture
def four(make_scores):
    """The best mean is that of top. Against it, close wins and loses in turn, and the others always lose."""
    return make_scores(
        {"base": 0.7 + SHAKE, "top": 0.9 + 0 * SHAKE, "close": 0.899 + SWING, "poor": 0.5 + SHAKE}
    )


def get_standings(results):
    return results.standings.iloc[:, 0].to_dict()


@pytest.mark.parametrize("asked", [{}, {"pairs": "all"}, {"reference": "poor"}])
def test_every_cell_is_tested_against_the_best_whatever_the_pairs(asked, four):
    expected = {"base": "behind", "top": "best", "close": "not behind", "poor": "behind"}
    assert get_standings(benchkit.load(four, **asked)) == expected


def test_a_part_keeps_the_whole_studys_tests_and_ranks(four, cli):
    places = [("x", 1), ("x", 5), ("y", 1), ("y", 5)]
    whole = benchkit.report(pd.concat(four.assign(dataset=d, shots=n) for d, n in places), out="out")
    printed = cli.run("report out --methods poor,BASE --datasets y --shots 5").stdout
    assert "top" not in printed.split() and f"{whole.tests['p_adjusted'].iloc[-1]:.3g}" in printed
    table = Path("out/table.tex").read_text()
    assert re.findall(r"(?m)^(\w+) & \d", table) == ["poor", "base"] and "textbf" not in table
    assert "part of a study of 4 methods" in table
    assert json.loads(Path("out/summary.json").read_text()) == whole.summary
    part = benchkit.load("out", methods=["base", "poor"], datasets="y")
    assert part.table["Rank"].tolist() == [3, 4] and "close" not in part.verdict
    assert set(part.figures()) == {"differences", "curves"}
    for flags, cause in (
        ("--methods bse", "Did you mean"),
        ("--shots 2", "1 and 5"),
        ("--shots 5 --track", "whole"),
    ):
        assert cause in cli.run(f"report out {flags}", 2).stderr


def test_lower_is_better(four):
    results = benchkit.load(four.assign(metric="loss"), better="lower", pairs="all")
    assert get_standings(results) == {"base": "behind", "top": "behind", "close": "behind", "poor": "best"}


def test_too_few_units_put_nobody_in_bold_beside_the_best(four):
    results = benchkit.load(four.query("split < 5"), reference="top")
    assert sorted(get_standings(results).values()) == ["best", "untested", "untested", "untested"]
    assert "too little data" in results.table.attrs["caption"]


def test_a_loss_in_every_unit_is_never_bold(make_scores):
    noise = np.random.default_rng(0).uniform(0.6, 0.9, size=(30, 7))
    methods = {"top": np.full(7, 0.95), "poor": np.linspace(0.1, 0.2, 7)} | {
        f"m{i}": row for i, row in enumerate(noise)
    }
    results = benchkit.load(make_scores(methods), pairs="all")
    assert results.overall.iloc[0][["b", "wins", "decision"]].tolist() == ["poor", 7, "undecided"]
    assert get_standings(results)["poor"] == "untested" and "too little" in results.table.attrs["caption"]


@pytest.mark.filterwarnings("ignore:Some scores have no partner")
def test_a_mean_over_fewer_splits_does_not_compete(four):
    whole = four.assign(shots=1)
    results = benchkit.report(
        pd.concat([whole.query("method != 'top' or split < 8"), four.assign(shots=2)]), out="out"
    )
    assert results.standings.loc["top"].tolist() == ["left out", "best", "left out", "left out"]
    assert results.standings.loc["close", "1 shot"] == "best"
    assert results.table.loc["top", ["Mean", "Rank"]].isna().all()
    assert "(n=8) 90.0" in Path("out/table.tex").read_text()
    assert "Some units have no score for top" in " ".join(Path("out/design.tex").read_text().split())


def test_means_and_ranks_are_those_of_pandas(make_study):
    scores = make_study(list("abcdefgh"), ["x", "y", "z"], [1, 5])
    table = benchkit.load(scores).table
    means = 100 * scores.pivot_table("value", "method", ["dataset", "shots"])
    assert list(table)[:3] == [("x", "1 shot"), ("x", "5 shots"), ("y", "1 shot")]
    assert np.allclose(table.iloc[:, :6], means) and np.allclose(table["Mean"], means.mean(axis=1))
    assert np.allclose(table["Rank"], rankdata(-means, axis=0).mean(axis=1))


def test_the_spread_can_be_the_standard_deviation(four):
    results = benchkit.report(four, spread="sd", out="out")
    assert rf"89.9}}$_{{\pm{100 * SWING.std(ddof=1):.1f}}}$" in Path("out/table.tex").read_text()
    assert "standard deviation" in results.table.attrs["caption"]


def test_every_format_has_the_same_numbers_in_the_same_type(four):
    both = pd.concat(
        [four.assign(dataset="x"), four.replace({"base": "top", "top": "base"}).assign(dataset="y")]
    )
    results = benchkit.report(both, out="out")
    cells = zip(
        results.table.iloc[:, :2].to_numpy().flat, results.standings.iloc[:, :2].to_numpy().flat, strict=True
    )
    expected = [(standing != "behind", pytest.approx(value, abs=0.051)) for value, standing in cells]
    assert {is_bold for is_bold, _ in expected} == {True, False}
    rendered = MarkdownIt().enable("table").render(Path("out/report.md").read_text())
    found = [
        re.findall(
            r"<td[^>]*>(?:<(\w+)>)?([\d.]+) ±", page.partition("for a paper")[2].partition("</table>")[0]
        )
        for page in (Path("out/report.html").read_text(), rendered)
    ]
    found.append(re.findall(r"& (?:\\text(..)\{)?([\d.]+)\}?\$_", Path("out/table.tex").read_text()))
    for cells in found:
        assert [(bool(mark), float(value)) for mark, value in cells] == expected


def test_the_table_never_shows_as_level_what_the_verdicts_own_tests_call_worse():
    results = benchkit.load(RELEASED / "two-datasets")
    tests = results.tests.query("dataset == 'digits' and shots == 5").dropna(subset="better")
    column = results.standings["digits", "5 shots"]
    won = tests[tests["better"] == column.index[column == "best"][0]]
    assert set(column.index[column == "behind"]) >= {*won["a"], *won["b"]} - set(won["better"]) != set()


@pytest.mark.long
def test_transductive_methods_are_ranked_apart(compare):
    design = {"dataset": "digits", "scenario": "episodes[ways=3,episodes=2]", "shots": [1, 5]}
    results = compare("bd-cspn,protonet,pt-map,simpleshot", **design, out="out")
    assert list(results.table.index) == ["protonet", "simpleshot", "bd-cspn†", "pt-map†"]
    assert results.table["Rank"].iloc[:2].sum() == results.table["Rank"].iloc[2:].sum() == 3
    assert re.search(
        r"(?s)3-way.*simpleshot.*\\midrule.*Transductive.*bd-cspn", Path("out/table.tex").read_text()
    )
