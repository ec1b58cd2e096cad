"""Entropic optimal transport between many rows and a few classes."""

import numpy as np
from scipy.linalg import lapack

from benchkit._utils.numeric import Array

_TOLERANCE = 1e-6  # of a class's total, relative to its share
_STEPS, _HALVINGS = 1000, 50
_DAMPING = 1e-9  # where every row is wholly in one class, the Hessian is 0
_LONGEST_STEP = 5.0  # at first; it doubles whenever a step of that length succeeds


def share_rows(logits: Array, biases: Array) -> tuple[Array, Array]:
    """Return the plan to which Sinkhorn's iteration converges, and the classes' biases.

    The plan (classes, rows) is the softmax of logits + biases over the classes, in which all classes have the
    same total. Those biases minimise a convex function of only so many unknowns, so Newton's method finds
    them in a few steps, the fewer if `biases` are those of a similar plan.
    """
    share, longest = logits.shape[1] / len(logits), _LONGEST_STEP
    plan, loss = _evaluate(logits, biases, share)
    for _ in range(_STEPS):
        totals = plan.sum(axis=1)
        gradient = totals - share
        if gradient @ gradient <= (_TOLERANCE * share) ** 2:
            break
        hessian = 1 - plan @ plan.T  # the constant pins the biases' sum, which changes no plan
        hessian.flat[:: len(hessian) + 1] += totals + _DAMPING * share
        step = lapack.dposv(hessian, gradient)[1]
        if (length := (step @ step) ** 0.5) > longest:
            step *= longest / length
            longest *= 2
        for _ in range(_HALVINGS):
            trial, trial_loss = _evaluate(logits, biases - step, share)
            if trial_loss < loss:
                break
            step /= 2
        else:
            break  # what is left to gain is lost in rounding
        plan, loss, biases = trial, trial_loss, biases - step
    return plan, biases


def _evaluate(logits: Array, biases: Array, share: float) -> tuple[Array, float]:
    """Return the plan for these biases, and the dual objective."""
    plan = logits + biases[:, None]
    tops = plan.max(axis=0)
    plan -= tops
    sums = np.exp(plan, out=plan).sum(axis=0)
    plan /= sums
    return plan, (tops + np.log(sums)).sum() - share * biases.sum()
