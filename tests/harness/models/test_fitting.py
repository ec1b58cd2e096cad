"""Each family's model is the one that its estimator gives when it is fitted by hand."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler

import benchkit
import benchkit_continual
import benchkit_domains
import benchkit_episodes
import benchkit_incremental
from benchkit_datasets import File

COLUMNS = list("abcde")


def scale_by(*tables):
    scaler = StandardScaler().fit(pd.concat(tables)[COLUMNS].to_numpy())
    return lambda table: scaler.transform(table[COLUMNS].to_numpy())


def assert_agrees(model, table, expected):
    assert len(set(expected)) > 1
    assert model.predict(table).tolist() == list(expected)


def test_a_classifier_learns_from_all_rows_and_keeps_their_scaling(blobs, capsys):
    train, new = blobs("uvw").assign(part=["train", "test"] * 18), blobs("uvw", 60, shift=1)
    scale = scale_by(train)
    expected = NearestCentroid().fit(scale(train), train.label).predict(scale(new))
    assert_agrees(benchkit.fit(NearestCentroid(), train), new, expected)
    assert (expected != NearestCentroid().fit(train[COLUMNS], train.label).predict(new[COLUMNS])).any()
    assert "no row is left to test" in capsys.readouterr().err


def test_a_classifier_learns_from_the_source_too_unless_the_scenario_says_otherwise(blobs, capsys):
    old, train, new = blobs("uv"), blobs("uvw", 3), blobs("uvw", 60)
    scale, both = scale_by(old), pd.concat([old, train])
    pooled = NearestCentroid().fit(scale(both), both.label).predict(scale(new))
    assert_agrees(benchkit.fit(NearestCentroid(), train, source=old), new, pooled)
    alone = NearestCentroid().fit(scale(train), train.label).predict(scale(new))
    assert_agrees(benchkit.fit(NearestCentroid(), train, source=old, scenario="incremental"), new, alone)
    assert (alone != pooled).any() and "set only the scaling" in capsys.readouterr().err


def test_a_class_is_added_to_a_source_whose_columns_come_in_another_order(blobs):
    old, train, new = blobs("uvw"), blobs("uvwx", 3), blobs("uvwx", 50)
    scale = scale_by(old)
    source = benchkit_incremental.LSSVM(C=1).fit(scale(old), old.label)
    expected = benchkit_incremental.Multiple(source).fit(scale(train), train.label).predict(scale(new))
    assert_agrees(benchkit.fit("multiple[C=1]", train, source=old.iloc[:, ::-1]), new, expected)


def test_new_classes_alone_are_a_later_stage(blobs):
    old, train, new = blobs("uvw"), blobs("xy", 2), blobs("uvwxy", 50)
    scale = scale_by(old)
    expected = benchkit_continual.TEEN().fit(scale(old), old.label).partial_fit(scale(train), train.label)
    model = benchkit.fit("teen", train, source=old)
    assert_agrees(model, new, expected.predict(scale(new)))
    assert "in 2 stages" in str(model)
    assert "stages" not in str(benchkit.fit("teen", new))
    assert "in 4 stages" in str(benchkit.fit("teen", new, scenario="continual[base=2,increment=1]"))


def test_base_classes_are_never_the_answer(blobs):
    base, train, new = blobs("uvw"), blobs("xy", 2), blobs("uvwxy", 30)
    scale = scale_by(base)
    expected = benchkit_episodes.SimpleShot(scale(base).mean(axis=0)).fit(scale(train), train.label)
    assert_agrees(benchkit.fit("simpleshot", train, source=base), new, expected.predict(scale(new)))


def test_a_transductive_model_gets_all_rows_at_once_and_unscaled(blobs, monkeypatch, capsys):
    monkeypatch.setattr("benchkit.models.state._BATCH", 7)
    train, new = blobs("xy", 2), blobs("xy", 30)
    expected = benchkit_episodes.PTMAP().fit(train[COLUMNS].to_numpy(), train.label)
    assert_agrees(benchkit.fit("pt-map", train), new, expected.predict(new[COLUMNS].to_numpy()))
    assert "transductive" in capsys.readouterr().err


@pytest.mark.parametrize("standardise", ["source", "each"])
def test_adapting_to_unlabelled_rows(blobs, standardise, monkeypatch):
    monkeypatch.setattr("benchkit.models.state._BATCH", 7)
    source, target, new = blobs("uvw"), blobs("uvw", shift=2), blobs("uvw", 40, shift=2)
    scale, own = scale_by(source), scale_by(target if standardise == "each" else source)
    expected = benchkit_domains.CORAL().fit(scale(source), source.label, unlabelled=own(target))
    scenario = f"domains[standardise={standardise}]"
    model = benchkit.fit("coral", source, unlabelled=target[COLUMNS[::-1]], scenario=scenario)
    assert_agrees(model, new, expected.predict(own(new)))


def test_a_named_domain_is_the_target(blobs):
    source, other, target, new = blobs("uvw"), blobs("uvw", shift=5), blobs("uvw", 2, 2), blobs("uvw", 40, 2)
    whole = pd.concat([target.assign(domain="t"), other.assign(domain="o"), source.assign(domain="s")])
    model = benchkit.fit("feature-augmentation", whole, scenario="domains[source=s,target=t]")
    assert_agrees(model, new, benchkit.fit("feature-augmentation", target, source=source).predict(new))
    assert "36 source rows and 6 labelled target rows" in str(model)


def test_each_task_answers_for_its_own_rows_with_the_users_labels(blobs):
    def make(rows):
        first, second = blobs("uv", rows).assign(site="07"), blobs("vu", rows).assign(site="12")
        return pd.concat([first, second.assign(label=first.label)]).sample(frac=1, random_state=0)

    train, new = make(10), make(30)
    model, scale = benchkit.fit(RidgeClassifier(), File(train, task="site")), scale_by(train)
    for site, own in train.groupby("site"):
        expected = RidgeClassifier().fit(scale(own), own.label).predict(scale(new[new.site == site]))
        assert model.predict(new)[(new.site == site).to_numpy()].tolist() == expected.tolist()
    with pytest.raises(benchkit.BadInput, match=r"Row 1 of the data has the task '3'.*are 7 and 12"):
        model.predict(new.assign(site=3))
    with pytest.raises(benchkit.BadInput, match="lacks the column 'site'"):
        model.predict(new[COLUMNS])


@pytest.mark.slow
def test_the_cascades_methods_answer_with_classes(blobs):
    new = blobs("xy", 30, noise=0.3)
    for model in (
        benchkit.fit("h-cascade", blobs("xyz", noise=0.3)),
        benchkit.fit("kt-batch-h", blobs("xy", 4, noise=0.3), source=blobs("uvwz")),
    ):
        assert (model.predict(new) == new.label).mean() > 0.9


@dataclass
class Lookup:
    """A scenario that says nothing of final trials, and a method of it."""

    name = "lookup"
    shots, metrics, scenarios = (1,), ("accuracy",), ("lookup",)

    def trials(self, data, split):
        return []

    def pretrain(self, source, seed):
        return source

    def fit(self, train, memory, seed):
        return NearestCentroid().fit(np.vstack([memory.X, train.X]), np.r_[memory.y, train.y])


def test_a_scenario_of_ones_own_and_labels_that_are_numbers_in_one_file(blobs):
    old = blobs("uv", noise=0.1).replace({"label": {"u": "007", "v": "008"}})
    model = benchkit.fit(
        Lookup(), blobs("w", noise=0.1).assign(label=["a", "b"] * 6), source=old, scenario=Lookup()
    )
    assert model.predict(old).tolist() == old.label.tolist()


@pytest.mark.parametrize(
    ("method", "given", "message"),
    [
        ("multikt", {}, "starts from a source. Give --source"),
        ("multikt", {"source": "xy"}, "lacks 'x', 'y'"),
        ("multiple", {"source": "uvw"}, "exactly one class that the source lacks"),
        ("simplecil", {"source": "ux"}, "new classes only, and both have 'u'"),
        ("calibration", {}, "Give --source with the base classes"),
        ("kt-batch-h", {"source": "xyz"}, "one task with two labels"),
        ("coral", {}, "needs two domains"),
        ("coral", {"scenario": "holdout"}, "does not run in holdout"),
        ("coral", {"scenario": "domains[target=t]"}, "have no domains"),
        ("target-only", {"unlabelled": "uv"}, "needs labelled target rows"),
        ("multiple", {"unlabelled": "uv"}, "Leave out --unlabelled"),
        ("lda[shrinkage=[0.1,0.2]]", {}, "one method with one value"),
        ("lda,ncm", {}, "not lda and ncm"),
        ("lda", {"classes": "u"}, "a model needs two"),
        ("all", {}, "Name one method"),
        ("lda@resnet", {}, "Leave out @resnet"),
        ("lda", {"set": {"kernal": "rbf"}}, "none of the methods has this parameter"),
        ("lda", {"comparison": "out"}, "Give out= too"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cure(method, given, message, blobs):
    given = {key: blobs(value) if key in ("source", "unlabelled") else value for key, value in given.items()}
    with pytest.raises(benchkit.BadInput, match=message):
        benchkit.fit(method, blobs("uvw"), **given)


def test_a_source_with_other_features_is_refused(blobs):
    train, old = blobs("uvw"), blobs("uv")
    for source, message in (
        (old.drop(columns="c"), "the feature 'c', which data lacks"),
        (old.assign(f=old.a * 2), "the feature 'f', which data lacks"),
        ((old[COLUMNS[:4]].to_numpy(), old.label.to_numpy()), "has 4 features, and data 5"),
        (File(old, scaling="none"), "has scaling=none"),
    ):
        with pytest.raises(benchkit.BadInput, match=message):
            benchkit.fit("multikt", train, source=source)


def test_a_set_without_a_reader_takes_its_features_as_they_are():
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True)
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    expected = RidgeClassifier().fit(unit, y).predict(unit)
    assert_agrees(benchkit.fit(RidgeClassifier(), "digits"), X, expected)


@pytest.mark.long
def test_the_seed_decides_and_the_callers_generator_is_left_alone(blobs):
    train, new, state = blobs("uvw"), blobs("uvw", 50), np.random.get_state()[1].copy()
    a, b, c = (
        benchkit.fit("sklearn.tree.ExtraTreeClassifier", train, seed=s).predict(new) for s in (1, 1, 2)
    )
    assert a.equals(b) and not a.equals(c)
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize("missing", ["drop-rows", "drop-columns", "refuse"])
def test_a_new_rows_gap_gets_the_median_and_never_zero(missing):
    from benchkit_datasets import File

    table = pd.DataFrame({"temp": np.linspace(36, 40, 41), "label": ["well"] * 10 + ["ill"] * 31})
    model, new = benchkit.fit("lda", File(table, missing=missing)), pd.DataFrame({"temp": [np.nan, 38]})
    if missing == "refuse":
        with pytest.raises(benchkit.BadInput, match="missing=impute"):
            model.predict(new)
    else:
        np.testing.assert_allclose(*model.predict_proba(new))
