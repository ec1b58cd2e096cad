"""Finds the plugins, survives the broken ones, and looks things up by name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any, Generic, TypeVar

import pluggy

from benchkit._utils.notices import describe_error, join_words, locate_error, say, suggest_name
from benchkit.protocols import BadInput, Experiment
from benchkit.protocols.hooks import Hooks
from benchkit.registry.files import PluginFile
from benchkit.registry.info import (
    DatasetInfo,
    ExperimentInfo,
    MethodInfo,
    MetricInfo,
    PluginInfo,
    ScenarioInfo,
)

DISTRIBUTION = "benchkit-transfer"
OURS = "benchkit:"  # before a name: the built-in one, whoever else has taken the name
Info = TypeVar("Info", bound=PluginInfo)


@dataclass(frozen=True)
class Plugin(Generic[Info]):
    name: str  # the one that finds it
    value: Any  # a class, or an Experiment
    info: Info
    package: str

    @property
    def built_in(self) -> bool:
        return self.package == DISTRIBUTION


class Shelf(Generic[Info]):
    """The plugins of one kind."""

    def __init__(self, info: type[Info], hook: str, command: str = "list", hint: str = "") -> None:
        self.info, self.hook, self._command, self._hint = info, hook, command, hint
        self.may_lack = False  # a plugin did not load
        self._ours: dict[str, Plugin[Info]] = {}  # by lower-case name and alias
        self._theirs: dict[str, Plugin[Info]] = {}
        self._noted: set[str] = set()
        self._understudies: dict[
            str, Plugin[Info]
        ] = {}  # by a built-in alias that is another built-in's name
        self._stepped_in: dict[str, Plugin[Info]] = {}

    def entries(self) -> list[Plugin[Info]]:
        """The built-in ones first."""
        found = [*map(self._qualify, self._ours.values()), *self._theirs.values()]
        return list({entry.name: entry for entry in found}.values())

    def get(self, name: str, ours_first: bool = False) -> Plugin[Info] | None:
        """A user's plugin keeps its name, but a name that a built-in plugin uses means the built-in one."""
        key = name.lower()
        bare = key.removeprefix(OURS)
        ours = self._stepped_in.get(bare) or self._ours.get(bare)
        if ours is None or (key in self._theirs and not ours_first):
            return self._theirs.get(key)
        return self._qualify(ours)

    def find(self, name: str, ours_first: bool = False) -> Plugin[Info]:
        if entry := self.get(name, ours_first):
            key = name.lower()
            if not entry.built_in and key in self._ours and key not in self._noted:
                self._noted.add(key)
                say(
                    f"The {self.info.kind} '{name}' is {entry.package}'s. For the built-in one, "
                    f"write {OURS}{key}."
                )
            return entry
        hint = suggest_name(name, self._ours | self._theirs) or self._hint
        if self.info is DatasetInfo and "," in name:
            hint = " For several, repeat --dataset."
        broken = " It may belong to a plugin that did not load." if self.may_lack else ""
        raise BadInput(
            f"There is no {self.info.kind} called '{name}'.{hint}{broken} "
            f"`benchkit {self._command}` shows them all."
        )

    def add(self, value: Any, package: str) -> str | None:
        """Returns the fault, if there is one."""
        if self.info is ExperimentInfo:
            if not isinstance(value, Experiment):
                return f"{value!r} is not a benchkit.Experiment"
        elif not isinstance(value, type):
            return f"{self.hook} returned {value!r}; return the class itself"
        elif fault := self.info.find_defect(value):
            return fault
        entry = Plugin(value.name, value, self.info.of(value), package)
        for name in (entry.name, *entry.info.aliases):
            if self.info is MethodInfo and name.lower() == "all":
                return "the method name 'all' is reserved; rename it"
            holder = (self._ours if entry.built_in else self._theirs).setdefault(name.lower(), entry)
            if holder.value is value:
                continue
            named, other = sorted((holder, entry), key=lambda one: one.name.lower() != name.lower())
            if entry.built_in and named.name.lower() == name.lower() != other.name.lower():
                self._ours[name.lower()], self._understudies[name.lower()] = named, other
            else:
                return (
                    f"the {self.info.kind} name '{name}' is taken by {holder.package}, "
                    "which keeps it; rename it"
                )
        return None

    def settle_aliases(self, serves: Callable[[Plugin[Info]], bool]) -> bool:
        """An alias answers where the built-in of that name does not serve. Returns whether that is news."""
        before = self._stepped_in
        self._stepped_in = {
            key: one for key, one in self._understudies.items() if not serves(self._ours[key])
        }
        return before.keys() != self._stepped_in.keys()

    def prefer_ours(self) -> None:
        self._theirs = {name: entry for name, entry in self._theirs.items() if name not in self._ours}

    def _qualify(self, ours: Plugin[Info]) -> Plugin[Info]:
        return replace(ours, name=OURS + ours.name) if ours.name.lower() in self._theirs else ours


class Registry:
    def __init__(self, files: Iterable[PluginFile] = ()) -> None:
        hint = " Load your own with --plugin FILE.py, or name a classifier in full, as in sklearn.svm.SVC."
        self.methods = Shelf(MethodInfo, "benchkit_methods", hint=hint)
        self.datasets = Shelf(DatasetInfo, "benchkit_datasets")
        self.metrics = Shelf(MetricInfo, "benchkit_metrics")
        self.scenarios = Shelf(ScenarioInfo, "benchkit_scenarios")
        self.experiments = Shelf(ExperimentInfo, "benchkit_experiments", command="reproduce")
        self.shelves: list[Shelf] = [
            self.methods,
            self.datasets,
            self.metrics,
            self.scenarios,
            self.experiments,
        ]
        self.problems: list[str] = []
        self.files: list[PluginFile] = []
        points = [(point.dist.name, point) for point in metadata.entry_points(group="benchkit") if point.dist]
        for package, point in sorted(points, key=lambda pair: pair[0]):
            self._add_plugin(point.load, package, f"{package} ({point.value})")
        for file in dict.fromkeys(files):
            if self._add_plugin(file.load, file.path.name, file.path.name):
                self.files.append(file)
        for shelf in self.shelves:
            shelf.may_lack = bool(self.problems)

    def _add_plugin(self, load: Callable[[], object], package: str, title: str) -> bool:
        manager = pluggy.PluginManager("benchkit")  # one each, so that no fault reaches another plugin
        manager.add_hookspecs(Hooks)
        try:
            plugin = load()
            manager.register(plugin)
        except (Exception, SystemExit) as error:
            self.problems.append(f"The plugin {title} did not load: {locate_error(error)}")
            return False
        faults = _find_hook_faults(manager, plugin, [shelf.hook for shelf in self.shelves])
        for shelf in self.shelves:
            try:
                for values in vars(manager.hook)[shelf.hook]():
                    if not isinstance(values, list | tuple):
                        raise TypeError(f"it must return a list, not {values!r}")
                    faults += [fault for value in values if (fault := shelf.add(value, package))]
            except (Exception, SystemExit) as error:
                faults.append(f"its hook {shelf.hook} failed with {describe_error(error)}")
        self.problems += [f"In the plugin {title}, {fault}." for fault in faults]
        return True


def _find_hook_faults(manager: pluggy.PluginManager, plugin: object, hooks: list[str]) -> list[str]:
    marked = {caller.name for caller in manager.get_hookcallers(plugin) or ()}
    faults = [
        f"there is no hook called {name}.{suggest_name(name, hooks)} The hooks are {join_words(hooks)}"
        for name in sorted(marked.difference(hooks))
    ]
    faults += [
        f"{name} lacks @benchkit.hookimpl" for name in hooks if name not in marked and name in dir(plugin)
    ]
    if not marked and not faults:
        faults.append("there is no hook; add a function such as benchkit_methods with @benchkit.hookimpl")
    return faults
