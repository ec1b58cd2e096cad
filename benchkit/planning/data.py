"""From `--dataset` to data sets that can be loaded, and to the features that methods get of them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchkit._utils.notices import describe_error, suggest_name
from benchkit.fitting.problems import Features
from benchkit.planning.trials import digest_parts
from benchkit.planning.validation import has_gaps, hash_data, require_width, validate_data, validate_names
from benchkit.protocols import BadInput, ClassNames, Data
from benchkit.protocols.basics import Copies
from benchkit.registry.discovery import Plugin, Registry
from benchkit.registry.info import DatasetInfo
from benchkit.registry.parameters import Parameter, build, convert, get_parameters, name_values, sweep
from benchkit.registry.specs import format_label, parse_spec

# The keys that any data set takes in its brackets, unless it has a parameter of that name.
_COMMON = {"classes": Parameter(tuple[str, ...], ()), "copies": Parameter(Copies, "auto")}


@dataclass(frozen=True)
class Provider:
    """One data set of the comparison, not yet loaded."""

    label: str
    dataset: object
    info: DatasetInfo
    package: str
    classes: tuple[str, ...] = ()
    typed: bool = True  # the label, on a command line, gives this data set again
    copies: Copies | None = None  # in place of the data's own

    @property
    def generated(self) -> bool:
        return self.info.draw is not None

    def read(self, seed: int, rows: int) -> Data:
        """Load or draw the rows. If the data set has a `survey`, they still lack their features."""
        info = self.info
        if draw := info.draw:
            return self._obtain(lambda: draw(seed, rows), self.classes)
        return self._obtain(
            lambda: (info.survey and info.survey()) or (info.load and info.load()), self.classes
        )

    def extract(self, survey: Data, name: str) -> Data:
        """Return the surveyed rows with the features of one extractor."""
        bare = replace(survey, notes=(), warnings=(), limits=(), extractors={})
        data = self._obtain(lambda: survey.extractors[name](bare))
        if not np.array_equal(data.y, survey.y):
            raise BadInput(f"{self.label}: the extractor {name} must keep the rows and their order.")
        return data

    def _obtain(self, make: Callable[[], object], classes: Sequence[str] = ()) -> Data:
        try:
            data = make()
        except BadInput:
            raise
        except Exception as error:
            raise BadInput(
                f"The data set {self.label} (from {self.package}) did not load: {describe_error(error)}"
            ) from error
        try:
            checked = validate_data(data)
            return _keep_classes(replace(checked, copies=self.copies or checked.copies), classes)
        except BadInput as error:
            raise BadInput(f"{self.label}: {error}") from error


class FeatureSets:
    """The features of one loaded data set, by backbone. Embeddings are extracted when first needed.

    The name "" stands for the first or only kind.
    """

    def __init__(self, provider: Provider, data: Data, data_hash: str) -> None:
        self._provider, self._data, self._data_hash = provider, data, data_hash
        self.class_names: dict[str, ClassNames] = {}  # by backbone, as far as an entry has needed them

    @cached_property
    def extracted(self) -> dict[str, Data]:
        """The rows with the embeddings of each backbone; empty if the data set came with its features."""
        extracted = {name: self._provider.extract(self._data, name) for name in self._data.extractors}
        for name in extracted.keys() & self.class_names.keys():
            require_width(self.class_names[name], extracted[name].X.shape[1])
        return extracted

    def load_names(self, backbone: str = "") -> ClassNames:
        """Return the names of all the classes in a backbone's space, without extracting any row."""
        if (name := self._resolve(backbone)) not in self.class_names:
            source, labels = self._data.class_names, np.unique(self._data.y)
            try:
                names = validate_names(source(labels, name) if callable(source) else source, labels)
            except BadInput:
                raise
            except Exception as error:
                raise BadInput(f"they did not load: {describe_error(error)}") from error
            if not self._data.extractors:
                require_width(names, self._data.X.shape[1])
            self.class_names[name] = names
        return self.class_names[name]

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {name: hash_data(data) for name, data in self.extracted.items()}

    @property
    def sha256(self) -> str:
        """The hash of all kinds together, for the run's provenance."""
        return digest_parts(*sorted(self._hashes.values())).hex() if self._hashes else self._data_hash

    def get_data(self, backbone: str = "") -> Data:
        """Return the rows with a backbone's features."""
        return self.extracted.get(self._resolve(backbone), self._data)

    def __getitem__(self, backbone: str) -> Features:
        data, data_hash = self.get_data(backbone), self._hashes.get(self._resolve(backbone), self._data_hash)
        imputes = data.missing == "impute" and has_gaps(data)
        layout = (dict(data.views), data.scaling, data.feature_names, imputes)
        return Features(digest_parts(data_hash, layout).hex(), data.X, *layout)

    def _resolve(self, backbone: str) -> str:
        return backbone or next(iter(self._data.extractors), "")


@dataclass
class _Given:
    data: Data
    name = "data"

    def load(self) -> Data:
        return self.data


def list_providers(
    items: Sequence[object], classes: tuple[str, ...], scenarios: Sequence[str], registry: Registry
) -> list[Provider]:
    """Return the data sets that the items name or, without any, the scenario's default."""
    defaults = [
        entry.name
        for name in scenarios
        for entry in registry.datasets.entries()
        if name in registry.resolve_scenarios(entry.info.default_for, entry.built_in)
    ]
    if not items and not defaults:
        raise BadInput(f"The scenario {scenarios[0]} has no default data set. Name one with --dataset.")
    found: list[Provider] = []
    for item in items or defaults[:1]:
        for provider in _build_item(item, registry):
            label, taken = provider.label, [other.label for other in found]
            if label in taken and provider.typed:
                raise BadInput(f"The data set '{label}' is listed twice. Drop one.")
            label = f"{label} {len(found) + 1}" if label in taken else label
            found.append(replace(provider, label=label, classes=provider.classes or classes))
    return found


def _provide(label: str, dataset: object, package: str, *, typed: bool) -> Provider:
    return Provider(label, dataset, DatasetInfo.of(dataset), package, typed=typed)


def _build_item(item: object, registry: Registry) -> list[Provider]:
    if isinstance(item, str):
        return _build_text(item, registry)
    if type(item) is dict:  # {label: data set}; scikit-learn's Bunch is a dict too, but not that
        return [
            replace(provider, label=str(label), typed=False)
            for label, value in item.items()
            for provider in _build_item(value, registry)
        ]
    if isinstance(item, Data):
        return [_provide("data", _Given(item), "Python", typed=False)]
    instance = build(item, item.__name__, {}) if isinstance(item, type) else item
    if DatasetInfo.find_defect(instance) is None:
        package = type(instance).__module__.partition(".")[0]
        return [_provide(DatasetInfo.of(instance).name, instance, package, typed=False)]
    reader, is_path = _find_reader(item, registry), isinstance(item, Path)
    label = str(item) if is_path else "data"
    return [_provide(label, build(reader.value, label, {}, item), reader.package, typed=is_path)]


def _build_text(text: str, registry: Registry) -> list[Provider]:
    name, given = (text, {}) if registry.datasets.get(text) or os.path.exists(text) else parse_spec(text)
    is_path = registry.datasets.get(name) is None and (os.path.exists(name) or "." in name or os.sep in name)
    first = [Path(name).expanduser()] if is_path else []
    entry = _find_reader(first[0], registry) if first else registry.datasets.find(name)
    parameters = dict(list(get_parameters(entry.value).items())[len(first) :])
    known = _COMMON | parameters
    combinations = sweep(known, name_values(name, known, given))
    found = []
    for values in combinations:
        label = text if len(combinations) == 1 else format_label(name, values)
        common = {
            key: convert(values.pop(key), parameter.annotation, key)
            for key, parameter in _COMMON.items()
            if key in values and key not in parameters
        }
        provider = _provide(label, build(entry.value, name, values, *first), entry.package, typed=True)
        found.append(replace(provider, **common))
    return found


def _find_reader(given: object, registry: Registry) -> Plugin[DatasetInfo]:
    # Latest first, so that a plugin can claim a file type from the general reader.
    for entry in reversed(registry.datasets.entries()):
        if entry.info.accepts(given):
            return entry
    raise BadInput(
        f"An object of type {type(given).__name__} is no data set. Give a name, a path, a DataFrame, "
        "or a pair such as (bunch.data, bunch.target)."
    )


def _keep_classes(data: Data, wanted: Sequence[str]) -> Data:
    """Keep the named classes, or the named tasks of a set that has tasks."""
    if not wanted:
        return data
    labels = data.y if data.task is None else data.task
    choices = {str(label): [label] for label in np.unique(labels).tolist()}
    choices = {name: list(members) for name, members in data.groups.items()} | choices
    kept = set()
    for name in wanted:
        matches = (
            [name] if name in choices else [choice for choice in choices if choice.lower() == name.lower()]
        )
        if len(matches) != 1:
            shown = list(choices)[: len(data.groups) + 30]
            more = ", and more" if len(shown) < len(choices) else ""
            raise BadInput(
                f"there is no class or group called '{name}'.{suggest_name(name, choices)} "
                f"Choose from {', '.join(shown)}{more}."
            )
        kept |= {str(member) for member in choices[matches[0]]}
    return data.take(np.isin(labels.astype(str), list(kept)))
