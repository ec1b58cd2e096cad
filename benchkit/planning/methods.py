"""From `--methods`, `--set` and `--tune` to the entries of a comparison."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from benchkit._utils.notices import count_noun, join_words, suggest_name
from benchkit.fitting.classifiers.adapter import EstimatorMethod, adapt_estimator, is_estimator
from benchkit.fitting.classifiers.paths import build_classifier, import_maker
from benchkit.planning import advice
from benchkit.planning.entry import Entry, Remark, Settings
from benchkit.protocols import BadInput
from benchkit.registry.discovery import DISTRIBUTION, Registry, runs_in
from benchkit.registry.info import ANYWHERE, CLASSES, MethodInfo
from benchkit.registry.parameters import (
    REQUIRED,
    Parameter,
    build,
    combine_values,
    get_parameters,
    get_values,
    match_key,
    name_values,
    sweep,
)
from benchkit.registry.specs import format_label, format_value, parse_literal, parse_spec

_UNEQUAL_BUDGETS = 4  # one method has this many times as many candidates as another


def is_all(item: object) -> bool:
    return isinstance(item, str) and item.lower() == "all"


class MethodList:
    """The methods that the user asked for, each built once.

    The named ones are built at once, so that a misspelt one is found before any data is loaded. What "all"
    stands for depends on the scenario and its trials, so `expand` adds it later.
    """

    def __init__(
        self,
        items: Sequence[object],
        settings: Settings,
        registry: Registry,
        tune: bool = False,
        selection: str = "cautious",
    ) -> None:
        if not items:
            raise BadInput(
                "Name the methods to compare, as in --methods a,b. `benchkit list` shows them all."
            )
        self._settings, self._registry, self._tune = settings, registry, tune
        self._cautious = selection == "cautious"
        self._groups = [None if is_all(item) else self._build(item) for item in items]
        self.has_all = None in self._groups
        self.named = _require_distinct([entry for group in self._groups for entry in group or ()])

    def expand(self, compatible: Sequence[str]) -> list[Entry]:
        """Return all entries in their order, with the scenario's other methods in the place of "all"."""
        if not self.has_all:
            return self.named
        methods = self._registry.list_methods(compatible)
        if not methods:
            raise BadInput(
                f"No method runs in the scenario {compatible[0]}. Add its name to a method's `scenarios`."
            )
        taken = {entry.label.lower() for entry in self.named}
        names = [method.name for method in methods if method.name.lower() not in taken]
        others = [entry for name in names for entry in self._build(name)]
        return _require_distinct(
            [entry for group in self._groups for entry in (others if group is None else group)]
        )

    def _build(self, item: object) -> list[Entry]:
        """Return the entries of one item: several if it is a sweep, or a dict of labelled methods."""
        if isinstance(item, Mapping):
            labelled = []
            for label, method in item.items():
                entries = self._build(method)
                for entry in entries:
                    name = str(label) if len(entries) == 1 else f"{label}: {entry.label}"
                    labelled.append(replace(entry, label=name, typed=False))
            return labelled
        recipe = _read_spec(item, self._registry) if isinstance(item, str) else _read_object(item)
        combinations = sweep(recipe.parameters, _select(self._settings, recipe.parameters) | recipe.given)
        entries = _make_sweep(recipe, combinations, self._registry)
        if not self._tune:
            return entries
        default = None
        if len(entries) == 1:
            default, grid = entries[0], combine_values(_read_space(item, entries[0]))
            combinations = [combinations[0] | _select(point, recipe.parameters) for point in grid]
            entries = [_make_entry(recipe, recipe.label, values, self._registry) for values in combinations]
        if self._cautious:
            return [_make_tuned(recipe, entries, default)]
        tuned = _make_tuned(recipe, entries, None)
        return [replace(tuned, candidates=[replace(entry, is_default=False) for entry in tuned.candidates])]


def _require_distinct(entries: list[Entry]) -> list[Entry]:
    counts = Counter(entry.label.lower() for entry in entries)
    if repeated := next((entry.label for entry in entries if counts[entry.label.lower()] > 1), None):
        raise BadInput(
            f"The method '{repeated}' is listed twice. Drop one, or give it other parameters or another name."
        )
    return entries


def _select(settings: Settings, parameters: Settings) -> dict[str, object]:
    """Return the settings that a method has, under the names of its parameters."""
    return {name: value for key, value in settings.items() if (name := match_key(key, parameters))}


# Names, import paths and objects


@dataclass(frozen=True)
class _Recipe:
    """How to make one item of `--methods` with any values of its parameters."""

    name: str
    label: str  # unless it is swept
    package: str
    parameters: Mapping[str, Parameter]  # those that --set and a space may change
    make: Callable[[Settings], tuple[Any, Settings]]  # from values to the method, and all its values
    given: dict[str, object] = field(default_factory=dict)  # in brackets, where a list is a sweep
    preset: dict[str, object] = field(default_factory=dict)  # on an object, where a list is one value
    original: Any = None  # an estimator as it was given: unlike its clones, it may be fitted
    typed: bool = False


def _read_spec(text: str, registry: Registry) -> _Recipe:
    """Read a registered name or an import path, with any values in brackets."""
    name, given = (text, {}) if registry.methods.get(text) else parse_spec(text)
    is_unknown = registry.methods.get(name) is None
    if is_unknown and re.search(r"[\[(]", name):
        raise BadInput(f"Cannot read '{text}'. Write parameters in square brackets, as name[key=value].")
    if is_unknown and "." in name:
        maker, package = import_maker(name), name.partition(".")[0]
        # Of a function, only the result can be checked.
        if isinstance(maker, type) and not is_estimator(maker) and (error := MethodInfo.find_defect(maker)):
            raise BadInput(f"{name} is not a scikit-learn classifier, and {error}.")
    else:
        plugin = registry.methods.find(name)
        maker, package = plugin.value, plugin.package
    parameters = get_parameters(maker, given)
    wrapped = [parameters[key] for key in ("estimator", "estimators", "steps") if key in parameters]
    if is_estimator(maker) and any(parameter.default is REQUIRED for parameter in wrapped):
        raise BadInput(
            f"{name} wraps other estimators, which cannot be typed here. "
            "Build it in Python, and pass it to benchkit.compare."
        )
    given = name_values(name, parameters, given)
    return _Recipe(name, text, package, parameters, partial(_call_maker, maker, name), given, typed=True)


def _call_maker(maker: Any, name: str, values: Settings) -> tuple[Any, Settings]:
    """Call a class or a function with the values. Return the result and the values of all its parameters."""
    is_function = not isinstance(maker, type)
    plain = {key: parse_literal(value) for key, value in values.items()}
    inner = {
        key: build_classifier(path)
        for key, path in plain.items()
        if (is_function or is_estimator(maker))
        and key.endswith("estimator")
        and isinstance(path, str)
        and "." in path
    }
    method = build(maker, name, {**values, **inner})
    if not is_function:
        return method, get_values(method) | (method.get_params(deep=False) if is_estimator(method) else {})
    if isinstance(method, type) or not is_estimator(method):
        raise BadInput(f"{name} is a function that returns no estimator. Name a classifier.")
    return method, {key: parameter.default for key, parameter in get_parameters(maker).items()} | plain


def _read_object(item: Any) -> _Recipe:
    """Read an estimator, or a method's class or instance."""
    instance = build(item, item.__name__, {}) if isinstance(item, type) else item
    package = type(instance).__module__.partition(".")[0]
    if is_estimator(instance):
        label = " ".join(repr(instance).split()).removesuffix("()")
        parameters = {name: Parameter(Any, value) for name, value in instance.get_params().items()}

        def configure(values: Settings) -> tuple[Any, Settings]:
            changes = {key: parse_literal(value) for key, value in values.items()}
            method = adapt_estimator(instance, changes, label)
            return method, method.estimator.get_params(deep=False) | changes

        return _Recipe(label, label, package, parameters, configure, original=instance)
    if error := MethodInfo.find_defect(instance):
        raise BadInput(
            f"Cannot compare {item!r}: {error}. Give a name, a method or a scikit-learn classifier; "
            "a class with fit(X, y) becomes one by inheriting ClassifierMixin and BaseEstimator."
        )
    parameters, current = get_parameters(type(instance)), get_values(instance)
    preset = {name: value for name, value in current.items() if repr(value) != repr(parameters[name].default)}

    def rebuild(values: Settings) -> tuple[Any, Settings]:
        method = build(type(instance), instance.name, {**current, **values}) if values else instance
        return method, get_values(method)

    free = {name: parameter for name, parameter in parameters.items() if name not in preset}
    return _Recipe(instance.name, format_label(instance.name, preset), package, free, rebuild, preset=preset)


def _make_entry(recipe: _Recipe, label: str, values: Settings, registry: Registry) -> Entry:
    method, parameters = recipe.make(values)
    if is_estimator(method):
        method = adapt_estimator(method, {}, label)
    remarks: Sequence[Remark] = ()
    if isinstance(method, EstimatorMethod):
        remarks = advice.remark_on_estimator(method.estimator if recipe.original is None else recipe.original)
    info = MethodInfo.of(method)
    scenarios = registry.list_method_scenarios(info, recipe.package == DISTRIBUTION)
    given = {**recipe.preset, **values}
    return Entry(
        label, method, info, scenarios, recipe.package, parameters, recipe.typed, remarks, given=given
    )


# Sweeps and tuning


def _make_sweep(recipe: _Recipe, combinations: Sequence[Settings], registry: Registry) -> list[Entry]:
    """Return an entry for each combination. Its label shows the values that were given or that vary."""
    if len(combinations) == 1:
        return [_make_entry(recipe, recipe.label, combinations[0], registry)]
    varied = _list_varied(combinations)
    entries = []
    for values in combinations:
        shown = {key: value for key, value in values.items() if key in recipe.given or key in varied}
        entry = _make_entry(recipe, format_label(recipe.name, recipe.preset | shown), values, registry)
        entries.append(replace(entry, sweep=recipe.label))
    return entries


def _list_varied(combinations: Sequence[Settings]) -> list[str]:
    return [key for key in combinations[0] if len({repr(values[key]) for values in combinations}) > 1]


def _make_tuned(recipe: _Recipe, entries: Sequence[Entry], untuned: Entry | None) -> Entry:
    """Return one entry whose candidates are the distinct ones among `entries`, if they differ at all.

    With a method's own space, `untuned` is a candidate too. A list that the user gave is not added to.
    """
    defaults = {name: parameter.default for name, parameter in recipe.parameters.items()}
    combinations = [{key: parse_literal(value) for key, value in entry.given.items()} for entry in entries]
    if untuned:
        varied = [key for key in combinations[0] if key not in untuned.given]
    else:
        varied = _list_varied(combinations)
    default = {key: defaults.get(key, REQUIRED) for key in varied}
    candidates = {
        repr(point): replace(entry, given=point, is_default=_are_equal(point, default))
        for entry, values in zip(entries, combinations, strict=True)
        if (point := {key: values[key] for key in varied})
    }
    listed = list(candidates.values())
    if untuned and listed and not any(entry.is_default for entry in listed):
        listed.insert(0, replace(untuned, given=default, is_default=True))
    listed = listed if len(listed) > 1 else []
    tuned = replace(entries[0], label=recipe.label, sweep="", candidates=listed)
    return replace(tuned, parameters={**tuned.parameters, **tuned.space})


def _are_equal(first: Settings, second: Settings) -> bool:
    """Return whether the values agree, where 1 is 1.0, and two estimators agree if they print alike."""
    return all(
        a == b if isinstance(a, Real) and isinstance(b, Real) else repr(a) == repr(b)
        for a, b in zip(first.values(), second.values(), strict=True)
    )


def _read_space(item: object, entry: Entry) -> dict[str, Sequence[object]]:
    """Return the hyperparameter grid that a method declares, less the parameters that the user has set."""
    if "space" in entry.parameters:  # a parameter of that name is no grid
        return {}
    owner: Any = entry.method.estimator if isinstance(entry.method, EstimatorMethod) else entry.method
    if is_estimator(item) and not isinstance(item, type):
        owner = item  # its clone has lost an attribute that was set on the instance
    space = MethodInfo.of(owner).space
    if not isinstance(space, Mapping) or not all(
        isinstance(values, list | tuple | range | np.ndarray) and len(values) for values in space.values()
    ):
        raise BadInput(f"The space of {entry.label} must list values by parameter, as {{'C': [0.1, 1, 10]}}.")
    known = owner.get_params() if is_estimator(owner) else entry.parameters
    if unknown := [key for key in space if key not in known]:
        raise BadInput(f"The space of {entry.label} has '{unknown[0]}', which is none of its parameters.")
    return {
        key: values.tolist() if isinstance(values, np.ndarray) else values
        for key, values in space.items()
        if match_key(key, entry.given) is None
    }


def warn_of_unfair_tuning(entries: Sequence[Entry], is_tuned: bool) -> Iterator[str]:
    """Yield warnings of sweeps, whose best entry is picked on the test rows, and of unequal budgets."""
    for label, count in Counter(entry.sweep for entry in entries if entry.sweep).items():
        yield (
            f"{label} is a sweep of {count} entries. Its best entry was picked on the test rows, so that "
            "score is too high. `compare --tune` makes it one method, which chooses from its training rows."
        )
    if not is_tuned:
        return
    by_budget = sorted(entries, key=lambda entry: len(entry.candidates))
    fewest, most = by_budget[0], by_budget[-1]
    if not most.candidates:
        yield "--tune changes nothing: no method has a space. List values, as in name[C=[0.1,1,10]]."
    elif len(most.candidates) >= _UNEQUAL_BUDGETS * max(len(fewest.candidates), 1):
        budget = count_noun(len(fewest.candidates), "candidate") if fewest.candidates else "nothing to tune"
        yield (
            f"The budgets are very unequal: {most.label} has {len(most.candidates)} candidates, and "
            f"{fewest.label} has {budget}. If it has hyperparameters that matter, list values for them."
        )


# Checks against the scenario and --set


def choose_scenario(entries: Sequence[Entry], registry: Registry) -> str:
    """Return the first of the reference's scenarios that suits every method, or else the first installed."""
    declared = [registry.scenarios.get(name) for entry in entries for name in entry.scenarios]
    candidates = [scenario for scenario in declared if scenario] or registry.scenarios.entries()
    # Whether rows have plain classes shows only in the trials, so a scenario that may have them comes second.
    for assumed, scenario in itertools.product(([], [CLASSES]), candidates):
        compatible = registry.list_compatible(scenario.name, scenario.info, scenario.built_in)
        if all(runs_in(entry.scenarios, compatible + assumed) for entry in entries):
            return scenario.name
    raise BadInput(f"The methods share no scenario: {_describe_scenarios(entries)}")


def require_scenario(entries: Sequence[Entry], compatible: Sequence[str]) -> None:
    """Reject the entries unless all run in the scenario, which is the first of `compatible`."""
    if not all(runs_in(entry.scenarios, compatible) for entry in entries):
        raise BadInput(
            f"Not every method runs in the scenario {compatible[0]}: {_describe_scenarios(entries)}"
        )


def _describe_scenarios(entries: Sequence[Entry]) -> str:
    labels_by_scenarios: dict[str, list[str]] = {}
    for entry in entries:
        if ANYWHERE not in entry.scenarios:
            declared = [name for name in entry.scenarios if name != CLASSES or name in entry.info.scenarios]
            labels_by_scenarios.setdefault(join_words(declared, "or") or "none", []).append(entry.label)
    clauses = [
        f"{join_words(labels)} {'runs' if len(labels) == 1 else 'run'} in {scenarios}"
        for scenarios, labels in labels_by_scenarios.items()
    ]
    return f"{'; '.join(clauses)}. Compare methods of one scenario."


def check_settings(entries: Sequence[Entry], settings: Settings) -> list[str]:
    """Reject a setting that reaches no method. Return notes that name the methods which a setting missed."""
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
