"""The solver of MKTL: a multiclass SVM under a (2, p) group norm.

    minimise  (sum_j |w_j|^p)^(2/p) / 2 + C * sum_i max_y (score_y(i) + [y != y_i] - score_{y_i}(i))

One block holds all classes' weights on the kernel's features, and there is one more for each pair of a class
and a prior. With the blocks' shares fixed this is a Crammer-Singer SVM, so sweeps of dual coordinate ascent
alternate with the closed-form update of the shares, until the duality gap is small.
"""

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental.solvers import compiled

LEAST_SHARE = 1e-12  # a block must be able to come back


@compiled
def _minimise_row(slope: Array, curve: Array, label: int, C: float, out: Array) -> None:
    """Minimise sum_y curve_y a_y^2 / 2 + slope_y a_y with sum(a) = 0, a_label <= C and the other a_y <= 0."""
    level = -np.inf
    for _ in range(len(slope)):  # Newton's method on a concave, piecewise linear sum
        top, bottom = 0.0, 0.0
        for y in range(len(slope)):
            bound = C if y == label else 0.0
            if level < slope[y] + curve[y] * bound:
                top += slope[y] / curve[y]
                bottom += 1 / curve[y]
            else:
                top -= bound
        if bottom == 0 or top / bottom <= level:
            break
        level = top / bottom
    for y in range(len(slope)):
        out[y] = min((level - slope[y]) / curve[y], C if y == label else 0.0)


@compiled
def solve(
    K: Array,
    priors: Array,
    labels: Array,
    C: float,
    p: float,
    gap: float,
    sweeps: int,
    dual: Array,
    shares: Array,
) -> bool:
    """Improve `dual` (rows, classes) and `shares` (1 + classes * priors,) in place, to a relative `gap`.

    Class y scores `shares[0] * K @ dual[:, y] + priors @ (pair_shares[y] * (dual[:, y] @ priors))`.
    """
    (n, classes), experts = dual.shape, priors.shape[1]
    pairs = shares[1:].reshape(classes, experts)
    raw, theta = np.zeros((classes, n)), np.zeros((classes, experts))  # dual' K and dual' priors
    slope, curve, row, norms = np.empty(classes), np.empty(classes), np.empty(classes), np.empty(len(shares))
    order, state, q = np.arange(n), 1, p / (p - 1)
    for i in range(n):
        for y in range(classes):
            _add(K, priors, i, y, dual[i, y], raw, theta)

    for sweep in range(sweeps):
        for i in range(n):  # a fixed order can be far slower than a shuffled one
            state = state * 48271 % 2147483647
            j = state % (i + 1)
            order[i], order[j] = order[j], order[i]
        for place in range(n):
            i = order[place]
            if (
                _fill_margins(priors, labels, i, raw, theta, shares[0], pairs, slope) == 0
                and dual[i, labels[i]] == 0
            ):
                continue
            for y in range(classes):
                value = shares[0] * K[i, i]
                for z in range(experts):
                    value += pairs[y, z] * priors[i, z] ** 2
                curve[y] = value
                slope[y] -= value * dual[i, y]
            _minimise_row(slope, curve, labels[i], C, row)
            for y in range(classes):
                if abs(row[y] - dual[i, y]) > 0:
                    _add(K, priors, i, y, row[y] - dual[i, y], raw, theta)
                    dual[i, y] = row[y]

        square, gain = 0.0, 0.0
        for i in range(n):
            gain += dual[i, labels[i]]
            for y in range(classes):
                square += dual[i, y] * raw[y, i]
        norms[0] = np.sqrt(max(square, 0.0))
        for y in range(classes):
            for z in range(experts):
                norms[1 + y * experts + z] = abs(theta[y, z])
        checking = sweep % 4 == 3
        lower = gain - _norm(norms, q) ** 2 / 2 if checking else 0.0
        for j in range(len(shares)):
            norms[j] *= shares[j]
        length = _norm(norms, p)
        if checking:
            upper = length**2 / 2
            for i in range(n):
                upper += C * _fill_margins(priors, labels, i, raw, theta, shares[0], pairs, slope)
            if upper - lower <= gap * upper:
                return True
        if length > 0:
            for j in range(len(shares)):
                shares[j] = max((norms[j] / length) ** (2 - p), LEAST_SHARE)
    return False


@compiled
def _add(K: Array, priors: Array, i: int, y: int, change: float, raw: Array, theta: Array) -> None:
    for j in range(len(K)):
        raw[y, j] += change * K[i, j]
    for z in range(priors.shape[1]):
        theta[y, z] += change * priors[i, z]


@compiled
def _fill_margins(
    priors: Array, labels: Array, i: int, raw: Array, theta: Array, share: float, pairs: Array, out: Array
) -> float:
    """Fill `out` with row i's scores, plus 1 for the wrong classes. Returns its loss."""
    most = -np.inf
    for y in range(len(out)):
        value = share * raw[y, i] + (y != labels[i])
        for z in range(priors.shape[1]):
            value += pairs[y, z] * theta[y, z] * priors[i, z]
        out[y], most = value, max(most, value)
    return most - out[labels[i]]


@compiled
def _norm(values: Array, power: float) -> float:
    most, total = 1e-300, 0.0
    for value in values:
        most = max(most, value)
    for value in values:
        total += (value / most) ** power
    return most * total ** (1 / power)
