"""Which plugins belong in which scenario. Names are contracts, and `like` passes them on."""

from collections.abc import Iterable, Sequence

from benchkit.protocols import Trial
from benchkit.registry.info import ANYWHERE, CLASSES, MethodInfo, ScenarioInfo
from benchkit.registry.registry import Registry


def resolve_names(names: Iterable[str], built_in: bool, registry: Registry) -> list[str]:
    """The scenarios that a plugin means by these names."""
    return [entry.name if (entry := registry.scenarios.get(name, built_in)) else name for name in names]


def list_kin(name: str, info: ScenarioInfo, built_in: bool, registry: Registry) -> list[str]:
    """A scenario and all that it is like, nearest first."""
    kin = [name]
    pending = resolve_names(info.like, built_in, registry)
    while pending:
        if (other := pending.pop(0)) not in kin:
            kin.append(other)
            if entry := registry.scenarios.get(other):
                pending += resolve_names(entry.info.like, entry.built_in, registry)
    return kin


def list_homes(method: MethodInfo, built_in: bool, registry: Registry) -> list[str]:
    """Where a method runs. If it learns from the training rows alone, plain classes are all that it needs."""
    homes = resolve_names(method.scenarios, built_in, registry)
    entries = filter(None, map(registry.scenarios.get, homes))
    is_plain = method.pretrain is None and any(CLASSES in entry.info.like for entry in entries)
    return [*homes, CLASSES] if is_plain else homes


def has_plain_classes(trials: Iterable[Trial]) -> bool:
    parts = (part for trial in trials for part in (trial.train, trial.test, trial.source) if part)
    return all(part.task is None and part.weight is None for part in parts)


def belongs(homes: Sequence[str], kin: Iterable[str]) -> bool:
    return ANYWHERE in homes or any(name in homes for name in kin)
