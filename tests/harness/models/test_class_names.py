"""Saved models of methods that use class names, on a backbone that counts letters."""

import json
import string

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit import BadInput, ClassNames

BACKBONE = f"""
import benchkit

class Letters:
    name = "letters"

    def embed_texts(self, texts):
        return [[text.count(letter) for letter in {string.ascii_lowercase!r}] for text in texts]

@benchkit.hookimpl
def benchkit_backbones():
    return [Letters]
"""


def write_texts(path, labels):
    rows = [(f"{label * 3} {letter}", label) for label in labels for letter in "efhijklmnpqr"]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(path, index=False)


@pytest.fixture
def fit(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHKIT_FEATURES", str(tmp_path / "features"))
    (tmp_path / "letters.py").write_text(BACKBONE)
    write_texts("old.csv", ["cat", "dog"])

    def fit(method, dataset="old.csv[text=text,backbone=letters,template='{} x']"):
        return benchkit.fit(method, dataset, plugin="letters.py", out="model")

    return fit


@pytest.mark.parametrize("method", ["zero-shot", "named-probe"])
def test_a_model_from_names_alone_learns_another_name(fit, cli, tmp_path, method):
    fit(method, "class-names[labels=[cat,dog],backbone=letters]")
    cli.run("update model --add-name buzz --out next")
    assert benchkit.load_model("next").predict(["a cat", "good", "zzb"]).tolist() == ["cat", "dog", "buzz"]
    assert json.loads((tmp_path / "next" / "model.json").read_text())["class_names"] == ["buzz", "cat", "dog"]


@pytest.mark.parametrize("method", ["named-mean", "named-probe", "gda"])
def test_an_update_words_new_classes_as_the_fit_did_and_equals_one_fit(fit, method):
    write_texts("new.csv", ["buzz"])
    write_texts("all.csv", ["cat", "dog", "buzz"])
    updated = fit(method).update("new.csv")
    whole = fit(method, "all.csv[text=text,backbone=letters,template='{} x']")
    assert updated.summary["class_names"] == whole.summary["class_names"] == ["buzz x", "cat x", "dog x"]
    texts = ["".join(np.random.default_rng(seed).choice(list("catdogbuz"), 7)) for seed in range(40)]
    assert updated.predict(texts).tolist() == whole.predict(texts).tolist()
    assert updated.predict_proba(texts).shape == (40, 3)


def test_a_class_without_rows_is_predicted_but_ends_the_confidence(fit):
    model = fit("named-probe").update(add_names="buzz")
    assert model.predict(["buzz buzz", "cat"]).tolist() == ["buzz", "cat"]
    with pytest.raises(BadInput, match="name alone"):
        model.predict_proba(["cat"])


@pytest.mark.parametrize(
    "method, names, message",
    [
        ("probe", ["buzz"], "from its name alone"),
        ("gda", ["buzz"], "from its name alone"),
        ("zero-shot", ["cat"], "already has"),
        ("zero-shot", ["act"], "same vector"),
        ("zero-shot", ["7"], "mere numbers"),
        ("zero-shot", [" "], "empty"),
        ("zero-shot", [], "nothing to learn"),
        ("zero-shot", ClassNames(np.array(["buzz"]), np.ones((1, 3))), "3 features"),
    ],
)
def test_names_that_cannot_be_learnt_are_refused(fit, method, names, message):
    with pytest.raises(BadInput, match=message):
        fit(method).update(add_names=names)


def test_a_model_of_features_takes_the_vectors_of_new_classes():
    y = np.repeat([1, 2], 5)
    X = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.1, (10, 3))
    with pytest.raises(BadInput, match="without class names"):
        benchkit.fit("named-mean", benchkit.Data(X, y))
    model = benchkit.fit("named-mean", benchkit.Data(X, y, class_names=ClassNames([2, 1], np.eye(3)[[2, 1]])))
    with pytest.raises(BadInput, match="no backbone"):
        model.update(add_names="otter")
    model = model.update(add_names=ClassNames(["otter"], np.eye(1, 3)))
    assert model.predict(np.eye(3)).tolist() == ["otter", "1", "2"]
