"""The cascade as a scikit-learn estimator. Its three baselines are cascades of one level."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from benchkit import BadInput, check_ranges
from benchkit._utils.numeric import Array
from benchkit_cascade import parameters
from benchkit_cascade.estimators import inputs, tuning
from benchkit_cascade.estimators.inputs import MatrixLike
from benchkit_cascade.solvers.batch import BatchLearner, compute_gradient_at_zero, make_solver
from benchkit_cascade.solvers.online import OnlineLearner, learn_online, schedule_rows
from benchkit_cascade.solvers.problem import (
    Penalty,
    TrainingSet,
    find_anchors,
    halve_phi,
    make_penalties,
    score_rows,
)

FOLD_SLACK = 20  # the fits on folds only rank values of phi, so their tolerance is this many times `tol`


@dataclass(eq=False, repr=False, kw_only=True)
class Cascade(parameters.Centring, parameters.Training, parameters.Levels, ClassifierMixin, BaseEstimator):
    """Zweig and Weinshall's hierarchical regularisation cascade.

    With `task`, each row belongs to one binary task. Without it, the multi-class loss is used. L1Reg is
    `lambdas=[1]`, L12Reg is `lambdas=[0]`, and NoReg is `phis=[0]`.

    Parameters
    ----------
    levels : int, default=5
        The number of levels, unless `lambdas` or `phis` gives it.
    lambdas : sequence of float, default=None
        Each level's mix of the group norm (0) and the l1 norm (1). None spaces them evenly.
    phi : float, default=None
        The first level's strength, which then halves. With neither it nor `phis`, all levels'
        strengths are cross-validated.
    phis : sequence of float, default=None
        Every level's strength, in place of `phi`.
    solver : {"batch", "online"}, default="batch"
        "batch" is Algorithm 1. "online" is Algorithm 2, and has `partial_fit`.
    folds : int, default=5
        For cross-validation.
    allow_zero : bool, default=True
        Whether it may end with no penalty. Give False for sparse weights, or for a source of transfer.
    threshold : {"training", "folds", "none"}, default="training"
        `fit` ends by setting one threshold for all tasks, from the scores of the training rows or from
        those of the folds. "none" leaves it at 0, as the paper does.
    centre : bool, default=False
        With no penalty, the solver picks among many perfect fits. False follows the paper's solver,
        which works on the features as given. True centres them, and is often more accurate.
    smoothing : float, default=1.0
        The width of the hinge's rounded corner, in the batch solver.
    tol : float, default=0.01
        The batch solver stops when the gradient is within tol * phi of an optimal one.
    max_iter : int, default=100000
        The batch solver's most steps for a level.
    gamma : float, default=None
        The online solver's stiffness. None sets it from the features' variance, and centres them: by
        all rows in `fit`, by the first step's in `partial_fit`.
    epochs : int, default=10
        The online solver's passes over the rows.
    shuffle : bool, default=True
        Whether each such pass has a new order.
    random_state : int, RandomState or None, default=0
        The seed of the folds and of the shuffling.

    Attributes
    ----------
    classes_, tasks_ : ndarray
        The sorted labels, and the sorted tasks or None. The outputs are the tasks, else the classes.
    level_coefs_ : ndarray of shape (n_levels, n_outputs, n_features)
        Each level's increment to the weights.
    level_intercepts_ : ndarray of shape (n_levels, n_outputs)
        Each level's increment to the intercepts.
    coef_, intercept_ : ndarray of shape (n_outputs, n_features) and (n_outputs,)
        Their sums over the levels.
    threshold_ : float
        What `decision_function` takes off the scores.
    lambdas_, phis_ : list of float
        Each level's mix and strength.
    n_iter_ : ndarray of shape (n_levels,)
        Each level's steps.
    converged_ : bool
        Whether every level of the batch solver met `tol`.
    chosen_, grids_, cv_accuracies_ : dict
        What cross-validation chose, its candidates, and their accuracies.
    """

    allow_zero: bool = True
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = 0

    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        task: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn every level, after choosing phi if it is not given.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels. With `task`, there must be two.
        task : array-like of shape (n_rows,), default=None
            Each row's task. None is for the multi-class loss.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight, 0 or more.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._start_fit()
        train, self.classes_, self.tasks_ = inputs.make_training_set(self, X, y, task, sample_weight)
        seed = check_random_state(self.random_state).randint(2**31)
        threshold = "none" if train.task is None else self.threshold
        self._tune(train, threshold, seed)
        levels = make_penalties(self.lambdas_, self.phis_)
        if self.solver == "online":
            self.online_: OnlineLearner | None = learn_online(
                train, levels, self.gamma, self._order_rows(train, seed)
            )
            self.n_iter_ = np.full(len(levels), self.online_.counts.max())
        else:
            learner = self._make_batch_learner(train, self.tol, any(self.phis_))
            self._batch_levels = learner.fit(levels)  # weights and biases
            self.n_iter_, self.converged_ = np.array(learner.steps), learner.converged
            if not self.converged_:
                inputs.warn_unconverged(self.tol, self.max_iter)
        if threshold == "training":
            self.threshold_ = tuning.fit_threshold(train, *self._sum_levels())
        return self

    @available_if(lambda self: self.solver == "online")
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        task: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        tasks: ArrayLike | None = None,
    ) -> Self:
        """Learn from the rows once, in order. How a stream is cut into calls changes nothing.

        A step takes as many rows as there are tasks or classes, so interleave the tasks. Rows short of a
        step wait for the next call.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their labels. With `task`, there must be two.
        task : array-like of shape (n_rows,), default=None
            Each row's task. None is for the multi-class loss.
        classes, tasks : array-like, default=None
            All the stream's labels and tasks. The first call needs them, unless its rows hold them all.

        Returns
        -------
        self
            The fitted estimator.
        """
        online = getattr(self, "online_", None)
        X, y, task = inputs.validate_rows(self, X, y, task, reset=online is None)
        if online is None:
            self._start_fit()
            if not self.phis_:
                raise BadInput("partial_fit cannot cross-validate: set phi or phis, or call fit first")
            self.classes_ = inputs.validate_classes(y if classes is None else classes, task)
            self.tasks_ = None if task is None else np.unique(task if tasks is None else tasks)
        train = inputs.encode_rows(X, y, task, np.ones(len(y)), self.classes_, self.tasks_)
        if online is None:
            self.online_ = online = learn_online(train, make_penalties(self.lambdas_, self.phis_), self.gamma)
        else:
            online.learn(train)
        self.n_iter_ = np.full(len(self.lambdas_), online.counts.max())
        return self

    def decision_function(self, X: MatrixLike, task: ArrayLike | None = None) -> Array:
        """Score each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        task : array-like of shape (n_rows,), default=None
            Each row's task, if the model was fitted on tasks.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two labels, one score in favour of the greater.
        """
        check_is_fitted(self, "n_iter_")
        X = inputs.validate_features(self, X)
        numbers = inputs.number_tasks(task, self.tasks_, X.shape[0])
        scores = score_rows(X, numbers, *self._sum_levels()) - self.threshold_
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def predict(self, X: MatrixLike, task: ArrayLike | None = None) -> Array:
        """Label each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        task : array-like of shape (n_rows,), default=None
            Each row's task, if the model was fitted on tasks.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label of `classes_` for each row.
        """
        scores = self.decision_function(X, task)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    def score(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        task: ArrayLike | None = None,
    ) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,)
            Their true labels.
        sample_weight : array-like of shape (n_rows,), default=None
            Each row's weight, 0 or more.
        task : array-like of shape (n_rows,), default=None
            Each row's task, if the model was fitted on tasks.

        Returns
        -------
        float
            The weighted share of the rows that are labelled rightly.
        """
        return float(accuracy_score(y, self.predict(X, task), sample_weight=sample_weight))

    # The online learner keeps no weights, so these four are worked out when asked for.

    @property
    def level_coefs_(self) -> Array:
        if self.online_ is None:
            return self._batch_levels[0]
        return np.array([self.online_.weights(level) for level in range(len(self.lambdas_))])

    @property
    def level_intercepts_(self) -> Array:
        if self.online_ is None:
            return self._batch_levels[1]
        return self.online_.scale.intercepts(self.level_coefs_, self.online_.biases())

    @property
    def coef_(self) -> Array:
        return self._sum_levels()[0]

    @property
    def intercept_(self) -> Array:
        return self._sum_levels()[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _sum_levels(self) -> tuple[Array, Array]:
        if self.online_ is None:
            return self.level_coefs_.sum(axis=0), self.level_intercepts_.sum(axis=0)
        return self.online_.model()

    def _start_fit(self) -> None:
        check_ranges(self)
        self.lambdas_ = parameters.resolve_lambdas(self)
        self.phis_ = [] if self.phis is None else [float(phi) for phi in self.phis]
        if self.phi is not None:
            self.phis_ = halve_phi(self.phi, len(self.lambdas_))
        self.threshold_ = 0.0
        self.online_ = None
        self.chosen_: dict[str, float] = {}
        self.grids_: dict[str, list[float]] = {}
        self.cv_accuracies_: dict[float, float] = {}

    def _tune(self, train: TrainingSet, threshold: str, seed: int) -> None:
        """Choose `phis_` unless they are given, and the threshold if it is to come from the folds."""
        if self.phis_ and threshold != "folds":
            return
        fold = tuning.assign_folds(train, self.folds, np.random.RandomState(seed))
        trainer = partial(self._make_trainer, seed=seed)
        validation = tuning.CrossValidation(train, fold, trainer, threshold) if fold.max() > 0 else None
        if not self.phis_:
            self._choose_phis(train, validation)
        elif validation:
            self.threshold_ = validation.evaluate(1.0).threshold

    def _choose_phis(self, train: TrainingSet, validation: tuning.CrossValidation | None) -> None:
        gradient = compute_gradient_at_zero(make_solver(train, self.smoothing, self.tol, self.max_iter))
        self.phis_ = find_anchors(gradient, self.lambdas_)
        share = 0.0 if self.allow_zero else tuning.UNTUNED_SHARE
        if validation:
            share, self.grids_["phi_share"] = tuning.choose_share(validation, gradient, self.allow_zero)
            self.threshold_ = validation.scores[share].threshold
            self.cv_accuracies_ = {tried: score.accuracy for tried, score in validation.scores.items()}
        self.phis_, self.chosen_["phi_share"] = [share * phi for phi in self.phis_], share

    def _make_trainer(self, train: TrainingSet, seed: int) -> Callable[[float], tuple[Array, Array]]:
        def levels(share: float) -> list[Penalty]:
            return make_penalties(self.lambdas_, [share * phi for phi in self.phis_])

        def online(share: float) -> tuple[Array, Array]:
            return learn_online(train, levels(share), self.gamma, order).model()

        def batch(share: float) -> tuple[Array, Array]:
            # With no penalty the start picks the solution, so that fit has a learner of its own.
            coefs, intercepts = learner(any(level.phi for level in levels(share))).fit(levels(share))
            return coefs.sum(axis=0), intercepts.sum(axis=0)

        if self.solver == "online":
            order = self._order_rows(train, seed)
            return online
        learner = cache(partial(self._make_batch_learner, train, min(FOLD_SLACK * self.tol, 0.2)))
        return batch

    def _make_batch_learner(self, train: TrainingSet, tol: float, penalised: bool) -> BatchLearner:
        return BatchLearner(make_solver(train, self.smoothing, tol, self.max_iter, self.centre or penalised))

    def _order_rows(self, train: TrainingSet, seed: int) -> Array:
        return schedule_rows(train, self.epochs, np.random.RandomState(seed) if self.shuffle else None)
