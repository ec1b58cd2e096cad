"""Pickling a method for the workers, and its part of the cache key: all but what it imports."""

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
from benchkit.registry.discovery import PluginFile
from benchkit.registry.info import MethodInfo
from benchkit.running.dependencies import digest_file, digest_text, locate


@dataclass(frozen=True)
class Packed:
    """A pickled method and its cache key."""

    pickled: bytes
    modules: set[str]  # that its pickle names
    key: str
    inputs: dict[Path, int]  # the files that it declares, and when they last changed

    def has_same_inputs(self) -> bool:
        """Tell whether the declared files are still as they were when the key was made."""
        return all(path.exists() and path.stat().st_ctime_ns == time for path, time in self.inputs.items())


def _imports_of_code(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"}
    return names.union(*(_imports_of_code(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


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
    inputs = {path: path.stat().st_ctime_ns for path in paths}
    # These two define what a key and an entry mean, and no worker imports them.
    formats = [Path(__file__).with_name(name).read_bytes() for name in ("jobs.py", "cache.py")]
    declared = [(str(path), digest_file(path)) for path in paths]
    key = digest_text((scan.digest, in_process, formats, names, declared))
    return Packed(pickled, scan.modules, key, inputs)


def _list_inputs(info: MethodInfo) -> tuple[list[str], list[Path]]:
    """Return a method's `cache_inputs` with the variables filled in, and the files that they stand for."""
    names: list[str] = []
    paths: list[Path] = []
    declared = info.cache_inputs
    for entry in [declared] if isinstance(declared, str | os.PathLike) else declared:
        names.append(name := os.path.expanduser(os.path.expandvars(entry)))
        if not os.path.exists(name) and not re.fullmatch(r"\$\w+", str(entry)):
            warn(f"{info.name} lists {name} in cache_inputs, and there is no such file or folder.")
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
        self.dump(value)
        self.digest = hashlib.sha256(stream.getvalue()).digest()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType):
            self.modules.add(value.__module__ or "builtins")
        reduced = super().reducer_override(value)
        if isinstance(reduced, tuple) and isinstance(value, FunctionType):
            self.modules |= _imports_of_code(value.__code__)
        if isinstance(reduced, tuple) and isinstance(value, type):
            # A class that travels by value gets a random id, which says nothing of its code.
            arguments = [
                None if isinstance(item, str) and re.fullmatch("[0-9a-f]{32}", item) else item
                for item in reduced[1]
            ]
            return (reduced[0], tuple(arguments), *reduced[2:])
        return reduced
