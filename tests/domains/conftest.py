import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import benchkit


class Witness(KNeighborsClassifier):
    """1-NN that keeps the rows that it was trained on, and those that it was last asked about."""

    def __init__(self):
        super().__init__(1)

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return super().fit(X, y)

    def predict(self, X):
        self.asked_ = X
        return super().predict(X)


@pytest.fixture
def witness():
    return Witness()


@pytest.fixture(scope="session")
def textbook_jda():
    return runpy.run_path(str(Path(__file__).with_name("textbook.py")))["jda"]


@pytest.fixture
def draw():
    """Two domains. The target's features are stretched and shifted."""

    def draw(sources=45, targets=36, features=6, classes=3, gap=2.0, seed=0):
        random = np.random.default_rng(seed)
        centres = gap * random.normal(size=(classes, features))
        y, truth = np.arange(sources) % classes, np.arange(targets) % classes
        source, target = (
            centres[labels] + random.normal(size=(len(labels), features)) for labels in (y, truth)
        )
        target = target * random.uniform(0.7, 1.4, features) + 0.5
        return SimpleNamespace(source=source, y=y, target=target, truth=truth)

    return draw


@pytest.fixture
def compare(tmp_path, monkeypatch, draw):
    """`benchkit.compare` in this process, on a small file of two domains, without figures."""
    monkeypatch.chdir(tmp_path)
    pair = draw(gap=1.0)
    labels = np.array([-1, 4, 7])[np.r_[pair.y, pair.truth]]
    np.savez(
        "two.npz", X=np.r_[pair.source, pair.target], y=labels, domain=np.repeat(["lab", "field"], [45, 36])
    )
    small = {
        "dataset": "two.npz",
        "scenario": "domains",
        "splits": 2,
        "jobs": 0,
        "track": False,
        "cache": False,
    }
    return lambda methods, **options: benchkit.compare(methods, **small | options)
