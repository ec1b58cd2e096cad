"""The linear map from weights to scores, in the forms that let the batch solver skip most of it.

Weights are (features + 1, tasks), and the last row is the bias. The bias is free, so centring the features
changes no level's minimum, and it conditions the problem far better. Sparse rows are centred implicitly.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchkit._utils.numeric import Array
from benchkit_cascade.solvers import compiled
from benchkit_cascade.solvers.problem import densify


class Part(NamedTuple):
    """The map, restricted to some of the weights. Their values are one flat vector."""

    entries: Array  # positions in the flattened weights, ascending
    scores: Callable[[Array], Array]  # values -> scores
    gradient: Callable[[Array], Array]  # the loss's slopes in the scores -> its gradient in the values


class Design:
    """What the two losses' maps have in common. `starts` bounds the blocks of rows that are centred apart."""

    def __init__(self, X: Any, shares: Array, starts: Array, tasks: int, centre: bool) -> None:
        rows, features = X.shape
        self.shape, self.dtype, self.starts = (features + 1, tasks), X.dtype, starts
        self.block_of_row = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        means, variances = self._moments(X, shares)
        varying = variances[variances > 1e-12 * (means**2).mean(axis=0)]
        typical = float(np.median(varying)) if len(varying) else 1.0
        # Only features far larger than the rest get shorter steps. Where there is no penalty the steps pick
        # the solution, and scaling every feature would favour those that hardly vary.
        self.curvature = np.append(np.maximum(variances / 4, typical), typical)
        self.bias_input = np.sqrt(typical)  # a constant feature, on the scale of the others
        if not centre:  # still take off what would stall the solver: any offset beyond a feature's spread
            means = means - np.clip(means, -np.sqrt(variances), np.sqrt(variances))
        self.means = np.zeros((features + 1, len(means)), X.dtype)
        self.means[:-1] = means.T
        constant = np.full((rows, 1), self.bias_input, X.dtype)
        if sparse.issparse(X):
            self.columns = sparse.hstack([X, constant], format="csc").T
        else:
            self.columns = np.empty((features + 1, rows), X.dtype)
            self.columns[:-1], self.columns[-1:] = (
                (X - means.astype(X.dtype)[self.block_of_row]).T,
                constant.T,
            )

    def _moments(self, X: Any, shares: Array) -> tuple[Array, Array]:
        """Return the features' means (blocks, features) and their mean variance within a block."""
        averaging = sparse.csr_array((shares.astype(np.float64), np.arange(len(shares)), self.starts))
        averaging.data /= averaging.sum(axis=1)[self.block_of_row]  # exactly 1, or a constant would vary
        X = X.astype(np.float64)
        means = densify(averaging @ X)
        X = X.power(2) if sparse.issparse(X) else np.square(X, out=X)
        return means, np.maximum(densify(averaging @ X) - means**2, 0).mean(axis=0)

    def uncentre(self, weights: Array) -> Array:
        """Return the weights of the same model, for the rows as they were given."""
        plain = weights.copy()
        plain[-1] = weights[-1] * self.bias_input - np.sum(self.means * weights, axis=0, dtype=np.float64)
        return plain


class ClassDesign(Design):
    """Every class scores every row. Scores are (classes, rows)."""

    def __init__(self, X: Any, shares: Array, classes: int, centre: bool) -> None:
        super().__init__(X, shares, np.array([0, X.shape[0]]), classes, centre)
        self.whole = self.part(np.ones(self.shape, dtype=bool))

    def part(self, wanted: Array) -> Part:
        """Restrict the map. Unless few weights are wanted, take whole features, for matrix products."""
        classes, count = self.shape[1], self.columns.shape[1]
        features = np.flatnonzero(wanted.any(axis=1))
        if not sparse.issparse(self.columns) and 3 * np.count_nonzero(wanted) < len(features) * classes:
            entries = np.flatnonzero(wanted)
            feature, label = np.divmod(entries, classes)
            spans = [feature * count, label * count, np.full(len(entries), count)]
            return _weight_by_weight(entries, self.columns, spans, (classes, count))
        entries = (features[:, None] * classes + np.arange(classes)).ravel()
        columns = self.columns[features] if len(features) < self.shape[0] else self.columns
        if not sparse.issparse(columns):
            return Part(
                entries,
                lambda values: values.reshape(-1, classes).T @ columns,
                lambda slopes: (columns @ slopes.T).ravel(),
            )
        means, rows = self.means[features], columns.T

        def scores(values: Array) -> Array:
            weights = values.reshape(-1, classes)
            return np.ascontiguousarray((rows @ weights - means.T @ weights).T)

        return Part(entries, scores, lambda slopes: (columns @ slopes.T - means * slopes.sum(axis=1)).ravel())


class TaskDesign(Design):
    """Each row is scored by its own task, and rows are sorted by task. Scores are (rows,)."""

    def __init__(self, X: Any, shares: Array, starts: Array, centre: bool) -> None:
        tasks = len(starts) - 1
        super().__init__(X, shares, starts, tasks, centre)
        if sparse.issparse(X):  # one line per weight, holding its feature on its task's rows
            stored = self.columns.tocoo()
            weight = stored.row.astype(np.int64) * tasks + self.block_of_row[stored.col]
            shape = (self.means.size, X.shape[0])
            self.columns = sparse.csr_array((stored.data, (weight, stored.col)), shape=shape)
        self.whole = self.part(np.ones(self.shape, dtype=bool))

    def part(self, wanted: Array) -> Part:
        entries = np.flatnonzero(wanted)
        feature, task = np.divmod(entries, self.shape[1])
        if not sparse.issparse(self.columns):
            count, first = self.columns.shape[1], self.starts[task]
            spans = [feature * count + first, first, np.diff(self.starts)[task]]
            return _weight_by_weight(entries, self.columns, spans, (count,))
        lines, means = self.columns[entries], self.means.ravel()[entries]
        rows = lines.T

        def scores(values: Array) -> Array:
            centres = np.bincount(task, means * values, self.shape[1]).astype(self.dtype)
            return rows @ values - centres[self.block_of_row]

        def gradient(slopes: Array) -> Array:
            totals = np.bincount(self.block_of_row, slopes, self.shape[1]).astype(self.dtype)
            return lines @ slopes - means * totals[task]

        return Part(entries, scores, gradient)


def _weight_by_weight(entries: Array, columns: Array, spans: list[Array], shape: tuple[int, ...]) -> Part:
    """Restrict the map. `spans` holds each weight's start in the flat columns and scores, and its length."""
    data, size = columns.ravel(), math.prod(shape)
    table = np.array(spans, dtype=np.uint64)  # unsigned, which spares the loops a check for negative indices
    return Part(
        entries,
        lambda values: _scores(data, table, values, size).reshape(shape),
        lambda slopes: _gradient(data, table, slopes.ravel()),
    )


@compiled
def _scores(data: Array, spans: Array, values: Array, size: int) -> Array:
    scores = np.zeros(size, data.dtype)
    for e in range(len(values)):
        value, at, first = values[e], spans[0, e], spans[1, e]
        if value != 0:
            for i in range(spans[2, e]):
                scores[first + i] += value * data[at + i]
    return scores


@compiled
def _gradient(data: Array, spans: Array, slopes: Array) -> Array:
    gradient = np.empty(spans.shape[1], data.dtype)
    for e in range(len(gradient)):
        total, at, first = np.float32(0), spans[0, e], spans[1, e]
        for i in range(spans[2, e]):
            total += slopes[first + i] * data[at + i]
        gradient[e] = total
    return gradient
