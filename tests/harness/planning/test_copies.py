"""Copies are found, and no split parts them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Selection, Trial, sampling
from benchkit.planning.copies import mark_copies
from benchkit.planning.folds import list_folds
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan


def find(X, **more):
    return mark_copies(Data(np.asarray(X, float), np.zeros(len(X), int), **more)).columns.get("copy")


def encode(X):
    return pd.get_dummies(pd.DataFrame(X).astype(str)).to_numpy(float)


def make_votes(random):
    """Sixteen votes that mostly follow the party, and a few abstentions."""
    lean = random.choice([-1, 1], 435) + random.normal(0, 0.55, 435)
    votes = lean[:, None] * random.uniform(-4, 4, 16) + random.logistic(size=(435, 16)) > 0
    return np.where(random.random(votes.shape) < 0.04, 2, votes)


def make_passengers(random):
    """A deck, a sex and an age group, which depend on each other."""
    deck = random.choice(4, 2201, p=[0.15, 0.13, 0.32, 0.4])
    shares = np.array([[0.45, 0.02], [0.37, 0.08], [0.28, 0.11], [0.03, 0]])
    return np.c_[deck, random.random((2201, 2)) < shares[deck]]


TABLES = {
    "votes": make_votes,
    "one-hot votes": lambda random: encode(make_votes(random)),
    "wide categories": lambda random: encode(random.integers(30, size=(3000, 3))),
    "columns twice": lambda random: np.tile(random.integers(3, size=(600, 6)), 2),
    "iris": lambda random: load_iris().data,
    "passengers": make_passengers,
    "one category": lambda random: encode(random.integers(50, size=(1000, 1))),
}


@pytest.mark.parametrize("name", TABLES)
def test_rows_that_coincide_are_no_copies(name):
    for seed in range(3):
        X = TABLES[name](np.random.default_rng(seed))
        assert len(np.unique(X, axis=0)) < len(X) and find(X) is None
    assert find(X, copies="together").max() + 1 == len(np.unique(X, axis=0))


@pytest.mark.parametrize("name", list(TABLES)[:5])
def test_the_same_tables_thrice_have_copies(name):
    assert find(np.repeat(TABLES[name](np.random.default_rng(0)), 3, axis=0)) is not None


def test_equal_rows_are_joined_with_the_given_column_within_each_task():
    X = np.random.default_rng(0).normal(size=(6, 30))
    X[0, :2] = np.nan, 0.0
    X[[1, 5]] = X[0]
    X[1, :2] = -np.nan, -0.0
    given = {"copy": np.array(list("abbcde"))}
    assert find(X, columns=given).tolist() == [0, 0, 0, 1, 2, 0]
    assert find(X, columns=given, task=np.arange(6) // 3).tolist() == [0, 0, 0, 1, 2, 3]
    assert find(X, columns=given, copies="independent") is None


def make_copies(items=360, classes=6, times=3, subjects=False):
    """Noise, in which some copies have another label, and copies span domains and subjects."""
    random = np.random.default_rng(0)
    item = random.permutation(np.repeat(np.arange(items), times))
    y = np.where(random.random(len(item)) < 0.03, item + 1, item) % classes
    columns = {"domain": random.integers(2, size=len(y))}
    if subjects:
        columns["subject"] = random.integers(25, size=len(y))
    return Data(random.normal(size=(items, 10))[item], y, columns=columns), item


class Sliced:
    name, shots, metrics = "sliced", (4,), ("accuracy",)

    def trials(self, data, split):
        classes = sampling.shuffle_classes(data, split).values()
        train, test = ([rows[part] for rows in classes] for part in (slice(20), slice(20, None)))
        yield Trial("all", 4, sampling.select_rows(data, train), sampling.select_rows(data, test))


def plan(data, scenario, **more):
    options = gather_options(
        {"methods": [KNeighborsClassifier(1)], "dataset": data, "scenario": scenario}, more
    )
    return make_plan(options, load_registry(options)).datasets[0]


DESIGNS = [
    ("incremental[source=10,test=10]", [1, 4]),
    ("multitask", [4]),
    ("novel-task[source=10,test=10]", [1, 4]),
    ("holdout", [4, "all"]),
    ("continual", [4, "all"]),
    ("episodes[ways=2,queries=3,episodes=3]", [4]),
    ("domains", [0, 4]),
    ("domains[design=full]", [4]),
]


@pytest.mark.parametrize(
    ("scenario", "shots", "subjects"),
    [*((*design, subjects) for design in DESIGNS for subjects in (False, True)), (Sliced(), [4], False)],
)
def test_no_trial_or_fold_parts_copies(scenario, shots, subjects):
    data, item = make_copies(subjects=subjects)
    dataset = plan(data, scenario, shots=shots, splits=2)
    split = dataset.draw_split(1)
    for outer in split.trials:
        folds = list_folds(dataset, split, outer)
        assert folds
        for trial in (outer, *folds):
            test = getattr(trial, "reverse_test", None) or trial.test
            shared = [trial.source.rows] if trial.source else []
            shared += [] if trial.unlabelled is None or trial.transductive else [trial.unlabelled]
            is_episodic = trial.steps.are_independent
            for train, tested in [(s.train, s.test) for s in trial.steps] if is_episodic else [(..., ...)]:
                learnt = np.concatenate([trial.train.rows[train], *shared])
                assert not set(item[learnt]) & set(item[test.rows[tested]])


def test_holdout_uses_every_copy_and_its_shots_and_blocks_are_of_items():
    data, item = make_copies()
    dataset = plan(data, "holdout", shots=[30, "all"])
    few, whole = dataset.first_split.trials
    assert len(set(item[few.train.rows])) == 6 * 30
    assert sorted([*whole.train.rows, *whole.test.rows]) == list(range(len(item)))
    assert len(set(zip(item, dataset.blocks, strict=True))) == 360
    for fold in list_folds(dataset, dataset.first_split, whole):
        assert len(fold.train.rows) + len(fold.test.rows) == len(whole.train.rows)


def test_a_scenario_that_parts_copies_is_refused():
    class Halves(Sliced):
        def trials(self, data, split):
            halves = np.array_split(np.arange(len(data.y)), 2)
            yield Trial("all", 4, *(Selection(rows, data.y[rows]) for rows in halves))

    data, _ = make_copies()
    with pytest.raises(BadInput, match="copies=independent"):
        plan(data, Halves())
    assert plan(replace(data, copies="independent"), Halves())


def test_copied_noise_is_at_chance_unless_the_copies_are_called_independent(compare):
    data, _ = make_copies(items=200, classes=2)
    pd.DataFrame(data.X).add_prefix("f").assign(label=data.y).to_csv("copies.csv", index=False)
    options = {"scenario": "holdout", "shots": "all", "splits": 5, "metrics": "accuracy"}
    methods = [KNeighborsClassifier(1), "mean"]
    kept, parted = (
        compare(methods, dataset=f"copies.csv{key}", **options) for key in ("", "[copies=independent]")
    )
    assert kept.scores["mean"][0] < 0.6 and parted.scores["mean"][0] > 0.85
    assert kept.summary["overall"][0]["decision"] == "undecided"
    (resampling,) = kept.summary["datasets"][0]["resampling"]
    assert resampling["scope"] == "new_rows" and resampling["rows"] == resampling["units"] <= 200


@pytest.mark.parametrize(("copied", "is_told"), [(1, False), (40, True)])
def test_an_official_split_stays_and_the_verdict_gives_its_copied_share(compare, copied, is_told):
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 10)) + y[:, None]
    X[400 : 400 + copied] = X[:copied]
    data = Data(X, y, columns={"part": np.repeat(["train", "test"], [400, 200])})
    options = {"scenario": "holdout", "shots": [5, "all"], "splits": 2}
    published = benchkit.splits(replace(data, copies="independent"), **options)
    assert benchkit.splits(data, **options)["rows_sha"].equals(published["rows_sha"])
    results = compare([KNeighborsClassifier(1), "mean"], dataset=data, **options)
    assert ("official test rows are copies" in results.verdict) == is_told
    assert ("20.0%" in results.verdict) == is_told


def test_imported_predictions_count_distinct_items_too(tmp_path):
    rows = benchkit.splits(make_copies()[0], scenario="holdout", splits=3)
    tested = rows[rows["role"] == "test"]
    lines = [rows[rows["role"] != "test"], tested.assign(method="first", predicted="0")]
    pd.concat(lines).to_csv(tmp_path / "rows.csv", index=False)
    (design,) = benchkit.load(tmp_path / "rows.csv").summary["datasets"][0]["resampling"]
    assert design["rows"] == tested["copy"].nunique() < tested["row"].nunique()
