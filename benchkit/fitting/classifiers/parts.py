"""Inspecting an estimator that is made of others: its parts, and the columns that they pick by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Estimator = Any  # duck-typed, as scikit-learn has it

GRIDS = ("param_grid", "param_distributions")


def get_settings(part: Estimator) -> dict[str, Any]:
    return part.get_params(deep=False)


def get_name(part: Estimator) -> str:
    return type(part).__name__


def is_frozen(part: Estimator) -> bool:
    """Whether it keeps what it has learnt when it is cloned. Its clones are itself, so it must not change."""
    return any(cls.__name__ == "FrozenEstimator" for cls in type(part).__mro__)


def is_search(part: Estimator) -> bool:
    return any(name in vars(part) for name in GRIDS)


def list_steps(part: Estimator) -> list[Estimator]:
    """Return a pipeline's steps that do something, and none for any other estimator."""
    return list(_find_estimators(get_settings(part).get("steps")))


def _find_estimators(value: object) -> Iterator[Estimator]:
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _find_estimators(item)


def list_parts(estimator: Estimator) -> list[Estimator]:
    """Return the estimator and all that it holds, a search's candidates too, unless it is frozen."""
    inner = [] if is_frozen(estimator) else _find_estimators(get_settings(estimator))
    return [estimator, *(part for held in inner if hasattr(held, "fit") for part in list_parts(held))]


def list_members(part: Estimator) -> list[Estimator]:
    """Return the classifiers that a wrapper holds, or a pipeline's last step."""
    if is_frozen(part):
        return []
    if steps := list_steps(part):
        return steps[-1:]
    return [held for held in _find_estimators(get_settings(part)) if _predicts(held)]


def _predicts(part: Estimator) -> bool:
    if hasattr(part, "fit") and (steps := list_steps(part)):
        return _predicts(steps[-1])
    return hasattr(part, "predict") or hasattr(type(part), "predict")  # a stack hides it until it is fitted


def list_classifiers(estimator: Estimator) -> list[Estimator]:
    """Return the estimator, its members and theirs."""
    return [estimator, *(part for member in list_members(estimator) for part in list_classifiers(member))]


def list_receivers(estimator: Estimator) -> list[Estimator]:
    """Return the parts that get X's values unchanged: steps before them only choose rows or columns."""
    inner = []
    for step in list_steps(estimator):
        inner.append(step)
        if not hasattr(step, "fit_resample") and not hasattr(step, "get_support"):
            break
    stacked = get_settings(estimator).get("final_estimator")
    if is_search(estimator):  # its candidates may stand anywhere in a pipeline
        inner = [estimator.estimator]
    inner = inner or [member for member in list_members(estimator) if member is not stacked]
    return [estimator, *(part for held in inner for part in list_receivers(held))]


def list_scorers(model: Estimator) -> list[Estimator]:
    """Return the parts whose `decision_function` comes out of the model's."""
    if is_frozen(model):
        inner = [model.estimator]
    elif hasattr(model, "best_estimator_"):
        inner = [model.best_estimator_]
    elif "final_estimator" in get_settings(model):  # to a stack, its members' scores are mere features
        inner = list(_find_estimators(model.final_estimator))
    else:
        inner = list_members(model)
    return [model, *(part for held in inner for part in list_scorers(held))]


def scores_pairs(model: object) -> bool:
    """Whether `decision_function` has a column per pair of classes. Of three, they would pass for classes."""
    parts = list_scorers(model) if hasattr(model, "get_params") else []
    return any(getattr(part, "decision_function_shape", None) == "ovo" for part in parts)


# Column names, for the estimators that ask for them. All others get a plain array.


def _find_texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, slice):
        yield from _find_texts([value.start, value.stop])
    elif isinstance(value, list | tuple | set | Mapping) or getattr(value, "ndim", 0) == 1:
        for item in value:  # type: ignore[attr-defined]
            yield from _find_texts(item)


def _list_choices(part: Estimator) -> list[object]:
    """Return how a ColumnTransformer chooses the columns of each of its transformers."""
    entries = get_settings(part).get("transformers")
    return (
        [entry[2] for entry in entries if isinstance(entry, tuple | list) and len(entry) == 3]
        if isinstance(entries, list)
        else []
    )


def list_picked(part: Estimator) -> list[str]:
    """Return the columns that a part picks by name."""
    return list(_find_texts(_list_choices(part)))


def uses_selector(part: Estimator) -> bool:
    """Whether the part uses make_column_selector, which needs a DataFrame."""
    return any(hasattr(choice, "pattern") for choice in _list_choices(part))


def asks_for_names(estimator: Estimator, names: Sequence[str]) -> bool:
    """Whether any part needs a DataFrame with these column names."""
    known = set(names)
    for part in list_parts(estimator) if names else ():
        if list_picked(part) or uses_selector(part):
            return True
        if is_frozen(part) and hasattr(part, "feature_names_in_"):
            return True
        # Such as categorical_features=["site"]. The names of steps and a grid's words are no columns.
        for name, value in get_settings(part).items():
            is_listing = isinstance(value, list | tuple | set | Mapping) and name not in GRIDS
            if is_listing and value and all(isinstance(item, str) and item in known for item in value):
                return True
    return False
