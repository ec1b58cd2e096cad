import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Split
from benchkit.scenarios.holdout import Holdout

METHODS = {"ridge": RidgeClassifier(), "near": KNeighborsClassifier(1)}
Y = np.repeat([0, 1, 2], [200, 50, 10])


def make_data(**columns):
    return Data(np.random.default_rng(0).normal(size=(len(Y), 3)) + Y[:, None], Y, columns=columns)


def draw(data, shots="all", number=0):
    (trial,) = Holdout().trials(data, Split(0, number, (shots,)))
    return trial


def test_a_fifth_of_each_class_is_tested_and_the_rest_is_learnt():
    first, second = draw(make_data()), draw(make_data(), number=1)
    assert np.bincount(first.test.y).tolist() == [40, 10, 2]
    assert sorted([*first.train.rows, *first.test.rows]) == list(range(len(Y)))
    assert set(first.test.rows) != set(second.test.rows)
    few = draw(make_data(), 3)
    assert np.bincount(few.train.y).tolist() == [3, 3, 3] and set(few.test.rows) == set(first.test.rows)


def test_a_fifth_of_the_subjects_is_tested_with_all_their_rows():
    subject = np.arange(len(Y)) % 10
    trial = draw(make_data(subject=subject))
    assert len(set(subject[trial.test.rows])) == 2 and len(trial.test.rows) == 52
    assert len(trial.train.rows) == 208


@pytest.mark.long
@pytest.mark.parametrize("parts, tested", [("train train val test", "test"), ("train val", "val")])
def test_the_official_part_gives_one_fit_and_its_exact_score(parts, tested, compare):
    part = np.resize(parts.split(), len(Y))
    data = make_data(part=part)
    results = compare(METHODS, dataset=data, scenario="holdout", shots=None, splits=10)
    model = RidgeClassifier().fit(data.X[part == "train"], Y[part == "train"])
    score = results.scores.iloc[0]
    assert score["mean"] == pytest.approx(model.score(data.X[part == tested], Y[part == tested]))
    assert (score["shots"], score["n"], set(results.trials["split"])) == ("all", 10, {0})
    assert f"official {tested} part" in " ".join(results.summary["notes"])
    assert benchkit.load(results.folder).summary == results.summary


@pytest.mark.long
def test_shots_and_all_rows_stand_side_by_side(compare):
    data = make_data(part=np.resize(["train", "test"], len(Y)))
    results = compare(METHODS, dataset=data, scenario="holdout", shots="ALL,2", splits=6)
    assert results.summary["units"][0]["counts"] == [6, 1]
    assert results.summary["options"]["shots"] == [2, "all"]


def test_too_many_shots_get_the_number_that_fits(compare):
    with pytest.raises(BadInput, match=r"class '2' has 8 rows besides.*--scenario 'holdout' --shots 5,all"):
        compare(METHODS, dataset=make_data(), scenario="holdout", shots=[5, 9, "all"])


@pytest.mark.parametrize("scenario, shots", [("incremental", "all"), ("multitask", 0), ("episodes", "all")])
def test_shots_without_a_meaning_are_refused(scenario, shots, compare):
    with pytest.raises(BadInput, match=f"at least 1, in the scenario {scenario}, not {shots}"):
        compare(METHODS, scenario=scenario, shots=shots)


def test_a_subject_with_unknown_classes_alone_sits_that_split_out(compare):
    data = make_data(subject=np.where(np.arange(len(Y)) < 20, 0, 1 + np.arange(len(Y)) % 3))
    scenario = "holdout[leave_out=subject,unknown=1]"
    results = compare("ncm", dataset=data, scenario=scenario, shots="all", splits=5, metrics="accuracy")
    assert results.ok and set(results.trials.groupby("split")["target"].nunique()) == {3, 4}
