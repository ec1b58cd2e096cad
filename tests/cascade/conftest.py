import numpy as np
import pytest


@pytest.fixture
def tasks():
    """X, y, task: four related binary tasks of different sizes, in no order, off centre and partly zero."""
    rng = np.random.default_rng(0)
    task = rng.permutation(np.repeat(np.arange(4), [14, 20, 27, 35]))
    X = (rng.standard_normal((len(task), 12)) + 0.5) * (rng.random((len(task), 12)) < 0.7)
    score = 2 * X[:, 0] + X[np.arange(len(task)), 1 + task] + 0.5 * rng.standard_normal(len(task))
    return X, np.where(score > 1, 1, -1), task


@pytest.fixture
def classes():
    """X, y, None: four overlapping classes, for the multi-class loss."""
    rng = np.random.default_rng(1)
    y = rng.permutation(np.repeat(np.arange(4), [10, 12, 16, 22]))
    X = (rng.standard_normal((len(y), 12)) + 0.5) * (rng.random((len(y), 12)) < 0.7)
    X[np.arange(len(y)), y] += 2
    return X, y, None


@pytest.fixture(params=["tasks", "classes"])
def rows(request):
    """One problem for each of the two losses."""
    return request.getfixturevalue(request.param)
