"""Finding the plugins, surviving the broken ones, and looking them up by name and by scenario."""

import functools
import hashlib
import importlib.util
import linecache
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Generic, TypeVar

import pluggy

from benchkit._utils.notices import describe_error, join_words, locate_error, say, suggest_name
from benchkit.protocols import BadInput, Experiment, Trial
from benchkit.protocols.hooks import Hooks
from benchkit.registry.info import (
    ADAPTATION,
    ANYWHERE,
    CLASSES,
    BackboneInfo,
    DatasetInfo,
    ExperimentInfo,
    MethodInfo,
    MetricInfo,
    PluginInfo,
    ScenarioInfo,
)

DISTRIBUTION = "benchkit-transfer"
_BUILT_IN_PREFIX = "benchkit:"  # before a name, it selects the built-in plugin, whoever else has that name
Info = TypeVar("Info", bound=PluginInfo)


@dataclass(frozen=True)
class PluginFile:
    """A plugin that is a file. Its text is read once, so that every worker runs the same code."""

    path: Path
    source: bytes

    @classmethod
    def read(cls, path: Path) -> "PluginFile":
        try:
            return cls(path.expanduser().absolute(), path.expanduser().read_bytes())
        except OSError as error:
            raise BadInput(
                f"Cannot read the plugin {path}: {error.strerror}. Give --plugin the path of a Python file."
            ) from error

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    @property
    def module_name(self) -> str:
        # Named by content: it hides no other module, and an edited file is loaded afresh in a notebook.
        stem = re.sub(r"\W", "_", self.path.stem)
        return f"benchkit_file_{stem}_{self.sha256[:16]}"

    def load(self) -> ModuleType:
        """Run the file as a module, unless this very text has been run already."""
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # for helper modules beside the file
        if module := sys.modules.get(self.module_name):
            self._keep_source(str(module.__file__))  # another version of the file may have been loaded since
            return module
        importlib.invalidate_caches()
        module = sys.modules[self.module_name] = ModuleType(self.module_name)
        module.__file__ = name = str(self.path)
        try:
            self._keep_source(name)
            exec(compile(self.source, name, "exec", dont_inherit=True), module.__dict__)
        except BaseException:
            del sys.modules[self.module_name]
            raise
        return module

    def _keep_source(self, name: str) -> None:
        """Give `inspect` and tracebacks the text that was run, also on other machines."""
        lines = importlib.util.decode_source(self.source).splitlines(keepends=True)
        linecache.cache[name] = (len(self.source), None, lines, name)


@dataclass(frozen=True)
class Plugin(Generic[Info]):
    """One registered method, data set, metric, scenario or experiment."""

    name: str  # with the built-in prefix, if a third party has the plain name
    value: Any  # a class, or an Experiment
    info: Info
    package: str

    @property
    def built_in(self) -> bool:
        return self.package == DISTRIBUTION


class Catalog(Generic[Info]):
    """The plugins of one kind. A third party's keeps its name when a built-in one has the same."""

    def __init__(self, info: type[Info], hook: str, command: str = "list", hint: str = "") -> None:
        self.info, self.hook, self._command, self._hint = info, hook, command, hint
        self.may_be_incomplete = False  # some plugin did not load
        self._built_in: dict[str, Plugin[Info]] = {}  # by lower-case name and alias
        self._third_party: dict[str, Plugin[Info]] = {}
        self._reported_clashes: set[str] = set()

    def entries(self) -> list[Plugin[Info]]:
        """Return every plugin, the built-in ones first."""
        plugins = [*map(self._qualify, self._built_in.values()), *self._third_party.values()]
        return list({plugin.name: plugin for plugin in plugins}.values())

    def get(self, name: str, built_in_first: bool = False) -> Plugin[Info] | None:
        """Look up a name or an alias. Set `built_in_first` for a name that a built-in plugin wrote."""
        key = name.lower()
        built_in = self._built_in.get(key.removeprefix(_BUILT_IN_PREFIX))
        if built_in is None or (key in self._third_party and not built_in_first):
            return self._third_party.get(key)
        return self._qualify(built_in)

    def find(self, name: str, built_in_first: bool = False) -> Plugin[Info]:
        """Look up a name as `get` does, but reject an unknown one, and report a clash once."""
        if plugin := self.get(name, built_in_first):
            key = name.lower()
            if not plugin.built_in and key in self._built_in and key not in self._reported_clashes:
                self._reported_clashes.add(key)
                say(
                    f"The {self.info.kind} '{name}' is {plugin.package}'s. For the built-in one, "
                    f"write {_BUILT_IN_PREFIX}{key}."
                )
            return plugin
        hint = suggest_name(name, self._built_in | self._third_party) or self._hint
        if self.info is DatasetInfo and "," in name:
            hint = " For several, repeat --dataset."
        if self.may_be_incomplete:
            hint += " It may belong to a plugin that did not load."
        raise BadInput(
            f"There is no {self.info.kind} called '{name}'.{hint} `benchkit {self._command}` shows them all."
        )

    def add(self, value: Any, package: str) -> str | None:
        """Register what a hook returned. Return the error, if there is one."""
        if self.info is ExperimentInfo:
            if not isinstance(value, Experiment):
                return f"{value!r} is not a benchkit.Experiment"
        elif not isinstance(value, type):
            return f"{self.hook} returned {value!r}; return the class itself"
        elif error := self.info.find_defect(value):
            return error
        plugin = Plugin(value.name, value, self.info.of(value), package)
        by_name = self._built_in if plugin.built_in else self._third_party
        for name in (plugin.name, *plugin.info.aliases):
            if self.info is MethodInfo and name.lower() == "all":
                return "the method name 'all' is reserved; rename it"
            holder = by_name.setdefault(name.lower(), plugin)
            if holder.value is not value:
                return (
                    f"the {self.info.kind} name '{name}' is taken by {holder.package}, "
                    "which keeps it; rename it"
                )
        return None

    def prefer_built_ins(self) -> None:
        """Give each name that clashes back to the built-in plugin."""
        for name in self._built_in:
            self._third_party.pop(name, None)

    def _qualify(self, plugin: Plugin[Info]) -> Plugin[Info]:
        is_shadowed = plugin.name.lower() in self._third_party
        return replace(plugin, name=_BUILT_IN_PREFIX + plugin.name) if is_shadowed else plugin


class Registry:
    """The plugins of all installed packages and of the given files."""

    latest: ClassVar["Registry | None"] = None  # the running command's, for data sets that look up a backbone

    def __init__(self, files: Iterable[PluginFile] = ()) -> None:
        from importlib import metadata  # slow to import, and workers need only PluginFile

        hint = " Load your own with --plugin FILE.py, or name a classifier in full, as in sklearn.svm.SVC."
        self.methods = Catalog(MethodInfo, "benchkit_methods", hint=hint)
        self.datasets = Catalog(DatasetInfo, "benchkit_datasets")
        self.backbones = Catalog(BackboneInfo, "benchkit_backbones", command="list backbones")
        self.metrics = Catalog(MetricInfo, "benchkit_metrics")
        self.scenarios = Catalog(ScenarioInfo, "benchkit_scenarios")
        self.experiments = Catalog(ExperimentInfo, "benchkit_experiments", command="reproduce")
        self.catalogs: list[Catalog] = [value for value in vars(self).values() if isinstance(value, Catalog)]
        self.problems: list[str] = []
        self.files: list[PluginFile] = []
        points = [(point.dist.name, point) for point in metadata.entry_points(group="benchkit") if point.dist]
        for package, point in sorted(points, key=lambda pair: pair[0]):
            self._add_plugin(point.load, package, f"{package} ({point.value})")
        for file in dict.fromkeys(files):
            if self._add_plugin(file.load, file.path.name, file.path.name):
                self.files.append(file)
        for catalog in self.catalogs:
            catalog.may_be_incomplete = bool(self.problems)
        Registry.latest = self

    def prefer_built_ins(self) -> None:
        """Give each name that clashes back to the built-in plugin, as a built-in experiment means it."""
        for catalog in self.catalogs:
            catalog.prefer_built_ins()

    def resolve_scenarios(self, names: Iterable[str], built_in: bool) -> list[str]:
        """Return the registered names of the scenarios that a plugin, built in or not, means by `names`."""
        return [plugin.name if (plugin := self.scenarios.get(name, built_in)) else name for name in names]

    def list_compatible(self, name: str, scenario: ScenarioInfo, built_in: bool) -> list[str]:
        """Return a scenario and all that it is `like`, nearest first. Their methods and metrics run in it."""
        compatible = [name]
        pending = self.resolve_scenarios(scenario.like, built_in)
        while pending:
            if (other := pending.pop(0)) not in compatible:
                compatible.append(other)
                if plugin := self.scenarios.get(other):
                    pending += self.resolve_scenarios(plugin.info.like, plugin.built_in)
        return compatible

    def list_method_scenarios(self, method: MethodInfo, built_in: bool) -> list[str]:
        """Return the scenarios in which a method runs.

        A method that learns from the training rows alone needs nothing but plain classes, so it gets CLASSES.
        """
        names = self.resolve_scenarios(method.scenarios, built_in)
        if ADAPTATION in names:
            names.remove(ADAPTATION)
            names += [plugin.name for plugin in self.scenarios.entries() if ADAPTATION in plugin.info.like]
        scenarios = filter(None, map(self.scenarios.get, names))
        if method.pretrain is None and any(CLASSES in scenario.info.like for scenario in scenarios):
            names.append(CLASSES)
        return names

    def list_methods(self, compatible: Sequence[str]) -> list[Plugin[MethodInfo]]:
        """Return the methods that "all" stands for in a scenario, its reference first."""
        methods = [
            method
            for method in self.methods.entries()
            if runs_in(self.list_method_scenarios(method.info, method.built_in), compatible)
            and runs_in(self.resolve_scenarios(method.info.listed_in, method.built_in), compatible)
        ]
        methods.sort(key=lambda method: [name not in method.info.reference_for for name in compatible])
        return methods

    def _add_plugin(self, load: Callable[[], object], package: str, title: str) -> bool:
        """Register what a module's hooks return, and note its errors. Return whether it could be imported."""
        manager = pluggy.PluginManager("benchkit")  # one each, so that no error reaches another plugin
        manager.add_hookspecs(Hooks)
        try:
            module = load()
            manager.register(module)
        except (Exception, SystemExit) as error:
            self.problems.append(f"The plugin {title} did not load: {locate_error(error)}")
            return False
        errors = _find_hook_errors(manager, module, [catalog.hook for catalog in self.catalogs])
        for catalog in self.catalogs:
            try:
                for values in vars(manager.hook)[catalog.hook]():
                    if not isinstance(values, list | tuple):
                        raise TypeError(f"it must return a list, not {values!r}")
                    errors += [message for value in values if (message := catalog.add(value, package))]
            except (Exception, SystemExit) as error:
                errors.append(f"its hook {catalog.hook} failed with {describe_error(error)}")
        self.problems += [f"In the plugin {title}, {message}." for message in errors]
        return True


@functools.cache
def list_built_in_packages() -> frozenset[str]:
    """Return the import names of the harness and of the plugin packages that come with it."""
    from importlib import metadata

    points = metadata.distribution(DISTRIBUTION).entry_points
    return frozenset(point.module.partition(".")[0] for point in points)


def find_backbone(source: str) -> type:
    """Find the plugin that a data set's `backbone=` means, among those of the running command.

    Parameters
    ----------
    source : str
        A plugin's name, or what a plugin `accepts`. Others are asked before the built-in one.

    Returns
    -------
    type
        A class like `Backbone`.
    """
    backbones = (Registry.latest or Registry()).backbones
    accepting = (plugin for plugin in reversed(backbones.entries()) if plugin.info.accepts(source))
    return (backbones.get(source) or next(accepting, None) or backbones.find(source)).value


def _find_hook_errors(manager: pluggy.PluginManager, module: object, hooks: list[str]) -> list[str]:
    marked = {caller.name for caller in manager.get_hookcallers(module) or ()}
    errors = [
        f"there is no hook called {name}.{suggest_name(name, hooks)} The hooks are {join_words(hooks)}"
        for name in sorted(marked.difference(hooks))
    ]
    errors += [
        f"{name} lacks @benchkit.hookimpl" for name in hooks if name not in marked and name in dir(module)
    ]
    if not marked and not errors:
        errors.append("there is no hook; add a function such as benchkit_methods with @benchkit.hookimpl")
    return errors


def runs_in(scenarios: Sequence[str], compatible: Iterable[str]) -> bool:
    """Return whether a plugin that declares `scenarios` runs in a scenario with these compatible ones."""
    return ANYWHERE in scenarios or any(name in scenarios for name in compatible)


def has_plain_classes(trials: Iterable[Trial]) -> bool:
    """Return whether no row has a task or a weight, which makes the trials compatible with CLASSES."""
    parts = (part for trial in trials for part in (trial.train, trial.test, trial.source) if part)
    return all(part.task is None and part.weight is None for part in parts)
