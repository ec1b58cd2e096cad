"""The table of the whole study, on scores that are made up so that each test's outcome is known."""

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


def test_only_a_test_against_the_best_puts_a_method_behind_it_or_in_bold(four):
    by_default = benchkit.load(four)
    assert get_standings(by_default) == {
        "base": "behind",
        "top": "best",
        "close": "untested",
        "poor": "untested",
    }
    assert "only pairs with base were tested" in by_default.table.attrs["caption"]
    for results in (benchkit.load(four, pairs="all"), benchkit.load(four, reference="top")):
        assert get_standings(results) == {
            "base": "behind",
            "top": "best",
            "close": "not behind",
            "poor": "behind",
        }
        assert "Italics" not in results.table.attrs["caption"]


def test_lower_is_better(four):
    results = benchkit.load(four.assign(metric="loss"), better="lower", pairs="all")
    assert get_standings(results) == {"base": "behind", "top": "behind", "close": "behind", "poor": "best"}


def test_too_few_units_put_nobody_in_bold_beside_the_best(four):
    results = benchkit.load(four.query("split < 5"), reference="top")
    assert sorted(get_standings(results).values()) == ["best", "untested", "untested", "untested"]
    assert "Bold marks only" in results.table.attrs["caption"]


def test_a_loss_in_every_unit_is_never_bold(make_scores):
    noise = np.random.default_rng(0).uniform(0.6, 0.9, size=(30, 7))
    methods = {"top": np.full(7, 0.95), "poor": np.linspace(0.1, 0.2, 7)} | {
        f"m{i}": row for i, row in enumerate(noise)
    }
    results = benchkit.load(make_scores(methods), pairs="all")
    assert results.overall.iloc[0][["b", "wins", "decision"]].tolist() == ["poor", 7, "undecided"]
    assert get_standings(results)["poor"] == "untested" and "too few" in results.table.attrs["caption"]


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
    fonts = {"best": "bold", "not behind": "bold", "untested": "italic", "behind": "plain"}
    expected = [(fonts[standing], pytest.approx(value, abs=0.051)) for value, standing in cells]
    assert {font for font, _ in expected} == {"bold", "italic", "plain"}
    marks = {
        "b": "bold",
        "strong": "bold",
        "bf": "bold",
        "i": "italic",
        "em": "italic",
        "it": "italic",
        "": "plain",
    }
    rendered = MarkdownIt().enable("table").render(Path("out/report.md").read_text())
    found = [
        re.findall(r"<td[^>]*>(?:<(\w+)>)?([\d.]+) ±", page.partition("</table>")[0])
        for page in (Path("out/report.html").read_text(), rendered)
    ]
    found.append(re.findall(r"& (?:\\text(..)\{)?([\d.]+)\}?\$_", Path("out/table.tex").read_text()))
    for cells in found:
        assert [(marks[mark], float(value)) for mark, value in cells] == expected


def test_a_folder_of_format_1_has_the_table_of_its_own_tests():
    results = benchkit.load(RELEASED / "two-datasets")
    assert "Holm-corrected" in results.table.attrs["caption"]
    tests = results.tests.query("dataset == 'digits' and shots == 5").dropna(subset="better")
    column = results.standings["digits", "5 shots"]
    won = tests[tests["better"] == column.index[column == "best"][0]]
    assert set(column.index[column == "behind"]) == {*won["a"], *won["b"]} - set(won["better"]) != set()


@pytest.mark.long
def test_transductive_methods_are_ranked_apart(compare):
    design = {"dataset": "digits", "scenario": "episodes[ways=3,episodes=2]", "shots": [1, 5]}
    results = compare("bd-cspn,protonet,pt-map,simpleshot", **design, out="out")
    assert list(results.table.index) == ["protonet", "simpleshot", "bd-cspn†", "pt-map†"]
    assert results.table["Rank"].iloc[:2].sum() == results.table["Rank"].iloc[2:].sum() == 3
    assert re.search(
        r"(?s)3-way.*simpleshot.*\\midrule.*Transductive.*bd-cspn", Path("out/table.tex").read_text()
    )
