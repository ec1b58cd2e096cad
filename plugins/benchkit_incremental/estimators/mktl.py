"""Multi Kernel Transfer Learning (Jie, Tommasi and Caputo, 2011)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import Correction
from benchkit_incremental.estimators.lssvm import LSSVM
from benchkit_incremental.estimators.svm import warn_unless
from benchkit_incremental.solvers import group_svm, tuning
from benchkit_incremental.solvers.kernels import centre, measure_spread

CS = 10.0 ** np.arange(-2, 3)
C_LIMITS = (1e-5, 1e5)
FINAL = (1e-3, 100_000)  # the relative duality gap to reach, and the most sweeps over the rows
WHILE_TUNING = (5e-2, 200)
PRIOR_SPREAD = 2.0  # the scores' standard deviation, beside features of unit length


@dataclass(eq=False, repr=False)
class MKTL(parameters.MKTL, Correction):
    """A multiclass SVM on the features and on the source's scores, with a norm that drops useless scores.

    Parameters
    ----------
    source : LSSVM
        Fitted on the old classes. Its kernel is used.
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation. Features and scores
        are first centred and scaled, so C does not depend on their units.
    p : float, default=None
        The norm across blocks, from just above 1 (sparse) to 2. None is 2 ln F / (2 ln F - 1) for F
        blocks.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    C_, p_ : float
        The values that were used.
    objective_ : float
        The objective, within 0.1% of its minimum.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type = LSSVM

    def _fit(self, X: Array, labels: Array) -> None:
        gram, scores = self.source.kernel_.gram(X), self.source._compute_scores(X)
        spread, mean = measure_spread(gram), scores.mean(axis=0)
        unit = (np.sqrt(scores.var(axis=0).mean()) or 1.0) / PRIOR_SPREAD
        K, priors = centre(gram) / spread + 1, (scores - mean) / unit  # the constant feature gives a bias
        blocks = 1 + len(self.classes_) * len(self.old_)
        self.p_ = float(self.p or 2 * np.log(blocks) / (2 * np.log(blocks) - 1))
        self.C_ = float(self.C or self._record("C", *self._choose_C(K, priors, labels)))

        dual, shares = self._make_start(len(X))
        warn_unless(group_svm.solve(K, priors, labels, self.C_, self.p_, *FINAL, dual, shares))
        dual, mix = _compute_weights(priors, dual, shares)
        # The centring and scaling go into the weights, so that new rows need none.
        centred, self.mix_ = (dual - dual.mean(axis=0)) / spread, mix / unit
        bias = dual.sum(axis=0) - gram.mean(axis=0) @ centred - mean @ self.mix_
        self.scorer_ = self.source.kernel_.scorer(X, centred, bias)

        fitted, is_true = K @ dual + priors @ mix, labels[:, None] == np.arange(dual.shape[1])
        norms = np.append(np.abs(mix), np.sqrt(abs(np.vdot(dual, K @ dual))))
        loss = ((fitted + ~is_true).max(axis=1) - fitted[is_true]).sum()
        self.objective_ = float(np.linalg.norm(norms, self.p_) ** 2 / 2 + self.C_ * loss)

    def _make_start(self, rows: int) -> tuple[Array, Array]:
        blocks = 1 + len(self.classes_) * len(self.old_)
        return np.zeros((rows, len(self.classes_))), np.full(blocks, blocks ** (1 - 2 / self.p_))

    def _choose_C(self, K: Array, priors: Array, labels: Array) -> tuple[float, Array]:
        if not len(tuning.make_folds(labels)):
            return 1.0, CS
        return tuning.search(partial(self._rate, K, priors, labels), CS, C_LIMITS)

    def _rate(self, K: Array, priors: Array, labels: Array, Cs: Array) -> Array:
        masks, scores = tuning.make_folds(labels), np.zeros((len(Cs), len(labels), len(self.classes_)))
        for held in masks:
            inner, outer = K[np.ix_(~held, ~held)], K[np.ix_(held, ~held)]
            dual, shares = self._make_start(len(inner))
            for step, C in enumerate(Cs):
                group_svm.solve(inner, priors[~held], labels[~held], C, self.p_, *WHILE_TUNING, dual, shares)
                weights, mix = _compute_weights(priors[~held], dual, shares)
                scores[step:, held] = outer @ weights + priors[held] @ mix
                if dual.max() < C:  # no row is at its bound, so a larger C changes nothing
                    break
        tested = masks.any(axis=0)
        return tuning.rate_candidates(scores[:, tested], labels[tested], tuning.multiclass_hinge)


def _compute_weights(priors: Array, dual: Array, shares: Array) -> tuple[Array, Array]:
    """Return the weights of the kernel's rows (rows, classes) and of the priors (priors, classes)."""
    return shares[0] * dual, shares[1:].reshape(dual.shape[1], -1).T * (priors.T @ dual)
