"""A method as it goes to a worker, and its part of the cache's key: all but what it imports."""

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
from benchkit.registry.files import PluginFile
from benchkit.registry.info import MethodInfo
from benchkit.running.inventory import digest_file, digest_text, locate


@dataclass(frozen=True)
class Packed:
    pickled: bytes
    modules: set[str]  # that its pickle names
    key: str
    inputs: dict[Path, int]  # the files that it declares, and when they last changed

    def has_same_inputs(self) -> bool:
        return all(path.exists() and path.stat().st_ctime_ns == time for path, time in self.inputs.items())


def _imports_of_code(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"}
    return names.union(*(_imports_of_code(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def pack_method(method: Any, files: Sequence[PluginFile], in_process: bool) -> Packed:
    survey = _Survey(stream := io.BytesIO())
    survey.dump(method)
    # A worker cannot import a module that was made on the fly, so its classes travel by value.
    adrift = [
        sys.modules[name]
        for name in survey.modules
        - {"__main__", *(file.module_name for file in files)}
        - cloudpickle.list_registry_pickle_by_value()
        if name in sys.modules and locate(name.partition(".")[0], sys.path) is None
    ]
    for module in adrift:
        cloudpickle.register_pickle_by_value(module)
    try:
        if adrift:
            survey = _Survey(stream := io.BytesIO())
            survey.dump(method)
        pickled = cloudpickle.dumps(method)
    finally:
        for module in adrift:
            cloudpickle.unregister_pickle_by_value(module)
    names, paths = _list_inputs(MethodInfo.of(method))
    inputs = {path: path.stat().st_ctime_ns for path in paths}
    # No worker imports these two, which say what a key and an entry mean.
    ours = [digest_file(Path(__file__).with_name(name)) for name in ("jobs.py", "cache.py")]
    declared = [(str(path), digest_file(path)) for path in paths]
    key = digest_text((hashlib.sha256(stream.getvalue()).digest(), in_process, ours, names, declared))
    return Packed(pickled, survey.modules, key, inputs)


def _list_inputs(info: MethodInfo) -> tuple[list[str], list[Path]]:
    """What a method declares, with variables filled in, and the files that it stands for."""
    names: list[str] = []
    paths: list[Path] = []
    for entry in (
        [info.cache_inputs] if isinstance(info.cache_inputs, str | os.PathLike) else info.cache_inputs
    ):
        names.append(name := os.path.expanduser(os.path.expandvars(entry)))
        if not os.path.exists(name) and not re.fullmatch(r"\$\w+", str(entry)):
            warn(f"{info.name} lists {name} in cache_inputs, and there is no such file or folder.")
        inside = (
            Path(folder, file) for folder, _, files in os.walk(name, followlinks=True) for file in files
        )
        paths += filter(os.path.isfile, [Path(name), *sorted(inside)])
    return names, paths


class _Survey(cloudpickle.Pickler):
    """Pickles to learn which modules an object needs, in bytes that are the same in the next process."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.modules: set[str] = set()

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
