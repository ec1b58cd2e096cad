"""The design on one data set: its scenario, shots and metrics, and the trials of each split."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import describe_error, join_words
from benchkit.fitting.workspace import choose_scaling_rows
from benchkit.planning.copies import mark_copies
from benchkit.planning.data import FeatureSets, Provider
from benchkit.planning.options import Options, validate_shots
from benchkit.planning.steps import PlannedTrial, pose_problem
from benchkit.planning.trials import Trials, find_leaks, make_digester, validate_trials
from benchkit.planning.validation import hash_data
from benchkit.protocols import BadInput, Data, Metric, Scenario, Split, Trial
from benchkit.registry.discovery import DISTRIBUTION, Registry, runs_in
from benchkit.registry.info import ADAPTATION, COST_ROLES, MetricInfo, ScenarioInfo
from benchkit.registry.parameters import build, get_parameters, name_values
from benchkit.registry.specs import format_label, parse_spec
from benchkit.sampling import derive_seed, make_rng
from benchkit.sampling.draws import number_items

_IMBALANCE = 1.5  # the largest class's rows over the smallest's
_BLOCKS = 40  # of the crossed test


@dataclass(frozen=True)
class ScenarioSpec:
    """The scenario as it was asked for. A data set's defaults fill in its other parameters."""

    scenario: Any  # a class, or an instance from Python
    given: Mapping[str, object]
    names: Sequence[str]  # its own, and then those of all compatible scenarios
    built_in: bool

    def build(self, defaults: Mapping[str, object]) -> Scenario:
        if not isinstance(self.scenario, type):
            return self.scenario
        given = name_values(self.names[0], get_parameters(self.scenario), self.given)
        return build(self.scenario, self.names[0], {**defaults, **given})


@dataclass(frozen=True)
class Measure:
    """A metric, and what it declares."""

    metric: Metric
    info: MetricInfo


@dataclass(frozen=True)
class SplitPlan:
    """One split of one data set."""

    split: Split
    data: Data
    features: FeatureSets
    trials: Trials
    digest: Callable[[PlannedTrial], str]  # of a trial's rows


@dataclass(frozen=True)
class Fixed:
    """The units of Wilcoxon's test in a design with one training set, whose splits differ only in seeds."""

    unit: Literal["subject", "block"]
    parts: NDArray  # the unit of each row of the data
    seeds: int  # the most that a random method is fitted with


@dataclass(frozen=True, eq=False)
class DatasetPlan:
    """The design on one data set."""

    provider: Provider
    data: Data  # of the first split, as the scenario sees it; methods get `features`
    data_hash: str
    features: FeatureSets
    scenario: Scenario
    info: ScenarioInfo
    split: Split  # the first
    metrics: Mapping[str, Measure]  # by label, the verdict's first
    tested: tuple[str, ...]
    trials: Sequence[Trial] = ()  # if there are any, every split has these in place of the scenario's
    fixed: Fixed | None = None

    @property
    def label(self) -> str:
        return self.provider.label

    @cached_property
    def blocks(self) -> NDArray | None:
        """Each row's block in the crossed test: the same in every split, and for a subject or an item.

        There are none if each split has rows of its own.
        """
        if self.provider.generated and not self.fixed:
            return None
        units = np.unique(self.data.columns.get("subject", number_items(self.data)), return_inverse=True)[1]
        return (make_rng(self.split, "crossed blocks").permutation(units.max() + 1) % _BLOCKS)[units]

    @cached_property
    def first_split(self) -> SplitPlan:
        """Split 0. Drawing it is what finds a design that does not fit the data."""
        return self.draw(self.split)

    @cached_property
    def copied_share(self) -> float:
        """The most of a trial's test rows that copy rows learnt from, which only official parts allow."""
        if not {"copy", "part"} <= self.data.columns.keys():
            return 0.0
        return max(
            len(find_leaks(trial, self.data.columns["copy"]))
            / max(sum(len(part.rows) for part in (trial.test, trial.unknown) if part), 1)
            for trial in self.first_split.trials
        )

    def is_unscaled(self) -> bool:
        """Return whether the scaling has no rows to be fitted on, though there are rows to learn from."""
        trial = next((trial for trial in self.first_split.trials if len(trial.train.rows)), None)
        if trial is None or self.features.get_data().scaling not in ("standard", "tfidf"):
            return False
        return not len(choose_scaling_rows(pose_problem(trial, self.split))[0])

    def list_limits(self) -> list[str]:
        """Return what limits any result of this design, as clauses that can follow "but"."""
        limits = [limit for data in (self.data, *self.features.extracted.values()) for limit in data.limits]
        trial = next(iter(self.first_split.trials))
        # Copies can move a score by their share. That matters from the default margin, or a standard error.
        if self.copied_share >= min(0.01, 0.5 / max(len(trial.test.rows), 1) ** 0.5):
            limits.append(f"{self.copied_share:.1%} of the official test rows are copies of training rows")
        if self.is_unscaled():
            limits.append("the features were not scaled, for want of base classes to fit the scaling on")
        return list(dict.fromkeys(limits))

    def draw_split(self, number: int) -> SplitPlan:
        return self.draw(replace(self.split, number=number)) if number else self.first_split

    def draw(self, split: Split) -> SplitPlan:
        """Return the trials of any split, with its own data if that is generated."""
        data, data_hash, features = self.data, self.data_hash, self.features
        if self.provider.generated and split.number > 0 and not self.fixed:
            data = _read_data(self.provider, self.info, split)
            data_hash = hash_data(data)
            features = FeatureSets(self.provider, data, data_hash)
        trials = Trials(lambda: self._list_trials(data, split))
        return SplitPlan(
            split, data, features, trials, make_digester(data, data_hash, self.provider.generated)
        )

    def _list_trials(self, data: Data, split: Split) -> Iterator[PlannedTrial]:
        try:
            yield from validate_trials(self.trials or self.scenario.trials(data, split), data)
        except BadInput as error:
            raise BadInput(f"{self.label}: {error}") from error
        except Exception as error:
            raise BadInput(
                f"The scenario {self.info.name} failed on {self.label}: {describe_error(error)}"
            ) from error

    def describe_data(self) -> list[str]:
        """Return the scenario's notes on what its design makes of this data set."""
        notes = [str(note) for note in self.info.describe_data(self.data, self.split)]
        if share := self.copied_share:
            notes.append(f"The split stays as published, with {100 * share:.3g}% of its test rows copied.")
        return notes

    def draw_splits(self, numbers: Iterable[int]) -> Iterator[SplitPlan]:
        """Yield the splits that have rows of their own, one by one so that memory does not grow."""
        return map(self.draw_split, self.select_splits(numbers))

    def select_splits(self, numbers: Iterable[int]) -> list[int]:
        """Return the splits that have rows of their own: with one training set, only the first."""
        return [number for number in numbers if number == 0 or not self.fixed]

    def uses_targets(self) -> bool:
        """Return whether `--targets` changes the scenario's trials."""
        try:
            fewer, more = (self.draw(replace(self.split, targets=count)).trials for count in (1, 2))
        except BadInput:
            return True
        return [trial.target for trial in fewer] != [trial.target for trial in more]


def resolve_scenario(wanted: object, registry: Registry) -> ScenarioSpec:
    """Read `--scenario`: a name with any parameters in brackets, or from Python a class or an instance."""
    if isinstance(wanted, str):
        name, given = parse_spec(wanted)
        plugin = registry.scenarios.find(name)
        names = registry.list_compatible(plugin.name, plugin.info, plugin.built_in)
        return ScenarioSpec(plugin.value, given, names, plugin.built_in)
    if defect := ScenarioInfo.find_defect(wanted):
        raise BadInput(f"Cannot use {wanted!r} as a scenario: {defect}.")
    info = ScenarioInfo.of(wanted)
    return ScenarioSpec(wanted, {}, registry.list_compatible(info.name, info, False), built_in=False)


def plan_dataset(provider: Provider, spec: ScenarioSpec, options: Options, registry: Registry) -> DatasetPlan:
    """Load a data set and settle its design: options win over its defaults, and those over the scenario's."""
    info = ScenarioInfo.of(spec.build({}))
    listed = (*info.shots, *info.other_shots)
    if unknown := [shots for shots in options.shots if shots in (0, "all") and shots not in listed]:
        raise BadInput(
            f"Each value of --shots must be a whole number, at least 1, in the scenario {info.name}, "
            f"not {unknown[0]}."
        )
    split = Split(options.seed, 0, options.shots or tuple(info.shots), options.targets, provider.generated)
    data = _read_data(provider, info, split)
    if data.question and ADAPTATION not in spec.names:
        raise BadInput(f"{provider.label}: {data.question}")
    if ADAPTATION in spec.names and not provider.generated:
        data = _make_subjects_domains(data)
    defaults = _collect_defaults(data, provider, spec, registry)
    has_defaults = bool(defaults)
    shots, targets, metrics = (defaults.pop(key, None) for key in ("shots", "targets", "metrics"))
    if targets and not provider.generated:  # --classes may have left fewer
        targets = min(targets, len(np.unique(data.y if data.task is None else data.task)))
    scenario = spec.build(defaults)
    info = ScenarioInfo.of(scenario)
    split = replace(
        split, shots=options.shots or validate_shots(shots or info.shots), targets=options.targets or targets
    )
    if provider.generated and has_defaults:  # they may ask for more rows
        data = _read_data(provider, info, split)
    # A built-in that names a metric means the built-in one, even if a plugin has taken the name.
    built_in_first = not options.metrics and (provider.package == DISTRIBUTION if metrics else spec.built_in)
    tested = _build_metrics(options.metrics or metrics or info.metrics, built_in_first, spec, registry)
    roles = list(COST_ROLES)  # which are always recorded
    weighs_rows = next(iter(tested.values())).info.role == "accuracy" and data.task is None
    if weighs_rows and is_imbalanced(np.unique(data.y, return_counts=True)[1]):
        roles.append("balanced")
    untested = [
        plugin.name
        for plugin in registry.metrics.entries()
        if plugin.built_in and plugin.info.role in roles and plugin.name not in tested
    ]
    recorded = tested | _build_metrics(untested, True, spec, registry)
    data_hash = hash_data(data)
    features = FeatureSets(provider, data, data_hash)
    return DatasetPlan(provider, data, data_hash, features, scenario, info, split, recorded, tuple(tested))


def is_imbalanced(counts: NDArray) -> bool:
    """Return whether classes of these sizes are so uneven that plain accuracy may mislead."""
    return bool(counts.max() >= _IMBALANCE * counts.min())


def _read_data(provider: Provider, scenario: ScenarioInfo, split: Split) -> Data:
    data = provider.read(derive_seed(split.seed, "data", split.number), scenario.rows_needed(split.shots))
    return data if provider.generated else mark_copies(data)


def _make_subjects_domains(data: Data) -> Data:
    """Let the subjects be the domains, if there are no others. A method then adapts to the tested subject."""
    columns = dict(data.columns)
    subject = columns.pop("subject", None)
    if subject is None or not np.array_equal(columns.setdefault("domain", subject), subject):
        return data
    return replace(data, columns=columns, notes=[*data.notes, "Each subject is a domain."])


def _collect_defaults(
    data: Data, provider: Provider, spec: ScenarioSpec, registry: Registry
) -> dict[str, Any]:
    """Return the data set's defaults for the scenario, and those for compatible ones that it can use."""
    names = registry.resolve_scenarios(data.defaults, provider.package == DISTRIBUTION)
    by_name = dict(zip(names, data.defaults.values(), strict=True))
    cls = spec.scenario if isinstance(spec.scenario, type) else type(spec.scenario)
    usable = {"shots", "targets", "metrics", *get_parameters(cls)}
    direct, *others = (by_name.get(name, {}) for name in spec.names)
    inherited = {key: value for other in reversed(others) for key, value in other.items() if key in usable}
    return inherited | dict(direct)


def _build_metrics(
    items: Sequence[Any], built_in_first: bool, spec: ScenarioSpec, registry: Registry
) -> dict[str, Measure]:
    measures = {}
    for item in items:
        built_in = False
        if isinstance(item, str):
            name, given = (item, {}) if registry.metrics.get(item) else parse_spec(item)
            plugin = registry.metrics.find(name, built_in_first)
            metric, label = build(plugin.value, name, given), format_label(plugin.name, given)
            built_in = plugin.built_in
        elif defect := MetricInfo.find_defect(item):
            raise BadInput(f"Cannot use {item!r} as a metric: {defect}.")
        else:
            metric = build(item, item.__name__, {}) if isinstance(item, type) else item
            label = metric.name
        info = MetricInfo.of(metric)
        if not runs_in(scenarios := registry.resolve_scenarios(info.scenarios, built_in), spec.names):
            raise BadInput(
                f"The metric {label} has a meaning only in {join_words(scenarios)}, "
                f"not in {spec.names[0]}. Drop it."
            )
        measures[label] = Measure(metric, info)
    return measures
