"""The adapter that makes a scikit-learn classifier a method."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit.fitting.classifiers import parts
from benchkit.fitting.classifiers.labels import Coding, list_codings, recode_settings
from benchkit.fitting.classifiers.models import (
    AdaptedModel,
    Model,
    ModelPerTask,
    StagedModel,
    add_hints,
    predicts_classes,
    present_rows,
    takes_domains,
)
from benchkit.fitting.classifiers.parts import Estimator
from benchkit.fitting.classifiers.paths import clone_seeded
from benchkit.fitting.classifiers.weights import fit_weighted
from benchkit.protocols import BadInput, Rows
from benchkit.registry.info import ADAPTATION, ANYWHERE, MethodInfo


def is_estimator(value: Any) -> bool:
    """Whether this is an estimator, and not a method that inherits BaseEstimator for its parameters."""
    if not {"get_params", "fit"} <= set(dir(value)):
        return False
    is_method = MethodInfo.find_defect(value) is None
    return not is_method or bool({"X", "y"} & set(inspect.signature(value.fit).parameters))


def adapt_estimator(estimator: Estimator, settings: Mapping[str, Any], title: str) -> "EstimatorMethod":
    """Return a clone with these settings as a method. Raise `BadInput` if it cannot serve as a classifier."""
    from sklearn.base import clone, is_classifier
    from sklearn.utils import get_tags

    try:
        estimator = clone(estimator)
        estimator.set_params(**settings)  # a FrozenEstimator's returns None
        if hasattr(estimator, "_parameter_constraints"):
            estimator._validate_params()  # what `fit` would check, before any fitting
    except Exception as error:
        raise BadInput(f"{title}: {error}") from error
    if takes_domains(estimator):
        if not predicts_classes(estimator):
            raise BadInput(
                f"{title} predicts no classes. Choose a classifier, or a pipeline that ends in one."
            )
        return AdaptingMethod(estimator)
    if hasattr(estimator, "__sklearn_tags__"):
        if not is_classifier(estimator):
            raise BadInput(f"{title} is not a classifier. Choose one, such as sklearn.svm.SVC.")
        tags = get_tags(estimator)
        if not tags.target_tags.single_output:
            raise BadInput(f"{title} needs several labels per row. Give the classifier that it wraps.")
        if tags.input_tags.pairwise:
            raise BadInput(f"{title} needs a precomputed matrix, and gets rows. Name a kernel or a metric.")
    return EstimatorMethod(estimator)


def ask_for_class_scores(model: Estimator) -> None:
    """Ask for a score per class, not per pair, which no metric can use. The model stays the same."""
    unfrozen = {id(part) for part in parts.list_parts(model)}
    for part in parts.list_scorers(model):
        if id(part) in unfrozen and parts.get_settings(part).get("decision_function_shape") == "ovo":
            part.set_params(decision_function_shape="ovr")


def _learns_in_parts(estimator: Estimator) -> bool:
    """Whether it has `partial_fit`, and none of the settings that need all rows at once."""
    settings = [parts.get_settings(part) for part in parts.list_parts(estimator)]
    return hasattr(estimator, "partial_fit") and not any(
        values.get("class_weight") == "balanced" or values.get("early_stopping") for values in settings
    )


@dataclass
class EstimatorMethod:
    """A classifier as a method. It is fitted once per task, and step by step if it has `partial_fit`."""

    estimator: Estimator

    scenarios = (ANYWHERE,)

    @property
    def name(self) -> str:
        return parts.get_name(self.estimator)

    @property
    def carry(self) -> Callable[[Model, Rows, object], Model] | None:
        return (lambda model, train, memory: model) if _learns_in_parts(self.estimator) else None

    def fit(self, train: Rows, memory: StagedModel | None, seed: int) -> Model | ModelPerTask:
        if train.all_classes is not None:
            return self._fit_partially(train, train.all_classes, memory, seed)
        if train.task is None:
            return self._fit_task(train, seed)
        models = {}
        for task in np.unique(train.task):
            rows = train.task == task
            weight = None if train.weight is None else train.weight[rows]
            part = replace(train, X=train.X[rows], y=train.y[rows], task=None, weight=weight)
            models[task] = self._fit_task(part, seed)
        return ModelPerTask(models)

    def _fit_task(self, train: Rows, seed: int) -> Model:
        *earlier, last = list_codings(self.estimator, np.unique(train.y))
        for coding in earlier:
            # It may refuse the user's labels, or drop one of them as a mark for "unlabelled".
            with contextlib.suppress(Exception):
                model = self._fit_coded(train, coding, seed, is_last=False)
                if np.isin(coding.classes, model.classes_).all():
                    return model
        with add_hints():
            return self._fit_coded(train, last, seed, is_last=True)

    def _fit_coded(self, train: Rows, coding: Coding, seed: int, is_last: bool) -> Model:
        model = self._prepare(train, coding, seed)
        X = present_rows(train.X, model.names, last_use=is_last)
        fit_weighted(model.fitted, X, coding.encode(train.y), train.weight)
        return model

    def _fit_partially(
        self, train: Rows, classes: NDArray, earlier: StagedModel | None, seed: int
    ) -> StagedModel:
        model = earlier or self._prepare(train, list_codings(self.estimator, classes)[0], seed)
        if not np.isin(classes, model.coding.classes).all():
            raise BadInput("scikit-learn's partial_fit takes no class that it was not told of at first.")
        X, encode = present_rows(train.X, model.names), model.coding.encode
        with add_hints():
            model.fitted.partial_fit(X, encode(train.y), classes=encode(classes))
        seen = np.union1d(getattr(earlier, "seen", classes) if earlier else train.y, train.y)
        return StagedModel(model.fitted, model.coding, model.names, seen=seen)

    def _prepare(self, train: Rows, coding: Coding, seed: int) -> Model:
        model = clone_seeded(self.estimator, seed)
        ask_for_class_scores(model)
        recode_settings(model, coding)
        names = train.feature_names if parts.asks_for_names(model, train.feature_names) else ()
        return Model(model, coding, names)


@dataclass
class AdaptingMethod(EstimatorMethod):
    """An estimator that takes `sample_domain`."""

    scenarios = (ADAPTATION,)
    carry = None

    def fit(self, train: Rows, memory: StagedModel | None, seed: int) -> Model:
        is_target = np.zeros(len(train.y), bool) if train.is_target is None else train.is_target
        plain = self._prepare(train, Coding(np.unique(train.y[~is_target])), seed)
        model = AdaptedModel(plain.fitted, plain.coding, plain.names)
        model.learn(train, is_target)
        return model
