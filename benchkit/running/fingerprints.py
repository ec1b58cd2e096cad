"""Pickling a method for the workers, its part of the cache key, and the digest of its code."""

import dis
import hashlib
import io
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from benchkit._utils.notices import warn
from benchkit.fitting.classifiers.adapter import EstimatorMethod
from benchkit.registry.discovery import PluginFile
from benchkit.registry.info import MethodInfo
from benchkit.running.code_versions import find_version, list_user_modules
from benchkit.running.dependencies import digest_file, digest_text, locate
from benchkit.running.module_state import describe_value


@dataclass(frozen=True)
class Packed:
    """A pickled method and its cache key, which covers all but what it imports and reads."""

    pickled: bytes
    modules: set[str]  # that its pickle names
    key: str
    inputs: dict[Path, int | None]  # the files that it declares, and when each last changed, if it exists

    def is_cacheable(self) -> bool:
        """Tell whether the declared files all exist, and are still as they were when the key was made."""
        return all(time is not None and _get_change_time(path) == time for path, time in self.inputs.items())


def _get_change_time(path: Path) -> int | None:
    return path.stat().st_ctime_ns if path.exists() else None


def _list_operands(code: CodeType, operation: str) -> set[str]:
    """List the names that a function, or any inside it, imports or loads."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == operation}
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names.union(*(_list_operands(constant, operation) for constant in inner))


def pack_method(method: Any, files: Sequence[PluginFile], in_process: bool) -> Packed:
    """Pickle a method, and compute its key from its parameters, its code and its `cache_inputs`."""
    scan = _StablePickler(method)
    # A worker cannot import a module that was made on the fly, so its classes travel by value.
    unimportable = [
        sys.modules[name]
        for name in scan.modules
        - {"__main__", *(file.module_name for file in files)}
        - cloudpickle.list_registry_pickle_by_value()
        if name in sys.modules and locate(name.partition(".")[0], sys.path) is None
    ]
    for module in unimportable:
        cloudpickle.register_pickle_by_value(module)
    try:
        if unimportable:
            scan = _StablePickler(method)
        pickled = cloudpickle.dumps(method)
    finally:
        for module in unimportable:
            cloudpickle.unregister_pickle_by_value(module)
    names, paths = _list_inputs(MethodInfo.of(method))
    inputs = {path: _get_change_time(path) for path in paths}
    # These two define what a key and an entry mean, and no worker imports them.
    formats = [Path(__file__).with_name(name).read_bytes() for name in ("jobs.py", "cache.py")]
    declared = [(str(path), digest_file(path)) for path in paths]
    key = digest_text((scan.digest, in_process, formats, names, declared))
    return Packed(pickled, scan.modules, key, inputs)


def digest_code(method: Any, files: Sequence[PluginFile]) -> str:
    """Identify the version of a method's code, whatever its parameters, its folder and its machine.

    That is its class's package or plugin file, what a script or notebook defined for it, and the user's own
    modules that these import. The libraries that it calls are no part of it.
    """
    scan = _StablePickler(method)
    owner = method.estimator if isinstance(method, EstimatorMethod) else method
    names = {type(owner).__module__.partition(".")[0], *list_user_modules(scan.modules, files)}
    plugins = {file.module_name: file.sha256 for file in files}
    versions = [plugins.get(name) or find_version(name) for name in names - {"__main__"}]
    definitions = [digest_text(_describe_definition(value)) for value in scan.definitions]
    return digest_text(sorted(filter(None, {*versions, *definitions})))


def _describe_definition(value: type | FunctionType) -> object:
    """Describe a class, or a function with the globals that it uses, without its file or line numbers."""
    used = {}
    if isinstance(value, FunctionType):
        names = _list_operands(value.__code__, "LOAD_GLOBAL")
        used = {name: value.__globals__.get(name) for name in sorted(names)}
    return describe_value([value, used], value.__module__)


def _list_inputs(info: MethodInfo) -> tuple[list[str], list[Path]]:
    """Return a method's `cache_inputs` with the variables filled in, and the files that they stand for."""
    names: list[str] = []
    paths: list[Path] = []
    declared = info.cache_inputs
    for entry in [declared] if isinstance(declared, str | os.PathLike) else declared:
        names.append(name := os.path.expanduser(os.path.expandvars(entry)))
        if not os.path.exists(name) and not re.fullmatch(r"\$(\w+|\{\w+\})", str(entry)):
            # The name may be misspelt, and then a change of the real file would go unseen.
            warn(f"{info.name} lists {name} in cache_inputs, which does not exist, so it is not cached.")
            paths.append(Path(name))
        inside = (
            Path(folder, file) for folder, _, files in os.walk(name, followlinks=True) for file in files
        )
        paths += filter(os.path.isfile, [Path(name), *sorted(inside)])
    return names, paths


class _StablePickler(cloudpickle.Pickler):
    """Finds the modules that an object needs, and a digest of it that is the same in the next process."""

    def __init__(self, value: object) -> None:
        super().__init__(stream := io.BytesIO())
        self.modules: set[str] = set()
        self.definitions: list[type | FunctionType] = []  # those that travel by value
        self.dump(value)
        self.digest = hashlib.sha256(stream.getvalue()).digest()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType):
            self.modules.add(value.__module__ or "builtins")
        reduced = super().reducer_override(value)
        if isinstance(reduced, tuple) and isinstance(value, type | FunctionType):
            self.definitions.append(value)
        if isinstance(reduced, tuple) and isinstance(value, FunctionType):
            self.modules |= _list_operands(value.__code__, "IMPORT_NAME")
        if isinstance(reduced, tuple) and isinstance(value, type):
            # A class that travels by value gets a random id, which says nothing of its code.
            arguments = [
                None if isinstance(item, str) and re.fullmatch("[0-9a-f]{32}", item) else item
                for item in reduced[1]
            ]
            return (reduced[0], tuple(arguments), *reduced[2:])
        return reduced
