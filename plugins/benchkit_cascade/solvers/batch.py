"""Algorithm 1: each level fits an increment to the levels before it, which stay frozen.

A level is solved by FISTA with restarts and an adaptive step, on a working set of weights. That needs the
paper's two hinge losses to be smooth: with z the shortfall of the margin, the loss is 0 up to z = 0,
z^2 / (2 mu) up to z = mu, and then z - mu / 2.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_cascade.solvers import compiled
from benchkit_cascade.solvers.designs import ClassDesign, Part, TaskDesign
from benchkit_cascade.solvers.problem import Penalty, TrainingSet

NEAR = 0.9  # a weight joins the working set when its gradient is this share of what would move it
PROGRESS = 0.1  # the working set is chosen again once the violation has fallen to this share
# An unpenalised step that ends where the hinge is flat meets the step's test with equality, however long it
# is. Asking for a little more keeps rounding from letting such a step through.
STRICT = 0.99


@dataclass(frozen=True)
class TaskHinge:
    """The binary loss, with one score per row, for the row's task."""

    signs: Array  # (rows,) -1 or +1
    shares: Array  # (rows,) each row's weight; those of a task sum to 1
    smoothing: float

    def slopes(self, scores: Array) -> Array:
        """Return the derivative of the loss in each score (rows,)."""
        return _task_slopes(scores, self.signs, self.shares, scores.dtype.type(1 / self.smoothing))


@dataclass(frozen=True)
class ClassHinge:
    """The multi-class loss, with a score per class and row: the true class should lead every other by 1.

    The smoothed loss of a row is the maximum over probability vectors p of
    sum_j p_j (1[j != y] + f_j - f_y) - (mu / 4) |p - e_y|^2. With two classes that is the loss above.
    """

    labels: Array  # (rows,) class numbers
    shares: Array  # (rows,) each row's weight; they sum to 1
    smoothing: float

    def slopes(self, scores: Array) -> Array:
        """Return the derivative of the loss in each score (classes, rows)."""
        return _class_slopes(scores, self.labels, self.shares, scores.dtype.type(2 / self.smoothing))


@compiled
def _task_slopes(scores: Array, signs: Array, shares: Array, steepness: float) -> Array:
    slopes = np.empty_like(scores)
    zero, one = np.float32(0), np.float32(1)  # a plain literal would widen float32 sums to float64
    for i in range(len(scores)):
        shortfall = one - signs[i] * scores[i]
        slopes[i] = -signs[i] * shares[i] * min(max(shortfall * steepness, zero), one)
    return slopes


@compiled
def _class_slopes(scores: Array, labels: Array, shares: Array, steepness: float) -> Array:
    """Return the slopes p - e_y, where p is a projection on the simplex, found for all rows at once."""
    classes, rows = scores.shape
    zero, one = np.float32(0), np.float32(1)
    points = np.empty_like(scores)
    cut, total, count = np.empty((3, rows), scores.dtype)
    for i in range(rows):
        total[i] = scores[labels[i], i] - one
    for j in range(classes):
        for i in range(rows):
            points[j, i] = (scores[j, i] - total[i]) * steepness
    for i in range(rows):
        points[labels[i], i] = one
        cut[i] = zero
    for j in range(classes):
        for i in range(rows):
            cut[i] = max(cut[i], points[j, i] - one)
    # Michelot's method: the cut rises until what stands above it sums to 1.
    for _ in range(classes):
        for i in range(rows):
            total[i], count[i] = -one, zero
        for j in range(classes):
            for i in range(rows):
                above = points[j, i] >= cut[i]
                total[i] += points[j, i] if above else zero
                count[i] += one if above else zero
        risen = 0
        for i in range(rows):
            mean = total[i] / count[i]
            risen += mean > cut[i]
            cut[i] = max(cut[i], mean)
        if risen == 0:
            break
    for j in range(classes):
        for i in range(rows):
            points[j, i] = max(points[j, i] - cut[i], zero) * shares[i]
    for i in range(rows):
        points[labels[i], i] -= shares[i]
    return points


class Level(NamedTuple):
    weights: Array  # (features + 1, tasks) the increment, for the design's centred features
    scores: Array  # of the levels so far, this one included
    gradient: Array  # (features + 1, tasks) of the loss at the solution
    steps: int
    converged: bool


@dataclass
class Solver:
    design: ClassDesign | TaskDesign
    loss: ClassHinge | TaskHinge
    tol: float
    max_iter: int

    def solve(self, penalty: Penalty, offset: Array | float = 0.0, start: Array | None = None) -> Level:
        """Minimise loss(offset + the scores of D) + penalty(D) over D.

        It stops when, for every feature, the gradient is within tol * phi of one that proves D optimal.
        """
        design = self.design
        weights = np.zeros(design.shape, design.dtype) if start is None else start.copy()
        flat = weights.reshape(-1)
        # A gradient is as large as its feature. Bounding phi on that scale gives phi = 0 a tolerance too.
        scale = np.sqrt(design.curvature)
        floor = 0.01 * math.sqrt(len(design.starts) - 1)  # a norm over this many mean losses
        allowed = self.tol * np.clip(penalty.phi, min(floor, 1) * scale, scale)
        scores = offset + design.whole.scores(flat)
        steps, lipschitz = 0, 1.0
        while True:
            gradient = design.whole.gradient(self.loss.slopes(scores)).reshape(design.shape)
            violation, wanted = _check(weights, gradient, *penalty, allowed, NEAR)
            if violation <= 1 or steps >= self.max_iter:
                return Level(weights, scores, gradient, steps, violation <= 1)
            part = design.part(wanted)
            goal = allowed * max(0.8, PROGRESS * violation)
            flat[part.entries], scores, taken, lipschitz = self._descend(
                part, penalty, flat[part.entries], scores, offset, goal, lipschitz, self.max_iter - steps
            )
            steps += taken

    def _descend(
        self,
        part: Part,
        penalty: Penalty,
        values: Array,
        scores: Array,
        offset: Array | float,
        goal: Array,
        lipschitz: float,
        limit: int,
    ) -> tuple[Array, Array, int, float]:
        feature = part.entries // self.design.shape[1]
        bounds = np.flatnonzero(np.diff(feature, prepend=-1, append=-1)).astype(np.uint64)
        curvature, goal = self.design.curvature[feature[bounds[:-1]]], goal[feature[bounds[:-1]]]
        # Rounding can fail the step's test for ever, so stop raising the constant at a proven bound.
        ceiling = 8 * self.design.means.shape[0] * self.design.shape[1] / self.loss.smoothing
        ahead, ahead_scores, t, steps = values, scores, 1.0, 0
        while True:
            slopes = self.loss.slopes(ahead_scores)
            gradient = part.gradient(slopes)
            while True:
                new, distance, violation = _proximal_step(
                    ahead, gradient, bounds, curvature, goal, lipschitz, *penalty
                )
                new_scores = part.scores(new)
                new_scores += offset
                bend = _inner(self.loss.slopes(new_scores), slopes, new_scores, ahead_scores)
                if bend <= STRICT * lipschitz * distance or lipschitz > ceiling:
                    break
                lipschitz *= 2
            steps += 1
            if violation <= 1 or steps >= limit:
                return new, new_scores, steps, lipschitz
            if _inner(ahead, new, new, values) > 0:  # the momentum points uphill
                t = 1.0
            t, before = (1 + math.sqrt(1 + 4 * t * t)) / 2, t
            ahead = _extrapolate(new, values, (before - 1) / t)
            ahead_scores = _extrapolate(new_scores, scores, (before - 1) / t)
            values, scores = new, new_scores
            lipschitz = max(0.9 * lipschitz, 1e-6)


@compiled
def _proximal_step(
    values: Array,
    gradient: Array,
    bounds: Array,
    curvature: Array,
    goal: Array,
    lipschitz: float,
    entry: float,
    group: float,
) -> tuple[Array, float, float]:
    """Return the new values, the move's squared length, and the largest violation over its goal.

    `bounds` delimits the features. The last is the bias.
    """
    new = np.empty_like(values)
    real, zero = values.dtype.type, np.float32(0)
    distance = violation = 0.0
    for g in range(len(curvature)):
        if g == len(curvature) - 1:
            entry = group = 0.0
        stiffness = lipschitz * curvature[g]
        step, cut = real(1 / stiffness), real(entry / stiffness)
        norm = moved = zero
        for e in range(bounds[g], bounds[g + 1]):
            value = values[e] - step * gradient[e]
            value -= min(max(value, -cut), cut)
            new[e] = value
            norm += value * value
        factor = real(max(1 - group / (stiffness * np.sqrt(norm)), 0.0) if norm > 0 else 0.0)
        for e in range(bounds[g], bounds[g + 1]):
            new[e] *= factor
            moved += (new[e] - values[e]) * (new[e] - values[e])
        distance += curvature[g] * moved
        violation = max(violation, moved * (stiffness / goal[g]) ** 2)
    return new, distance, np.sqrt(violation)


@compiled
def _check(
    weights: Array, gradient: Array, entry: float, group: float, allowed: Array, near: float
) -> tuple[float, Array]:
    """Return the largest violation of optimality over what is allowed, and the weights that may move."""
    features, tasks = weights.shape
    wanted = np.empty((features, tasks), np.bool_)
    worst = 0.0
    for j in range(features):
        if j == features - 1:
            entry = group = 0.0
        norm = 0.0
        for t in range(tasks):
            norm += weights[j, t] ** 2
        pull = group / np.sqrt(norm) if norm > 0 else 0.0
        gap = nearly = 0.0
        for t in range(tasks):
            weight, slope = weights[j, t], gradient[j, t]
            at_zero = max(abs(slope) - entry, 0.0)
            gap += (at_zero if weight == 0 else slope + pull * weight + math.copysign(entry, weight)) ** 2
            nearly += max(abs(slope) - near * entry, 0.0) ** 2
        worst = max(worst, (np.sqrt(gap) - (0.0 if norm > 0 else group)) / allowed[j])
        alive = norm > 0 or np.sqrt(nearly) >= near * group
        for t in range(tasks):
            wanted[j, t] = alive & ((weights[j, t] != 0) | (abs(gradient[j, t]) >= near * entry))
    return worst, wanted


@compiled
def _inner(a: Array, b: Array, c: Array, d: Array) -> float:
    """Return the inner product of a - b and c - d."""
    total = np.float32(0)
    for i in range(a.size):
        total += (a.flat[i] - b.flat[i]) * (c.flat[i] - d.flat[i])
    return float(total)


@compiled
def _extrapolate(new: Array, old: Array, momentum: float) -> Array:
    ahead = np.empty_like(new)
    push = new.dtype.type(momentum)
    for i in range(new.size):
        ahead.flat[i] = new.flat[i] + push * (new.flat[i] - old.flat[i])
    return ahead


def make_solver(
    train: TrainingSet, smoothing: float, tol: float, max_iter: int, centre: bool = True
) -> Solver:
    if train.task is None:
        shares = train.shares.astype(train.X.dtype)
        design = ClassDesign(train.X, shares, train.outputs, centre)
        return Solver(design, ClassHinge(train.labels, shares, smoothing), tol, max_iter)
    starts = np.append(0, np.cumsum(np.bincount(train.task)))
    if np.any(np.diff(train.task) < 0):
        train = train.subset(np.argsort(train.task, kind="stable"))
    shares = train.shares.astype(train.X.dtype)
    loss = TaskHinge(train.signs, shares, smoothing)
    return Solver(TaskDesign(train.X, shares, starts, centre), loss, tol, max_iter)


def compute_gradient_at_zero(solver: Solver) -> Array:
    """Return the loss's gradient (features, outputs) at zero weights and the best biases."""
    return solver.solve(Penalty(np.inf, 0.0)).gradient[:-1]


class BatchLearner:
    """Fits one problem again and again. Each level starts from its solution in the fit before."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.steps: list[int] = []
        self.converged = True
        self._starts: dict[int, Array] = {}

    def fit(self, penalties: Sequence[Penalty]) -> tuple[Array, Array]:
        """Return each level's weights (levels, outputs, features) and biases (levels, outputs)."""
        self.steps, self.converged = [], True
        scores: Array | float = 0.0
        for number, penalty in enumerate(penalties):
            level = self.solver.solve(penalty, scores, self._starts.get(number))
            self._starts[number], scores = level.weights, level.scores
            self.steps.append(level.steps)
            self.converged &= level.converged
        levels = np.array([self.solver.design.uncentre(weights).T for weights in self._starts.values()])
        return levels[:, :, :-1], levels[:, :, -1]
