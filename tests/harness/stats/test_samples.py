"""A unit must be a real repetition, in anyone's scenario, with nothing declared."""

from dataclasses import dataclass

import numpy as np
import pytest

import benchkit
from benchkit import BadInput, Data, Selection, Trial, sampling

ROWS = 997
DATA = Data(np.arange(ROWS, dtype=float)[:, None], np.arange(ROWS) % 2)


@dataclass
class Erring:
    """Reads the label off the row's number, and gets the first `errors` test rows wrong."""

    name, scenarios = "erring", ("classes",)
    errors: int = 0

    def fit(self, train, memory, seed):
        return self

    def predict(self, X):
        return (X[:, 0] + (X[:, 0] < 200 + self.errors)).astype(int) % 2


@dataclass
class Official:
    name, shots, metrics = "official", (100,), ("accuracy",)
    versions: int = 1  # of the training set
    tested: int = 797
    targets: tuple = (1,)  # by split, in turn

    def trials(self, data, split):
        random = sampling.make_rng(split)
        for shots in split.shots:
            train = (
                np.arange(split.number % self.versions, 200)
                if shots == 100
                else random.choice(200, 2 * shots)
            )
            parts = random.permutation(train), 200 + random.permutation(797)[: self.tested]
            for target in range(self.targets[min(split.number, len(self.targets) - 1)]):
                yield Trial(str(target), shots, *(Selection(rows, data.y[rows]) for rows in parts))


@pytest.fixture
def judge(compare):
    def call(errors, scenario, **options):
        options = {"dataset": DATA, "shots": 100, "splits": 10} | options
        return compare([Erring(), Erring(errors)], scenario=scenario, **options)

    return call


@pytest.mark.long
@pytest.mark.parametrize("tested", [797, 790])
def test_two_rows_of_one_fixed_split_are_no_evidence(tested, judge):
    results = judge(2, Official(tested=tested))
    (test,) = results.summary["overall"]
    assert results.summary["trials"]["run"] == 2 and test["n"] == 10 and test["p"] >= 0.5
    assert results.scores["mean"][1] == 795 / 797 and "10 disjoint blocks of test rows" in " ".join(
        repr(results).split()
    )
    assert benchkit.load(results.folder).summary == results.summary


@pytest.mark.long
def test_a_real_difference_on_a_fixed_split_is_found_but_a_cost_is_not_tested(judge):
    overall = judge(80, Official(), metrics="accuracy,fit_seconds").overall
    assert overall["decision"].tolist() == ["better", "undecided"] and overall["n"].tolist() == [10, 0]


@pytest.mark.long
def test_a_fixed_split_pairs_the_subjects(judge):
    data = Data(DATA.X, DATA.y, columns={"subject": np.arange(ROWS) // 100})
    results = judge(80, Official(), dataset=data)  # all the errors are one subject's
    assert results.overall[["n", "wins", "p"]].values.tolist() == [[8, 1, 1]]
    assert "8 test subjects" in (results.folder / "design.tex").read_text().replace("\n", " ")


@pytest.mark.long
def test_splits_that_learn_from_the_same_rows_count_once(judge):
    results = judge(2, Official(versions=3))
    assert results.overall[["n", "dropped", "p"]].values.tolist() == [[3, 0, 0.25]]
    assert "10 splits make 3 units" in " ".join(repr(results).split()) and "failed" not in results.verdict


@pytest.mark.long
def test_shots_that_are_never_redrawn_stay_out_of_the_headline(judge):
    results = judge(2, Official(), shots=[5, 100])
    assert results.tests["n"].tolist() == [10, 1] and "the headline leaves out" in " ".join(
        repr(results).split()
    )


@pytest.mark.long
def test_uneven_numbers_of_targets_are_no_failures(judge):
    results = judge(2, Official(versions=10, targets=(3, 2)))
    assert set(results.scores["n"]) == {10} and "failed" not in results.verdict


@pytest.mark.long
def test_auto_stops_when_all_is_decided_and_keeps_its_spending(compare, capsys):
    results = compare("mean[noise=0.3],mean", splits="auto", shots=5, targets=1, margin=0)
    splits = results.summary["options"]["splits"]
    assert splits in (20, 40, 80) and results.summary["trials"]["run"] == 2 * splits
    assert f"After {splits // 2} splits: 0 of 1" in capsys.readouterr().err
    assert results.overall["decision"][0] == "worse" and results.overall["p_adjusted"][0] < 0.01
    assert "--splits auto" in results.summary["command"]
    again = benchkit.load(results.folder)
    assert again.verdict == results.verdict and "must be under 0.01" in " ".join(repr(again).split())


@pytest.mark.long
def test_auto_gives_up_at_160_splits_and_where_splits_cannot_help(compare, judge):
    same = compare("mean,mean[noise=0.0]", splits="auto", shots=2, targets=1, margin=0, cache=False)
    assert same.summary["options"]["splits"] == 160 and "undecided" in same.verdict
    assert compare("mean,faulty", splits="auto", shots=2, targets=1).summary["options"]["splits"] == 10
    assert judge(2, Official(), splits="auto").summary["question"]["looks"] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splits": "many"}, "whole number or auto"),
        ({"splits": "auto", "family": "shots"}, "--family overall"),
        ({"margin": -1}, "at least 0"),
        ({"family": "pairs"}, "overall or shots"),
    ],
)
def test_bad_questions(options, message, compare):
    with pytest.raises(BadInput, match=message):
        compare("mean,keeper", **options)
