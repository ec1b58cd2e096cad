"""Confidence by temperature scaling, and "none of these" by the Mahalanobis distance to the nearest class.

Both are fitted on held-out rows, and then follow a model through later stages without any of those rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

FEWEST_ROWS = 20  # held out: with fewer, no row lies beyond the threshold
KEPT_SHARE = 0.95  # of the rows of known classes
_MOST_CORRELATED = 1024  # features. Beyond that only their variances are kept, so memory stays linear
_SIMULATED_ROWS = 2000
_EXPONENTS = np.arange(-3, 10, 1.5).tolist()
_PRIOR_WEIGHTS = (0.0, 0.5, 1.0, 1.5)
_LEAST_GAIN = 3  # nats over all held-out rows, for a prior to be taken
_SPREADS = np.geomspace(0.05, 1, 12)

Scorer = Callable[[NDArray, NDArray], NDArray]  # from scaled rows and labels to a column of logits for each


@dataclass(frozen=True, eq=False)
class Moments:
    """Each class's count and mean, and the scatter of all rows about their means."""

    classes: NDArray
    counts: NDArray
    means: NDArray
    scatter: NDArray  # (features, features), or only its diagonal
    widths: NDArray  # by class, what its squared distances are divided by

    @classmethod
    def of(cls, X: NDArray, y: NDArray) -> Self:
        width = X.shape[1]
        scatter = np.zeros((width, width) if width <= _MOST_CORRELATED else width)
        return cls(y[:0], np.zeros(0), np.zeros((0, width)), scatter, np.zeros(0)).extend(X, y)

    def extend(self, X: NDArray, y: NDArray) -> Self:
        """Return the exact moments of the earlier rows and these."""
        classes, X = np.union1d(self.classes, y), np.nan_to_num(X.astype(np.float64), copy=False)
        old, codes = np.searchsorted(classes, self.classes), np.searchsorted(classes, y)
        counts, sums = np.bincount(codes, minlength=len(classes)) * 1.0, np.zeros((len(classes), X.shape[1]))
        np.add.at(sums, codes, X)
        counts[old] += self.counts
        sums[old] += self.counts[:, None] * self.means
        means = sums / counts[:, None]
        scatter = self.scatter
        for steps in (X - means[codes], np.sqrt(self.counts)[:, None] * (self.means - means[old])):
            scatter = scatter + (steps.T @ steps if scatter.ndim == 2 else (steps**2).sum(axis=0))
        widths = np.ones(len(classes))
        widths[old] += (self.widths - 1) * self.counts / counts[old]
        return type(self)(classes, counts, means, scatter, widths)

    @cached_property
    def root(self) -> NDArray:
        """A square root of the pooled covariance, with oracle approximating shrinkage (Chen et al., 2010)."""
        rows, width = max(self.counts.sum() - len(self.counts), 1), len(self.scatter)
        covariance, is_full = self.scatter / rows, self.scatter.ndim == 2
        variance = (covariance.trace() if is_full else covariance.sum()) / width or 1.0
        square = (covariance**2).sum() / width**2
        excess = (rows + 1) * (square - variance**2 / width)
        shrinkage = np.clip((square + variance**2) / excess, 1e-6, 1) if excess > 0 else 1
        shrunk = (1 - shrinkage) * covariance + shrinkage * variance * (np.eye(width) if is_full else 1)
        return np.linalg.cholesky(shrunk).T if is_full else np.sqrt(shrunk)

    @cached_property
    def _whitening(self) -> tuple[NDArray, NDArray]:
        inverse = np.linalg.inv(self.root) if self.root.ndim == 2 else 1 / self.root
        return inverse, _multiply(self.means - self.means[0], inverse)

    def measure_distances(self, X: NDArray) -> NDArray:
        """Return each row's squared distance to the nearest class, allowing for the error of its mean."""
        inverse, means = self._whitening
        rows = _multiply(np.nan_to_num(X) - self.means[0], inverse)
        squares = np.vecdot(rows, rows)[:, None] - 2 * rows @ means.T + np.vecdot(means, means)
        return (np.maximum(squares, 0) / (self.widths * (1 + 1 / self.counts))).min(axis=1)

    def simulate(self, spread: float, root: NDArray) -> tuple[NDArray, NDArray]:
        """Return Gaussian rows about the means, with this root of a covariance, and their classes' places.

        Real rows are harder, so each is moved toward another class: by `spread` of the way, on average.
        """
        random, count = np.random.default_rng(0), len(self.classes)
        places = random.permutation(count)[np.arange(_SIMULATED_ROWS) % count]
        others = (places + random.integers(1, max(count, 2), len(places))) % count
        shares = np.minimum(random.exponential(spread, (len(places), 1)), 1)
        noise = _multiply(random.standard_normal((len(places), len(root))), root)
        return (1 - shares) * self.means[places] + shares * self.means[others] + noise, places


def _multiply(X: NDArray, factor: NDArray) -> NDArray:
    return X @ factor if factor.ndim == 2 else X * factor


def _softmax(logits: NDArray, sharpness: float, offsets: NDArray | float) -> NDArray:
    # The floor keeps denormal numbers out, which are slow.
    weights = np.exp(np.maximum(sharpness * (logits - logits.max(axis=1, keepdims=True)) + offsets, -40))
    return weights / weights.sum(axis=1, keepdims=True)


def fit_sharpness(
    logits: NDArray, true: NDArray, rows: int, offsets: NDArray | float = 0.0
) -> tuple[float, float]:
    """Return the inverse temperature of the least log-loss, and that loss. `true` holds columns of `logits`.

    As in Platt's method, each row gives 1 / (rows + 2) of its label to the best other class, so that a model
    which was right on all of `rows` rows is not taken to be certain. A row's loss is bounded, since otherwise
    one outlier would flatten all probabilities.
    """
    from scipy.optimize import minimize_scalar

    logits, places = logits - logits.max(axis=1, keepdims=True), np.arange(len(true))
    share = 1 / (rows + 2)
    scale = -np.median(logits.mean(axis=1)) or 1.0
    logits = (logits / scale).astype(np.float32)
    other = np.where(np.arange(logits.shape[1]) == true[:, None], -np.inf, logits).argmax(axis=1)

    def compute_loss(exponent: float) -> float:
        chances = _softmax(logits, float(np.exp(exponent)), offsets)[places, [true, other]].astype(np.float64)
        return float(-np.log(chances + share / 10).mean(axis=1) @ [1 - share, share])

    start = min(_EXPONENTS, key=compute_loss)  # the loss is flat at both ends
    best = minimize_scalar(compute_loss, bounds=(start - 1.5, start + 1.5), options={"xatol": 0.01})
    return float(np.exp(best.x) / scale), float(best.fun)


def _measure_error(confidence: NDArray, hits: NDArray, groups: NDArray) -> float:
    """Return the mean gap between the groups' confidence and accuracy, or 0 if chance may explain it."""
    gap = np.abs(np.bincount(groups, confidence - hits)).sum()
    by_chance = np.sqrt(2 / np.pi * np.bincount(groups, confidence * (1 - confidence))).sum()
    return float(gap / len(hits)) if gap > 2 * by_chance else 0.0


@dataclass(frozen=True, eq=False)
class Calibration:
    """What turns a model's logits into probabilities, and its rows into novelties."""

    moments: Moments
    threshold: float  # of the novelty
    rows: int  # that were held out
    accuracy: float  # on those
    distance: float  # their median
    sharpness: float | None  # the inverse temperature; None for a model without scores
    # With this spread, simulated rows are as hard as the held-out ones, and their sharpness is off by `bias`.
    spread: float | None = None
    bias: float = 1.0
    root: NDArray | None = None  # of their covariance. It stays, so that a later outlier cannot blur them all
    # For a method that takes classes to be equally common, their log sizes are added with this weight.
    prior_weight: float = 0.0
    sizes: NDArray | None = None
    error: float = 0.0  # on the held-out rows: the worse of that by confidence and that by predicted class

    @classmethod
    def fit(cls, moments: Moments, distances: NDArray, logits: NDArray | None, true: NDArray) -> Self:
        """Calibrate on held-out rows: their distances, their logits, and the columns of their labels."""
        made = cls(moments, 0.0, len(true), 0.0, float(np.median(distances)), None)
        if logits is not None:
            made = made._fit_softmax(logits, true)
        novelty = compute_novelty(distances, made.compute_probabilities(logits))
        rank = int(np.ceil(KEPT_SHARE * (len(true) + 1)))
        return replace(made, threshold=float(np.sort(novelty)[rank - 1]))

    def _fit_softmax(self, logits: NDArray, true: NDArray) -> Self:
        sizes, predicted = self.moments.counts, logits.argmax(axis=1)
        weights = _PRIOR_WEIGHTS if len(sizes) == logits.shape[1] and np.ptp(sizes) else (0.0,)
        fits = {w: fit_sharpness(logits, true, self.rows, w and w * np.log(sizes)) for w in weights}
        weight = min(fits, key=lambda w: self.rows * fits[w][1] + (_LEAST_GAIN if w else 0))
        made = replace(self, sharpness=fits[weight][0], prior_weight=weight, sizes=sizes if weight else None)
        confidence = np.asarray(made.compute_probabilities(logits))[np.arange(self.rows), predicted]
        hits, bins = predicted == true, (10 * confidence).astype(int)
        error = max(_measure_error(confidence, hits, groups) for groups in (bins, predicted))
        return replace(made, accuracy=float(hits.mean()), error=error)

    def compute_probabilities(self, logits: NDArray | None) -> NDArray | None:
        offsets = 0.0 if self.sizes is None else self.prior_weight * np.log(self.sizes)
        return None if logits is None or self.sharpness is None else _softmax(logits, self.sharpness, offsets)

    def anchor(self, score: Scorer) -> Self:
        """Match simulated rows to the held-out ones, so that they can stand in for them in later stages."""
        if self.sharpness is None:
            return self
        for spread in _SPREADS.tolist():
            X, true = self.moments.simulate(spread, self.moments.root)
            if np.mean((logits := score(X, self.moments.classes)).argmax(axis=1) == true) <= self.accuracy:
                break
        bias = self.sharpness / fit_sharpness(logits, true, self.rows)[0]
        return replace(self, spread=spread, bias=bias, root=self.moments.root.astype(np.float32))

    def extend(self, X: NDArray, y: NDArray, score: Scorer) -> Self:
        """Return the calibration of the model that has learnt these rows too."""
        moments = self.moments.extend(X, y)
        is_new = ~np.isin(moments.classes, self.moments.classes)
        moments = replace(moments, widths=np.where(is_new, self._measure_width(X, y), moments.widths))
        if self.spread is None or self.root is None:
            return replace(self, moments=moments, sharpness=None)
        simulated, true = moments.simulate(self.spread, self.root)
        sharpness = self.bias * fit_sharpness(score(simulated, moments.classes), true, self.rows)[0]
        sizes = None
        if self.sizes is not None:  # a few examples do not say that a new class is rare
            sizes = np.full(len(is_new), self.sizes.mean())
            sizes[~is_new] = self.sizes + moments.counts[~is_new] - self.moments.counts
        return replace(self, moments=moments, sharpness=sharpness, sizes=sizes)

    def _measure_width(self, X: NDArray, y: NDArray) -> float:
        """Return how much farther out the new classes' rows lie, since the covariance hardly knows them."""
        labels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        folds = np.argsort(np.argsort(codes, kind="stable")) % 2
        is_eligible = (~np.isin(labels, self.moments.classes) & (counts > 1))[codes]
        if not is_eligible.any() or not self.distance:
            return 1.0
        masks = [is_eligible & (folds == fold) for fold in (0, 1)]
        distances = [self.moments.extend(X[~held], y[~held]).measure_distances(X[held]) for held in masks]
        # The root goes half way: so few rows overstate it, and a wide class lets unknown rows in.
        return max(1.0, float(np.median(np.concatenate(distances))) / self.distance) ** 0.5


def compute_novelty(distances: NDArray, probabilities: NDArray | None) -> NDArray:
    """Return how unlike the known classes each row is: its squared distance over the root of its confidence.

    The distance finds rows far from all classes, of which a linear score may be very sure. The confidence
    finds those that lie between classes.
    """
    return distances if probabilities is None else distances / np.sqrt(probabilities.max(axis=1))
