"""A fitted classifier, as the harness reads it: arrays in, and the user's own labels out."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.classifiers import parts
from benchkit.fitting.classifiers.labels import Coding
from benchkit.fitting.classifiers.parts import Estimator
from benchkit.protocols import Rows

# scikit-learn's words for errors that come of how a trial is set up, and how to fix each.
_HINTS = {
    r"Negative values|must be non-negative": (
        "Standard scaling makes values negative: give the data set scaling=none, "
        "or put MinMaxScaler(clip=True) before the classifier."
    ),
    r"n_splits|n_neighbors|-fold|least populated|only 1 sample|number of samples|not full rank": (
        "There are too few training rows for these parameters: change them, or raise --shots."
    ),
    r"nu is infeasible": "The classes are too uneven for this nu: lower it, or raise --shots.",
    r"boolean index did not match": "It may take only two classes: choose two with --classes.",
    r"Only binary classification": (
        "Wrap it in OneVsRestClassifier, or choose a scenario whose tasks are binary."
    ),
    r"only integers, slices|'numpy.ndarray' object has no attribute": (
        "The rows come as an array. To pick columns by name, use a ColumnTransformer."
    ),
}


@contextmanager
def add_hints() -> Iterator[None]:
    """Add to a classifier's error how to fix it, where that is known."""
    try:
        yield
    except (ValueError, IndexError, AttributeError) as error:
        for pattern, hint in _HINTS.items():
            if re.search(pattern, str(error)):
                explained = ValueError(f"{str(error).strip().rstrip('.')}. {hint}")
                raise explained.with_traceback(error.__traceback__) from None
        raise


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted classifier. A function that it lacks is None here."""

    fitted: Estimator
    coding: Coding
    names: Sequence[str] = ()  # of the columns, if it asks for them

    def predict(self, X: NDArray) -> NDArray:
        return self.coding.decode(self._call("predict", X))

    @property
    def decision_function(self) -> Callable[[NDArray], NDArray] | None:
        is_by_pair = len(self.coding.classes) > 2 and parts.scores_pairs(self.fitted)
        return None if is_by_pair else self._find_function("decision_function")

    @property
    def predict_proba(self) -> Callable[[NDArray], NDArray] | None:
        return self._find_function("predict_proba")

    @property
    def classes_(self) -> NDArray:
        known = getattr(self.fitted, "classes_", None)
        return self.coding.classes if known is None else self.coding.decode(known)

    @property
    def chosen_(self) -> Mapping[str, Any] | None:
        if search := self._find_search():
            return self.coding.decode_settings(search.best_params_)
        return getattr(self.fitted, "chosen_", None)

    @property
    def grids_(self) -> Mapping[str, Any] | None:
        grid = getattr(self._find_search(), "param_grid", None)
        return grid if isinstance(grid, dict) else getattr(self.fitted, "grids_", None)

    def _find_search(self) -> Estimator | None:
        candidates = [self.fitted, *parts.list_steps(self.fitted)[-1:]]
        return next((part for part in candidates if hasattr(part, "best_params_")), None)

    def _find_function(self, name: str) -> Callable[[NDArray], NDArray] | None:
        return functools.partial(self._call, name) if hasattr(self.fitted, name) else None

    def _call(self, name: str, X: NDArray) -> NDArray:
        with add_hints():
            return getattr(self.fitted, name)(present_rows(X, self.names))


@dataclass(frozen=True, eq=False)
class StagedModel(Model):
    """A classifier that learns by `partial_fit`. Labels that are still to come are ruled out."""

    seen: NDArray = field(kw_only=True)

    def predict(self, X: NDArray) -> NDArray:
        with np.errstate(divide="ignore", invalid="ignore"):  # a class without rows has no prior
            labels = super().predict(X)
            score = self.decision_function or self.predict_proba
            if (is_early := ~np.isin(labels, self.seen)).any() and score:
                is_seen = np.isin(self.classes_, self.seen)
                if np.isnan(scores := score(X[is_early])[:, is_seen]).any():
                    raise ValueError(
                        "The classifier's scores are NaN while some classes have no rows yet. "
                        "Put it in a Pipeline, which is refitted on all rows so far."
                    )
                labels[is_early] = self.classes_[is_seen][scores.argmax(axis=1)]
        return labels


@dataclass(frozen=True, eq=False)
class ModelPerTask:
    """One fitted classifier for each task."""

    models: Mapping[int, Model]

    def predict(self, X: NDArray, task: NDArray) -> NDArray:
        return self._call("predict", X, task)

    @property
    def decision_function(self) -> Callable[[NDArray, NDArray], NDArray] | None:
        return self._find_function("decision_function")

    @property
    def predict_proba(self) -> Callable[[NDArray, NDArray], NDArray] | None:
        return self._find_function("predict_proba")

    def _find_function(self, name: str) -> Callable[[NDArray, NDArray], NDArray] | None:
        is_common = all(getattr(model, name) for model in self.models.values())
        return functools.partial(self._call, name) if is_common else None

    def _call(self, name: str, X: NDArray, task: NDArray) -> NDArray:
        results = [getattr(self.models[number], name)(X[task == number]) for number in np.unique(task)]
        return np.concatenate(results)[np.argsort(np.argsort(task, kind="stable"))]


# Estimators that adapt by SKADA's convention: `fit` gets both domains, told apart by `sample_domain`.

_KEYWORD = "sample_domain"
_SOURCE, _TARGET = 1, -2  # a target's number is negative
_MASK = -1  # in the place of a label


def takes_domains(estimator: Estimator, method: str = "fit") -> bool:
    """Whether the estimator takes `sample_domain`, by its signature or by metadata routing."""
    from sklearn import config_context

    function = getattr(type(estimator), method, None)
    if inspect.isfunction(function) and _KEYWORD in inspect.signature(function).parameters:
        return True
    try:
        with config_context(enable_metadata_routing=True):
            return bool(estimator.get_metadata_routing().consumes(method, [_KEYWORD]))
    except Exception:  # it has no routing
        return False


def predicts_classes(estimator: Estimator) -> bool:
    """Whether an adapting estimator is a classifier. It has no tags that would say so."""
    from sklearn.base import RegressorMixin

    return hasattr(estimator, "predict") and not any(
        isinstance(part, RegressorMixin) or parts.get_name(part).endswith("Regressor")
        for part in parts.list_classifiers(estimator)
    )


@dataclass(frozen=True, eq=False)
class AdaptedModel(Model):
    """A classifier that predicts for the target domain. Its coding must keep labels apart from the mask."""

    def learn(self, train: Rows, is_target: NDArray) -> None:
        """Fit on both domains. Every target row is masked, a labelled one too."""
        from sklearn import config_context

        others = [] if train.unlabelled is None else [train.unlabelled]
        X = np.vstack([train.X[~is_target], train.X[is_target], *others])
        codes = self.coding.encode(train.y[~is_target])
        y = np.r_[codes, np.full(len(X) - len(codes), _MASK)]
        with config_context(enable_metadata_routing=True), add_hints():
            domains = np.where(y == _MASK, _TARGET, _SOURCE)
            self.fitted.fit(present_rows(X, self.names), y, **{_KEYWORD: domains})

    @property
    def classes_(self) -> NDArray:
        return self.coding.classes

    def _call(self, name: str, X: NDArray) -> NDArray:
        from sklearn import config_context

        domains = {_KEYWORD: np.full(len(X), _TARGET)} if takes_domains(self.fitted, name) else {}
        with config_context(enable_metadata_routing=True), add_hints():
            return getattr(self.fitted, name)(present_rows(X, self.names), **domains)


def present_rows(X: NDArray, names: Sequence[str], last_use: bool = False) -> object:
    """Return a copy, since some estimators work in place: a DataFrame if there are names, else an array.

    Each fit gets rows of its own, so their `last_use` needs no copy.
    """
    if not names and last_use and X.flags.owndata:
        X.flags.writeable = True
        return X
    if not names:
        return X.copy()
    import pandas as pd

    return pd.DataFrame(X, columns=list(names), copy=True)
