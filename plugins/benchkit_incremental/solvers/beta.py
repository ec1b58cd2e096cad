"""The transfer weights of MULTIpLE and MultiKT. Both solve

    minimise  sum_i max(0, offset_i + slope_i . beta)   subject to  beta >= 0, |beta| <= 1.

The papers take 10,000 subgradient steps. A primal-dual interior-point method needs about ten, and proves its
answer: for any u in [0, 1]^rows, `u . offset - |min(0, slope' u)|` is a lower bound on the minimum.
"""

import warnings
from typing import Protocol, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchkit._utils.numeric import Array

RELATIVE_GAP = 1e-5
ABSOLUTE_GAP = 1e-12  # for a minimum of zero; the terms are scaled to about 1
ASCENT_GAP = 1e-7  # the steps of the ascent are cheap, so they go on past what must be proven
MOST_STEPS = 200
BOLD_STEPS = 25  # a problem that needs more goes on with short, well-centred steps


def solve_beta(offsets: Array, slopes: Array) -> tuple[Array, Array]:
    """Solve several problems at once: offsets (problems, rows), slopes (problems, sources, rows).

    Returns beta (problems, sources), and for each the proven bound on its relative excess over the minimum.
    """
    problems, sources, rows = slopes.shape
    scale = (np.abs(offsets) + np.sqrt(np.einsum("psr,psr->pr", slopes, slopes))).mean(axis=1, keepdims=True)
    scale[scale == 0] = 1
    path = _CentralPath(offsets / scale, slopes / scale[:, None])
    # Where transferring nothing is as good as anything, that is the answer, as in the papers' descent from 0.
    best, upper = np.zeros((problems, sources)), np.maximum(path.offsets, 0).sum(axis=1)
    lower, unsolved = np.zeros(problems), np.arange(problems)
    for step in range(MOST_STEPS):
        beta, value, bound = path.bounds()
        better = value < upper[unsolved]
        best[unsolved[better]], upper[unsolved[better]] = beta[better], value[better]
        lower[unsolved] = np.fmax(lower[unsolved], bound)
        still = (upper - lower > RELATIVE_GAP * lower + ABSOLUTE_GAP * rows)[unsolved]
        if not still.all():
            unsolved = unsolved[still]
            if not len(unsolved):
                break
            path.keep(still)
        path.advance(bold=step < BOLD_STEPS)
    else:
        warnings.warn("Beta was not proven optimal; see `gap_`.", ConvergenceWarning, stacklevel=3)
    return best, np.maximum(upper - lower, 0) / np.maximum(upper, ABSOLUTE_GAP * rows / RELATIVE_GAP)


class _CentralPath:
    """Mehrotra's predictor-corrector steps.

    `point` is (2, problems, constraints): slacks, then multipliers. The constraints are, in order, loss >= 0
    and loss >= offset + slope . beta for each row, beta >= 0 for each source, and (1 - |beta|^2) / 2 >= 0.
    """

    def __init__(self, offsets: Array, slopes: Array) -> None:
        problems, sources, rows = slopes.shape
        self.offsets, self.rows = offsets, rows
        beta = np.full((problems, sources), 0.5 / np.sqrt(sources))
        # In beta, of every constraint but loss >= 0.
        self.gradients = np.concatenate(
            [slopes, np.broadcast_to(-np.eye(sources), (problems, sources, sources)), beta[:, :, None]],
            axis=2,
        )
        margins = offsets + (beta[:, None] @ slopes)[:, 0]
        barrier = 0.3
        loss = barrier + margins / 2 + np.hypot(barrier, margins / 2)
        slacks = np.concatenate([loss, loss - margins, beta, np.full((problems, 1), 0.375)], axis=1)
        multipliers = barrier / slacks
        pull = np.linalg.norm(slopes @ multipliers[:, rows : 2 * rows, None], axis=1)
        multipliers[:, 2 * rows :] += pull / np.sqrt(sources)
        self.point = np.stack([slacks, multipliers])

    def keep(self, problems: Array) -> None:
        self.offsets, self.gradients = self.offsets[problems], self.gradients[problems]
        self.point = self.point[:, problems]

    def bounds(self) -> tuple[Array, Array, Array]:
        """Return a feasible beta, its objective, and a lower bound on the minimum."""
        rows = self.rows
        slopes, beta = self.gradients[:, :, :rows], self.point[0, :, 2 * rows : -1]
        beta = beta / np.sqrt(np.maximum(np.vecdot(beta, beta), 1))[:, None]
        value = np.maximum(self.offsets + (beta[:, None] @ slopes)[:, 0], 0).sum(axis=1)
        u = np.minimum(self.point[1, :, rows : 2 * rows], 1)
        descent = np.minimum(slopes @ u[:, :, None], 0)[:, :, 0]
        return beta, value, np.vecdot(u, self.offsets) - np.sqrt(np.vecdot(descent, descent))

    def advance(self, bold: bool) -> None:
        rows, point, gradients = self.rows, self.point, self.gradients
        slacks, multipliers = point
        beta = gradients[:, :, -1] = slacks[:, 2 * rows : -1]
        ratio = slacks / multipliers
        stiffness = ratio[:, rows:].copy()
        stiffness[:, :rows] += ratio[:, :rows]
        stiffness = 1 / stiffness
        scaled = gradients * np.sqrt(stiffness)[:, None]
        hessian = scaled @ scaled.mT  # NumPy sees that it is symmetric, and does half of the work
        diagonal = np.einsum("pss->ps", hessian)
        diagonal += multipliers[:, -1:] + 1e-14 * diagonal

        def direction(wanted: Array, ball: Array) -> Array:
            """Solve `d slack + ratio * d multiplier = wanted`. `ball` is the error of the last slack."""
            shift = wanted[:, rows:].copy()
            shift[:, :rows] -= wanted[:, :rows]
            shift[:, -1] -= ball
            force = gradients @ (multipliers[:, rows:] + stiffness * shift)[:, :, None]
            move = np.empty_like(point)
            move[1, :, rows:] = stiffness * (shift - (np.linalg.solve(hessian, force).mT @ gradients)[:, 0])
            move[1, :, :rows] = -move[1, :, rows : 2 * rows]
            move[0] = wanted - ratio * move[1]
            return move

        def length(move: Array, share: float) -> Array:
            return share / np.maximum(-(move / point).min(axis=(0, 2)), share)[:, None]

        ball = (1 - np.vecdot(beta, beta)) / 2 - slacks[:, -1]
        gap = np.vecdot(slacks, multipliers)[:, None]
        if bold:
            guess = direction(-slacks, ball)
            reach = length(guess, 1.0)
            ahead = point + reach * guess
            barrier = np.vecdot(ahead[0], ahead[1])[:, None] ** 3 / (gap**2 * slacks.shape[1])
            turn = reach * guess[0, :, 2 * rows : -1]
            move = direction(
                (barrier - guess[0] * guess[1]) / multipliers - slacks, ball - np.vecdot(turn, turn) / 2
            )
        else:
            move = direction(0.4 * gap / slacks.shape[1] / multipliers - slacks, ball)
        point += length(move, 0.99 if bold else 0.8) * move


class Slopes(Protocol):
    """The slopes of many problems, which are too large to write out."""

    @property
    def lengths(self) -> Array:
        """Roughly the length of each row's slope (problems, rows), above 0."""

    def apply(self, beta: Array) -> Array:
        """Multiply, from (problems, sources) to (problems, rows)."""

    def gather(self, u: Array) -> Array:
        """Multiply by the transpose, from (problems, rows) to (problems, sources)."""

    def select(self, problems: Array) -> Self: ...


def ascend(offsets: Array, slopes: Slopes) -> tuple[Array, Array]:
    """Solve by accelerated ascent on the lower bound, and return what `solve_beta` returns.

    It needs only products with the slopes. It is quick where the minimum lies on the ball and few rows are at
    the corner of their hinge, as is usual with many classes. Elsewhere the gap that it proves stays large.
    """
    u = ahead = (offsets > 0).astype(float)
    pull = pull_ahead = slopes.gather(u)
    best, upper, lower = np.zeros_like(pull), np.vecdot(u, offsets), np.zeros(len(u))
    unsolved, squares = np.arange(len(u)), slopes.lengths**2
    curvature, age = np.full((len(u), 1), 4.0), np.zeros((len(u), 1))
    for _ in range(MOST_STEPS):
        descent = np.maximum(-pull_ahead, 0)
        length = np.linalg.norm(descent, axis=1, keepdims=True)
        beta = descent / np.where(length > 0, length, 1)
        margins = offsets + slopes.apply(beta)
        value = np.maximum(margins, 0).sum(axis=1)
        better = value < upper[unsolved]
        best[unsolved[better]], upper[unsolved[better]] = beta[better], value[better]

        moved = np.clip(ahead + margins / squares * (length / curvature), 0, 1)
        pull_moved = slopes.gather(moved)
        bound = np.vecdot(moved, offsets) - np.linalg.norm(np.minimum(pull_moved, 0), axis=1)
        lower[unsolved] = np.fmax(lower[unsolved], bound)

        # The next step's size follows the curvature that this one met. Momentum ends where it misleads.
        step, change = moved - ahead, moved - u
        scaled = step * squares
        met = ((np.maximum(-pull_moved, 0) - descent) ** 2).sum(axis=1) / (np.vecdot(scaled, step) + 1e-300)
        curvature = np.maximum(0.85 * curvature, 1.5 * met[:, None])
        age = (age + 1) * (np.vecdot(scaled, change) > 0)[:, None]
        momentum = np.maximum(age - 1, 0) / (age + 2)
        ahead, pull_ahead = moved + momentum * change, pull_moved + momentum * (pull_moved - pull)
        u, pull = moved, pull_moved

        # With no length the minimum may lie inside the ball, where these steps stall.
        still = (upper - lower > ASCENT_GAP * lower)[unsolved] & (length[:, 0] > 0)
        if not still.any():
            break
        if still.mean() < 0.8:
            slopes = slopes.select(still)
            unsolved, offsets, squares, u, ahead, pull, pull_ahead, curvature, age = (
                part[still]
                for part in (unsolved, offsets, squares, u, ahead, pull, pull_ahead, curvature, age)
            )
    return best, np.maximum(upper - lower, 0) / np.where(upper > 0, upper, 1)
