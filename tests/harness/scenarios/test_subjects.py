"""No subject is both learnt from and tested on."""

import re
import shlex
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Selection, Split, Trial, sampling
from benchkit.planning.design import resolve_scenario
from benchkit.registry.discovery import Registry

SCENARIOS = {
    "incremental[source=10,test=20]": 20,
    "multitask": 20,
    "multitask[mode=multiclass]": 20,
    "novel-task[source=20,test=20]": 20,
    "holdout": "all",
    "mteb": 20,
    "continual[base=4,increment=2]": "all",
    "episodes[ways=3,episodes=10]": 20,
    "domains": 0,
}


def make_people(classes=6, people=20, rows=6, with_subjects=True):
    """Each person has one label and a place of their own, which says nothing of anyone else's."""
    random = np.random.default_rng(0)
    subject = np.repeat(np.arange(classes * people), rows)
    X = random.normal(size=(classes * people, 12))[subject] + random.normal(0, 0.01, (len(subject), 12))
    columns = {"domain": np.arange(len(subject)) % 2} | ({"subject": subject} if with_subjects else {})
    return Data(X, subject % classes, columns=columns)


def draw(scenario, data, shots, number=0):
    return list(resolve_scenario(scenario, Registry()).build({}).trials(data, Split(0, number, (shots,))))


def test_every_built_in_scenario_is_covered():
    ours = {entry.name for entry in Registry().scenarios.entries() if entry.built_in}
    assert ours == {name.partition("[")[0] for name in SCENARIOS}


@pytest.mark.long
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_label_that_only_the_subject_tells_is_at_chance(scenario, compare):
    def measure(data):
        metric = "last_accuracy" if scenario.startswith("continual") else "balanced_accuracy"
        options = {"scenario": scenario, "shots": SCENARIOS[scenario], "metrics": metric, "cache": False}
        scores = compare([KNeighborsClassifier(1)], dataset=data, splits=4, **options).scores
        return scores[scores["metric"] == metric]["mean"].item()

    chance = {"multitask": 1 / 2, "novel-task[source=20,test=20]": 1 / 2}.get(scenario, 1 / 6)
    chance = 1 / 3 if scenario.startswith("episodes") else chance
    assert measure(make_people()) == pytest.approx(chance, abs=0.1)
    assert measure(make_people(with_subjects=False)) > chance + 0.2


@pytest.mark.long
@pytest.mark.parametrize("seed", range(5))
def test_uneven_subjects_fill_the_design_in_every_split(seed):
    random = np.random.default_rng(seed)
    subject = np.repeat(np.arange(9), random.integers(40, 160, 9))
    y = random.integers(3, size=len(subject))
    data = Data(np.zeros((len(y), 1)), y, columns={"subject": subject})
    held = set()
    for number in range(20):
        for trial in draw("incremental[source=40,test=50]", data, 30, number):
            learnt = subject[np.r_[trial.source.rows, trial.train.rows]]
            assert not np.isin(subject[trial.test.rows], learnt).any()
            assert (len(trial.source.rows), len(trial.train.rows), len(trial.test.rows)) == (80, 90, 150)
            assert not np.isin(trial.source.rows, trial.train.rows).any()
        held.add(frozenset(subject[trial.test.rows]))
    assert len(held) > 5


@pytest.mark.parametrize("scenario", ["multitask", "novel-task"])
def test_tasks_keep_their_subjects_apart(scenario):
    row = np.arange(960)
    subject = row // 48
    data = Data(np.zeros((960, 1)), row % 2, task=row // 2 % 3, columns={"subject": subject})
    for trial in draw(scenario, data, 5):
        learnt = np.concatenate([part.rows for part in (trial.train, trial.source) if part])
        assert len(trial.test.rows) and not np.isin(subject[trial.test.rows], subject[learnt]).any()


@pytest.mark.long
def test_too_few_subjects_get_a_design_that_fits(compare):
    data = make_people(classes=3, people=2, rows=45)
    with pytest.raises(BadInput, match=r"subjects are too few.*class '0' has 2 subjects") as refusal:
        compare("mean", dataset=data, shots=[5, 20])
    _, scenario, _, shots = shlex.split(re.search(r"This fits: (.*?)\. If", str(refusal.value)).group(1))
    assert compare("mean", dataset=data, scenario=scenario, shots=shots, splits=6).ok


def test_a_class_of_one_subject_is_named(compare):
    data = make_people(classes=3, people=4)
    data = data.take((data.y != 1) | (data.columns["subject"] == 1))
    with pytest.raises(BadInput, match=r"class '1' has 1 subject\. No design fits.*--classes"):
        compare([KNeighborsClassifier()], dataset=data, scenario="holdout", shots="all")


@pytest.mark.parametrize("side", ["train", "source", "unlabelled"])
def test_a_third_party_that_mixes_subjects_is_refused(side, compare):
    class Careless:
        name, shots, metrics = "careless", (1,), ("accuracy",)

        def trials(self, data, split):
            test, clean, mixed = (
                Selection(rows, data.y[rows]) for rows in np.array([[0, 6], [12, 18], [1, 24]])
            )
            yield Trial(
                *("all", 1, mixed if side == "train" else clean, test, mixed if side == "source" else None),
                unlabelled=mixed.rows if side == "unlabelled" else None,
            )

    with pytest.raises(BadInput, match=r"subject '0' both among the test rows.*sampling\.hold_out"):
        compare([KNeighborsClassifier(1)], dataset=make_people(), scenario=Careless(), shots=1)


@pytest.mark.long
def test_official_parts_that_share_a_subject_are_refused_with_both_cures(compare, tmp_path):
    lines = [
        f"{row % 7},{row % 3 + row / 100},{'ab'[row % 2]},p{row // 6},{'train' if row % 3 else 'test'}"
        for row in range(60)
    ]
    (tmp_path / "own.csv").write_text("\n".join(["f,g,label,subject,part", *lines]))
    options = {"methods": [KNeighborsClassifier(1)], "scenario": "holdout", "shots": "all"}
    with pytest.raises(BadInput, match=r"is in two of the official parts.*ignore="):
        compare(dataset="own.csv", **options)
    assert compare(dataset="own.csv[ignore=part]", **options).summary["units"][0]["kind"] == "split"
    assert compare(dataset="own.csv[ignore=subject]", **options).summary["units"][0]["kind"] == "block"


def test_without_subjects_nothing_is_held():
    data, split = benchkit.Data(np.zeros((20, 1)), np.arange(20) % 2), Split(0, 0, (2,))
    assert sampling.hold_out(data, split, sampling.shuffle_classes(data, split), "own", test=3) is None
    assert [part.tolist() for part in sampling.cut_rows(np.arange(5), None, 2)] == [[2, 3, 4], [0, 1]]


def make_wearers(people=8, rows=30):
    random = np.random.default_rng(0)
    subject, y = np.repeat(np.arange(people), rows), np.arange(people * rows) % 3
    X = np.eye(3, 5)[y] + random.normal(0, 0.5, (3 * people, 5))[3 * subject + y]
    return Data(X + random.normal(0, 0.5, X.shape), y, columns={"subject": subject})


def test_leave_one_subject_out_is_a_test_over_the_subjects(compare):
    data, methods = make_wearers(), {"one": KNeighborsClassifier(1), "many": KNeighborsClassifier(15)}
    results = compare([methods], dataset=data, scenario="holdout[leave_out=subject]", shots="all", splits=5)
    folds = {"groups": data.columns["subject"], "cv": LeaveOneGroupOut()}
    one, many = (cross_val_score(method, data.X, data.y, **folds) for method in methods.values())
    trials = results.trials.query("metric == 'accuracy' and method == 'one'")
    np.testing.assert_allclose(trials["value"], one)
    test, (design,) = results.summary["overall"][0], results.summary["datasets"][0]["resampling"]
    assert (design["scope"], design["units"]) == ("new_subjects", 8)
    error = np.sqrt(3 * np.var(one - many, ddof=1) / 8 + (2 / 240) ** 2)
    assert test["p_crossed"] == pytest.approx(2 * stats.t.sf(abs(np.mean(one - many)) / error, 7))


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, "needs 2 subjects"), ({"subject": np.arange(240) % 3}, "class '0' has too few rows")],
)
def test_leave_one_subject_out_names_what_it_lacks(columns, message):
    with pytest.raises(BadInput, match=message):
        draw("holdout[leave_out=subject]", replace(make_wearers(), columns=columns), "all")


@pytest.mark.parametrize("design", ["held-out", "full"])
def test_each_subject_is_the_target_of_all_the_others(design):
    data = make_wearers(people=4)
    rows = benchkit.splits(data, scenario=f"domains[source=rest,design={design}]", shots=[0, 2], splits=2)
    rows["person"] = data.columns["subject"][rows["row"]]
    assert list(rows["target"].unique()) == [f"rest → {person}" for person in range(4)]
    for (target, *_), trial in rows.groupby(["target", "split", "shots"]):
        is_source = (trial["role"] == "train") & ~trial["is_target"].eq(True)
        assert set(trial["person"][~is_source]) == {int(target[-1])}
        assert set(trial["person"][is_source]) == set(range(4)) - {int(target[-1])}
        assert is_source.sum() == (90 if design == "full" else 72)


def test_a_domain_that_is_called_rest_is_that_domain():
    data = replace(make_wearers(people=3), columns={"domain": np.repeat(["rest", "run", "walk"], 30)})
    assert all(trial.train.rows.max() < 30 for trial in draw("domains[source=rest]", data, 0))
