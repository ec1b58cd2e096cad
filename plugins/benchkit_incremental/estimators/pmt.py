"""The projective model transfer SVM (Aytar and Zisserman, 2011), one versus all."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

import benchkit
from benchkit._utils.numeric import Array
from benchkit_incremental import parameters
from benchkit_incremental.estimators.base import Transfer, encode_one_vs_all
from benchkit_incremental.estimators.lssvm import LSSVM
from benchkit_incremental.estimators.svm import solve_svm_path
from benchkit_incremental.solvers import tuning
from benchkit_incremental.solvers.kernels import Linear, Scorer, measure_spread

RELATIVE_CS = 10.0 ** np.arange(-1, 5)  # over the rows' spread
GAMMAS = np.array([0.1, 1, 10, 100, 1000])
C_LIMITS, GAMMA_LIMITS = (1e-4, 1e8), (1e-4, 1e7)  # how far a search may go past those grids


def solve_pmt_path(
    gram: Array, along: Array, y: Array, gamma: float, held_out: Array, Cs: Array
) -> tuple[Array, Array, Array]:
    """Minimise |w|^2 + gamma |w - (w.u) u|^2 + C * hinge subject to w.u >= 0, given `along` = X u.

    Shrinking the rows across u makes that an ordinary SVM. Where its w points against u, the constraint
    binds, and the answer is the SVM on the rows with u projected out. For each C and fold, returns `dual`,
    `pull` and `bias`, with w = X' dual + pull * u.
    """

    def solve(stretch: float, held_out: Array) -> tuple[Array, Array]:
        stretched = np.einsum("i,j", stretch * along, along)
        stretched += gram
        return solve_svm_path(stretched, y, held_out, Cs / (2 + 2 * gamma))  # cheaper than shrinking the rows

    dual, bias = solve(gamma, held_out)
    against = dual @ along < 0
    if (folds := against.any(axis=0)).any():
        across_dual, across_bias = solve(-1, held_out[folds])
        dual[against], bias[against] = across_dual[against[:, folds]], across_bias[against[:, folds]]
    return dual, dual @ along * np.where(against, -1, gamma), bias


@dataclass(eq=False, repr=False)
class PMTSVM(parameters.PMTSVM, Transfer):
    """One SVM per class, each at a small angle to one source hyperplane.

    An old class takes its own hyperplane. The new class's hyperplane and gamma are cross-validated.

    Parameters
    ----------
    source : LSSVM
        Fitted on the old classes, with the linear kernel.
    C : float, default=None
        The weight of the loss, above 0. None chooses it by 5-fold cross-validation.
    gamma : float, default=None
        The price of the angle, 0 or more. None chooses it by 5-fold cross-validation.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    nearest_ : label
        The old class whose hyperplane the new class takes.
    C_, gamma_, new_gamma_ : float
        The C of all classes, the gamma of the old ones, and that of the new one.
    chosen_, grids_ : dict
        By name, each value that was chosen from the data, and its candidates.
    """

    _source_type = LSSVM

    def _fit(self, X: Array, labels: Array) -> None:
        if not isinstance(self.source.kernel_, Linear):
            raise benchkit.BadInput("PMT-SVM has no kernel form; fit its source with kernel='linear'.")
        lengths = np.linalg.norm(self.source.scorer_.weights, axis=0)
        directions = self.source.scorer_.weights / np.where(lengths > 0, lengths, 1)
        mean = X.mean(axis=0)
        gram, along = Linear().gram(X), (X - mean) @ directions
        Y = encode_one_vs_all(labels, len(self.classes_))
        nearest = self._tune(gram, along, Y, labels)
        self.nearest_ = self.source.classes_[nearest]

        weights, biases = np.empty((X.shape[1], Y.shape[1])), np.empty(Y.shape[1])
        problems = [(column, old, self.gamma_) for old, column in enumerate(self.old_)]
        for column, old, gamma in [*problems, (self.new_, nearest, self.new_gamma_)]:
            dual, pull, bias = solve_pmt_path(
                gram, along[:, old], Y[:, column], gamma, np.zeros((1, len(X)), bool), np.array([self.C_])
            )
            weights[:, column] = (X - mean).T @ dual[0, 0] + pull[0, 0] * directions[:, old]
            biases[column] = bias[0, 0]
        self.scorer_ = Scorer(weights, biases - mean @ weights)

    def _tune(self, gram: Array, along: Array, Y: Array, labels: Array) -> int:
        """Set `C_`, `gamma_` and `new_gamma_`, and return the number of the old class nearest the new one."""
        masks = tuning.make_folds(labels)
        folds, rows = np.nonzero(masks)
        unit, Cs = (measure_spread(gram), RELATIVE_CS) if self.C is None else (1.0, np.array([self.C]))
        gammas = GAMMAS if self.gamma is None else np.array([self.gamma])
        nearest = int((Y[:, self.new_] @ along).argmax())  # the old class that scores the new class highest
        if not len(masks):  # one row per class: the middle of each grid
            self.C_, self.gamma_ = Cs[len(Cs) // 2] / unit, gammas[len(gammas) // 2]
            self.new_gamma_ = gammas[0]
            return nearest

        def held_out(column: int, old: int, gamma: float, Cs: Array) -> Array:
            dual, pull, bias = solve_pmt_path(gram, along[:, old], Y[:, column], gamma, masks, Cs / unit)
            return (dual @ gram)[:, folds, rows] + pull[:, folds] * along[rows, old] + bias[:, folds]

        @cache
        def score_new(Cs: tuple[float, ...]) -> Array:
            return held_out(self.new_, nearest, gammas[0], np.array(Cs))

        @cache
        def score_all(gamma: float, Cs: tuple[float, ...]) -> Array:
            scores = np.empty((len(Cs), len(rows), Y.shape[1]))
            scores[..., self.new_] = score_new(Cs)
            for old, column in enumerate(self.old_):
                scores[..., column] = held_out(column, old, gamma, np.array(Cs))
            return scores

        rate = partial(tuning.rate_candidates, labels=labels[rows], loss=tuning.hinge)

        def rate_gamma(gamma: float) -> Array:
            ratings = rate(score_all(gamma, tuple(Cs)))
            return ratings[tuning.pick_rated(ratings)]

        # First the old classes' gamma and C, with the new class all but free; then the new class.
        gamma = tuning.search(lambda grid: np.array(list(map(rate_gamma, grid))), gammas, GAMMA_LIMITS)
        C = tuning.search(lambda grid: rate(score_all(gamma.value, tuple(grid))), Cs, C_LIMITS)
        path = tuple(Cs) if C.value in Cs else (C.value,)
        scores = score_all(gamma.value, path)[[path.index(C.value)]]

        @cache
        def choose_source(gamma: float) -> tuple[int, Array]:
            ratings = np.empty((len(self.old_), 2))
            for old in range(len(ratings)):
                scores[..., self.new_] = held_out(self.new_, old, gamma, np.array([C.value]))
                ratings[old] = rate(scores)[0]
            best = tuning.pick_rated(ratings)
            return best, ratings[best]

        new = tuning.search(
            lambda grid: np.array([choose_source(value)[1] for value in grid]), gammas, GAMMA_LIMITS
        )
        self.C_, self.gamma_, self.new_gamma_ = C.value / unit, gamma.value, new.value
        if self.C is None:
            self._record("relative C", *C)
        if self.gamma is None:
            self._record("gamma", *gamma)
            self._record("new gamma", *new)
        return choose_source(new.value)[0]
