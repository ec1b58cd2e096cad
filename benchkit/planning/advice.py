"""What a classifier's owner should know before the run, and a reader of its score afterwards."""

import difflib
from collections.abc import Iterable, Iterator

from benchkit._utils.notices import join_words, suggest_name
from benchkit.fitting.classifiers import parts
from benchkit.fitting.classifiers.parts import Estimator
from benchkit.fitting.classifiers.weights import find_route
from benchkit.planning.design import DatasetPlan
from benchkit.planning.entry import Remark
from benchkit.protocols import BadInput, Data
from benchkit.registry.parameters import get_parameters


def remark_on_estimator(estimator: Estimator) -> tuple[Remark, ...]:
    """Return caveats on the object as it was given, before it is cloned."""
    return (*_remark_on_refitting(estimator), *_remark_on_keywords(estimator))


def remark_on_data(
    estimator: Estimator, dataset: DatasetPlan, data: Data, weighted: bool
) -> Iterator[Remark]:
    """Yield caveats on how the classifier meets these features, and their row weights if they have any."""
    if weighted and (obstacle := find_route(estimator).obstacle):
        yield Remark(
            f"Fitted without the row weights that balance the labels: {obstacle}.",
            "ran without the row weights that balance the labels",
        )
    scaling = data.scaling
    has_option = "scaling" in get_parameters(type(dataset.provider.dataset)) or not dataset.provider.typed
    unscale = "Give the data set scaling=none" if has_option else "Give the rows as a file, with scaling=none"
    frozen = [part.estimator for part in parts.list_parts(estimator) if parts.is_frozen(part)]
    if frozen and scaling != "none":
        yield Remark(
            f"The frozen {_join_names(frozen)} gets rows with scaling={scaling}. "
            f"{unscale}, if it was fitted on raw units.",
            "gave scaled rows to a frozen model",
        )
    if needy := [part for part in parts.list_receivers(estimator) if _needs_non_negative(part)]:
        need = f"{parts.get_name(needy[-1])} needs non-negative input"
        if (data.X < 0).any():
            yield Remark(
                f"{need}, and {dataset.label} has negative values, even with scaling=none. "
                "Put it in a pipeline after MinMaxScaler(clip=True)."
            )
        elif scaling == "standard":
            yield Remark(f"{need}, and scaling=standard makes values negative. {unscale}.")


def require_columns(label: str, estimator: Estimator, dataset: DatasetPlan, data: Data) -> None:
    """Reject a classifier that picks columns by names which the features lack."""
    names = data.feature_names
    for part in parts.list_receivers(estimator):
        picked = parts.list_picked(part)
        if not names and (picked or parts.uses_selector(part)):
            raise BadInput(
                f"{label} picks columns by name, and those of {dataset.label} have none. "
                "Give a DataFrame or a file with a header, or pick them by position."
            )
        if missing := [name for name in picked if name not in names]:
            if encoded := [name for name in names if name.startswith(f"{missing[0]}=")]:
                raise BadInput(
                    f"{label} picks the column '{missing[0]}', which is one-hot in {dataset.label}, "
                    f"as {join_words(encoded, most=3)}. Take its encoder out, and pass these through."
                )
            raise BadInput(
                f"{label} picks the column '{missing[0]}', which is no feature of {dataset.label}."
                f"{suggest_name(missing[0], names)} Choose from {join_words(names, most=12)}."
            )


def may_take_nan(estimator: Estimator) -> bool:
    """Tell whether some part may handle NaN. Only the tags of scikit-learn's own classes can rule it out."""
    from sklearn.base import OneToOneFeatureMixin
    from sklearn.compose import ColumnTransformer
    from sklearn.utils import get_tags

    for part in parts.list_parts(estimator):
        if not type(part).__module__.startswith("sklearn.") or isinstance(part, ColumnTransformer):
            return True
        tags = get_tags(part)
        passes_on = isinstance(part, OneToOneFeatureMixin)  # as a scaler does
        if tags.no_validation or (tags.input_tags.allow_nan and not passes_on):
            return True
    return False


def _join_names(estimators: Iterable[Estimator]) -> str:
    return join_words(dict.fromkeys(map(parts.get_name, estimators)))


def _needs_non_negative(part: Estimator) -> bool:
    from sklearn.utils import get_tags

    try:
        return get_tags(part).input_tags.positive_only
    except AttributeError:  # it has no tags
        return False


def _is_fitted(part: Estimator) -> bool:
    if hasattr(part, "__sklearn_is_fitted__"):
        return part.__sklearn_is_fitted__()
    return any(name.endswith("_") and not name.startswith("__") for name in vars(part))


def _remark_on_refitting(estimator: Estimator) -> Iterator[Remark]:
    from sklearn.base import clone

    # What needs no fitting, or is frozen, counts as fitted even when cloned.
    fitted = [
        part
        for part in parts.list_parts(estimator)
        if not parts.list_steps(part) and _is_fitted(part) and not _is_fitted(clone(part))
    ]
    if fitted:
        yield Remark(
            f"The fitted {_join_names(fitted)} will be refitted in each trial. "
            "To keep what was learnt, use sklearn.frozen.FrozenEstimator.",
            "lost what was fitted beforehand",
        )


def _remark_on_keywords(estimator: Estimator) -> Iterator[Remark]:
    """Point out near misses, since a class that takes any keyword takes a misspelt one too."""
    known = get_parameters(type(estimator))
    for name in parts.get_settings(estimator):
        if name not in known and (near := difflib.get_close_matches(name, known, n=1, cutoff=0.85)):
            yield Remark(
                f"'{name}' is passed on unchecked, and may be ignored. Did you mean '{near[0]}'?",
                f"may have ignored '{name}'",
            )
