"""MultiSourceTrAdaBoost (Yao and Doretto, 2010), one versus all, with linear SVMs as its learners."""

from dataclasses import dataclass

import numpy as np

import benchkit
from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators import svm
from benchkit_incremental.estimators.base import Learner, Transfer, encode_one_vs_all
from benchkit_incremental.solvers import active_set
from benchkit_incremental.solvers.active_set import boost
from benchkit_incremental.solvers.kernels import Linear, Scorer, measure_spread


class SourceRows(parameters.Loss, Learner):
    """The source of `TrAdaBoost`: the rows themselves, and the C that suits a linear SVM on them.

    Parameters
    ----------
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    rows_ : ndarray of shape (n_rows, n_features)
        The rows, sorted by class.
    counts_ : ndarray of shape (n_classes,)
        The number of rows in each class.
    C_ : float
        The C that was used.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    def _fit(self, X: Array, labels: Array) -> None:
        self.C_ = self.C or self._record("C", *svm.choose_C(Linear().gram(X), labels))
        self.rows_, self.counts_ = X[np.argsort(labels, kind="stable")], np.bincount(labels)


@dataclass(eq=False, repr=False)
class TrAdaBoost(parameters.TrAdaBoost, Transfer):
    """Boosts each class against the rest. A round borrows the rows of the source class that helps most.

    Parameters
    ----------
    source : SourceRows
        Fitted on the old classes. The SVMs use its C.
    rounds : int, default=10
        The most rounds for a class. Boosting stops when a learner makes no mistake.
    votes : {"soft", "hard"}, default="soft"
        "soft" sums the learners' margins. "hard" sums their signs, and margins only break ties.
    decay : {"hedge", "printed"}, default="hedge"
        How fast source rows lose weight: "hedge" uses ln(rows) / rounds, "printed" ln(rows / rounds).

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    learners_ : list of callable
        For each class, maps rows to its learners' margins, of shape (n_rows, n_rounds_played).
    votes_ : list of ndarray of shape (n_rounds_played,)
        For each class, its learners' weights.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type = SourceRows

    def _fit(self, X: Array, labels: Array) -> None:
        source, decay = self.source, self._compute_decay()
        rows, starts = np.vstack([X, source.rows_]), np.cumsum([len(X), *source.counts_])
        gram = Linear().gram(rows)
        C = min(float(self._reuse_C(None)), active_set.LARGEST_C / measure_spread(gram) / len(X))
        Y = encode_one_vs_all(
            np.concatenate([labels, np.repeat(self.old_, source.counts_)]), len(self.classes_)
        )
        self.learners_: list[Scorer] = []
        self.votes_: list[Array] = []
        for signs in np.ascontiguousarray(Y.T):
            positives = (signs[: len(X)] > 0).sum()
            weights = np.where(signs > 0, 1 / positives, 1 / (len(X) - positives))
            duals, (biases, votes) = np.zeros((self.rounds, len(rows))), np.zeros((2, self.rounds))
            played, converged = boost(gram, signs, starts, weights, C, decay, duals, biases, votes)
            svm.warn_unless(converged)
            self.learners_.append(Linear().scorer(rows, duals[:played].T, biases[:played]))
            self.votes_.append(votes[:played])

    def _compute_decay(self) -> float:
        rows = len(self.source.rows_)
        if self.decay == "printed" and self.rounds > rows:
            raise benchkit.BadInput(
                f"decay='printed' has no value for more rounds ({self.rounds}) than source rows ({rows}); "
                "use decay='hedge' or fewer rounds."
            )
        rate = np.log(rows) / self.rounds if self.decay == "hedge" else np.log(rows / self.rounds)
        return float(1 / (1 + np.sqrt(2 * rate)))

    def _compute_scores(self, X: Array) -> Array:
        scores = []
        for learners, votes in zip(self.learners_, self.votes_, strict=True):
            margins = learners(X)
            if self.votes == "hard":
                margins = np.where(margins > 0, 1, -1) + 1e-6 * margins
            scores.append(margins @ votes / votes.sum())
        return np.column_stack(scores)
