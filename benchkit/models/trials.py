"""The one trial that holds all the rows, in the scenario that suits the method and what was given."""

from dataclasses import dataclass, replace

import numpy as np

from benchkit._utils.notices import count_noun, describe_error
from benchkit.planning.data import Provider
from benchkit.planning.digests import make_digester
from benchkit.planning.entry import Entry
from benchkit.planning.options import Options
from benchkit.planning.study import DatasetPlan, Setting, SplitPlan, make_study, resolve_setting
from benchkit.planning.trials import Trials
from benchkit.protocols import BadInput, Data, Pool, Selection, Trial
from benchkit.registry import scope
from benchkit.registry.info import ANYWHERE, CLASSES
from benchkit.registry.registry import Registry


@dataclass(frozen=True, eq=False)
class Final:
    setting: Setting
    study: DatasetPlan  # its data is the whole pool
    trial: Trial

    @property
    def draw(self) -> SplitPlan:
        study = self.study
        digest = make_digester(study.data, study.data_hash, generated=False)
        return SplitPlan(study.split, study.data, study.data_hash, Trials(lambda: iter([self.trial])), digest)


def list_settings(entry: Entry, options: Options, registry: Registry) -> list[Setting]:
    """The scenario that was asked for, else the method's own and then any other that it may run in."""
    if options.scenario:
        return [resolve_setting(options.scenario, registry)]
    names = [found.name for name in entry.homes if (found := registry.scenarios.get(name))]
    if ANYWHERE in entry.homes or CLASSES in entry.homes:
        # First those that train on all rows in a comparison too.
        others = [found for found in registry.scenarios.entries() if found.info.final_trial]
        names += [found.name for found in sorted(others, key=lambda found: "all" not in found.info.shots)]
    if not names:
        raise BadInput(f"{entry.label} runs in no installed scenario. Load its scenario with --plugin.")
    return [resolve_setting(name, registry) for name in dict.fromkeys(names)]


def choose_final(
    entry: Entry,
    settings: list[Setting],
    provider: Provider,
    data: Data,
    pool: Pool,
    options: Options,
    registry: Registry,
) -> Final:
    provider = replace(provider, info=replace(provider.info, load=lambda: data, survey=None), classes=())
    pool = replace(pool, pretrains=entry.info.pretrain is not None)
    found, reasons = [], dict[str, str]()
    for setting in settings:
        try:
            study = make_study(provider, setting, options, registry)
            final = Final(setting, study, _make_trial(study, pool))
            plain = [CLASSES] * scope.has_plain_classes([final.trial])
            if not scope.belongs(entry.homes, [*setting.kin, *plain]):
                raise BadInput(f"it does not run in {setting.kin[0]} on such rows. Leave out --scenario.")
        except BadInput as error:
            if setting.kin[0] in entry.homes or not reasons:
                reasons.setdefault(str(error), setting.kin[0])
            continue
        if not any(_rank(entry, final, pool)):
            return final
        found.append(final)
    if found:
        return min(found, key=lambda final: _rank(entry, final, pool))
    lines = [f"In {name}, {reason}" for reason, name in reasons.items()]
    raise BadInput(
        f"{entry.label} cannot be fitted on these rows." + " \n"[len(lines) > 1].join(["", *lines])
    )


def _rank(entry: Entry, final: Final, pool: Pool) -> tuple[bool, bool, bool]:
    """Whether it is away from the method's home, leaves the source unused, or has stages unasked for."""
    trial, is_named = final.trial, any(name in entry.homes for name in final.setting.kin if name != CLASSES)
    has_home = any(name not in (ANYWHERE, CLASSES) for name in entry.homes)
    return (
        has_home and not is_named,
        trial.source is not None and not pool.pretrains,
        bool(trial.stages) and not (is_named and pool.source is not None),
    )


def _make_trial(study: DatasetPlan, pool: Pool) -> Trial:
    data = study.data
    if study.info.final_trial:
        try:
            return study.info.final_trial(data, pool, study.split)
        except BadInput:
            raise
        except Exception as error:
            raise BadInput(f"final_trial failed: {describe_error(error)}") from error
    if data.task is not None or pool.unlabelled is not None:
        raise BadInput("there is no way to use tasks or unlabelled rows. Give the scenario a final_trial.")
    if pool.pretrains and pool.source is None:
        raise BadInput("it starts from a source. Give --source with the rows to pretrain on.")
    train, test = (Selection(rows, data.y[rows]) for rows in (pool.rows, pool.rows[:0]))
    source = None if pool.source is None else Selection(pool.source, data.y[pool.source])
    return Trial("all", "all", train, test, source)


def describe_trial(trial: Trial) -> str:
    """What was learnt from."""
    train, more = trial.train, []
    rows = count_noun(len(train.rows), "row")
    if train.is_target is not None:
        target = int(train.is_target.sum())
        rows = count_noun(len(train.rows) - target, "source row")
        more += [count_noun(target, "labelled target row")] * bool(target)
    if trial.unlabelled is not None and len(trial.unlabelled):
        more.append(count_noun(len(trial.unlabelled), "unlabelled row"))
    kinds = count_noun(len(np.unique(train.y)), "class")
    if train.task is not None:
        kinds = count_noun(len(np.unique(train.task)), "task")
    text = f"{' and '.join([rows, *more])}, of {kinds}" if more else f"{rows} of {kinds}"
    if len(trial.stages) > 1:
        text += f", in {len(trial.stages)} stages"
    if trial.source is not None:
        text += f", after {count_noun(len(np.unique(trial.source.rows)), 'source row')}"
    return text
