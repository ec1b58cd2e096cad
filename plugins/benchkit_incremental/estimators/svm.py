"""The SVM with the hinge loss: a source model, and the paths over C that the other hinge methods tune on."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchkit._utils.numeric import Array
from benchkit_incremental.estimators.base import encode_one_vs_all
from benchkit_incremental.estimators.lssvm import KernelMachine, SourcePlusOne
from benchkit_incremental.solvers import active_set, tuning
from benchkit_incremental.solvers.kernels import Scorer, measure_spread


def warn_unless(converged: bool) -> None:
    if not converged:
        warnings.warn("A solver stopped early; try a smaller C.", ConvergenceWarning, stacklevel=3)


def solve_svm_path(gram: Array, y: Array, held_out: Array, Cs: Array) -> tuple[Array, Array]:
    """Fit a binary SVM for each fold (folds, rows) and each of the rising Cs, warm-started from the last.

    Returns dual weights (Cs, folds, rows) and biases (Cs, folds).
    """
    duals, biases = np.empty((len(Cs), *held_out.shape)), np.empty((len(Cs), len(held_out)))
    Cs, y = np.minimum(Cs, active_set.LARGEST_C / measure_spread(gram)), np.array(y)
    gram, error = np.require(gram, requirements=["C", "W"]), np.empty(len(y))  # one signature to compile
    for fold, used in enumerate(~held_out):
        dual, before = np.zeros(len(y)), np.zeros(len(y))
        for step, C in enumerate(Cs):
            upper = C * used
            biases[step:, fold], converged = active_set.solve(gram, y, before, upper, dual, error)
            warn_unless(converged)
            duals[step:, fold], before = dual, upper
            if np.abs(dual).max() < C:  # no row is at its bound, so a larger C changes nothing
                break
    return duals, biases


def score_held_out(gram: Array, held_out: Array, duals: Array, biases: Array) -> Array:
    """Return a path's scores (Cs, held-out rows), fold after fold."""
    folds, rows = np.nonzero(held_out)
    return (duals.reshape(-1, len(gram)) @ gram).reshape(duals.shape)[:, folds, rows] + biases[:, folds]


def choose_C(gram: Array, labels: Array) -> tuple[float, Array]:
    """Return the C that does best one versus all in 5 folds (1 if no row can be held out), and the grid."""
    masks, Cs = tuning.make_folds(labels), tuning.list_Cs(measure_spread(gram))
    if not len(masks):
        return 1.0, Cs
    scores = [
        score_held_out(gram, masks, *solve_svm_path(gram, y, masks, Cs))
        for y in encode_one_vs_all(labels, labels.max() + 1).T
    ]
    truth = labels[np.nonzero(masks)[1]]
    errors, losses = tuning.rate_candidates(np.stack(scores, axis=2), truth, tuning.hinge).T
    # A tiny C can win on accuracy by luck, with scores too flat to set beside a new class's. So the loss
    # decides among all that are within one standard error of the fewest errors.
    least = errors.min()
    is_tied = errors <= least + np.sqrt(least * (1 - least / len(truth)))
    return Cs[np.where(is_tied, losses, np.inf).argmin()], Cs


class HingeSVM(KernelMachine):
    """One-versus-all SVM.

    It minimises |W|^2 / 2 + C * (the sum of hinge losses).

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation.
    kernel : {"linear", "rbf"}, default="linear"
        "linear" keeps only hyperplanes. "rbf" is the average over the views and 14 widths, and keeps
        the rows.
    views : dict of str to slice, default=None
        The columns of each descriptor type. None makes all columns one view.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    def _choose_C(self, X: Array, labels: Array) -> tuple[float, Array]:
        return choose_C(self.kernel_.gram(X), labels)

    def _solve(self, X: Array, Y: Array, C: float) -> Scorer:
        gram = self.kernel_.gram(X)
        duals, biases = zip(
            *(solve_svm_path(gram, y, np.zeros((1, len(y)), bool), np.array([C])) for y in Y.T), strict=True
        )
        return self.kernel_.scorer(X, np.column_stack([dual[0, 0] for dual in duals]), np.ravel(biases))


class SourcePlusOneHinge(SourcePlusOne):
    """The source SVM, unchanged, and beside it one binary SVM for the new class.

    Parameters
    ----------
    source : HingeSVM
        Fitted on the old classes. Its kernel is used.
    C : float, default=None
        The weight of the loss, above 0. None reuses the source's.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type = HingeSVM
