"""Getting row weights to the classifier, through pipelines, searches and wrappers."""

import contextlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from benchkit.fitting.classifiers import parts
from benchkit.fitting.classifiers.parts import Estimator

_WEIGHT = "sample_weight"


@dataclass(frozen=True)
class Route:
    """How weights enter `fit`: under a keyword, which scikit-learn's metadata routing may have to pass on."""

    keyword: str | None = None
    routed: bool = False
    obstacle: str = ""  # why there is no keyword, as a clause


def find_route(estimator: Estimator) -> Route:
    """Return how row weights reach the classifier, or why they cannot."""
    if obstacle := _find_obstacle(estimator):
        return Route(obstacle=obstacle)
    keyword, classifiers = _find_keyword(estimator), parts.list_classifiers(estimator)
    # A keyword alone reaches neither a search's scorer nor a pipeline inside a wrapper.
    wrappers = [part for part in classifiers if parts.list_members(part) and not parts.list_steps(part)]
    is_plain = all(_takes(part) for wrapper in wrappers for part in parts.list_classifiers(wrapper))
    if not (keyword and is_plain) and all(map(_can_route, classifiers)):
        return Route(_WEIGHT, routed=True)
    if keyword or not wrappers:  # with neither, the classifier is frozen and learns nothing
        return Route(keyword)
    return Route(obstacle=f"{parts.get_name(wrappers[0])} cannot pass them on")


def fit_weighted(model: Estimator, X: object, y: NDArray, weight: NDArray | None) -> None:
    """Fit the model, with the row weights if they can reach its classifier."""
    from sklearn import config_context

    if weight is None or (route := find_route(model)).keyword is None:
        model.fit(X, y)
        return
    with config_context(enable_metadata_routing=route.routed):
        if route.routed:
            _request_weights(model)
        model.fit(X, y, **{route.keyword: weight.copy()})


def _takes(part: Estimator, method: str = "fit") -> bool:
    function = getattr(type(part), method, None)
    return function is not None and _WEIGHT in inspect.signature(function).parameters


def _is_committee(part: Estimator) -> bool:
    return "estimators" in parts.get_settings(part) and bool(parts.list_members(part))


def _find_obstacle(part: Estimator) -> str:
    # A wrapper of one classifier that takes weights has a use for them, whatever it wraps.
    if parts.is_frozen(part) or (_takes(part) and not _is_committee(part)):
        return ""
    for step in parts.list_steps(part):
        if hasattr(step, "fit_resample"):
            return f"{parts.get_name(step)} draws other rows"
    if not (members := parts.list_members(part)):
        return f"{parts.get_name(part)} takes no {_WEIGHT}"
    return next(filter(None, map(_find_obstacle, members)), "")


def _find_keyword(part: Estimator) -> str | None:
    """Return the keyword that takes the weights without metadata routing, if there is one."""
    if parts.is_frozen(part):
        return None
    keywords = set(map(_find_keyword, parts.list_members(part)))
    if _is_committee(part):
        return _WEIGHT if keywords == {_WEIGHT} else None
    if _takes(part):
        return _WEIGHT
    if parts.list_steps(part):
        return f"{part.steps[-1][0]}__{keyword}" if (keyword := keywords.pop()) else None
    return _find_keyword(part.estimator) if parts.is_search(part) else None


def _can_route(part: Estimator) -> bool:
    from sklearn import config_context
    from sklearn.utils.metadata_routing import MetadataRouter

    if parts.is_frozen(part):
        return False
    try:
        with config_context(enable_metadata_routing=True):
            routing = part.get_metadata_routing()
    except (AttributeError, NotImplementedError):
        return False
    return isinstance(routing, MetadataRouter) or not parts.list_members(part)


def _request_weights(model: Estimator) -> None:
    """Request the weights for the classifiers and their scorers, and not for the steps before them."""
    classifiers = {id(part) for part in parts.list_classifiers(model)}
    for part in parts.list_parts(model):
        wanted = id(part) in classifiers
        for method in ("fit", "score"):
            if _takes(part, method) and hasattr(part, f"set_{method}_request"):
                with contextlib.suppress(TypeError):  # it only passes them on, and cannot ask for them
                    getattr(part, f"set_{method}_request")(sample_weight=wanted)
        if "scoring" in parts.get_settings(part) and (
            scoring := _get_own_scoring(part) or _choose_scoring(part)
        ):
            part.set_params(scoring=_weigh_scoring(scoring, wanted))


def _get_own_scoring(part: Estimator) -> object:
    scoring = parts.get_settings(part).get("scoring")
    return None if scoring == "warn" else scoring  # scikit-learn's mark for a default that is to change


def _choose_scoring(part: Estimator) -> object:
    """Return a scorer to replace `score`, which gets no weights in a pipeline that ends in a wrapper."""
    from sklearn.base import ClassifierMixin

    last = parts.list_classifiers(part)[-1]
    if parts.get_name(last) == "LogisticRegressionCV":  # its default scorer asks for no weights
        return last._get_scorer()
    if last is part:
        return None
    is_scikit_learns = type(last).__module__.startswith("sklearn.")
    if is_scikit_learns or getattr(type(last), "score", None) is ClassifierMixin.score:
        return "accuracy"
    return None if _takes(last, "score") else _score_unweighted


def _score_unweighted(model: Estimator, X: object, y: NDArray) -> float:
    from sklearn import config_context

    with config_context(enable_metadata_routing=False):
        return model.score(X, y)


def _weigh_scoring(scoring: Any, wanted: bool) -> Any:
    from sklearn.metrics import get_scorer, get_scorer_names

    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, Mapping):
        return {name: _weigh_scoring(scorer, wanted) for name, scorer in scoring.items()}
    scorer = get_scorer(scoring) if scoring in get_scorer_names() else scoring
    if hasattr(scorer, "_score_func") and _WEIGHT in inspect.signature(scorer._score_func).parameters:
        return scorer.set_score_request(sample_weight=wanted)
    return scorer
