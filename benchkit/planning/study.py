"""The design on one data set: its scenario, shots and metrics, and the trials of each split."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import describe_error, join_words
from benchkit.planning.data import Provider
from benchkit.planning.digests import digest_parts, make_digester
from benchkit.planning.options import Options, validate_shots
from benchkit.planning.trials import Trials, validate_trials
from benchkit.planning.validation import hash_data
from benchkit.protocols import BadInput, Data, Metric, Scenario, Split, Trial
from benchkit.registry import scope
from benchkit.registry.info import MetricInfo, ScenarioInfo
from benchkit.registry.parameters import build, get_parameters, name_values
from benchkit.registry.registry import DISTRIBUTION, Registry
from benchkit.registry.specs import format_label, parse_spec
from benchkit.sampling import derive_seed

_COSTS = ("time", "memory")  # the roles of the metrics that are always recorded


@dataclass(frozen=True)
class Setting:
    """The scenario as it was asked for. A data set's defaults fill in its other parameters."""

    scenario: Any  # a class, or an instance from Python
    given: Mapping[str, object]
    kin: Sequence[str]  # its name, then all that it is like
    built_in: bool

    def build(self, defaults: Mapping[str, object]) -> Scenario:
        if not isinstance(self.scenario, type):
            return self.scenario
        given = name_values(self.kin[0], get_parameters(self.scenario), self.given)
        return build(self.scenario, self.kin[0], {**defaults, **given})


@dataclass(frozen=True)
class Measure:
    metric: Metric
    info: MetricInfo


@dataclass(frozen=True)
class SplitPlan:
    """One split of one data set."""

    split: Split
    data: Data
    data_hash: str
    trials: Trials
    digest: Callable[[Trial], str]  # of a trial's rows


@dataclass(frozen=True)
class Fixed:
    """The one split of a design with one training set."""

    trials: Sequence[Trial]
    unit: Literal["subject", "block"]
    parts: NDArray  # the unit of each row of the data


@dataclass(frozen=True)
class Variant:
    """A survey's rows, with one extractor's features."""

    data: Data
    data_hash: str


@dataclass(frozen=True)
class DatasetPlan:
    provider: Provider
    data: Data  # of the first split
    data_hash: str
    scenario: Scenario
    info: ScenarioInfo
    split: Split  # the first
    metrics: Mapping[str, Measure]  # by label, the verdict's first
    tested: tuple[str, ...]
    fixed: Fixed | None = None
    variants: Mapping[str, Variant] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.provider.label

    def on(self, variant: str) -> "DatasetPlan":
        """With the features that methods see. With no name, the first variant's."""
        if not self.variants:
            return self
        return replace(self, **vars(self.variants[variant or next(iter(self.variants))]))

    def furnish(self, draw: SplitPlan, variant: str) -> SplitPlan:
        """The same for a split."""
        own = self.on(variant)
        return replace(draw, data=own.data, data_hash=own.data_hash) if self.variants else draw

    def hash_features(self, draw: SplitPlan) -> str:
        hashes = sorted(one.data_hash for one in self.variants.values())
        return digest_parts(*hashes).hex() if hashes else draw.data_hash

    def draw(self, split: Split) -> SplitPlan:
        data, data_hash = self.data, self.data_hash
        if self.provider.generated and split.number > 0:
            data = _read_data(self.provider, self.info, split)
            data_hash = hash_data(data)
        trials = Trials(lambda: self._list_trials(data, split))
        return SplitPlan(
            split, data, data_hash, trials, make_digester(data, data_hash, self.provider.generated)
        )

    def _list_trials(self, data: Data, split: Split) -> Iterator[Trial]:
        try:
            yield from validate_trials(
                self.fixed.trials if self.fixed else self.scenario.trials(data, split), data
            )
        except BadInput as error:
            raise BadInput(f"{self.label}: {error}") from error
        except Exception as error:
            raise BadInput(
                f"The scenario {self.info.name} failed on {self.label}: {describe_error(error)}"
            ) from error

    def describe_data(self) -> list[str]:
        return [str(note) for note in self.info.describe_data(self.data, self.split)]

    def draw_splits(self, numbers: Iterable[int]) -> Iterator[SplitPlan]:
        """One by one, so that memory does not grow with their number."""
        return (self.draw(replace(self.split, number=number)) for number in self.select_splits(numbers))

    def select_splits(self, numbers: Iterable[int]) -> list[int]:
        return [number for number in numbers if number == 0 or not self.fixed]

    def heeds_targets(self) -> bool:
        try:
            one, two = (self.draw(replace(self.split, targets=count)).trials for count in (1, 2))
        except BadInput:
            return True
        return [trial.target for trial in one] != [trial.target for trial in two]


def resolve_setting(wanted: object, registry: Registry) -> Setting:
    if isinstance(wanted, str):
        name, given = parse_spec(wanted)
        entry = registry.scenarios.find(name)
        kin = scope.list_kin(entry.name, entry.info, entry.built_in, registry)
        return Setting(entry.value, given, kin, entry.built_in)
    if fault := ScenarioInfo.find_defect(wanted):
        raise BadInput(f"Cannot use {wanted!r} as a scenario: {fault}.")
    info = ScenarioInfo.of(wanted)
    return Setting(wanted, {}, scope.list_kin(info.name, info, False, registry), built_in=False)


def make_study(provider: Provider, setting: Setting, options: Options, registry: Registry) -> DatasetPlan:
    info = ScenarioInfo.of(setting.build({}))
    if strange := [shots for shots in options.shots if shots in (0, "all") and shots not in info.shots]:
        raise BadInput(
            f"Each value of --shots must be a whole number, at least 1, in the scenario {info.name}, "
            f"not {strange[0]}."
        )
    split = Split(options.seed, 0, options.shots or tuple(info.shots), options.targets, provider.generated)
    data = _read_data(provider, info, split)
    defaults = _collect_defaults(data, provider, setting, registry)
    has_defaults = bool(defaults)
    shots, targets, metrics = (defaults.pop(key, None) for key in ("shots", "targets", "metrics"))
    if targets and not provider.generated:  # --classes may have left fewer
        targets = min(targets, len(np.unique(data.y if data.task is None else data.task)))
    scenario = setting.build(defaults)
    info = ScenarioInfo.of(scenario)
    split = replace(
        split, shots=options.shots or validate_shots(shots or info.shots), targets=options.targets or targets
    )
    if provider.generated and has_defaults:  # they may ask for more rows
        data = _read_data(provider, info, split)
    ours_first = not options.metrics and (provider.package == DISTRIBUTION if metrics else setting.built_in)
    tested = _build_metrics(options.metrics or metrics or info.metrics, ours_first, setting.kin, registry)
    costs = [
        entry.name for entry in registry.metrics.entries() if entry.built_in and entry.info.role in _COSTS
    ]
    recorded = tested | _build_metrics(
        [name for name in costs if name not in tested], True, setting.kin, registry
    )
    return DatasetPlan(provider, data, hash_data(data), scenario, info, split, recorded, tuple(tested))


def _read_data(provider: Provider, scenario: ScenarioInfo, split: Split) -> Data:
    return provider.read(derive_seed(split.seed, "data", split.number), scenario.rows_needed(split.shots))


def _collect_defaults(data: Data, provider: Provider, setting: Setting, registry: Registry) -> dict[str, Any]:
    """Of a scenario that this one is like, only the defaults that this one has a use for."""
    names = scope.resolve_names(data.defaults, provider.package == DISTRIBUTION, registry)
    by_name = dict(zip(names, data.defaults.values(), strict=True))
    cls = setting.scenario if isinstance(setting.scenario, type) else type(setting.scenario)
    usable = {"shots", "targets", "metrics", *get_parameters(cls)}
    own, *others = (by_name.get(name, {}) for name in setting.kin)
    return {key: value for other in reversed(others) for key, value in other.items() if key in usable} | dict(
        own
    )


def _build_metrics(
    items: Sequence[Any], ours_first: bool, kin: Sequence[str], registry: Registry
) -> dict[str, Measure]:
    measures = {}
    for item in items:
        built_in = False
        if isinstance(item, str):
            name, given = (item, {}) if registry.metrics.get(item) else parse_spec(item)
            entry = registry.metrics.find(name, ours_first)
            metric, label, built_in = (
                build(entry.value, name, given),
                format_label(entry.name, given),
                entry.built_in,
            )
        elif fault := MetricInfo.find_defect(item):
            raise BadInput(f"Cannot use {item!r} as a metric: {fault}.")
        else:
            metric = build(item, item.__name__, {}) if isinstance(item, type) else item
            label = metric.name
        info = MetricInfo.of(metric)
        if not scope.belongs(homes := scope.resolve_names(info.scenarios, built_in, registry), kin):
            raise BadInput(
                f"The metric {label} has a meaning only in {join_words(homes)}, not in {kin[0]}. Drop it."
            )
        measures[label] = Measure(metric, info)
    return measures
