"""An outside program takes its rows from `benchkit splits`, and its scores merge with ours."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Selection, Trial

pytestmark = pytest.mark.long

TOYS = Path(__file__).parents[2] / "toys.py"
DESIGN = {"plugin": TOYS, "dataset": "blobs", "shots": [2, 4], "splits": 3, "targets": 2}
TRIAL = ["dataset", "split", "target", "shots", "rows_sha"]


@dataclass
class Official:
    name, shots, metrics = "official", (2, 5), ("accuracy",)

    def trials(self, data, split):
        rows = np.arange(len(data.y))
        for shots in split.shots:
            parts = rows[rows % 80 < shots], rows[rows % 80 >= 40]
            yield Trial("all", shots, *(Selection(part, data.y[part]) for part in parts))


def score_outside(**design):
    """The toy method `mean`, by other code, from the written files alone."""
    benchkit.splits(**design, out="rows.csv", data="arrays")
    scores = []
    for key, trial in pd.read_csv("rows.csv").groupby(TRIAL):
        X = np.load(Path("arrays", trial["data"].iloc[0]))["X"]
        train, test = (trial[trial["role"] == role] for role in ("train", "test"))
        means = pd.DataFrame(X[train["row"]]).groupby(train["label"].to_numpy()).mean()
        distances = ((X[test["row"]][:, None] - means.to_numpy()) ** 2).sum(axis=2)
        hits = test["label"] == means.index[distances.argmin(axis=1)]
        scores.append((*key, None, hits.mean()))
        if "unit" in test:
            scores += [(*key, unit, part.mean()) for unit, part in hits.groupby(test["unit"])]
    return pd.DataFrame(scores, columns=[*TRIAL, "unit", "value"]).assign(method="mean", metric="accuracy")


def merge(ours, scores):
    """Bare scores have no blocks, so only Wilcoxon's test is the same for them as for a method run here."""
    scores.to_csv("scores.csv", index=False)
    return benchkit.load(ours.folder, "scores.csv", test="wilcoxon")


def assert_same_tests(merged, whole):
    for table in ("overall", "tests"):
        pd.testing.assert_frame_equal(getattr(merged, table), getattr(whole, table))
    assert not merged.summary["warnings"]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"dataset": "synthetic-tree[tasks=4]", "scenario": "novel-task"},
        {"scenario": Official(), "targets": None},
    ],
    ids=["redrawn", "generated", "one training set"],
)
def test_the_round_trip_equals_running_the_method_here(change, compare):
    design = DESIGN | change
    ours, whole = (
        compare(methods, **design, metrics="accuracy") for methods in ("mean[noise=1]", "mean[noise=1],mean")
    )
    merged = merge(ours, score_outside(**design))
    assert_same_tests(merged, benchkit.load(whole, test="wilcoxon"))
    assert not merged.summary["unverified"]


def learn_in_stages(X, trial):
    stages = range(int(trial["stage"].max()) + 1)
    return np.mean([learn_once(X, trial[trial["stage"] <= stage]) for stage in stages])


def learn_in_episodes(X, trial):
    return np.mean([learn_once(X, episode) for _, episode in trial.groupby("episode")])


def learn_once(X, trial):
    train, test = (trial[trial["role"] == role] for role in ("train", "test"))
    return KNeighborsClassifier(1).fit(X[train["row"]], train["label"]).score(X[test["row"]], test["label"])


def make_domains():
    random, y = np.random.default_rng(0), np.arange(240) % 6
    X = random.normal(size=(6, 4))[y] + random.normal(size=(240, 4))
    return Data(X, y, columns={"domain": np.repeat(["day", "night"], 120)})


@pytest.mark.parametrize(
    ("scenario", "shots", "metric", "learn"),
    [
        ("holdout", [3, "all"], "accuracy", learn_once),
        ("continual", [3, "all"], "average_accuracy", learn_in_stages),
        ("episodes[ways=3,episodes=4]", [1, 5], "accuracy", learn_in_episodes),
        ("domains", [0, 2], "accuracy", learn_once),
    ],
)
def test_the_round_trip_in_each_scenario(scenario, shots, metric, learn, compare):
    design = {"dataset": make_domains(), "scenario": scenario, "shots": shots, "splits": 2}
    benchkit.splits(**design, out="rows.csv")
    trials = pd.read_csv("rows.csv").groupby(TRIAL)
    scores = pd.DataFrame(
        [(*key, learn(design["dataset"].X, trial)) for key, trial in trials], columns=[*TRIAL, metric]
    )
    merged = merge(
        compare({"bayes": BernoulliNB()}, **design, metrics=metric), scores.assign(method="nearest")
    )
    whole = compare({"bayes": BernoulliNB(), "nearest": KNeighborsClassifier(1)}, **design, metrics=metric)
    assert_same_tests(merged, benchkit.load(whole, test="wilcoxon"))
    assert merged.summary["targets"] == whole.summary["targets"] and not merged.summary["unverified"]
    fallback = benchkit.load(merged, test="crossed").overall["test"][0]
    assert fallback == ("wilcoxon" if learn is learn_in_episodes else "resampled")


def test_the_rows_of_two_domains(compare):
    data = make_domains()
    benchkit.splits(data, scenario="domains[source=day]", shots=2, splits=1, out="rows.csv")
    rows = pd.read_csv("rows.csv", dtype=str, keep_default_na=False)
    rows["domain"] = data.columns["domain"][rows["row"].astype(int)]
    assert rows.groupby(["role", "domain", "is_target"]).size().to_dict() == {
        ("train", "day", "0"): 96,
        ("train", "night", "1"): 12,
        ("unlabelled", "night", ""): 84,
        ("test", "night", ""): 24,
    }
    assert set(rows["label"][rows["role"] == "unlabelled"]) == {""} and set(rows["label"]) == {"", *"012345"}


def test_a_mean_per_split_merges_on_trust(compare):
    scores = score_outside(**DESIGN).groupby(["method", "metric", "split", "shots"])["value"].mean()
    merged = merge(compare("keeper", **DESIGN, metrics="accuracy"), scores.reset_index())
    assert_same_tests(merged, compare("keeper,mean", **DESIGN, metrics="accuracy", test="wilcoxon"))
    assert merged.summary["unverified"] == ["scores.csv"]


def test_scores_that_cannot_be_paired_with_ours(compare):
    ours, scores = compare("keeper", **DESIGN), score_outside(**DESIGN)
    for theirs, message in (
        (score_outside(**DESIGN, scenario="incremental[test=20]"), "rows differ, as rows_sha shows"),
        (scores.drop(columns="shots"), "no column called shots"),
        (scores.assign(rows_sha=scores["rows_sha"].str[:8]), "Copy it whole"),
        (scores.assign(dataset="mine"), "no split in common"),
    ):
        with pytest.raises(BadInput, match=message):
            merge(ours, theirs)
    with pytest.warns(UserWarning, match="mean lacks 1"):
        assert merge(ours, scores[1:]).overall["n"][0] == 2


def test_one_training_set_needs_a_score_for_each_part(compare):
    design = DESIGN | {"scenario": Official(), "targets": None}
    ours, scores = compare("mean[noise=1]", **design), score_outside(**design)
    with pytest.raises(BadInput, match="Add a score for each part"):
        merge(ours, scores[scores["unit"].isna()])
    with pytest.raises(BadInput, match="no score over all test rows"):
        merge(ours, scores.dropna())
    with pytest.raises(BadInput, match=r"the unit '10\.0' is not from"):
        merge(ours, scores.assign(unit=scores["unit"] + 1))


def test_rows_keep_their_numbers_when_others_are_dropped(compare):
    y = np.tile(["a", "b", "=c", "d"], 70)
    data = Data(np.random.default_rng(0).normal(size=(280, 2)), y)
    rows = benchkit.splits(data, classes=["b", "=c", "d"], shots=2, splits=1, out="rows.csv", data="arrays")
    assert (y[rows["row"]] == rows["label"]).all() and ",'=c," in Path("rows.csv").read_text()
    arrays = np.load("arrays/data-1.npz")
    assert (arrays["X"][rows["row"]] == data.X[rows["row"]]).all()
    assert (arrays["y"][rows["row"]] == rows["label"]).all()


def test_only_an_earlier_export_is_overwritten(compare):
    for _ in range(2):
        benchkit.splits(**DESIGN, out="rows.csv", data=".")
    for name, options in (("rows.csv", {"out": "rows.csv"}), ("data-1.npz", {"data": "."})):
        Path(name).write_text("mine")
        with pytest.raises(BadInput, match="would be overwritten"):
            benchkit.splits(**DESIGN, **options)
        assert Path(name).read_text() == "mine"


def test_the_command_prints_the_table(cli):
    printed = pd.read_csv(io.StringIO(cli.run("splits --splits 2 --shots 3 --targets 1").stdout))
    assert printed["row"].tolist() == benchkit.splits(splits=2, shots=3, targets=1)["row"].tolist()
    assert printed.query("split == 1")["role"].value_counts().to_dict() == {
        "test": 300,
        "source": 270,
        "train": 30,
    }


def predict_outside(design):
    """Return the table of `benchkit splits`, with 1-NN's predictions on its test rows."""
    rows, X = benchkit.splits(**design), design["dataset"].X
    found = [rows[rows["role"] != "test"]]
    for _, trial in rows.groupby([*TRIAL, *{"episode"} & set(rows)]):
        for step in range(int(trial["stage"].max()) + 1) if "stage" in trial else [None]:
            part = trial if step is None else trial[trial["stage"] <= step].assign(step=step)
            train, test = (part[part["role"] == role] for role in ("train", "test"))
            model = KNeighborsClassifier(1).fit(X[train["row"]], train["label"].astype(int))
            found.append(test.assign(method="nearest", predicted=model.predict(X[test["row"]])))
    return pd.concat(found)


def make_subjects():
    data = make_domains()
    return Data(data.X, data.y, columns={"subject": np.arange(240) // 24})


def make_official():
    data = make_domains()
    return Data(data.X, data.y, columns={"part": np.repeat(["train", "test"], 120)})


@pytest.mark.parametrize(
    ("scenario", "make", "shots", "metric"),
    [
        ("holdout", make_domains, [3, "all"], "macro_f1"),
        ("holdout", make_subjects, "all", "accuracy"),
        ("holdout", make_official, "all", "accuracy"),
        ("incremental[source=10,test=10]", make_domains, 3, "accuracy"),
        ("continual", make_domains, "all", "average_accuracy"),
        ("episodes[ways=3,episodes=4]", make_domains, 2, "accuracy"),
        ("domains", make_domains, [0, 2], "accuracy"),
    ],
)
def test_imported_predictions_get_the_full_test(scenario, make, shots, metric, compare):
    design = {"dataset": make(), "scenario": scenario, "shots": shots, "splits": 3}
    predict_outside(design).to_csv("rows.csv", index=False)
    merged = benchkit.load(compare({"bayes": BernoulliNB()}, **design, metrics=metric).folder, "rows.csv")
    whole = compare({"bayes": BernoulliNB(), "nearest": KNeighborsClassifier(1)}, **design, metrics=metric)
    assert_same_tests(merged, whole)
    assert set(merged.overall["test"]) == {"crossed"} and not merged.summary["unverified"]


def test_predictions_alone_need_no_run_of_ours(compare):
    design = {"dataset": make_domains(), "scenario": "holdout", "shots": "all", "splits": 3}
    whole = compare(
        {"bayes": BernoulliNB(), "nearest": KNeighborsClassifier(1)}, **design, metrics="accuracy"
    )
    rows = benchkit.splits(**design).merge(whole.predictions.drop(columns="label"), how="left")
    columns = ["difference", "ci_low", "p", "p_crossed", "decision"]
    pd.testing.assert_frame_equal(benchkit.load(rows).overall[columns], whole.overall[columns])


def test_predictions_with_a_fault_are_refused(compare):
    design = {"dataset": make_domains(), "scenario": "holdout", "shots": "all", "splits": 2}
    ours, rows = compare({"bayes": BernoulliNB()}, **design), predict_outside(design)
    for theirs, message in (
        (rows[:-1], "tested on other rows"),
        (pd.concat([rows, rows[-1:]]), "predicted this row already"),
        (rows.assign(predicted=rows["predicted"] + 1), "none of the labels"),
        (rows.drop(columns="rows_sha"), "lacks rows_sha"),
    ):
        with pytest.raises(BadInput, match=message):
            benchkit.load(ours, theirs)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bare_scores_get_the_fallback_only_where_the_test_share_is_known():
    values = np.random.default_rng(0).normal([0.8, 0.78], 0.01, (5, 2))
    scores = pd.DataFrame(values, columns=["a", "b"])
    error = np.std(values[:, 0] - values[:, 1], ddof=1) * np.sqrt(1 / 5 + 2 * 0.2 / 0.8)
    expected = 2 * scipy.stats.t.sf(abs(np.mean(values[:, 0] - values[:, 1])) / error, 4)
    for column, share in (("fold", None), ("seed", 0.2)):
        results = benchkit.load(scores.assign(**{column: range(5)}), metric="accuracy", test_share=share)
        assert results.overall[["test", "p_crossed"]].values.tolist() == [
            ["resampled", pytest.approx(expected)]
        ]
    unknown = benchkit.load(scores.assign(seed=range(5)), metric="accuracy")
    assert unknown.overall["test"][0] == "wilcoxon" and "on these runs" in unknown.verdict
