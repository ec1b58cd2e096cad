"""`benchkit check` and `check_method`."""

import threading

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from benchkit.registry.discovery import Registry
from benchkit.testing import check_method


@pytest.mark.slow
@pytest.mark.parametrize("name", [plugin.name for plugin in Registry().methods.entries()])
def test_every_built_in_method_passes_the_checks(name):
    check_method(name)


class Flawed:
    name, scenarios = "flawed", ("incremental",)

    def __init__(self, flaw=None):
        self.flaw = flaw

    def pretrain(self, source, seed):
        return threading.Lock() if self.flaw == "pickling" else None

    def fit(self, train, memory, seed):
        X, y = train.X, train.y
        if self.flaw == "same seed, same result":
            X = X + np.random.default_rng().normal(0, 0.05, X.shape)
        if self.flaw == "inputs left unchanged":
            X *= 1.01
        if self.flaw == "odd labels":
            y = np.unique(y, return_inverse=True)[1]
        if self.flaw == "better than chance":
            y = np.roll(y, 1)
        if self.flaw == "1 shot" and len(y) == len(set(y)):
            raise ValueError("no folds")
        return None if self.flaw == "fits and predicts" else KNeighborsClassifier(1).fit(X, y)


@pytest.mark.long
@pytest.mark.parametrize(
    "flaw",
    [
        "fits and predicts",
        "same seed, same result",
        "inputs left unchanged",
        "odd labels",
        "1 shot",
        "pickling",
        "better than chance",
    ],
)
def test_each_check_catches_its_flaw_and_no_other(flaw):
    with pytest.raises(AssertionError) as failure:
        check_method(Flawed(flaw))
    (line,) = str(failure.value).splitlines()
    assert f"in incremental, {flaw}: " in line


def test_a_flaw_is_reported_once_and_without_advice_that_does_not_apply():
    class Careless(Flawed):
        scenarios = ("incremental", "holdout")

        def fit(self, train, memory, seed):
            return train.X[train.X[:, 0]]

    with pytest.raises(AssertionError) as failure:
        check_method(Careless())
    (line,) = str(failure.value).splitlines()
    assert "IndexError" in line and "predict(X)" not in line


def test_the_flawless_method_passes():
    check_method(Flawed())


@pytest.mark.long
def test_the_check_command(cli):
    assert "All checks passed" in cli.run("check sklearn.svm.SVC").stdout
    printed = " ".join(cli.run(f"check 'faulty[how=write]' --plugin {cli.toys}", 1).stdout.split())
    assert "FAIL inputs left unchanged" in printed and "work on a copy" in printed
