"""The plan: which methods meet which data, in which trials, measured how."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from benchkit._utils import machine
from benchkit._utils.notices import count_noun, join_words, say, warn
from benchkit.planning import admission, methods, names
from benchkit.planning.data import list_providers
from benchkit.planning.design import DatasetPlan, plan_dataset, resolve_scenario
from benchkit.planning.entry import Entry
from benchkit.planning.fixed import fix_design
from benchkit.planning.folds import count_folds
from benchkit.planning.options import Options
from benchkit.protocols import BadInput, Data
from benchkit.registry.discovery import PluginFile, Registry, has_plain_classes
from benchkit.registry.info import CLASSES


@dataclass(frozen=True)
class Plan:
    """All that a comparison will run. Making it has checked whatever can be checked before fitting."""

    options: Options
    scenarios: Sequence[str]  # the scenario, and then all compatible ones
    entries: Sequence[Entry]
    datasets: Sequence[DatasetPlan]
    files: Sequence[PluginFile]
    workers: int  # how many this machine has cores and memory for
    folds: Sequence[Counter[str]]  # of each data set's first split, by kind; empty unless an entry is tuned
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()


@dataclass
class _Log:
    """Prints notes and warnings as they arise, since one may explain a later error, and keeps them."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, notes: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
        for note in notes:
            say(note)
            self.notes.append(note)
        for warning in warnings:
            warn(warning)
            self.warnings.append(warning)

    def add_data(self, label: str, data: Data) -> None:
        self.add((f"{label}: {note}" for note in data.notes), (f"{label}: {text}" for text in data.warnings))


def load_registry(options: Options) -> Registry:
    """Find the installed plugins and load the given files, warning of any that fail."""
    registry = Registry(PluginFile.read(path) for path in options.plugin)
    for problem in registry.problems:
        warn(problem)
    return registry


def make_plan(options: Options, registry: Registry) -> Plan:
    """Plan a comparison. The cheap checks come first, so that an error waits for no data or embeddings."""
    log = _Log(warnings=list(registry.problems))
    listed = methods.MethodList(options.methods, options.set, registry, options.tune, options.selection)
    wanted = options.scenario or methods.choose_scenario([] if listed.has_all else listed.named, registry)
    spec = resolve_scenario(wanted, registry)
    methods.require_scenario([entry for entry in listed.named if CLASSES not in entry.scenarios], spec.names)

    providers = list_providers(options.dataset, options.classes, spec.names, registry)
    datasets = [plan_dataset(provider, spec, options, registry) for provider in providers]
    for dataset in datasets:
        log.add_data(dataset.label, dataset.data)
    scenarios, first_splits = list(spec.names), [dataset.first_split for dataset in datasets]
    if all(has_plain_classes(split.trials) for split in first_splits):
        scenarios.append(CLASSES)
    entries = listed.expand(scenarios)
    methods.require_scenario(entries, scenarios)
    methods.check_settings(entries, options.set)
    is_tuned = any(entry.candidates for entry in entries)
    folds = [count_folds(dataset) if is_tuned else Counter() for dataset in datasets]
    unfairness = list(methods.warn_of_unfair_tuning(entries, options.tune))
    named = {entry.label for entry in _cross_with_backbones(listed.named, datasets)}
    entries, lacking = names.admit(_cross_with_backbones(entries, datasets), named, datasets)

    for dataset in datasets:
        for data in dataset.features.extracted.values():
            for note in data.notes:  # the report has these beside the data set
                say(f"{dataset.label}: {note}")
            log.add_data(dataset.label, replace(data, notes=()))
        if dataset.is_unscaled():
            warning = (
                f"{dataset.label}: scaling={dataset.features.get_data().scaling} is fitted on the base "
                "classes, and these episodes have none, so the columns stay as they are. If their units "
                "differ, add base classes, or scale them beforehand."
            )
            log.add(warnings=[warning])
    costs = admission.Costs(datasets)
    # A cluster's machines may be larger than this one.
    entries, left_out = admission.admit(entries, named, datasets, None if options.scheduler else costs)
    workers = costs.count_workers(entries)
    if options.jobs is None and not options.scheduler and workers < machine.count_cores():
        say(f"Using {count_noun(workers, 'worker')}, since the memory holds no more. --jobs overrides that.")
    designs = [f"{dataset.label}: {note}" for dataset in datasets for note in dataset.describe_data()]
    log.add([*designs, *lacking, *left_out, *methods.check_settings(entries, options.set)], unfairness)
    if options.targets and not any(dataset.uses_targets() for dataset in datasets):
        log.add(warnings=[f"--targets changes nothing in the scenario {scenarios[0]}, and was left out."])
        options = replace(options, targets=None)
    entries, caveats = admission.add_remarks(entries, datasets)
    for warning in (*costs.list_slow(entries), *caveats):  # not kept: the report has each entry's remarks
        warn(warning)
    datasets = [fix_design(dataset, options.rounds[-1]) for dataset in datasets]
    return Plan(
        options, scenarios, entries, datasets, registry.files, workers, folds, log.notes, log.warnings
    )


def _cross_with_backbones(entries: Sequence[Entry], datasets: Sequence[DatasetPlan]) -> list[Entry]:
    """Return an entry for each method and backbone, if the data sets have several."""
    most = max(datasets, key=lambda dataset: len(dataset.data.extractors))
    if len(backbones := list(most.data.extractors)) < 2:
        return list(entries)
    if odd := next((dataset for dataset in datasets if set(dataset.data.extractors) != set(backbones)), None):
        raise BadInput(
            f"On {most.label} each method runs with {join_words(backbones)}, and on {odd.label} it cannot. "
            "Give every data set the same ones, or compare on one data set at a time."
        )
    return [
        replace(entry, label=f"{entry.label}@{name}", backbone=name)
        for entry in entries
        for name in backbones
    ]
