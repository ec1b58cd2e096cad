"""A plugin of cheap methods and data, some of which misbehave on request."""

import ctypes
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import benchkit


class Centroids:
    def __init__(self, X, y):
        self.classes_ = np.unique(y)
        self.means = np.array([X[y == label].mean(axis=0) for label in self.classes_])

    def decision_function(self, X, task=None):
        return -((X[:, None] - self.means) ** 2).sum(axis=2)

    def predict(self, X, task=None):
        return self.classes_[self.decision_function(X).argmax(axis=1)]


@dataclass
class Mean:
    name = "mean"
    scenarios = ("incremental", "multitask", "novel-task")
    noise: float = 0.0
    pause: float = 0.0

    def fit(self, train, memory, seed):
        if self.pause:
            Path(f"worker-{os.getpid()}").touch()
            time.sleep(self.pause)
        model = Centroids(train.X, train.y)
        # From the global generator on purpose: the harness must seed it.
        model.means += self.noise * np.random.normal(size=model.means.shape)
        model.chosen_, model.grids_ = {"width": 4}, {"width": [1, 2, 4]}
        return model


@dataclass
class Keeper:
    name = "keeper"
    scenarios = ("incremental",)

    def pretrain(self, source, seed):
        return [source.X, source.y]

    def fit(self, train, memory, seed):
        y, X = memory.pop(), memory.pop()  # a second fit fails unless it gets a memory of its own
        return Centroids(np.vstack([X, train.X]), np.concatenate([y, train.y]))


@dataclass
class Faulty:
    name = "faulty"
    scenarios = ("incremental",)
    how: str = "raise"
    shots: int | None = None  # fail only here
    early: bool = False  # fail in pretrain

    def pretrain(self, source, seed):
        if self.early:
            self.misbehave()

    def fit(self, train, memory, seed):
        model = Centroids(train.X, train.y)
        if self.shots not in (None, len(train.y) // len(model.classes_)) or Path("mended").exists():
            return model
        self.misbehave()
        if self.how == "write":
            train.X[0] = 0
        answers = {
            "short": lambda X: train.y[:1],
            "nan": lambda X: np.full(len(X), np.nan),
            "unknown": lambda X: np.full(len(X), 999),
        }
        model.predict = answers.get(self.how, model.predict)
        return None if self.how == "none" else model

    def misbehave(self):
        match self.how:
            case "raise":
                raise RuntimeError("the toy broke")
            case "hang":
                child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
                Path(f"worker-{child.pid}").touch()
                Path(f"worker-{os.getpid()}").touch()
                ctypes.PyDLL(None).sleep(600)  # in C, holding the interpreter's lock
                ctypes.PyDLL(None).sleep(600)
            case "exit":
                os._exit(3)
            case "quit":
                sys.exit(0)
            case "segfault":
                ctypes.string_at(0)
            case "print":
                print("from Python")
                ctypes.CDLL(None).puts(b"from C")


@dataclass
class Blobs:
    name = "blobs"
    seed: int = 0
    count: int = 4

    def load(self):
        random = np.random.default_rng(self.seed)
        y = np.repeat(np.arange(self.count), 80)
        return benchkit.Data(random.normal(size=(self.count, 6))[y] + random.normal(size=(len(y), 6)), y)


class Error:
    name = "error"
    higher_is_better = False

    def score(self, outcome):
        return np.mean(outcome.y != outcome.predicted)


@benchkit.hookimpl
def benchkit_methods():
    return [Mean, Keeper, Faulty]


@benchkit.hookimpl
def benchkit_datasets():
    return [Blobs]


@benchkit.hookimpl
def benchkit_metrics():
    return [Error]
