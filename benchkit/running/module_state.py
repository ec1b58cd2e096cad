"""Dependencies of fits in the user's process, whose modules in memory may differ from their files."""

import functools
import gc
import hashlib
import os
import re
import sys
import time
from collections.abc import Container
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from benchkit._utils.notices import warn
from benchkit.registry.discovery import list_built_in_packages
from benchkit.running.dependencies import (
    ALL_METHODS,
    UNUSED_BY_FITS,
    DependencyTracker,
    digest_file,
    digest_text,
)

_UNUSED_HERE = (*UNUSED_BY_FITS, __name__)
_DEPTH = 8
_MEMOISED = type(functools.cache(int))
_as_imported: dict[str, str] = {}  # the state of the modules that a fit brought in
# Each module's spec, which a reload renews, and its file's digest at that time.
_first_seen: dict[str, tuple[object, str]] = {}
_warned: set[tuple[str, str]] = set()


class InProcessTracker(DependencyTracker):
    """Counts every loaded module, and its state in memory, for every method: any of them may be in use."""

    def __init__(self) -> None:
        super().__init__(sys.path)
        self._start, self._known = time.time_ns(), set(sys.modules)
        self._states = {name: self._digest_state(name) for name in self._list_loaded()}

    def fingerprint(self, kind: str, subject: str, *folders: str) -> str:
        """Also digest a module's `state`, which is empty while it is as a fresh import would leave it."""
        if kind != "state":
            return super().fingerprint(kind, subject, *folders)
        state = self._states.get(subject, "")
        return "" if state == _as_imported.get(subject) else state

    def report(self) -> str:
        """Return the facts so far, with the state of the modules that the fits have brought in."""
        self._record_accessed()
        if not self._reports:
            for name, file in self._list_loaded().items():
                if name not in self._known:
                    self._known.add(name)
                    self._record(ALL_METHODS, "state", name)
                    if os.path.exists(file) and os.stat(file).st_ctime_ns < self._start:
                        _as_imported[name] = self._digest_state(name)
            self._uses[ALL_METHODS].update(self._facts)
        return super().report()

    def _record_loaded(self) -> None:
        for name in self._states:
            self.find_spec(name)
            self._record(ALL_METHODS, "state", name)

    def _list_loaded(self) -> dict[str, str]:
        """List the files of the user's modules, and of the installed packages' top levels."""
        files = {name: file for name, file in _list_files().items() if not name.startswith(_UNUSED_HERE)}
        installed = {name for name, file in files.items() if "." not in name and self.find_release(file)}
        return {
            name: file
            for name, file in files.items()
            if name in installed or name.partition(".")[0] not in installed
        }

    def _digest_state(self, name: str) -> str:
        members = _get_members(sys.modules[name])
        file, spec = members["__file__"], members.get("__spec__")
        digest = self.fingerprint("file", file) if spec else ""  # a plugin file's content is in its name
        first = _get_first_digest(name, spec, digest)
        if digest and digest != first and (name, digest) not in _warned:
            _warned.add((name, digest))
            warn(f"{name} changed after Python imported it. The old code runs; restart Python.")
        # An installed package's version tells of an upgrade between its import and the first look at it.
        is_library = self.find_release(file) or name.partition(".")[0] == "benchkit"
        if "__getattr__" in members:  # a lazy package keeps each export once it is used
            members = {key: value for key, value in members.items() if not _is_export(name, key, value)}
        content = members.get("__version__") if is_library else members
        return digest_text((first, digest, describe_value(content, name)))


def list_edited(packages: Container[str]) -> list[str]:
    """List the loaded modules of these packages whose files have changed since they were first seen here."""
    edited = []
    for name, file in _list_files().items():
        if name.partition(".")[0] in packages and (spec := _get_members(sys.modules[name]).get("__spec__")):
            digest = digest_file(file)
            if digest and digest != _get_first_digest(name, spec, digest):
                edited.append(name)
    return edited


def _list_files() -> dict[str, str]:
    """List the file of each loaded module that has one."""
    return {
        name: file
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
        if isinstance(file := _get_members(module).get("__file__"), str)
    }


def _get_first_digest(name: str, spec: object, digest: str) -> str:
    if name not in _first_seen or _first_seen[name][0] is not spec:
        _first_seen[name] = spec, digest
    return _first_seen[name][1]


def _is_export(package: str, key: str, value: object) -> bool:
    """Tell whether this is a submodule's class or function under its own name, and so counts there."""
    home = value.__module__ if issubclass(type(value), type | FunctionType) else None
    return str(home).startswith(f"{package}.") and getattr(sys.modules.get(str(home)), key, None) is value


def _is_built_in(module: str) -> bool:
    return module.partition(".")[0] in list_built_in_packages()


def _get_members(module: ModuleType) -> dict[str, Any]:
    return object.__getattribute__(module, "__dict__")  # without waking a lazy module


def describe_value(value: Any, module: object, depth: int = _DEPTH) -> object:
    """Describe a value's content in a form that is the same in the next process."""
    kind, inner = type(value), None
    if not depth:
        return kind.__name__
    try:
        if issubclass(kind, np.ndarray) and not value.dtype.hasobject:
            return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
        if issubclass(kind, set | frozenset):
            return sorted(ascii(describe_value(item, module, depth - 1)) for item in value)
        if issubclass(kind, dict):  # less what Python adds by itself, such as submodules
            return [
                (describe_value(key, module, 1), describe_value(item, module, depth - 1))
                for key, item in list(value.items())
                if not issubclass(type(item), ModuleType)
                and (type(item) is FunctionType or not str(key).startswith("__"))
            ]
        if issubclass(kind, list | tuple):
            inner = value
        elif kind is CodeType:
            return value.co_code, value.co_names, describe_value(value.co_consts, module)
        elif kind is FunctionType and (value.__module__ == module or not hasattr(value, "__wrapped__")):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            inner = [value.__code__, value.__defaults__, value.__kwdefaults__, *cells]
        elif kind is property:
            inner = [value.fget]
        elif issubclass(kind, type):
            inner = [dict(vars(value))] if value.__module__ == module else None
        elif kind is _MEMOISED and value.__module__ == module and not _is_built_in(value.__module__):
            # With the results that it keeps, which may come from a file that no later fit opens.
            inner = [part for part in gc.get_referents(value) if part is not vars(value)]
        elif callable(value) and hasattr(value, "__wrapped__"):
            inner = [value.__wrapped__]
        elif kind.__repr__ is object.__repr__:
            inner = [kind, getattr(value, "__dict__", None)]
        if inner is None:
            return re.sub(r" at 0x\w+", "", repr(value))
        return [describe_value(item, module, depth - 1) for item in inner]
    except Exception:  # anyone's object may be here, and may refuse to be looked at
        return kind.__name__
