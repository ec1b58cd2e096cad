"""Made-up scores, for which the outcome of each test is known."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def make_scores():
    """Return a function that makes a table of accuracies from each method's list of them, by split."""

    def make(methods, **columns):
        rows = [(name, *item) for name, values in methods.items() for item in enumerate(values)]
        frame = pd.DataFrame(rows, columns=["method", "split", "value"])
        return frame.assign(**{"metric": "accuracy"} | columns)

    return make


@pytest.fixture(scope="session")
def make_study():
    """Return a function that makes noisy accuracies, in which later methods tend to be better."""

    def make(methods, datasets, shots, splits=8):
        index = pd.MultiIndex.from_product(
            [methods, datasets, shots, range(splits)], names=["method", "dataset", "shots", "split"]
        )
        values = np.random.default_rng(1).uniform(0.3, 0.5, len(index)) + index.codes[0] / (2 * len(methods))
        return index.to_frame(index=False).assign(metric="accuracy", value=values)

    return make
