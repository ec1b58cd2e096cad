"""From `--methods` and `--set` to method instances."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchkit._utils.notices import join_words, suggest_name
from benchkit.fitting.classifiers import adapter, paths
from benchkit.planning import advice, sweeps
from benchkit.planning.entry import Entry, Settings
from benchkit.planning.study import DatasetPlan
from benchkit.protocols import BadInput
from benchkit.registry import scope
from benchkit.registry.info import ANYWHERE, CLASSES, MethodInfo
from benchkit.registry.parameters import (
    REQUIRED,
    build,
    get_parameters,
    get_values,
    match_key,
    name_values,
    parse_literal,
    sweep,
)
from benchkit.registry.registry import DISTRIBUTION, Registry
from benchkit.registry.specs import format_label, format_value, parse_spec


def is_all(item: object) -> bool:
    return isinstance(item, str) and item.lower() == "all"


def list_entries(
    items: Sequence[object],
    settings: Settings,
    registry: Registry,
    everyone: Sequence[str] = (),
    tune: bool = False,
) -> list[Entry]:
    """`everyone` holds the names that "all" stands for."""
    if not items:
        raise BadInput("Name the methods to compare, as in --methods a,b. `benchkit list` shows them all.")
    named = [[] if is_all(item) else _build_item(item, settings, registry, tune) for item in items]
    taken = {entry.label.lower() for entries in named for entry in entries}
    rest = [name for name in everyone if name.lower() not in taken]
    found: list[Entry] = []
    for item, entries in zip(items, named, strict=True):
        found += (
            [one for name in rest for one in _build_item(name, settings, registry, tune)]
            if is_all(item)
            else entries
        )
    labels = [entry.label.lower() for entry in found]
    if repeated := next((entry.label for entry in found if labels.count(entry.label.lower()) > 1), None):
        raise BadInput(
            f"The method '{repeated}' is listed twice. Drop one, or give it other parameters or another name."
        )
    return found


def settle_aliases(kin: Sequence[str], registry: Registry) -> bool:
    """Let an alias answer where the method of that name does not run. Returns whether any name has moved."""
    return registry.methods.settle_aliases(
        lambda entry: scope.belongs(scope.list_homes(entry.info, entry.built_in, registry), kin)
    )


def list_everyone(kin: Sequence[str], registry: Registry) -> list[str]:
    """The names of all installed methods that run in a scenario, its reference first."""
    entries = [
        entry
        for entry in registry.methods.entries()
        if scope.belongs(scope.list_homes(entry.info, entry.built_in, registry), kin)
    ]
    if not entries:
        raise BadInput(f"No method runs in the scenario {kin[0]}. Add its name to a method's `scenarios`.")
    entries.sort(key=lambda entry: [name not in entry.info.reference_for for name in kin])
    return [entry.name for entry in entries]


def choose_scenario(entries: Sequence[Entry], registry: Registry) -> str:
    """The first of the reference's scenarios that suits every method; else the first installed."""
    installed = registry.scenarios.entries()
    named = [registry.scenarios.get(name) for entry in entries for name in entry.homes]
    candidates = [entry for entry in named if entry] or installed
    # Whether rows have plain classes shows only in the trials, so a scenario that may have them comes second.
    for hope, scenario in itertools.product(([], [CLASSES]), candidates):
        kin = scope.list_kin(scenario.name, scenario.info, scenario.built_in, registry)
        if all(scope.belongs(entry.homes, kin + hope) for entry in entries):
            return scenario.name
    raise BadInput(f"The methods share no scenario: {_describe_homes(entries)}")


def require_scenario(entries: Sequence[Entry], kin: Sequence[str]) -> None:
    if not all(scope.belongs(entry.homes, kin) for entry in entries):
        raise BadInput(f"Not every method runs in the scenario {kin[0]}: {_describe_homes(entries)}")


def _describe_homes(entries: Sequence[Entry]) -> str:
    by_homes: dict[str, list[str]] = {}
    for entry in entries:
        if ANYWHERE not in entry.homes:
            homes = join_words(entry.homes[: len(entry.info.scenarios)], "or")
            by_homes.setdefault(homes or "none", []).append(entry.label)
    where = [
        f"{join_words(labels)} run{'s' * (len(labels) == 1)} in {homes}" for homes, labels in by_homes.items()
    ]
    return f"{'; '.join(where)}. Compare methods of one scenario."


def check_settings(entries: Sequence[Entry], settings: Settings) -> list[str]:
    """Refuse a setting that reaches no method. Returns sentences that name the methods which one missed."""
    known = dict.fromkeys(sorted(name for entry in entries for name in entry.parameters))
    notes = []
    for key, value in settings.items():
        if match_key(key, known) is None:
            choice = f"Their parameters are {join_words(known)}." if known else "They take no parameters."
            raise BadInput(
                f"--set {key}: none of the methods has this parameter.{suggest_name(key, known)} {choice}"
            )
        by_state: dict[str, list[str]] = {}
        for entry in entries:
            if match_key(key, entry.parameters) is None:
                name = match_key(key, fixed := entry.info.fixed)
                if name is None or fixed[name] != parse_literal(value):
                    state = f"stayed {fixed[name]}" if name else "ran without it"
                    by_state.setdefault(state, []).append(entry.label)
        notes += [
            f"{key}={format_value(value)} does not apply to every method: {join_words(labels)} {state}."
            for state, labels in by_state.items()
        ]
    return notes


def add_remarks(entry: Entry, weighted: Sequence[tuple[DatasetPlan, bool]]) -> Entry:
    """`weighted` holds each study, and whether its training rows have weights."""
    if not isinstance(entry.method, adapter.EstimatorMethod):
        return entry
    remarks = list(entry.remarks)
    for study, has_weights in weighted:
        study = study.on(entry.variant)
        advice.require_columns(entry.label, entry.method.estimator, study)
        remarks += advice.remark_on_study(entry.method.estimator, study, has_weights)
    return replace(entry, remarks=tuple(dict.fromkeys(remarks)))


def _enter(label: str, method: object, package: str, parameters: Settings, registry: Registry) -> Entry:
    info = MethodInfo.of(method)
    homes = scope.list_homes(info, package == DISTRIBUTION, registry)
    return Entry(label, method, info, homes, package, parameters, typed=False)


def _build_item(item: Any, settings: Settings, registry: Registry, tune: bool) -> list[Entry]:
    if isinstance(item, Mapping):  # {label: method}
        found = []
        for label, method in item.items():
            entries = _build_item(method, settings, registry, tune)
            for entry in entries:
                name = str(label) if len(entries) == 1 else f"{label}: {entry.label}"
                found.append(replace(entry, label=name, typed=False))
        return found

    def build_with(values: Settings) -> list[Entry]:
        return (_build_text if isinstance(item, str) else _build_object)(
            item, {**settings, **values}, registry
        )

    return [sweeps.fold_sweep(item, build_with)] if tune else build_with({})


def _build_object(item: Any, settings: Settings, registry: Registry) -> list[Entry]:
    instance = build(item, item.__name__, {}) if isinstance(item, type) else item
    package = type(instance).__module__.partition(".")[0]
    if adapter.is_estimator(instance):
        label = " ".join(repr(instance).split()).removesuffix("()")
        changes = {
            name: parse_literal(value) for name, value in _select(settings, instance.get_params()).items()
        }
        adapted = adapter.adapt_estimator(instance, changes, label)
        entry = _enter(label, adapted, package, adapted.estimator.get_params(deep=False) | changes, registry)
        return [replace(entry, remarks=advice.remark_on_estimator(instance), given=changes)]
    if fault := MethodInfo.find_defect(instance):
        raise BadInput(
            f"Cannot compare {item!r}: {fault}. Give a name, a method or a scikit-learn classifier; "
            "a class with fit(X, y) becomes one by inheriting ClassifierMixin and BaseEstimator."
        )
    known, values = get_parameters(type(instance)), get_values(instance)
    own = {name: value for name, value in values.items() if repr(value) != repr(known[name].default)}
    if changes := {name: value for name, value in _select(settings, known).items() if name not in own}:
        instance = build(type(instance), instance.name, values | changes)
    entry = _enter(format_label(instance.name, own), instance, package, get_values(instance), registry)
    return [replace(entry, given=own | changes)]


def _build_text(text: str, settings: Settings, registry: Registry) -> list[Entry]:
    name, given = (text, {}) if registry.methods.get(text) else parse_spec(text)
    is_unknown = registry.methods.get(name) is None
    if is_unknown and re.search(r"[\[(]", name):
        raise BadInput(f"Cannot read '{text}'. Write parameters in square brackets, as name[key=value].")
    if is_unknown and "." in name:
        cls, package = paths.import_maker(name), name.partition(".")[0]
        is_function = not isinstance(cls, type)  # only what it returns can tell
        if not is_function and not adapter.is_estimator(cls) and (fault := MethodInfo.find_defect(cls)):
            raise BadInput(f"{name} is not a scikit-learn classifier, and {fault}.")
    else:
        entry = registry.methods.find(name)
        cls, package = entry.value, entry.package
    known = get_parameters(cls, given)
    wrapped = [key for key in ("estimator", "estimators", "steps") if key in known]
    if adapter.is_estimator(cls) and any(known[key].default is REQUIRED for key in wrapped):
        raise BadInput(
            f"{name} wraps other estimators, which cannot be typed here. "
            "Build it in Python, and pass it to benchkit.compare."
        )
    given = name_values(name, known, given)
    combinations = sweep(known, _select(settings, known) | given)
    first, found = combinations[0], []
    varied = [key for key in first if any(first[key] != other[key] for other in combinations)]
    for values in combinations:
        shown = {key: value for key, value in values.items() if key in given or key in varied}
        label = format_label(name, shown) if len(combinations) > 1 else text
        method, parameters = _build_method(cls, name, values)
        remarks = tuple[str, ...]()
        if adapter.is_estimator(method):
            method = adapter.adapt_estimator(method, {}, label)
            remarks = advice.remark_on_estimator(method.estimator)
        made = _enter(label, method, package, parameters, registry)
        found.append(
            replace(made, typed=True, remarks=remarks, given=values, sweep=text * (len(combinations) > 1))
        )
    return found


def _build_method(maker: Any, name: str, values: Settings) -> tuple[Any, Settings]:
    """What a class or a function makes of the values, and all its parameters."""
    is_function, plain = not isinstance(maker, type), {key: parse_literal(values[key]) for key in values}
    inner = {
        key: paths.build_classifier(text)
        for key, text in plain.items()
        if (is_function or adapter.is_estimator(maker))
        and key.endswith("estimator")
        and isinstance(text, str)
        and "." in text
    }
    method = build(maker, name, {**values, **inner})
    if not is_function:
        own = method.get_params(deep=False) if adapter.is_estimator(method) else {}
        return method, get_values(method) | own
    if isinstance(method, type) or not adapter.is_estimator(method):
        raise BadInput(f"{name} is a function that returns no estimator. Name a classifier.")
    return method, {key: one.default for key, one in get_parameters(maker).items()} | plain


def _select(settings: Settings, known: Settings) -> dict[str, object]:
    return {name: value for key, value in settings.items() if (name := match_key(key, known))}
