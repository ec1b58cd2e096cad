"""Algorithms 2 and 4: regularised dual averaging, level upon level, of all tasks or of one new task.

A level's weights are a closed form of its mean subgradient, so the state holds subgradients and no weights:

    weight[i, j] = -(sqrt(t) / gamma) * factor[j] * soft(mean subgradient[i, j], phi * lambda)
    factor[j] = max(0, 1 - phi * (1 - lambda) / the norm of those softened values over the tasks i)
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core import config
from numpy.typing import DTypeLike
from scipy import sparse

from benchkit._utils.numeric import Array
from benchkit_cascade.solvers import compiled
from benchkit_cascade.solvers.problem import Penalty, TrainingSet, densify

GAMMA_SCALE = 4.0  # the default gamma, for features of variance 1
BLOCK_WEIGHTS = 2**18  # tasks go to the cores in blocks of at least this many weights
MOST_BLOCKS = 64


class Scale(NamedTuple):
    """How the learner scales the rows. With gamma alone it is the paper's, on the features as they come."""

    gamma: float
    bias_rate: float = 1.0  # the square of the constant feature that the bias multiplies
    origin: Array | None = None  # (features,) taken off each row

    @classmethod
    def of(cls, X: Any) -> "Scale":
        """Choose a scale such that shifting the features, or multiplying them all, changes no prediction."""
        origin = np.asarray(X.sum(axis=0, dtype=np.float64)).ravel() / X.shape[0]
        values = X.data if sparse.issparse(X) else X.ravel()
        square = float(np.einsum("i,i->", values, values, dtype=np.float64)) / math.prod(X.shape)
        variance = square - float(np.mean(origin**2))
        if variance <= 1e-14 * square:  # one row, or rows that are all alike
            return cls(GAMMA_SCALE * (square or 1.0), square or 1.0)
        return cls(GAMMA_SCALE * variance, variance, origin.astype(X.dtype))

    def centre(self, X: Array) -> Array:
        return X.copy() if self.origin is None else X - self.origin

    def intercepts(self, weights: Array, biases: Array) -> Array:
        """Return the biases of the same model, for rows as they come."""
        return biases if self.origin is None else biases - weights @ self.origin


def schedule_rows(train: TrainingSet, epochs: int, rng: np.random.RandomState | None) -> Array:
    """Order the rows so that each step holds one row of every task. `rng` shuffles each pass.

    Rows recur in proportion to their weights, the heaviest once in a pass. Smaller tasks are cycled.
    """
    members = [np.flatnonzero(train.blocks == block) for block in range(train.blocks.max() + 1)]
    length = epochs * max(round(train.weight[rows].sum() / train.weight[rows].max()) for rows in members)
    if train.task is None:  # leave no rows waiting
        length += -length % train.outputs
    return np.column_stack([_stream(rows, train.weight[rows], length, rng) for rows in members]).ravel()


def _stream(rows: Array, weight: Array, length: int, rng: np.random.RandomState | None) -> Array:
    often = weight / weight.max()
    passes = math.ceil(length / often.sum()) + 1
    # A row's turn comes whenever its running total passes a whole number. The totals start evenly spread.
    ranks = np.arange(len(rows)) if rng is None else rng.permutation(len(rows))
    totals = np.arange(passes + 1)[:, None] * often + ranks / len(rows)
    while np.floor(totals[-1]).sum() < length:
        totals = np.vstack([totals, totals[-1] + often])
    number, row = np.nonzero(np.diff(np.floor(totals), axis=0))
    if rng is not None:
        row = row[np.argsort(number + rng.random_sample(len(row)))]
    return rows[row[:length]]


class OnlineLearner:
    """The state of Algorithm 2. A step takes a row for each output, and rows short of a step wait."""

    def __init__(
        self, penalties: Sequence[Penalty], scale: Scale | None, outputs: int, features: int, dtype: DTypeLike
    ) -> None:
        self.penalties = list(penalties)
        self.scale, self._scale_is_set = scale or Scale(1.0), scale is not None
        levels = len(self.penalties)
        self.sums = np.zeros((levels, outputs, features), dtype)  # of subgradients
        self.bias_sums = np.zeros((levels, outputs))
        self.factors = np.zeros((levels, features), dtype)
        self.counts = np.zeros(outputs, np.int64)  # the subgradients in each sum
        self._bounds = _split_tasks(outputs, features)
        self._waiting: list[tuple[Array, Array, Array]] = []

    def learn(self, train: TrainingSet, order: Array | None = None) -> None:
        """Stream the rows through, as they stand or in the given order."""
        size, blocks = len(self.counts), train.blocks
        total = len(train.labels) if order is None else len(order)
        threads = min(vars(config)["NUMBA_NUM_THREADS"], len(self._bounds) - 1)
        with ThreadPoolExecutor(threads) as pool:  # starts no thread until it is given work
            start = 0
            while start < total:
                missing = size - sum(len(labels) for _, labels, _ in self._waiting)
                rows = slice(start, start + missing) if order is None else order[start : start + missing]
                start += missing
                X = densify(train.X[rows]).astype(self.sums.dtype, copy=False).view()
                labels, task = train.labels[rows], blocks[rows]
                if start > total:  # copied, since the caller may refill its arrays
                    self._waiting.append((X.copy(), labels.copy(), task.copy()))
                    return
                if self._waiting:
                    X, labels, task = map(np.concatenate, zip(*self._waiting, (X, labels, task), strict=True))
                    self._waiting = []
                if not self._scale_is_set:
                    self.scale, self._scale_is_set = Scale.of(X), True
                X.flags.writeable = False  # one compiled version then serves all callers
                if train.task is None:
                    self._class_step(self.scale.centre(X), labels)
                else:
                    self._task_step(X, labels, task, pool.map if threads > 1 else map)

    def weights(self, level: int) -> Array:
        """Return this level's increment (outputs, features)."""
        entry = self.penalties[level].entry
        return _weights(self.sums[level], self.factors[level], self.counts, self._rate(), entry)

    def model(self) -> tuple[Array, Array]:
        """Return the sum of the levels: weights (outputs, features) and intercepts (outputs,)."""
        total = self.weights(0)
        for level in range(1, len(self.penalties)):
            total += self.weights(level)
        return total, self.scale.intercepts(total, self.biases().sum(axis=0))

    def biases(self) -> Array:
        """Return the biases (levels, outputs), for rows as the scale centres them."""
        return -self._rate() * self.scale.bias_rate * self.bias_sums / np.maximum(self.counts, 1)

    def _rate(self) -> float:
        return math.sqrt(self.counts.max()) / self.scale.gamma

    def _task_step(self, X: Array, labels: Array, task: Array, run: Callable[..., Any]) -> None:
        rows = np.bincount(task, minlength=len(self.counts))
        order, ends = np.argsort(task, kind="stable"), np.cumsum(rows)
        old_rate = self._rate()
        self.counts += rows
        rates = (old_rate, self._rate(), self.scale.bias_rate)
        entries = np.array([penalty.entry for penalty in self.penalties])
        bounds, below = self._bounds, np.zeros(len(X))
        origin = np.zeros_like(X[0]) if self.scale.origin is None else self.scale.origin
        step = (X, origin, labels, order, ends, rows, below)
        state = (self.sums, self.bias_sums, self.factors, self.counts, entries, rates)
        for level, penalty in enumerate(self.penalties):
            squares = sum(run(partial(_update_tasks, *step, *state, level), bounds[:-1], bounds[1:]))
            _set_factors(self.factors[level], squares, penalty.group)

    def _class_step(self, X: Array, labels: Array) -> None:
        old_counts, old_rate, old_biases = self.counts.copy(), self._rate(), self.biases()
        self.counts += 1
        below = np.zeros((len(X), len(self.counts)))
        for level, (entry, group) in enumerate(self.penalties):
            if level:
                below += X @ self.weights(level - 1).T + self.biases()[level - 1]
            sums, factors = self.sums[level], self.factors[level]
            scores = below + X @ _weights(sums, factors, old_counts, old_rate, entry).T + old_biases[level]
            squares = _update_classes(X, labels, scores, sums, self.bias_sums[level], self.counts[0], entry)
            _set_factors(factors, squares, group)


def _split_tasks(tasks: int, features: int) -> list[int]:
    """Cut the tasks into blocks by the problem alone, so that sums round alike on any number of cores."""
    blocks = min(max(tasks * features // BLOCK_WEIGHTS, 1), MOST_BLOCKS, tasks)
    return [block * tasks // blocks for block in range(blocks + 1)]


def learn_online(
    train: TrainingSet, levels: list[Penalty], gamma: float | None, order: Array | None = None
) -> OnlineLearner:
    """Start a learner on a whole training set in this `order`, or with none on the first rows of a stream."""
    scale = None if gamma is None else Scale(float(gamma))
    if scale is None and order is not None:
        scale = Scale.of(train.X)
    learner = OnlineLearner(levels, scale, train.outputs, train.X.shape[1], train.X.dtype)
    learner.learn(train, order)
    return learner


@compiled
def _soften(value: float, cut: float) -> float:
    return value - min(max(value, -cut), cut)


@compiled
def _weights(sums: Array, factors: Array, counts: Array, rate: float, entry: float) -> Array:
    weights, real = np.empty_like(sums), sums.dtype.type
    for i in range(len(sums)):
        cut, scale = real(entry * counts[i]), real(-rate / max(counts[i], 1))
        for j in range(len(factors)):
            weights[i, j] = scale * factors[j] * _soften(sums[i, j], cut)
    return weights


@compiled
def _set_factors(factors: Array, squares: Array, group: float) -> None:
    for j in range(len(factors)):
        norm = np.sqrt(squares[j])
        factors[j] = 1 - group / norm if norm > group else 0


@compiled
def _update_tasks(
    X: Array,
    origin: Array,
    labels: Array,
    order: Array,
    ends: Array,
    rows: Array,
    below: Array,
    sums: Array,
    bias_sums: Array,
    factors: Array,
    counts: Array,
    entries: Array,
    rates: tuple[float, float, float],
    level: int,
    first: int,
    last: int,
) -> Array:
    """Update one level of the tasks from `first` to `last`, and return their part of the squared norms.

    The subgradient is taken at this step's lower levels, whose scores gather in `below`, plus this level's
    weights from the step before.
    """
    old_rate, rate, bias_rate = rates
    real, features, lower = X.dtype.type, X.shape[1], max(level - 1, 0)
    squares, pushes = np.zeros(features, X.dtype), np.zeros(len(X), X.dtype)
    for i in range(first, last):
        count, old_count = counts[i], counts[i] - rows[i]
        for at in range(ends[i] - rows[i], ends[i]):
            r = order[at]
            # Memory is the limit, so both levels are scored in one sweep, without forming their weights.
            under, here = real(bias_rate * bias_sums[lower, i]), real(bias_rate * bias_sums[level, i])
            lower_cut, cut = real(entries[lower] * count), real(entries[level] * old_count)
            for j in range(features):
                x = X[r, j] - origin[j]
                under += x * factors[lower, j] * _soften(sums[lower, i, j], lower_cut)
                here += x * factors[level, j] * _soften(sums[level, i, j], cut)
            if level:
                below[r] -= rate * under / count
            sign = 2 * labels[r] - 1
            pushes[r] = sign if sign * (below[r] - old_rate * here / max(old_count, 1)) < 1 else 0
        cut, share = real(entries[level] * count), real(1 / max(count, 1))
        # One more sweep for each row adds its subgradient, and the last also measures the norms.
        for at in range(ends[i] - max(rows[i], 1), ends[i]):
            r = order[at]
            push, measure = pushes[r] if rows[i] else real(0), at == ends[i] - 1
            bias_sums[level, i] -= push
            for j in range(features):
                total = sums[level, i, j]
                if push:
                    total -= push * (X[r, j] - origin[j])
                    sums[level, i, j] = total
                if measure:
                    mean = share * _soften(total, cut)
                    squares[j] += mean * mean
    return squares


@compiled
def _update_classes(
    X: Array, labels: Array, scores: Array, sums: Array, bias_sums: Array, count: int, entry: float
) -> Array:
    """Add the subgradient of the rows' mean multi-class loss. Returns the squared norms."""
    real = X.dtype.type
    share = real(1 / len(X))
    for r in range(len(X)):
        label = labels[r]
        rival = 1 if label == 0 else 0
        for c in range(len(sums)):
            if c != label and scores[r, c] > scores[r, rival]:
                rival = c
        if scores[r, label] - scores[r, rival] < 1:
            bias_sums[label] -= share
            bias_sums[rival] += share
            for j in range(X.shape[1]):
                sums[label, j] -= share * X[r, j]
                sums[rival, j] += share * X[r, j]
    squares, cut, scale = np.zeros(X.shape[1], X.dtype), real(entry * count), real(1 / count)
    for c in range(len(sums)):
        for j in range(X.shape[1]):
            mean = scale * _soften(sums[c, j], cut)
            squares[j] += mean * mean
    return squares


@compiled
def learn_new_task(
    X: Array,
    signs: Array,
    order: Array,
    weights: Array,
    biases: Array,
    penalties: Array,
    old_squares: Array,
    old_stiffness: float,
    gamma: float,
    bias_rate: float,
) -> None:
    """Run Algorithm 4 in place: online steps of one new task, with the old tasks held fixed."""
    levels, features = weights.shape
    sums, bias_sums = np.zeros((levels, features)), np.zeros(levels)
    for step in range(len(order)):
        x, sign, t = X[order[step]], signs[order[step]], step + 1
        stiffness, below = gamma / np.sqrt(t), 0.0
        for level in range(levels):
            score = below + biases[level]
            for j in range(features):
                score += weights[level, j] * x[j]
            if sign * score < 1:
                bias_sums[level] -= sign
                for j in range(features):
                    sums[level, j] -= sign * x[j]
            biases[level] = -bias_rate * bias_sums[level] / (t * stiffness)
            below += biases[level]
            entry, group = penalties[level, 0], penalties[level, 1]
            for j in range(features):
                mean = sums[level, j] / t
                weights[level, j] = solve_weight(
                    mean, entry, group, stiffness, old_squares[level, j], old_stiffness
                )
                below += weights[level, j] * x[j]


@compiled
def solve_weight(
    mean: float, entry: float, group: float, stiffness: float, old_square: float, old_stiffness: float
) -> float:
    """Return the new task's weight for one feature, by step (iv) of Algorithm 4.

    Old and new tasks differ in stiffness, gamma / sqrt(t), so the feature's norm r has no closed form. With s
    the softened mean subgradients, it solves sum_i (s_i / (stiffness_i * r + group))^2 = 1.
    """
    soft = mean - min(max(mean, -entry), entry)
    if soft == 0 or group == 0:
        return -soft / stiffness
    excess = np.sqrt(old_square + soft * soft) - group
    if excess <= 0:
        return 0.0
    # Newton's method on the sum's power -1/2, which is concave and nearly linear, rises to the root.
    r = excess / max(stiffness, old_stiffness)
    for _ in range(50):
        old, new = 1 / (old_stiffness * r + group), 1 / (stiffness * r + group)
        old_part, new_part = old_square * old * old, soft * soft * new * new
        total = old_part + new_part
        rise = total * (np.sqrt(total) - 1) / (old_part * old * old_stiffness + new_part * new * stiffness)
        r += rise
        if rise <= 1e-4 * r:  # the error left is about the square of that
            break
    return -soft * r / (stiffness * r + group)
