"""A plugin that does nothing, so that what a run takes is the harness's own."""

from dataclasses import dataclass

import numpy as np

import benchkit


class Idle:
    name = "idle"
    scenarios = ("incremental",)

    def fit(self, train, memory, seed):
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


@dataclass
class Blank:
    name = "blank"
    count: int = 10

    def load(self):
        y = np.repeat(np.arange(self.count), 80)
        return benchkit.Data(np.random.default_rng(0).normal(size=(len(y), 8)), y)


@benchkit.hookimpl
def benchkit_methods():
    return [Idle]


@benchkit.hookimpl
def benchkit_datasets():
    return [Blank]
