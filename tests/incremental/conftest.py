from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def problem():
    """Draws source, training and test rows of Gaussian classes. The new class is `labels[new]`."""

    def draw(seed=0, labels=(0, 1, 2, 3), new=1, shots=6, source=15, features=8, gap=0.8):
        random, labels = np.random.default_rng(seed), np.array(labels)
        means = random.normal(size=(len(labels), features)) * gap + 1

        def rows(classes, count):
            numbers = random.permutation(np.repeat(classes, count))
            return means[numbers] + random.normal(size=(len(numbers), features)), labels[numbers]

        every = np.arange(len(labels))
        old, few, test = rows(np.delete(every, new), source), rows(every, shots), rows(every, 30)
        return SimpleNamespace(old=old, few=few, test=test, new=labels[new])

    return draw


@pytest.fixture
def hyperplanes():
    """Reads (features, classes) weights and the biases off a linear model's scores."""

    def read(model):
        scores = model.decision_function(np.eye(model.n_features_in_ + 1, model.n_features_in_, -1))
        return scores[1:] - scores[0], scores[0]

    return read
