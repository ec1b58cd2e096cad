"""Multinomial logistic regression, by L-BFGS in coordinates in which the Hessian is about the identity."""

import warnings
from collections import deque
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchkit._utils.numeric import Array

_PAIRS, _STEPS, _HALVINGS = 10, 5000, 20
_CURVATURE = 0.02  # a guess at a row's p(1 - p) near the optimum, summed over the classes
_LEAST_LOGIT = -60.0  # below the largest; smaller probabilities would be subnormal, which is slow
_ROTATED, _ROTATED_PER_CLASS = 512, 50  # with more dimensions, a rotation costs more steps than it saves


def fit_softmax(
    X: Array, labels: Array, C: float, weights: Array | None = None, tolerance: float = 1e-5
) -> tuple[Array, Array]:
    """Minimise the summed cross-entropy plus ``|coef|^2 / (2 C)``, with a free bias.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_features)
        Finite floats. The solver works in their precision.
    labels : ndarray of shape (n_rows,)
        Class numbers from 0, each with a row. Two classes get a vector each, so scikit-learn's C for them is
        twice this one.
    C : float
        The weight of the loss, above 0.
    weights : ndarray of shape (n_rows,), default=None
        Multiply the rows' losses.
    tolerance : float, default=1e-5
        It stops once a step promises less than this share of the objective, and of the gain so far.

    Returns
    -------
    coef : ndarray of shape (n_classes, n_features)
    intercept : ndarray of shape (n_classes,)
    """
    classes, places = int(labels.max()) + 1, np.arange(len(X))
    weights = np.ones(len(X), X.dtype) if weights is None else weights.astype(X.dtype)
    # The bias is free, so centring changes nothing but the number of steps.
    mean = X.mean(axis=0, dtype=np.float64)
    rows, axes = _rotate(X - mean, max(_ROTATED, _ROTATED_PER_CLASS * classes))
    rows = np.column_stack([rows, np.ones(len(X))])
    penalties = np.append(np.full(rows.shape[1] - 1, 1 / C), 0)
    scales = (_CURVATURE / classes * np.einsum("ij,ij->j", rows, rows) + penalties) ** -0.5
    rows *= scales
    rows, penalties = rows.astype(X.dtype, copy=False), (penalties * scales**2).astype(X.dtype)

    def evaluate(point: Array) -> tuple[float, Array]:
        logits = point @ rows.T
        logits -= logits.max(axis=0)
        right = logits[labels, places]
        errors = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
        sums = errors.sum(axis=0)
        errors *= weights / sums
        errors[labels, places] -= weights
        shrinking = penalties * point
        loss = (weights * (np.log(sums) - right)).sum(dtype=float) + (shrinking * point).sum(dtype=float) / 2
        return float(loss), errors @ rows + shrinking

    point = scales * _minimise(evaluate, np.zeros((classes, rows.shape[1]), X.dtype), tolerance)
    coef = point[:, :-1] if axes is None else point[:, :-1] @ axes.T
    return coef, point[:, -1] - coef @ mean


def compute_softmax_errors(logits: Array, labels: Array) -> Array:
    """Turn logits, in place, into the gradient of the cross-entropy.

    Parameters
    ----------
    logits : ndarray of shape (n_classes, n_rows)
    labels : ndarray of shape (n_rows,)
        Class numbers.

    Returns
    -------
    ndarray of shape (n_classes, n_rows)
        The probabilities less the one-hot labels.
    """
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    logits[labels, np.arange(len(labels))] -= 1
    return logits


def _rotate(X: Array, most: int) -> tuple[Array, Array | None]:
    """Return the rows along their principal axes, and those axes. The optimum lies in their span."""
    if min(X.shape) > most:
        return X, None
    if len(X) >= X.shape[1]:
        axes = np.linalg.eigh(X.T @ X)[1]
        return X @ axes, axes
    span, triangle = np.linalg.qr(X.T)
    axes = np.linalg.eigh(triangle @ triangle.T)[1]
    return triangle.T @ axes, span @ axes


def _minimise(evaluate: Callable[[Array], tuple[float, Array]], point: Array, tolerance: float) -> Array:
    """Run L-BFGS with backtracking. SciPy's takes only double precision, and longer for its own sums."""
    loss, gradient = evaluate(point)
    first_loss = loss
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_PAIRS)
    for _ in range(_STEPS):
        direction, shares = gradient.copy(), []
        for step, change, curvature in reversed(pairs):
            shares.append(np.vdot(step, direction) / curvature)
            direction -= shares[-1] * change
        if pairs:
            direction *= pairs[-1][2] / np.vdot(pairs[-1][1], pairs[-1][1])
        for step, change, curvature in pairs:
            direction += (shares.pop() - np.vdot(change, direction) / curvature) * step
        if (promised := float(np.vdot(gradient, direction))) <= tolerance * min(loss, first_loss - loss):
            return point
        length = min(1.0, loss / promised)  # no step can gain more than the loss, which is never negative
        for _ in range(_HALVINGS):
            step = -length * direction
            next_loss, next_gradient = evaluate(point + step)
            if next_loss < loss - 1e-4 * length * promised:
                break
            length /= 2
        else:
            return point  # what is left to gain is lost in rounding
        change = next_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            pairs.append((step, change, curvature))
        point, loss, gradient = point + step, next_loss, next_gradient
    message = f"The logistic regression did not converge in {_STEPS:,} steps. Lower C."
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return point
