"""How often the verdict is wrong, on freshly drawn pools. Run it for the figures in docs/statistics.md.

A generated row has two views with the same distribution, so one learner on each view makes two methods
that differ on every pool and are equal in the population.
"""

import argparse
import contextlib
import gzip
import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from benchkit import Data
from benchkit.api.comparing import run_trials
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan
from benchkit.running.runner import Runner
from benchkit.stats.analysis import analyse

WIDTH = 16  # of a view
_SPREAD = 0.6  # of the class means, against noise of about 1.3


class Learner(ClassifierMixin, BaseEstimator):
    """A small classifier on one view.

    The last column holds a number that gives the label away. `gift` is the share of rows on which the
    classifier uses it to be right or, if negative, to be wrong, which moves its true score by a known amount.
    """

    def __init__(self, kind="ridge", view=0, penalty=10.0, gift=0.0, random_state=None):
        self.kind, self.view, self.penalty, self.gift = kind, view, penalty, gift
        self.random_state = random_state

    def _select(self, X):
        return X if self.view is None else X[:, self.view * WIDTH : (self.view + 1) * WIDTH]

    def fit(self, X, y, sample_weight=None):
        X, (self.classes_, codes) = self._select(X), np.unique(y, return_inverse=True)
        targets = np.eye(len(self.classes_))[codes]
        weighted = targets if sample_weight is None else targets * sample_weight[:, None]
        if self.kind == "ridge":
            X, weights = np.column_stack([X, np.full(len(X), 10)]), weighted.sum(axis=1)
            gram = (X.T * weights) @ X + self.penalty * np.eye(X.shape[1])
            self.weights_ = np.linalg.solve(gram, X.T @ weighted)
        elif self.kind == "ncm":
            self.rows_, self.codes_ = (weighted / weighted.sum(axis=0)).T @ X, np.arange(len(self.classes_))
        elif self.kind == "1-nn":
            self.rows_, self.codes_ = X, codes
        elif self.kind == "tree":
            self.model_ = DecisionTreeClassifier(random_state=self.random_state).fit(X, codes)
        else:
            network = MLPClassifier((16,), solver="lbfgs", alpha=3, tol=0.01, random_state=self.random_state)
            self.model_ = network.fit(X, codes)
        return self

    def predict(self, X):
        rows = self._select(X)
        if self.kind == "ridge":
            codes = (rows @ self.weights_[:-1] + 10 * self.weights_[-1]).argmax(axis=1)
        elif self.kind in ("ncm", "1-nn"):
            codes = self.codes_[(2 * rows @ self.rows_.T - (self.rows_**2).sum(axis=1)).argmax(axis=1)]
        else:
            codes = self.model_.predict(rows)
        label, chance = np.divmod(X[:, -1], 1)
        given = (label.astype(int) + (self.gift < 0)) % len(self.classes_)
        return self.classes_[np.where(chance < abs(self.gift), given, codes)]


@dataclass(frozen=True)
class Setting:
    """A population, a design and two methods."""

    scenario: str = "holdout"
    rows: int = 800
    classes: int = 10
    kind: str = "ridge"
    subjects: int = 0
    likeness: float = 0.0  # the correlation of the two views' noise
    is_official: bool = False
    options: dict = field(default_factory=dict)

    def draw(self, seed):
        """Draw a pool. Its rows are new, and so are its subjects and, for episodes, its classes."""
        random, population = np.random.default_rng([1, seed]), np.random.default_rng(0)
        y, columns = np.arange(self.rows) % self.classes, {}
        means = _SPREAD * population.standard_normal((self.classes, 1, WIDTH))
        if self.scenario.startswith("episodes"):
            means = _SPREAD * random.standard_normal((self.classes, 2, WIDTH))
        noise = random.standard_t(5, (self.rows, 2, WIDTH))
        if self.is_official:  # the verdict speaks of these training rows, so both views get the same
            columns["part"] = np.where(np.arange(self.rows) < self.rows // 2, "train", "test")
            noise[: self.rows // 2] = population.standard_t(5, (self.rows // 2, 1, WIDTH))
        shared = random.standard_t(5, (self.rows, 1, WIDTH))
        X = means[y] + (np.sqrt(1 - self.likeness) * noise + np.sqrt(self.likeness) * shared)
        if self.subjects:
            columns["subject"] = np.arange(self.rows) * self.subjects // self.rows
            X += 0.5 * random.standard_normal((self.subjects, self.classes, 2, WIDTH))[columns["subject"], y]
        if self.scenario.startswith("domains"):
            is_target = np.arange(self.rows) >= self.rows // 2
            columns["domain"] = np.where(is_target, "b", "a")
            X[is_target] += 0.3 * population.standard_normal((self.classes, 1, WIDTH))[y[is_target]]
        X = np.column_stack([X.reshape(self.rows, -1), y + random.random(self.rows)])
        return Data(X, y, columns=columns)

    def compare(self, seed, gift=0.0, **options):
        """Return the analysis of one pool, on which the first method is truly better by `gift`."""
        methods = {"a": Learner(self.kind, 0, gift=gift), "b": Learner(self.kind, 1, gift=-gift)}
        return judge(methods, self.draw(seed), scenario=self.scenario, seed=seed, **self.options | options)


def judge(methods, dataset, **options):
    """Do what `benchkit.compare` does up to the verdict, with no folder."""
    given = {"methods": [methods], "dataset": dataset, "jobs": 0, "cache": False, "track": False}
    checked = gather_options(given | options)
    with contextlib.redirect_stderr(io.StringIO()):
        plan = make_plan(checked, load_registry(checked))
        run, question = run_trials(plan, Runner(plan))
    assert not run.trials.failed, run.table["message"].unique()
    return analyse(run, question)


_ONE = {"metrics": "accuracy"}
_FEW = _ONE | {"shots": 5}
SETTINGS = {
    "holdout, 200 rows": Setting(rows=200, kind="ncm", options=_ONE),
    "holdout, 1-NN": Setting(kind="1-nn", options=_ONE),
    "holdout, 5 shots of 1,800": Setting(rows=1800, options=_FEW),
    "holdout, 10 subjects": Setting(rows=400, subjects=10, options=_ONE),
    "holdout, each subject left out": Setting("holdout[leave_out=subject]", 400, subjects=10, options=_ONE),
    "holdout, official split": Setting(is_official=True, options=_ONE),
    "holdout, auto": Setting(rows=200, options=_ONE | {"splits": "auto"}),
    "holdout, 10 subjects, auto": Setting(rows=400, subjects=10, options=_ONE | {"splits": "auto"}),
    "incremental": Setting("incremental", options=_ONE | {"shots": [5, 20], "targets": 1}),
    "continual": Setting("continual", options={"metrics": "average_accuracy"}),
    "episodes, 20 classes": Setting("episodes[episodes=20]", 1200, 20, "ncm", options=_FEW),
    "domains": Setting("domains[source=a,target=b]", 1600),
    "multitask": Setting("multitask", 400, 5, options=_ONE | {"shots": 10}),
    "multitask, one problem": Setting("multitask[mode=multiclass]", options=_ONE | {"shots": 10}),
    "novel-task": Setting("novel-task", 600, 5, options=_FEW | {"targets": 3}),
    "holdout, trees": Setting(rows=400, kind="tree", options=_ONE),
    "holdout, a small network": Setting(rows=200, classes=4, kind="network", options=_ONE),
    "holdout, tuned": Setting(rows=200, options=_ONE | {"tune": True, "set": {"penalty": [1, 30, 1000]}}),
}
# Only methods that nearly agree have intervals narrow enough to be called equivalent.
AT_THE_MARGIN = {
    "same learner, 800 rows": Setting(likeness=1, options=_ONE),
    "similar learners, 1,800 rows": Setting(rows=1800, likeness=0.999, options=_ONE),
    "similar learners, 5 shots of 1,800": Setting(rows=1800, likeness=0.999, options=_FEW),
}


def measure_errors(setting, pools, **options):
    """Return the shares of false winners, of Wilcoxon's p under 0.05, and of scores in their intervals."""
    found = [setting.compare(seed, **options) for seed in range(pools)]
    headlines = [analysis.overall[0] for analysis in found]
    scores = np.array(
        [
            [(s.mean, s.ci_low, s.ci_high) for s in run.scores if s.metric == headlines[0].metric]
            for run in found
        ]
    )
    truth = scores[..., 0].mean(axis=0)
    return (
        np.mean([test.decision in ("better", "worse") for test in headlines]),
        np.mean([test.p < 0.05 for test in headlines]),
        np.mean((scores[..., 1] <= truth) & (truth <= scores[..., 2])),
    )


def measure_equivalence(setting, pools, gift):
    """Return the share of pools on which the methods are called equivalent within 1 point."""
    return np.mean([setting.compare(seed, gift).overall[0].decision == "equivalent" for seed in range(pools)])


def measure_leads(studies):
    """Return the share of 10-point leads that are found among 7 methods on 3 data sets, at 8 splits."""
    methods = {"first": Learner(gift=0.1)}
    methods |= {f"rival {n}": Learner(view=n % 2, penalty=10 + n, gift=-0.1) for n in range(6)}
    found = []
    for seed in range(studies):
        datasets = {f"set {n}": Setting(rows=1800).draw(3 * seed + n) for n in range(3)}
        found += judge(methods, datasets, scenario="holdout", splits=8, seed=seed, **_ONE).overall
    return np.mean([test.decision == "better" for test in found])


def measure_power(folder, pools):
    """Return the power at 1, 2 and 5 points of ridge against NCM, at 5 shots of 1,800 Fashion-MNIST rows."""
    images, labels = (
        np.frombuffer(
            gzip.decompress((folder / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=skip
        )
        for name, skip in (("images-idx3", 16), ("labels-idx1", 8))
    )
    X = PCA(32, random_state=0).fit_transform(images.reshape(-1, 784) / np.float32(255))
    methods, tests = {"ridge": Learner(view=None), "ncm": Learner("ncm", None)}, []
    for seed in range(pools):
        random = np.random.default_rng(seed)
        rows = np.concatenate([random.choice(np.flatnonzero(labels == c), 180, False) for c in range(10)])
        pool = Data(X[rows], labels[rows].astype(int))
        tests += judge(methods, pool, scenario="holdout", seed=seed, **_FEW).overall
    # The true difference is the mean over all pools, and is replaced by the gap.
    lows = np.array([test.ci_low for test in tests]) - np.mean([test.difference for test in tests])
    return [np.mean(lows + gap > 0) for gap in (0.01, 0.02, 0.05)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pools", type=int, default=400)
    parser.add_argument("--only", default="", help="a part of the names of the settings to run")
    parser.add_argument("--fashion", type=Path, help="the folder of Fashion-MNIST's files, for the power")
    asked = parser.parse_args()
    for name, setting in SETTINGS.items():
        if asked.only in name:
            rates = measure_errors(setting, asked.pools)
            print(
                "{}: false winners {:.1%}, by Wilcoxon {:.1%}, coverage {:.1%}".format(name, *rates),
                flush=True,
            )
    for name, setting in AT_THE_MARGIN.items():
        if asked.only in name:
            rates = [measure_equivalence(setting, asked.pools, gift) for gift in (0.01, 0)]
            print("{}: equivalent at the margin {:.1%}, when equal {:.1%}".format(name, *rates), flush=True)
    if asked.only in "leads":
        print(f"leads of 10 points found: {measure_leads(asked.pools // 20):.1%}")
    if asked.fashion:
        print(
            "power at 1, 2 and 5 points: {:.1%}, {:.1%}, {:.1%}".format(
                *measure_power(asked.fashion, asked.pools)
            )
        )


if __name__ == "__main__":
    main()
