"""The estimates of memory against what a trial really takes."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from benchkit import Rows, Size
from benchkit_continual.methods import ACIL
from benchkit_domains.methods import Transport
from benchkit_incremental import methods

CLASSES, FEATURES = 25, 96
LARGE = Size(
    source=29_970, train=5000, unlabelled=0, test=30_000, features=768, classes=1000, tasks=1, views=1
)


def draw_rows(classes, each):
    """Draw Gaussian clusters in single precision, the same clusters in every call."""
    means = 0.5 * np.random.default_rng(0).standard_normal((CLASSES, FEATURES), np.float32)
    y = np.tile(np.arange(classes), each)
    X = means[y] + np.random.default_rng(each).standard_normal((len(y), FEATURES), np.float32)
    return Rows(X, y, {"all": slice(0, FEATURES)})


def run_trial(method):
    """Fit and predict, and return the trial's size."""
    source = draw_rows(CLASSES - 1, 30) if hasattr(method, "pretrain") else None
    train, test = draw_rows(CLASSES, 5 if source else 35), draw_rows(CLASSES, 31)
    if "domains" in method.scenarios:
        train = replace(train, is_target=np.arange(len(train.y)) >= 30 * CLASSES, unlabelled=test.X)
    memory = pickle.loads(pickle.dumps(source and method.pretrain(source, 0)))
    method.fit(train, memory, 0).predict(test.X)
    return Size(
        source=len(source.y) if source else 0,
        train=len(train.y),
        unlabelled=0 if train.unlabelled is None else len(train.unlabelled),
        test=len(test.y),
        features=FEATURES,
        classes=CLASSES,
        tasks=1,
        views=1,
    )


@pytest.mark.long
@pytest.mark.parametrize(
    "method",
    [
        methods.Multiple(),
        methods.MultiKT(),
        methods.Batch(kernel="rbf"),
        methods.SourcePlusOneHinge(),
        methods.LDA(),
        methods.RanPAC(),
        ACIL(),
        Transport(),
    ],
    ids=lambda method: method.name,
)
def test_the_estimated_memory_is_that_of_a_trial(method):
    method.warm_up()
    tracemalloc.start()
    try:
        size = run_trial(method)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.7 * peak < method.estimate_cost(size).memory < 3 * peak


@pytest.mark.parametrize("method", [methods.Multiple(), methods.BalancedRidge(), methods.LDA()])
def test_a_thousand_classes_are_admitted_with_two_gigabytes(method):
    assert method.estimate_cost(LARGE).memory < 2e9


@pytest.mark.parametrize(
    ("method", "words", "change"),
    [
        (methods.Multiple(kernel="rbf"), "kernel=linear", {"kernel": "linear"}),
        (methods.Batch(kernel="rbf"), "[C=100]", {"C": 100}),
        (methods.RanPAC(width=20_000), "[width=5000]", {"width": 5000}),
    ],
)
def test_following_the_advice_saves_memory(method, words, change):
    before, after = method.estimate_cost(LARGE), replace(method, **change).estimate_cost(LARGE)
    assert words in before.advice and after.memory < 0.6 * before.memory
