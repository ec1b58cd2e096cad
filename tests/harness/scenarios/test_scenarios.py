import re
import shlex
from dataclasses import dataclass

import numpy as np
import pytest

import benchkit
from benchkit import BadInput, Data, Selection, Split, Trial
from benchkit.fitting.scaling import fit_scaler
from benchkit.scenarios import Incremental, Multitask, NovelTask


def numbered(y, **more):
    """Each row's first feature is its own number."""
    return Data(np.column_stack([np.arange(len(y)), np.ones(len(y))]), np.array(y), **more)


CLASSES = numbered(np.repeat(list("abcdefg"), [80, 90, 85, 80, 120, 99, 81]))
TASKS = numbered(np.tile(np.repeat([0, 1], [70, 24]), 6), task=np.repeat(list("uvwxyz"), 94))
DESIGNS = {
    "incremental": (Incremental(), CLASSES),
    "one-vs-rest": (Multitask(), CLASSES),
    "multiclass": (Multitask(mode="multiclass", test=20), CLASSES),
    "tasks": (Multitask(), TASKS),
    "novel-rest": (NovelTask(), CLASSES),
    "novel-common": (NovelTask(negatives="common"), CLASSES),
    "novel-tasks": (NovelTask(), TASKS),
}
designs = pytest.mark.parametrize(("scenario", "data"), DESIGNS.values(), ids=DESIGNS)


def drawn(scenario, data, shots=(2, 5, 10), number=0, seed=0, targets=None):
    return list(scenario.trials(data, Split(seed, number, shots, targets)))


def examples(part):
    task = np.zeros(len(part.rows), int) if part.task is None else part.task
    return set(zip(part.rows.tolist(), part.y.tolist(), task.tolist(), strict=True))


@pytest.mark.long
@designs
def test_no_test_row_reaches_a_method(scenario, data, compare):
    class Spy:
        name, scenarios = "spy", (scenario.name,)

        def pretrain(self, source, seed):
            return set(source.X[:, 0])

        def fit(self, train, memory, seed):
            assert not train.X.flags.writeable and train.X.base is None
            self.learnt, self.source, self.label = set(train.X[:, 0]), memory or set(), train.y[0]
            return self

        def predict(self, X, task=None):
            assert not set(X[:, 0]) & (self.learnt | self.source)
            assert not self.learnt & self.source
            return np.full(len(X), self.label)

    results = compare([Spy()], dataset=data, scenario=scenario, metrics="accuracy")
    assert results.ok, results.summary["failures"]
    assert results.summary["trials"]["run"] == 2 * len(drawn(scenario, data, (2, 5)))


@designs
def test_training_sets_are_nested_and_ignore_the_other_shots(scenario, data):
    trials = {(trial.target, trial.shots): trial for trial in drawn(scenario, data)}
    for alone in drawn(scenario, data, (5,)):
        same = trials[alone.target, 5]
        assert np.array_equal(alone.train.rows, same.train.rows) and np.array_equal(
            alone.test.rows, same.test.rows
        )
        assert (
            examples(trials[alone.target, 2].train)
            < examples(alone.train)
            < examples(trials[alone.target, 10].train)
        )


@designs
def test_splits_and_seeds_draw_other_rows(scenario, data):
    tests = [
        frozenset(drawn(scenario, data, **how)[0].test.rows) for how in ({}, {}, {"number": 1}, {"seed": 1})
    ]
    assert tests[0] == tests[1] and len(set(tests)) == 3


@designs
def test_a_test_rows_place_does_not_give_away_its_label(scenario, data):
    first, second = (drawn(scenario, data, number=number)[0].test.y for number in (0, 1))
    assert np.mean(first == second) < 0.9


def test_incremental_follows_the_paper():
    trials = drawn(Incremental(), CLASSES, (5, 20))
    assert [trial.target for trial in trials[::2]] == list("abcdefg")
    for trial in trials:
        assert set(np.unique_counts(trial.train.y).counts) == {trial.shots}
        assert np.unique_counts(trial.test.y).counts.tolist() == [30] * 7
        assert np.unique_counts(trial.source.y).counts.tolist() == [30] * 6
        assert trial.target not in trial.source.y
        assert all(
            np.array_equal(CLASSES.y[part.rows], part.y) for part in (trial.train, trial.test, trial.source)
        )


def test_one_vs_rest_tasks_are_balanced_and_rightly_labelled():
    trial = drawn(Multitask(), CLASSES, (10,))[0]
    assert len(trial.train.rows) == 7 * 20
    for part in (trial.train, trial.test):
        assert np.array_equal(CLASSES.y[part.rows] == np.array(trial.task_names)[part.task], part.y == 1)
        assert not np.bincount(part.task, part.y).any()


def test_novel_task_keeps_the_target_out_of_the_source_and_weighs_by_size():
    for negatives in ("rest", "common"):
        for trial in drawn(NovelTask(negatives), CLASSES):
            train, source = trial.train, trial.source
            assert trial.target not in CLASSES.y[source.rows]
            assert np.array_equal(CLASSES.y[train.rows] == trial.target, train.y == 1)
            assert (train.y == 1).sum() == trial.shots < (train.y == -1).sum()
            assert train.weight @ train.y == pytest.approx(0) and train.weight.mean() == pytest.approx(1)
            assert trial.test.y.sum() == 0
            known, against = (
                set(CLASSES.y[source.rows[source.y == 1]]),
                set(CLASSES.y[train.rows[train.y == -1]]),
            )
            assert against == known if negatives == "rest" else not against & known
            sets = {
                frozenset(source.rows[(source.task == task) & (source.y == -1)]) for task in set(source.task)
            }
            assert (len(sets) == 1) == (negatives == "common")


def test_more_targets_only_add_targets():
    chosen = [
        {trial.target for trial in drawn(Incremental(), CLASSES, targets=count, number=count)}
        for count in (2, 4)
    ]
    assert len(chosen[0]) == 2 and chosen[0] < chosen[1]


@pytest.mark.long
@pytest.mark.parametrize("size", [3, 4, 16, 61])
@pytest.mark.parametrize(
    "scenario", ["incremental", "multitask[mode=multiclass]", "novel-task[negatives=common]"]
)
def test_the_design_offered_for_a_small_class_fits(scenario, size, compare):
    data = numbered(np.repeat(["big", "tiny", "large"], [200, size, 200]))
    with pytest.raises(BadInput, match=f"class 'tiny' has {size} rows") as refusal:
        compare("mean", dataset=data, scenario=scenario, shots=[5, 70])
    _, offered, _, shots = shlex.split(re.search(r"This fits: (.*)\. Or", str(refusal.value)).group(1))
    assert offered.startswith(scenario.rstrip("]"))
    assert compare("mean", dataset=data, scenario=offered, shots=shots, splits=1).ok


def test_a_scenario_that_leaks_is_refused(compare):
    @dataclass
    class Leaky:
        name, shots, metrics = "incremental", (1,), ("accuracy",)

        def trials(self, data, split):
            part = Selection(np.arange(len(data.y)), data.y)
            yield Trial("all", 1, part, part)

    with pytest.raises(BadInput, match="test row among the training"):
        compare("mean", scenario=Leaky())


@pytest.mark.long
def test_scaling_is_fitted_on_the_source_rows(compare):
    class Watcher:
        name, scenarios = "watcher", ("incremental",)

        def pretrain(self, source, seed):
            assert np.allclose(source.X.mean(axis=0), 0) and np.allclose(source.X.std(axis=0), [1, 0])

        def fit(self, train, memory, seed):
            self.label = train.y[0]
            return self

        def predict(self, X):
            return np.full(len(X), self.label)

    assert compare([Watcher()], dataset=benchkit.Data(CLASSES.X, CLASSES.y, scaling="standard")).ok


def test_scalers_match_scikit_learn():
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import Normalizer, StandardScaler

    X = np.random.default_rng(0).poisson(0.7, (30, 8)).astype(float)
    X[:20, 0], X[25] = 0.1, 0
    for kind, theirs in {
        "standard": StandardScaler(),
        "unit": Normalizer(),
        "tfidf": TfidfTransformer(),
    }.items():
        expected = theirs.fit(X[:20]).transform(X[20:])
        assert np.allclose(
            fit_scaler(kind, X, np.arange(20)).transform(X[20:]),
            expected.toarray() if kind == "tfidf" else expected,
        )


def test_a_file_with_one_tiny_class_is_advised_to_compare_on_the_others(cli):
    y = np.repeat(["a", "b", "c", "d", "new"], [40, 40, 40, 40, 5])
    np.savez("rows.npz", X=np.random.default_rng(0).normal(size=(len(y), 3)), y=y)
    command = "compare --dataset rows.npz --methods ncm --splits 1 --jobs 0 --no-track"
    message = cli.run(f"{command} --scenario incremental", status=2).stderr
    advice = message[message.index("--scenario") : message.index(". Then")]
    assert "--classes a,b,c,d" in advice and "source=1," not in advice and "benchkit update" in message
    cli.run(f"{command} {advice}")
