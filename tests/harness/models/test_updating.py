"""An update is one more stage of the model's trial."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

import benchkit
from benchkit.registry.discovery import Registry

STAGED = [
    {"acil": "acil[width=50]", "ranpac": "ranpac[width=50]"}.get(plugin.name, plugin.name)
    for plugin in Registry(()).methods.entries()
    if plugin.info.carry and "continual" in plugin.info.scenarios and not plugin.info.needs_names
]


@dataclass
class Means:
    """A third party's method, which keeps a mean for each class and stage."""

    name = "means"
    scenarios = ("continual",)

    def fit(self, train, memory, seed):
        X, y = map(np.concatenate, zip(*[*(memory or []), (train.X, train.y)], strict=True))
        return NearestCentroid().fit(np.r_[X, X + 1e-9], np.r_[y, y])

    def carry(self, model, train, memory):
        return [(model.centroids_, model.classes_)]


@pytest.mark.parametrize("method", [*STAGED, Means()], ids=str)
def test_updates_give_the_model_that_continual_measures(method, blobs, compare):
    stages, test = [blobs("uvw"), blobs("x", 4), blobs("y", 4)], blobs("uvwxy", 30)
    whole = pd.concat([*(stage.assign(part="train") for stage in stages), test.assign(part="test")])
    scenario = "continual[base=3,increment=1,order=given]"
    results = compare(
        [method], dataset=whole, shots="all", scenario=scenario, splits=1, metrics="last_accuracy,log_loss"
    )
    measured = results.predictions.query("step == 2").sort_values("row")
    model = benchkit.fit(method, stages[0]).update(stages[1]).update(stages[2])
    assert model.predict(test).tolist() == measured["predicted"].tolist()
    loss = results.trials.query("metric == 'log_loss'")["value"].item()
    assert model.evaluate(test).summary["metrics"]["log_loss"] == pytest.approx(loss, rel=0.01)


def hash_folder(name):
    return {
        path: hashlib.sha256(path.read_bytes()).digest() for path in Path(name).rglob("*.*") if path.is_file()
    }


@pytest.mark.slow
def test_the_command_adds_a_class_and_then_rows_and_harms_nothing(blobs, cli):
    stages, test = [blobs("uvw"), blobs("x", 5), blobs("ux", 3)], blobs("uvwx", 30)
    for name, table in zip(("old", "one", "more", "test"), [*stages, test], strict=True):
        table.rename(columns={"label": "kind"}).to_csv(f"{name}.csv", index=False)
    cli.run("fit lda --dataset 'old.csv[label=kind]' --out first")
    Path("old.csv").unlink()
    before = hash_folder("first")
    assert "added 'x'" in " ".join(cli.run("update first one.csv --out second").stdout.split())
    cli.run("update second more.csv --out third")
    for line, message in (
        ("update first one.csv --out first", "another folder"),
        ("update third one.csv --out fourth", "count them twice"),
        ("fit lda --dataset 'more.csv[label=kind]' --out first", "benchkit update"),
        ("fit lda --dataset 'more.csv[label=kind]' --source first --out fourth", "benchkit update"),
    ):
        assert message in cli.run(line, status=2).stderr
    assert hash_folder("first") == before
    lineage = json.loads(Path("third/model.json").read_text())["lineage"]
    assert [(item["dataset"], item["rows"], item["added"]) for item in lineage] == [
        ("old.csv", 36, list("uvw")),
        ("one.csv", 5, ["x"]),
        ("more.csv", 6, []),
    ]
    expected = benchkit.fit("lda", stages[0]).update(stages[1]).update(stages[2]).predict(test, top=2)
    Path("out.csv").write_text(cli.run("predict third test.csv --top 2").stdout)
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected, check_dtype=False, atol=1e-3)
    scores = json.loads(cli.run("evaluate third test.csv --against first --json").stdout)
    assert scores["accuracy"] == (expected["label"] == test.label).mean()
    assert "old, before" in cli.run("evaluate third test.csv --against first").stdout


def test_updating_leaves_the_model_in_memory_as_it_was(blobs):
    model, new, test = benchkit.fit("balanced-ridge", blobs("uvw")), blobs("x", 5), blobs("uvwx", 30)
    before = model.predict_proba(test)
    assert np.array_equal(model.update(new).predict_proba(test), model.update(new).predict_proba(test))
    assert np.array_equal(model.predict_proba(test), before) and len(model.summary["lineage"]) == 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([1, 2], [2.0, 7.0], [1, 2, 2, 7]),
        ([1, 2], ["cat", "3"], ["1", "2", "cat", "3"]),
        (["007", "008"], ["007", "009"], ["007", "008", "007", "009"]),
        (["a", "b"], [5, 6], ["a", "b", "5", "6"]),
    ],
)
def test_labels_keep_their_spelling(old, new, expected, blobs):
    tables = [blobs(pair, noise=0.01).iloc[:12] for pair in ("uv", "wx")]
    for table, labels, name in zip(tables, (old, new), ("old", "new"), strict=True):
        table.assign(label=labels * 6).to_csv(f"{name}.csv", index=False)
    model = benchkit.fit("fecam", "old.csv", calibrate=False).update("new.csv")
    assert set(model.classes_.tolist()) == set(expected)
    assert model.predict(tables[1]).tolist()[1] == expected[3]


def test_every_form_of_a_labelled_table_gives_one_model(blobs):
    old, new, test = blobs("uvw"), blobs("xy", 4), blobs("uvwxy", 20)
    old.to_csv("old.csv", index=False)
    model, X = benchkit.fit("lda", "old.csv"), new.iloc[:, :5].to_numpy()
    new.to_csv("bare.csv", index=False, header=False)
    new.iloc[:, ::-1].rename(columns={"label": "sort"}).to_csv("renamed.csv", sep=";", index=False)
    pd.concat([new, blobs("z", 2)]).to_parquet("more.parquet")
    pd.concat([new.assign(part="train"), test.assign(part="test")]).to_csv("parts.csv", index=False)
    np.savez("new.npz", X=X, y=new.label.to_numpy(str))
    new.iloc[:, :5].to_csv("rows.csv", index=False)
    new[["label"]].to_csv("labels.csv", index=False)
    expected = model.update(new).predict_proba(test)
    forms = ("bare.csv", "renamed.csv[label=sort]", "more.parquet[classes=[x,y]]", "parts.csv", "new.npz")
    for data in (*forms, "rows.csv[labels=labels.csv]", (X, new.label)):
        assert model.update(data).predict_proba(test) == pytest.approx(expected)


def test_what_cannot_be_learnt_is_refused_with_the_cure(blobs):
    old, new = blobs("uvw"), blobs("x", 3)
    lda = benchkit.fit("lda", old)
    for model, data, message in (
        (benchkit.fit(NearestCentroid(), old), new, "carries no memory.*balanced-ridge"),
        (benchkit.fit("multiple", blobs("uvwy", 3), source=old), new, "without --source"),
        (benchkit.fit(GaussianNB(), old), new, "partial_fit.*balanced-ridge"),
        (lda, new.drop(columns="label"), "name it with label="),
        (lda, new.assign(label=["x", None, "x"]), "no label in row 2"),
        (lda, new.assign(label="U"), "nearly the model's 'u'"),
        (lda, new.assign(label=["x", "X", "x"]), "nearly one"),
        (lda, (new, ["x"]), "one label for each"),
    ):
        with pytest.raises(benchkit.BadInput, match=message):
            model.update(data)


def test_a_classifier_with_partial_fit_learns_more_rows(blobs):
    old, new, test = blobs("uvw", 4), blobs("uv", 20, shift=1), blobs("uvw", 40)
    both = pd.concat([old, new])
    expected = GaussianNB(var_smoothing=0).fit(both.iloc[:, :5], both.label).predict(test.iloc[:, :5])
    assert benchkit.fit(GaussianNB(var_smoothing=0), old).update(new).predict(test).tolist() == list(expected)
