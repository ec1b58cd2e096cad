"""The plan: which methods meet which data, in which trials, measured how."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchkit._utils import machine
from benchkit._utils.notices import count_noun, say, warn
from benchkit.planning import admission, costs, methods, sweeps, variants
from benchkit.planning.data import list_providers
from benchkit.planning.entry import Entry
from benchkit.planning.fixed import fix_design
from benchkit.planning.options import Options
from benchkit.planning.study import DatasetPlan, SplitPlan, make_study, resolve_setting
from benchkit.planning.tuning.folds import explain_no_folds, list_folds
from benchkit.protocols import BadInput
from benchkit.registry import scope
from benchkit.registry.files import PluginFile
from benchkit.registry.info import CLASSES
from benchkit.registry.registry import Registry


@dataclass(frozen=True)
class Plan:
    options: Options
    kin: Sequence[str]  # the scenario, and all that it is like
    entries: Sequence[Entry]
    studies: Sequence[DatasetPlan]
    files: Sequence[PluginFile]
    trials: Sequence[int]  # in one split of each study
    notes: Sequence[str]
    warnings: Sequence[str]
    workers: int  # how many this machine has cores and memory for
    folds: Sequence[Counter[str]]  # in the first split of each study, by their way; none unless one is tuned

    def count_fits(self, splits: range) -> int:
        return self._count(splits, self.trials) * len(self.entries)

    def count_candidate_fits(self, splits: range) -> int:
        candidates = sum(len(entry.candidates) for entry in self.entries)
        return self._count(splits, [ways.total() for ways in self.folds]) * candidates

    def _count(self, splits: range, each: Sequence[int]) -> int:
        return sum(len(study.select_splits(splits)) * n for study, n in zip(self.studies, each, strict=True))


def load_registry(options: Options) -> Registry:
    registry = Registry(PluginFile.read(path) for path in options.plugin)
    for problem in registry.problems:
        warn(problem)
    return registry


def make_plan(options: Options, registry: Registry) -> Plan:
    # The methods come first, so that a misspelt one is found before any data is loaded.
    methods.settle_aliases((), registry)  # so that a new method never moves an old command to its scenario
    entries = methods.list_entries(options.methods, options.set, registry, tune=options.tune)
    takes_all = any(map(methods.is_all, options.methods))
    wanted = options.scenario or methods.choose_scenario([] if takes_all else entries, registry)
    setting = resolve_setting(wanted, registry)
    kin = list(setting.kin)
    if methods.settle_aliases(kin, registry):
        entries = methods.list_entries(options.methods, options.set, registry, tune=options.tune)
    methods.require_scenario([entry for entry in entries if CLASSES not in entry.homes], kin)
    providers = list_providers(options.dataset, options.classes, kin, registry)
    studies = [make_study(provider, setting, options, registry) for provider in providers]
    notes = [f"{study.label}: {note}" for study in studies for note in study.data.notes]
    warnings = [f"{study.label}: {warning}" for study in studies for warning in study.data.warnings]
    _tell(notes, warnings)

    # Drawing a split is what finds a design that does not fit. The warnings above may say why it does not.
    draws = [study.draw(study.split) for study in studies]
    if all(scope.has_plain_classes(draw.trials) for draw in draws):
        kin.append(CLASSES)
    named = {entry.label for entry in variants.spread_over_variants(entries, studies)}
    if takes_all:
        everyone = methods.list_everyone(kin, registry)
        entries = methods.list_entries(options.methods, options.set, registry, everyone, options.tune)
    methods.require_scenario(entries, kin)
    methods.check_settings(entries, options.set)  # a refusal should not wait for the features
    is_tuned = any(entry.candidates for entry in entries)
    folds = [_count_folds(*pair) if is_tuned else Counter() for pair in zip(studies, draws, strict=True)]
    unfair = list(sweeps.warn_of_unfairness(entries, options.tune))
    entries = variants.spread_over_variants(entries, studies)
    studies = list(map(variants.extract_variants, studies))
    made = [(study.label, one.data) for study in studies for one in study.variants.values()]
    doubts = [f"{label}: {warning}" for label, data in made for warning in data.warnings]
    _tell([f"{label}: {note}" for label, data in made for note in data.notes], doubts)
    sizes = costs.Sizes(studies, draws)
    local = None if options.scheduler else sizes  # a cluster's machines may be larger than this one
    entries, left_out = admission.admit(entries, named, studies, draws, local)
    workers = costs.count_workers(entries, sizes)
    if options.jobs is None and not options.scheduler and workers < machine.count_cores():
        say(f"Using {count_noun(workers, 'worker')}, since the memory holds no more. --jobs overrides that.")
    _tell((), [*unfair, *costs.list_slow(entries, sizes)])
    described = [f"{study.label}: {note}" for study in studies for note in study.describe_data()]
    told, unheeded = [*described, *left_out, *methods.check_settings(entries, options.set)], []
    if options.targets and not any(study.heeds_targets() for study in studies):
        unheeded = [f"--targets changes nothing in the scenario {kin[0]}, and was left out."]
        options = replace(options, targets=None)
    weighted = [
        (study, any(trial.train.weight is not None for trial in draw.trials))
        for study, draw in zip(studies, draws, strict=True)
    ]
    entries = [methods.add_remarks(one, weighted) for one in entries]
    _tell(told, unheeded + [f"{one.label}: {remark}" for one in entries for remark in one.remarks])
    entries = [admission.add_protocol_remarks(one, draws) for one in entries]
    studies = [
        fix_design(study, draw, options.rounds[-1]) for study, draw in zip(studies, draws, strict=True)
    ]
    trials = [len(draw.trials) for draw in draws]
    warnings = registry.problems + warnings + doubts + unfair + unheeded
    return Plan(
        options, kin, entries, studies, registry.files, trials, notes + told, warnings, workers, folds
    )


def plan_tuning(
    options: Options, entry: Entry, study: DatasetPlan, draw: SplitPlan, registry: Registry
) -> Plan:
    """For choosing one entry's values on one draw, outside any comparison."""
    workers = costs.count_workers([entry], costs.Sizes([study], [draw]))
    return Plan(
        options, (), [entry], [study], registry.files, [0], (), (), workers, [_count_folds(study, draw)]
    )


def _count_folds(study: DatasetPlan, draw: SplitPlan) -> Counter[str]:
    ways: Counter[str] = Counter()
    for trial in draw.trials:
        if not (folds := list_folds(study, draw, trial)):
            raise BadInput(f"{study.label}: {explain_no_folds(draw.data, trial)}")
        ways.update(fold.way for fold in folds)
    return ways


def _tell(notes: Sequence[str], warnings: Sequence[str]) -> None:
    for note in notes:
        say(note)
    for warning in warnings:
        warn(warning)
