"""The two kernels, and the score functions that are built on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import benchkit
from benchkit._utils.numeric import Array

Views = Mapping[str, slice] | None

SMALLEST_GAMMA = 2.0**-5
GAMMAS = 14  # each twice the last, up to 2^8
CACHED_ENTRIES = 2**15  # a block of a kernel matrix that stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Scorer:
    """One score per class: hyperplanes, or a weighted sum of kernels around stored rows."""

    weights: Array  # (features, classes), or (rows, classes) with a kernel
    bias: Array  # (classes,)
    kernel: "AveragedRBF | None" = None
    rows: Array | None = None

    def __call__(self, X: Array) -> Array:
        if self.kernel is not None and self.rows is not None:
            X = _compute_rbf(self.kernel, X, self.rows)
        scores = X @ self.weights
        scores += self.bias
        return scores


@dataclass(frozen=True)
class Linear:
    """The dot product about the rows' mean. A free bias absorbs the shift, which only saves precision."""

    def gram(self, X: Array) -> Array:
        centred = X - X.mean(axis=0)
        return centred @ centred.T

    def scorer(self, X: Array, dual: Array, bias: Array) -> Scorer:
        """Return the function whose values on X are `gram(X) @ dual + bias`."""
        mean = X.mean(axis=0)
        weights = (X - mean).T @ dual
        return Scorer(weights, bias - mean @ weights)


@dataclass(frozen=True)
class AveragedRBF:
    """The mean of exp(-gamma * squared distance / spread) over the views and the gammas."""

    views: tuple[slice, ...]
    spreads: tuple[float, ...]  # each view's mean squared distance, so that one grid fits any scale

    def gram(self, X: Array) -> Array:
        return _compute_rbf(self, X, X)

    def scorer(self, X: Array, dual: Array, bias: Array) -> Scorer:
        return Scorer(dual, bias, self, X.copy())


Kernel = Linear | AveragedRBF


def fit_kernel(name: str, X: Array, views: Views) -> Kernel:
    """Make the kernel of that name, with the scale of each view taken from the rows."""
    if name == "linear":
        return Linear()
    X, views = X.astype(np.float64, copy=False), views or {"all": slice(None)}
    for view, columns in views.items():
        if not isinstance(columns, slice) or X[:, columns].size == 0:
            raise benchkit.BadInput(
                f"View {view!r} is {columns!r}; give a slice of the {X.shape[1]} columns."
            )
    spreads = [
        2 * X[:, columns].var(axis=0).sum() * np.ptp(X[:, columns], axis=0).any()
        for columns in views.values()
    ]
    return AveragedRBF(tuple(views.values()), tuple(float(spread) or 1.0 for spread in spreads))


@benchkit.shared
def _compute_rbf(kernel: AveragedRBF, A: Array, B: Array) -> Array:
    total = np.zeros((len(A), len(B)))
    step = max(1, CACHED_ENTRIES // len(B))
    for columns, spread in zip(kernel.views, kernel.spreads, strict=True):
        origin, scale = B[:, columns].mean(axis=0), np.sqrt(SMALLEST_GAMMA / spread)
        a, b = (A[:, columns] - origin) * scale, (B[:, columns] - origin) * scale
        products, a_squared, b_squared = a @ (2 * b.T), (a * a).sum(axis=1), (b * b).sum(axis=1)
        for start in range(0, len(A), step):
            rows = slice(start, start + step)
            term = np.exp(np.minimum(products[rows] - a_squared[rows, None] - b_squared, 0))
            for _ in range(GAMMAS):
                total[rows] += term
                term *= term  # doubles gamma, at a fraction of the cost of exp
    total /= GAMMAS * len(kernel.views)
    return total


def centre(gram: Array) -> Array:
    """Return the kernel matrix of the same rows about their mean."""
    means = gram.mean(axis=0)
    centred = gram - means
    centred -= means[:, None]
    centred += means.mean()
    return centred


def measure_spread(gram: Array) -> float:
    """Return the rows' mean squared distance from their mean, or 1 if they coincide."""
    spread = float(gram.diagonal().mean() - gram.mean())
    return spread if spread > 0 else 1.0
