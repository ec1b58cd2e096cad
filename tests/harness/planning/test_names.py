"""Class names: who gets which, what they change in the cache and the report, and what is refused."""

import json
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

from benchkit import BadInput, ClassNames, Data

LABELS = np.array(list("abcdefgh"))
CODES = np.repeat(np.arange(8), 90)
X = 5 + 3 * np.eye(8)[CODES] + np.random.default_rng(0).normal(size=(len(CODES), 8))
NAMES = ClassNames(LABELS, 5 + 3 * np.eye(8), [f"the letter {label}" for label in LABELS])
DATA = Data(X, LABELS[CODES], scaling="standard", class_names=NAMES)


class Spy:
    """Notes the labels and the names that it is given."""

    name, scenarios, needs_names = "spy", ("incremental", "episodes", "continual", "holdout"), True
    seen: ClassVar[list] = []

    def pretrain(self, source, seed):
        self.seen.append(source)

    def fit(self, train, memory, seed):
        self.seen.append(train)
        return DummyClassifier().fit(train.X, train.y)


@pytest.fixture
def run(compare):
    Spy.seen.clear()
    return lambda methods, data=DATA, **options: compare(
        methods, **{"dataset": data, "scenario": "holdout", "shots": 2, "splits": 1} | options
    )


@pytest.mark.parametrize("scenario", ["incremental", "episodes[ways=3,episodes=4]", "continual", "holdout"])
def test_a_method_gets_the_names_of_the_classes_that_it_has_met_and_no_others(run, scenario):
    assert run([Spy()], scenario=scenario).ok
    for rows in Spy.seen:
        names = rows.class_names
        assert names.classes.tolist() == sorted(set(rows.y))
        assert list(names.texts) == [f"the letter {label}" for label in names.classes]
        assert (LABELS[names.vectors.argmax(axis=1)] == names.classes).all()
        np.testing.assert_allclose(np.linalg.norm(np.vstack([rows.X, names.vectors]), axis=1), 1)
        assert rows.X.min() > 0 and not names.vectors.flags.writeable  # no column was centred
    assert (min(len(rows.class_names.classes) for rows in Spy.seen) < 8) == (scenario != "holdout")


def test_a_class_that_only_the_test_rows_have_keeps_its_name_hidden(run):
    part = np.where((CODES == 7) | (np.arange(len(CODES)) % 2 == 0), "test", "train")
    run([Spy()], replace(DATA, columns={"part": part}), shots="all")
    assert Spy.seen and all("h" not in rows.class_names.classes for rows in Spy.seen)


def test_a_method_that_did_not_ask_gets_none_and_none_are_made(run):
    class Plain(Spy):
        needs_names = False

    assert run([Plain()], replace(DATA, class_names=lambda labels, extractor: pytest.fail("made"))).ok
    assert run([Plain(), "zero-shot"]).ok
    assert Spy.seen and all(rows.class_names is None for rows in Spy.seen)


@pytest.mark.parametrize("shots", [0, [0, 1]])
@pytest.mark.parametrize("scenario", ["holdout", "episodes[ways=3,episodes=5,balance=dirichlet]"])
def test_without_rows_the_methods_are_zero_shot(run, scenario, shots):
    results = run("zero-shot,named-mean,tip-adapter,named-probe", scenario=scenario, shots=shots, splits=3)
    scores = results.scores.query("metric == 'accuracy' and shots == 0")["mean"]
    assert results.ok and len(scores) == 4 and scores.min() > 0.8 and np.ptp(scores) == 0


def test_episodes_without_rows_stay_apart_when_all_splits_share_their_base_classes(run):
    data = replace(DATA, columns={"part": np.where(CODES < 3, "train", "test")})
    results = run("zero-shot", data, scenario="episodes[ways=2,episodes=5]", shots=0, splits=3)
    assert results.ok and results.trials["split"].nunique() == 3


def test_other_wording_refits_only_the_methods_that_read_it(run):
    def count_fits(names):
        Spy.seen.clear()
        plain = type("Plain", (Spy,), {"name": "plain", "needs_names": False})
        run([Spy(), plain()], replace(DATA, class_names=names), cache=True)
        return [rows.class_names is not None for rows in Spy.seen]

    assert sorted(set(count_fits(NAMES))) == [False, True]
    assert count_fits(NAMES) == []
    assert set(count_fits(replace(NAMES, texts=list("ABCDEFGH")))) == {True}
    assert set(count_fits(replace(NAMES, vectors=NAMES.vectors + 1))) == {True}


def test_the_report_marks_the_methods_and_keeps_the_wording(run, tmp_path):
    run("named-probe,probe", out="out", splits=2)
    texts = {
        path.name: path.read_text()
        for path in (tmp_path / "out").glob("*.*")
        if path.suffix in (".md", ".tex")
    }
    assert "named-probe‡" in texts["report.md"] and " probe‡" not in texts["report.md"]
    assert "the letter a" in texts["report.md"] and any("ddagger" in text for text in texts.values())
    stored = json.dumps([json.loads(path.read_text()) for path in (tmp_path / "out").glob("*.json")])
    assert all(text in stored for text in NAMES.texts)


def test_all_takes_the_methods_that_the_data_and_the_shots_allow(run):
    methods = set(run("all", shots=0).scores["method"])
    assert methods == {"zero-shot", "named-mean", "named-probe", "tip-adapter"}
    with pytest.raises(BadInput, match="without training rows"):
        run("all", replace(DATA, class_names=None), shots=0)


def refuse(labels, extractor):
    raise BadInput(f"{extractor} has no text side.")


@pytest.mark.parametrize(
    "method, names, shots, message",
    [
        ("zero-shot", None, 1, "zero-shot cannot run on data without class names: it has none"),
        ("zero-shot", refuse, 1, "net has no text side"),
        ("zero-shot", NAMES.take(LABELS[1:]), 1, "no vector for 'a'"),
        (
            "zero-shot",
            replace(NAMES, vectors=np.eye(8)[[0, 0, *range(2, 8)]]),
            1,
            "'a' and 'b' have the same",
        ),
        ("zero-shot", replace(NAMES, vectors=np.eye(8) * np.nan), 1, "missing values"),
        ("zero-shot", replace(NAMES, vectors=np.eye(7)), 1, r"shape \(7, 7\)"),
        ("probe", NAMES, 0, "probe cannot run on data without training rows"),
        ("gda", NAMES, [0, 2], "without training rows"),
    ],
)
def test_what_is_lacking_is_refused_before_any_extraction(run, method, names, shots, message):
    survey = replace(DATA, class_names=names, extractors={"net": lambda rows: pytest.fail("extracted")})
    with pytest.raises(BadInput, match=message):
        run(method, survey, shots=shots)


@pytest.mark.parametrize("extractors", [{}, {"net": lambda rows: rows}])
def test_vectors_of_another_width_are_refused(run, extractors):
    with pytest.raises(BadInput, match="have 9 features, and the rows have 8"):
        run(
            "zero-shot",
            replace(DATA, class_names=replace(NAMES, vectors=np.eye(8, 9)), extractors=extractors),
        )


def test_tuning_needs_only_the_shots(run):
    assert run("gda,tip-adapter[beta=5.5],lp++[steps=[10,30]]", tune=True).ok
    with pytest.raises(BadInput, match="2 shots or more"):
        run("gda", shots=1)


def test_without_rows_the_test_labels_do_not_narrow_the_choice(run):
    subject = np.where(CODES == 0, 0, 1 + np.arange(len(CODES)) % 2)  # subject 0 has one class
    data = replace(DATA, columns={"subject": subject})
    results = run("zero-shot", data, scenario="holdout[leave_out=subject]", shots=0)
    scores = results.trials.query("metric == 'accuracy'").set_index("target")["value"]
    assert scores["0"] == pytest.approx(np.mean(X[CODES == 0].argmax(axis=1) == 0)) and scores["0"] < 1


def test_without_rows_each_split_keeps_its_unknown_classes(run):
    results = run("zero-shot", scenario="holdout[unknown=3]", shots=0, splits=3)
    tested = results.predictions.groupby("split")["label"].agg(frozenset)
    assert list(map(len, tested)) == [5, 5, 5] and len(set(tested)) > 1


def test_zero_shots_put_no_limit_on_the_scaling(run):
    assert not run("zero-shot,named-mean", shots=[0, 2]).summary["datasets"][0]["limits"]
