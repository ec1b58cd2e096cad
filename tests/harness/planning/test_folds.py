"""The inner trials of --tune, in every scenario."""

from dataclasses import replace

import numpy as np
import pytest

import benchkit
from benchkit.planning.folds import list_folds, reverse_fold
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan

ROWS = "folds of the training rows"
DESIGNS = [
    ("incremental[source=12,test=6]", 5, ROWS),
    ("incremental[source=12,test=6]", 2, ROWS),
    ("incremental[source=12,test=6]", 1, "source classes in the role of new ones"),
    ("holdout", "all", ROWS),
    ("holdout", 4, ROWS),
    ("multitask", 6, ROWS),
    ("multitask[mode=multiclass]", 6, ROWS),
    ("novel-task", 4, ROWS),
    ("novel-task", 1, "known tasks in the role of the new one"),
    ("novel-task[negatives=common]", 1, "known tasks in the role of the new one"),
    ("continual[base=4,increment=2]", 3, "stages of the base stage's classes"),
    ("continual[base=2,increment=2]", "all", "folds of the base stage"),
    ("episodes[ways=4,queries=3,episodes=6]", 1, "episodes of the base classes"),
    ("domains", 0, "reverse validation"),
    ("domains", 1, "reverse validation"),
    ("domains", 4, "folds of the labelled target rows"),
]


def draw_folds(scenario, shots, subjects, seed=0):
    random, y = np.random.default_rng(seed), np.repeat(list("abcdefgh"), 120)
    columns = {"domain": random.integers(2, size=len(y))}
    if subjects:
        columns["subject"] = random.integers(40, size=len(y))
    data = benchkit.Data(random.normal(size=(len(y), 3)), y, columns=columns)
    method = "sklearn.neighbors.NearestCentroid" if "task" not in scenario else "noreg"
    method = "nokt-batch" if scenario.startswith("novel") else method
    options = gather_options({"methods": method, "dataset": data, "scenario": scenario, "shots": shots})
    (dataset,) = make_plan(replace(options, splits=1), load_registry(options)).datasets
    draw = dataset.draw(replace(dataset.split, seed=seed))
    trial = next(iter(draw.trials))
    return dataset, draw, trial, list_folds(dataset, draw, trial)


def list_learnt(trial):
    parts = [part.rows for part in (trial.source, trial.train) if part]
    return np.concatenate(parts + ([] if trial.unlabelled is None else [trial.unlabelled]))


@pytest.mark.long
@pytest.mark.parametrize("subjects", [False, True])
@pytest.mark.parametrize(("scenario", "shots", "kind"), DESIGNS)
def test_folds_hold_no_test_row_and_keep_their_own_apart(scenario, shots, kind, subjects):
    for seed in range(2):
        _, draw, trial, folds = draw_folds(scenario, shots, subjects, seed)
        assert 2 <= len(folds) <= 3 and {fold.kind for fold in folds} == {kind}
        unit = draw.data.columns["subject"] if subjects else np.arange(len(draw.data.y))
        for fold in folds:
            if fold.reverse_test is not None:
                assert not np.isin(unit[fold.reverse_test.rows], unit[list_learnt(fold)]).any()
                fold = reverse_fold(fold, np.resize(np.unique(fold.train.y), len(fold.test.y)), draw.split)
            assert np.isin(np.r_[list_learnt(fold), fold.test.rows], list_learnt(trial)).all()
            # Episodes may test one another's support rows.
            learnt = (
                fold.source.rows if fold.train.episode is not None and not subjects else list_learnt(fold)
            )
            assert len(fold.test.rows) and not np.isin(unit[fold.test.rows], unit[learnt]).any()
            assert set(fold.test.y) <= set(fold.train.y)


@pytest.mark.long
@pytest.mark.parametrize(("scenario", "shots", "kind"), DESIGNS)
def test_folds_do_not_depend_on_the_test_rows(scenario, shots, kind):
    dataset, draw, trial, folds = draw_folds(scenario, shots, subjects=True)
    for fold, other in zip(folds, list_folds(dataset, draw, replace(trial, test=None)), strict=True):
        np.testing.assert_array_equal(list_learnt(fold), list_learnt(other))
        np.testing.assert_array_equal(fold.test.rows, other.test.rows)


def test_every_training_row_is_tested_once_and_folds_share_the_source():
    _, _, trial, folds = draw_folds("incremental[source=12,test=6]", 5, subjects=False)
    assert sorted(np.concatenate([fold.test.rows for fold in folds])) == sorted(trial.train.rows)
    assert all(fold.source is trial.source and fold.new_label == trial.new_label for fold in folds)


def test_at_one_shot_a_source_class_is_new_and_has_one_row():
    _, _, trial, folds = draw_folds("incremental[source=12,test=6]", 1, subjects=False)
    assert len({fold.new_label for fold in folds}) == 3
    for fold in folds:
        assert sorted(fold.train.y) == sorted(set(trial.source.y))
        assert set(fold.train.y) - set(fold.source.y) == {fold.new_label}


def test_continual_and_episodes_use_only_the_base_classes():
    _, _, trial, folds = draw_folds("continual[base=4,increment=2]", 3, subjects=False)
    for fold in folds:
        assert [len(stage) for stage in fold.stages] == [2, 2] and set(fold.train.y) == set(trial.stages[0])
        assert np.isin(fold.train.y, fold.stages[1]).sum() == 2 * 3
    _, _, trial, folds = draw_folds("episodes[ways=4,queries=3,episodes=6]", 1, subjects=False)
    for fold in folds:
        assert set(fold.train.y) | set(fold.source.y) == set(trial.source.y)
        assert not set(fold.train.y) & set(fold.source.y)


def test_a_few_positives_weigh_as_much_as_many_negatives():
    _, _, trial, folds = draw_folds("novel-task", 4, subjects=False)
    assert (trial.train.y == -1).sum() > 100
    assert np.mean(np.concatenate([fold.test.y for fold in folds]) == 1) == pytest.approx(0.5, abs=0.01)


def test_the_backward_pass_swaps_the_domains_and_uses_the_predictions():
    _, draw, trial, (fold, *_) = draw_folds("domains", 1, subjects=False)
    assert len(set(fold.test.y)) == 1  # the target's labels are not among its parts
    back = reverse_fold(fold, np.full(len(fold.test.y), "c"), draw.split)
    domain = draw.data.columns["domain"]
    source = domain[trial.train.rows[0]]
    assert ((domain[back.train.rows] == source) == back.train.is_target).all()
    assert sorted(back.train.y[back.train.is_target]) == list("abcdefgh")
    assert set(back.train.y[np.isin(back.train.rows, trial.unlabelled)]) == {"c"}
    assert set(domain[back.unlabelled]) == set(domain[back.test.rows]) == {source}
