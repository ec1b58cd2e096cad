"""What MULTIpLE and MultiKT share: their leave-one-out scores can choose C, or show that it is poor."""

import warnings

import numpy as np

from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import Correction
from benchkit_incremental.estimators.lssvm import LSSVM
from benchkit_incremental.solvers import tuning
from benchkit_incremental.solvers.kernels import Linear

RELATIVE_CS = 10.0 ** np.linspace(-2, 2, 9)  # to be divided by the rows' spread
C_LIMITS = (1e-4, 1e8)
PLAIN_SHARE, PLAIN_ERRORS = 0.1, 4  # a plain loss is this share of the rows, and so many standard errors


class LeaveOneOut(parameters.LeaveOneOut, Correction):
    """Base of MULTIpLE and MultiKT. A subclass brings the fit at one C, and the loss of its scores."""

    loo_scores_: Array
    _source_type = LSSVM

    def _fit(self, X: Array, labels: Array) -> None:
        prior = self.source._compute_scores(X)
        can_choose = np.count_nonzero(labels == self.new_) > 1  # left out, a lone row leaves no new class
        if isinstance(self.C, str):
            self.C_ = self._choose_C(X, labels, prior) if can_choose else self._reuse_C(None)
        else:
            self.C_ = self._reuse_C(self.C)
        self._solve(X, labels, prior, self.C_)
        if can_choose and self.C is None and self.source.C is None and self._spoils_source(X, labels, prior):
            warnings.warn(
                "The C that was reused from the source may not suit so few rows: by leave-one-out, the old "
                "classes fare worse than with the source alone. Try C=loo, as in multiple[C=loo].",
                stacklevel=4,
            )

    def _measure_spread(self, X: Array) -> float:
        return (X.var(axis=0).sum() if isinstance(self.source.kernel_, Linear) else 1.0) or 1.0

    def _choose_C(self, X: Array, labels: Array, prior: Array) -> float:
        spread = self._measure_spread(X)
        # By rows alone a tiny C would win, which keeps the old classes and never predicts the new one.
        is_new = labels == self.new_
        weights = np.where(is_new, 0.5 / is_new.sum(), 0.5 / (~is_new).sum())

        def rate(relative: float) -> tuple[float, float]:
            self._solve(X, labels, prior, relative / spread)
            return self._rate(labels, weights)

        choice = tuning.search(lambda grid: np.array(list(map(rate, grid))), RELATIVE_CS, C_LIMITS)
        return self._record("relative C", *choice) / spread

    def _spoils_source(self, X: Array, labels: Array, prior: Array) -> bool:
        """Tell whether the leave-one-out scores are plainly worse than the source's on the old classes."""
        is_old = labels != self.new_
        before, after = (
            (self.old_[scores.argmax(axis=1)] == labels)[is_old]
            for scores in (prior, self.loo_scores_[:, self.old_])
        )
        lost = before.sum() - after.sum()
        is_plain = lost > max(PLAIN_SHARE * len(before), PLAIN_ERRORS * np.sqrt((before != after).sum()))
        # With a small C the scores are so flat that the mere absence of a row tips them against its class.
        return is_plain and self.C_ * self._measure_spread(X) >= 1

    def _solve(self, X: Array, labels: Array, prior: Array, C: float) -> None:
        """Fit at one C, and set `loo_scores_`."""
        raise NotImplementedError

    def _rate(self, labels: Array, weights: Array) -> tuple[float, float]:
        """Return what `C="loo"` minimises, and what breaks its ties."""
        raise NotImplementedError
