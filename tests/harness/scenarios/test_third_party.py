"""A third party's scenario is the equal of a built-in one."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import benchkit
from benchkit import BadInput, Data, Trial, sampling
from benchkit.planning.options import gather_options
from benchkit.planning.plan import make_plan
from benchkit.registry.discovery import Registry


def copy_example(name):
    page = (Path(__file__).parents[3] / "docs/plugins.md").read_text()
    Path(name).write_text(re.search(rf"```python\n(# {name}.*?)```", page, re.DOTALL)[1])
    return name


@pytest.mark.long
def test_the_manuals_scenario_runs_built_in_methods_and_metrics(compare):
    copy_example("lopsided.py")
    options = {"plugin": "lopsided.py", "scenario": "lopsided", "dataset": None, "shots": 20, "targets": 1}
    results = compare("multiple,lda,sklearn.svm.SVC", **options)
    new = results.scores.query("metric == 'new_accuracy'")
    assert results.ok and set(new["dataset"]) == {"digits"} and len(new) == 3 and (new["mean"] > 0.5).all()


@dataclass
class Ways:
    """Each trial tells apart three of the classes from 2 up; classes 0 and 1 are the base."""

    name, shots, metrics = "ways", (2,), ("accuracy",)
    count: int = 6
    narrow: bool = True

    def trials(self, data, split):
        classes = sampling.shuffle_classes(data, split)
        source = sampling.select_rows(data, [classes.pop(0), classes.pop(1)])
        for number in range(self.count):
            ways = sampling.make_rng(split, number).choice(list(classes), 3, replace=False)
            train = sampling.select_rows(data, [classes[label][:2] for label in ways])
            test = sampling.select_rows(data, [classes[label][2:] for label in ways])
            yield Trial(
                str(number), 2, train, test, source, base="base", classes=ways if self.narrow else None
            )


SEVEN = {"dataset": "blobs[count=7]", "shots": 2}


@pytest.mark.long
def test_methods_that_need_only_classes_run_wherever_rows_have_them(compare):
    assert compare("no-transfer,sklearn.svm.SVC,mean", scenario=Ways(), **SEVEN).ok
    assert compare("no-transfer", scenario="multitask[mode=multiclass]").ok
    plan = make_plan(gather_options({"methods": "all", "scenario": Ways(), "dataset": "digits"}), Registry())
    everyone = {entry.label for entry in plan.entries}
    assert {"no-transfer", "noreg"} <= everyone and not {"multiple", "kt-on-h"} & everyone
    for methods, scenario in (
        ("multiple", Ways()),
        ("no-transfer", "multitask"),
        ("no-transfer", "novel-task"),
    ):
        with pytest.raises(BadInput, match=f"{methods} runs in incremental"):
            compare(methods, scenario=scenario, **SEVEN)


@pytest.mark.long
def test_trials_with_one_base_share_one_pretraining_and_keep_their_own_classes(compare):
    calls = []

    class Counting:
        name, scenarios = "counting", ("ways",)

        def pretrain(self, source, seed):
            calls.append(seed)

        def fit(self, train, memory, seed):
            self.label = train.y[0]
            return self

        def predict(self, X):
            return np.full(len(X), self.label)

    class Classes:
        name = "classes"

        def score(self, outcome):
            return len(outcome.classes)

    for narrow, expected in ((True, 3), (False, 5)):
        calls.clear()
        results = compare(
            [Counting()], scenario=Ways(narrow=narrow), metrics=[Classes()], cache=False, **SEVEN
        )
        assert len(calls) == len(set(calls)) == 2 and results.scores["mean"][0] == expected


@pytest.mark.long
def test_the_hardest_class_is_averaged_over_trials_with_different_classes(compare):
    class Recall:
        name = "recall"

        def __init__(self, label):
            self.label = label

        def score(self, outcome):
            rows = outcome.y == self.label
            return np.mean(outcome.predicted[rows] == self.label) if rows.any() else np.nan

    (hardest, *_) = compare("mean", scenario=Ways(30), **SEVEN).summary["hardest"]
    trials = compare("mean", scenario=Ways(30), metrics=[Recall(int(hardest["name"]))], **SEVEN).trials
    assert hardest["recall"]["mean"] == pytest.approx(trials.query("metric == 'recall'")["value"].mean())


@pytest.mark.long
def test_like_brings_only_the_defaults_that_the_scenario_can_use(compare):
    @dataclass
    class Alike(Ways):
        like = ("incremental",)

    y = np.repeat(range(7), 9)
    defaults = {"incremental": {"source": 3, "count": 2, "metrics": ["macro_f1"]}}
    data = Data(np.random.default_rng(0).normal(size=(63, 2)), y, defaults=defaults)
    (found,) = compare("mean", scenario=Alike, dataset=data, shots=2).summary["datasets"]
    assert found["scenario"]["count"] == 2 and found["tested"] == ["macro_f1"]


@pytest.mark.long
def test_columns_follow_their_rows_and_are_hashed(compare):
    seen = []

    class Looking(Ways):
        def trials(self, data, split):
            seen.append(data)
            return super().trials(data, split)

    y = np.tile(range(7), 9)
    data = Data(np.arange(63.0)[:, None], y, columns={"row": np.arange(63)})
    other = replace(data, columns={"row": np.arange(63) + 1})
    results = compare("mean", scenario=Looking(), dataset=[other, data], classes="0,1,2,3,5", shots=2)
    assert len(seen[-1].y) == 45 and (seen[-1].columns["row"] == seen[-1].X[:, 0]).all()
    assert len({dataset["sha256"][0] for dataset in results.summary["datasets"]}) == 2
    with pytest.raises(BadInput, match="row has shape"):
        compare("mean", dataset=replace(data, columns={"row": np.arange(5)}))


@pytest.mark.long
def test_targets_are_not_recorded_where_they_do_nothing(compare):
    summary = compare("mean", scenario="multitask", targets=1).summary
    assert summary["options"]["targets"] is None and "--targets" not in summary["command"]
    assert "--targets changes nothing" in summary["warnings"][0]
    assert compare("mean", targets=1).summary["options"]["targets"] == 1


def make_weather(names=("blur", "fog", "noise", "snow")):
    random, y, domain = np.random.default_rng(0), np.tile(range(3), 200), np.repeat(range(4), 150)
    X = 2 * random.normal(size=(3, 5))[y] + random.normal(size=(4, 5))[domain] + random.normal(size=(600, 5))
    return Data(X, y, columns={"domain": np.array(names)[domain]})


@pytest.mark.long
def test_the_manuals_domain_incremental_scenario_carries_memory_and_is_reported_by_stage(compare, figures):
    data = make_weather()
    design = {"plugin": copy_example("drift.py"), "scenario": "drift", "dataset": data, "shots": 10}
    results = compare("lda,ncm,slda,sklearn.naive_bayes.GaussianNB,sklearn.svm.SVC", out="out", **design)
    assert results.ok and len(results.stages) == 5 * 4 and set(results.stages["classes"]) == {3}
    assert "after each stage" in Path("out/report.md").read_text() and list(Path("out").glob("*/stages*.png"))

    # Naive Bayes learns by partial_fit, which must give what a fit on all the rows so far gives.
    rows = benchkit.splits(splits=2, **design)
    expected = np.zeros(4)
    for (_, trial), stage in itertools.product(rows.groupby("split"), range(4)):
        train, test = (
            trial.query(f"role == '{role}' and stage <= {stage}")["row"] for role in ("train", "test")
        )
        assert len(train) == 30 * (stage + 1) and set(test // 150) == set(range(stage + 1))
        expected[stage] += (
            GaussianNB().fit(data.X[train], data.y[train]).score(data.X[test], data.y[test]) / 2
        )
    bayes = results.stages.query("method == 'sklearn.naive_bayes.GaussianNB'")
    assert bayes["accuracy"].tolist() == pytest.approx(expected) and bayes["memory_bytes"].max() < 2000


@pytest.mark.long
def test_stages_that_share_their_classes_can_be_tuned(compare):
    design = {"plugin": copy_example("drift.py"), "scenario": "drift", "dataset": make_weather(), "shots": 10}
    results = compare("sklearn.svm.SVC[C=[1,10]]", tune=True, **design)
    assert results.ok and results.summary["methods"][0]["tuned_by"] == ["folds of the base stage"]


@pytest.mark.long
def test_a_scenario_names_its_own_targets_and_setting(compare):
    class Corruptions:
        name, like, shots, metrics, setting = (
            "corruptions",
            ("adaptation",),
            (0,),
            ("accuracy",),
            "severity 3",
        )

        def trials(self, data, split):
            for name in np.unique(data.columns["domain"]).tolist():
                is_target = data.columns["domain"] == name
                source = sampling.make_rng(split, name).permutation(np.flatnonzero(~is_target))[:90]
                train = replace(sampling.select_rows(data, [source]), is_target=np.zeros(90, bool))
                yield Trial(name, 0, train, sampling.select_rows(data, [np.flatnonzero(is_target)]))

    results = compare(
        "sklearn.svm.SVC,mean", scenario=Corruptions(), dataset=make_weather(), shots=0, out="out"
    )
    assert results.ok and "severity 3" in Path("out/table.tex").read_text()
    for file in ("report.md", "details.tex"):
        assert all(name in Path("out", file).read_text() for name in ("blur", "fog", "noise", "snow"))
