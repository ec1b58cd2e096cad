"""The code that a method imported and the files that it read, which decide whether a cached result is valid.

A fact is the arguments of `CodeIndex.fingerprint`, followed by its result at the moment of use. Each
prediction is stored with its facts, and is used again only while all of them hold.
"""

import base64
import builtins
import contextlib
import csv
import functools
import hashlib
import importlib
import itertools
import json
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from stat import S_ISREG
from types import CodeType, FrameType
from typing import Any

from benchkit._utils.notices import HARNESS_FOLDER
from benchkit.running.file_access import Access, watch_files

# The numeric libraries, from import name to distribution. They are large, and nobody edits them in place.
NUMERIC = {"numpy": "numpy", "scipy": "scipy", "sklearn": "scikit-learn", "numba": "numba"}
_STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")
_PYTHON = "python {}.{}.{}".format(*sys.version_info)
ALL_METHODS = ""  # in place of a package's name, for the facts that count for every method
_ALL_PACKAGES = "*"
SHIPPED_PREFIX = "benchkit-shipped-"  # of a Dask worker's temporary folder of the client's modules
UNUSED_BY_FITS = (
    "__main__",
    "__mp_main__",
    *(f"benchkit.{part}" for part in ("__main__", "cli", "reports", "stats", "tracking")),
)
_LARGE_BYTES = 2**20
# What these modules read is code, which the imports account for, or their own temporary and compiled files.
_MACHINERY = re.compile(
    r"(importlib\._bootstrap(_external)?|importlib[._]metadata|zipimport|lazy_loader|linecache|tempfile|numba)"
    r"(\.|$)"
)
_NO_INPUT = re.compile(r"^/(proc|sys|dev(?!/shm))(/|$)|__pycache__")


def digest_file(path: str | Path) -> str:
    """Hash a file in the format of a wheel's RECORD. A missing file, or a pipe, gives an empty string."""
    if not (stamp := _stamp_file(path)):
        return ""
    return (_hash_large_file if stamp[0] > _LARGE_BYTES else _hash_file)(path, stamp)


def _stamp_file(path: str | Path) -> tuple[int, ...]:
    """Return a regular file's size and the marks that any edit changes, or else nothing."""
    with contextlib.suppress(OSError, ValueError):
        if S_ISREG((status := os.stat(path)).st_mode):
            return status.st_size, status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    return ()


def _hash_file(path: str | Path, stamp: tuple[int, ...]) -> str:
    try:
        with open(path, "rb") as stream:
            return base64.urlsafe_b64encode(hashlib.file_digest(stream, "sha256").digest()).decode()[:-1]
    except OSError:
        return ""


_hash_large_file = functools.lru_cache(maxsize=1024)(_hash_file)


def digest_text(value: object) -> str:
    """Hash a value's printed form."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def locate(name: str, path: Sequence[str]) -> ModuleSpec | None:
    """Find a module as a fresh process with this `sys.path` would, without importing anything."""
    parent, _, last = name.rpartition(".")
    if parent:
        if not (package := locate(parent, path)) or package.submodule_search_locations is None:
            return None
        path = list(package.submodule_search_locations)
    specs = (
        PathFinder.find_spec(last, path)
        if finder is PathFinder
        else finder.find_spec(name, path if parent else None)
        for finder in sys.meta_path
        if hasattr(finder, "find_spec") and not isinstance(finder, CodeIndex)
        if type(finder).__module__ != "_distutils_hack"  # which imports setuptools when it is asked
    )
    return next(filter(None, specs), None)


class CodeIndex:
    """Fingerprints the code on one search path. Each installed distribution is read once."""

    def __init__(self, path: Iterable[str]) -> None:
        importlib.invalidate_caches()
        self.path = list(dict.fromkeys(map(os.path.abspath, path)))
        self._list_records = functools.cache(_list_records)
        self._read_record = functools.cache(_read_record)

    def is_current(self, facts: str) -> bool:
        """Tell whether every fact in a report of a `DependencyTracker` still holds."""
        return all(self.fingerprint(*fact[:-1]) == fact[-1] for fact in json.loads(facts))

    def fingerprint(self, kind: str, subject: str, *folders: str) -> str:
        """Digest a `file`, a `folder`'s list, whether a path `exists`, a `module`, or the working `place`."""
        if kind == "file":
            return self.find_release(subject) or digest_file(subject)
        if kind == "folder":
            with contextlib.suppress(OSError, ValueError):
                return digest_text(sorted(set(os.listdir(subject)) - {"__pycache__"}))
            return ""
        if kind == "exists":
            return "yes" if os.path.exists(subject) else ""
        if kind == "place":
            return digest_text(
                [os.getcwd(), *(folder for folder in self.path if SHIPPED_PREFIX not in folder)]
            )
        if (spec := locate(subject, list(map(os.path.abspath, folders)) or self.path)) is None:
            return ""
        if spec.has_location and spec.origin:
            # An archive on the path stands for the modules in it.
            return self.fingerprint("file", getattr(spec.loader, "archive", spec.origin))
        return _PYTHON if spec.origin else "namespace"

    def find_release(self, file: str) -> str:
        """Return the digest of the distribution, or the Python version, that a file came with, if any."""
        for folder in self.path:
            if file.startswith(folder + os.sep):
                relative = file[len(folder) + 1 :].replace(os.sep, "/")
                for record in self._list_records(folder).get(relative.partition("/")[0], ()):
                    files, digest = self._read_record(record)
                    if relative in files:
                        return digest
        return _PYTHON if file.startswith(_STANDARD) and "-packages" not in file else ""


def list_distributions(packages: Iterable[str]) -> dict[str, str]:
    """Return the versions of the installed distributions that hold these top-level packages, by name."""
    indexes, versions = [_list_records(folder) for folder in sys.path], {}
    for package in packages:
        holders = (index.get(package) or index.get(f"{package}.py") for index in indexes)
        for record in next(filter(None, holders), ()):
            name, _, version = record.parent.stem.partition("-")
            versions[name.lower().replace("_", "-")] = version
    return dict(sorted(versions.items()))


def _list_records(folder: str) -> dict[str, list[Path]]:
    """List the distributions in a folder, by the top-level names that they hold."""
    records: dict[str, list[Path]] = {}
    for record in Path(folder).glob("*.dist-info/RECORD"):
        names = _list_top_names(record, record.stat().st_ctime_ns)
        # Our own distribution goes file by file, so that a change to its reports costs no fit.
        if Path(HARNESS_FOLDER).name not in names:
            for name in names:
                records.setdefault(name, []).append(record)
    return records


@functools.cache
def _list_top_names(record: Path, changed: int) -> set[str]:
    return set(re.findall(r"\n([^/,\n]+)", "\n" + record.read_text("utf-8", "replace")))


@functools.cache
def _list_hashes(record: Path, changed: int) -> dict[str, str]:
    # Scripts, bytecode and the installer's notes differ between two installations of one release.
    return {
        row[0]: row[1].partition("=")[2]
        for row in sorted(csv.reader(record.read_text("utf-8", "replace").splitlines()))
        if len(row) > 1 and not (row[0].startswith("..") or row[0].endswith(".pyc") or "-info/" in row[0])
    }


def _read_record(record: Path) -> tuple[dict[str, str], str]:
    """Return a distribution's files and its digest. Files edited since the installation are hashed anew."""
    hashes = dict(_list_hashes(record, record.stat().st_ctime_ns))
    if record.parent.name.partition("-")[0].replace("_", "-") not in NUMERIC.values():
        folder, installed = str(record.parent.parent), record.stat().st_mtime_ns
        for name, recorded in hashes.items():
            try:
                edited = os.stat(f"{folder}/{name}").st_mtime_ns > installed
            except OSError:
                edited = True
            if edited or not recorded:
                hashes[name] = digest_file(f"{folder}/{name}")
    return hashes, digest_text(" ".join([record.parent.name, *hashes, *hashes.values()]))


class DependencyTracker(CodeIndex):
    """Records imports and file reads. Installed packages count for all methods, the rest for its users."""

    def __init__(self, path: Iterable[str]) -> None:
        super().__init__(path)
        self._facts: dict[str, set[tuple[str, ...]]] = defaultdict(set)  # by top-level package
        self._uses: dict[str, set[str]] = defaultdict(set)  # by top-level package, or by method
        self._installed: set[str] = set()
        self._releases: set[str] = set()  # the digests of the imported distributions
        self._reports: dict[str, str] = {}
        self._method, self._start_folder = ALL_METHODS, os.getcwd()
        # Until the next report: a file's stamp, or another access's fingerprint, when it was first used.
        self._accessed: dict[tuple[Access, str], object] = {}
        self._outputs: set[str] = set()  # the files and folders that the current fit has made

    def begin(self, label: str) -> None:
        """Attribute the imports from now on to this method."""
        self._method = f"[{label}]"

    def begin_file(self, module: str) -> None:
        """Attribute the imports from now on to a plugin file, and so to the methods that come from it."""
        self._method, self._facts[module] = module, set()

    def report(self) -> str:
        """Return the facts so far that count for the current method, as JSON."""
        self._record_accessed()
        if (report := self._reports.get(self._method)) is None:
            reached: set[str] = set()
            pending = {ALL_METHODS, self._method}
            while pending := pending - reached:
                reached.add(name := pending.pop())
                pending |= self._uses[name]
            if _ALL_PACKAGES in reached:
                reached = set(self._facts)
            facts = set().union(*(self._facts[name] for name in reached))
            report = self._reports[self._method] = json.dumps(sorted(facts))
        return report

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Record a search for a module. As the first finder, this also hears of those that fail."""
        if name.rpartition(".")[0] in self._installed:
            self._installed.add(name)
            return
        spec, package = locate(name, self.path), name.partition(".")[0]
        origin = spec.origin if spec else None
        if spec and origin and (release := self.find_release(origin) if spec.has_location else _PYTHON):
            self._installed.add(name)
            self._releases.add(release)
            package = ALL_METHODS
        elif origin and not origin.endswith(".py"):
            self._uses[package].add(_ALL_PACKAGES)  # compiled code can use a loaded module unnoticed
        self._record(package, "module", name)
        if added := [
            str(folder)
            for folder in sys.path
            if os.path.abspath(folder) not in self.path and "-packages" not in str(folder)
        ]:
            self._record(package, "module", name, *added)
            self._record(package, "place", "")  # such folders are often relative to a file, or to this one

    def _record(self, package: str, *subject: str) -> None:
        self._facts[package].add((*subject, self.fingerprint(*subject)))
        self._reports.clear()
        self._attribute(package)

    def _attribute(self, package: str) -> None:
        """Mark a package as used by the method and by all callers, any of which may keep it for others."""
        if package == ALL_METHODS or package not in self._facts:
            return
        users = {self._method, *(_name_module(frame).partition(".")[0] for frame in _list_frames())}
        for user in users - {"benchkit"}:
            if package not in self._uses[user]:
                self._uses[user].add(package)
                self._reports.clear()

    def _on_load(self, original: Callable[..., CodeType], loader: SourceFileLoader, name: str) -> CodeType:
        if not self.find_release(file := os.path.abspath(loader.path)):
            package, spec = name.partition(".")[0], locate(name, self.path)
            if spec and spec.origin == file:
                self._record(package, "module", name)
            else:
                self._record(package, "file", file)
                self._record(package, "place", "")
            # Python trusts old bytecode after an edit that keeps the size and the second.
            with contextlib.suppress(OSError):
                if os.stat(cache_from_source(file)).st_mtime_ns <= os.stat(file).st_ctime_ns:
                    return loader.source_to_code(loader.get_data(file), file)
        return original(loader, name)

    def _on_import(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A module that is loaded already is not searched for, so only the request tells of it.
        self._attribute(str(args[0] if args else kwargs.get("name")).partition(".")[0])
        return original(*args, **kwargs)

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Record the files that the code inside the block reads, lists or looks for."""
        self._outputs.clear()
        with watch_files(self._on_access):
            yield

    @property
    def has_files_to_hash(self) -> bool:
        """Whether the next report may take long."""
        return any(isinstance(stamp, tuple) and stamp > (_LARGE_BYTES,) for stamp in self._accessed.values())

    def _on_access(self, access: Access, given: str) -> None:
        if _NO_INPUT.search(file := os.path.abspath(given)):
            return
        # A relative path stays so, and means another file when the command is run from another folder.
        path = os.path.normpath(given) if os.getcwd() == self._start_folder and ".." not in given else None
        path = path or os.path.join(os.getcwd(), given)
        if access == "write":
            # A file that is made only because it was missing is an input of the next run.
            lookups: list[tuple[Access, str]] = [("file", path), ("exists", path)]
            missing = [key for key in lookups if not self._accessed.get(key, True)]
            for key in missing:
                del self._accessed[key]
            if not missing and not os.path.isdir(file):
                self._outputs.add(file)
            return
        if not self._outputs.isdisjoint([file, *map(str, Path(file).parents)]):
            return
        if not (callers := _list_callers()) or self.find_release(file) in self._releases:
            return
        state = _stamp_file(path) if access == "file" else self.fingerprint(access, path)
        self._accessed.setdefault((access, path), state)
        self._facts.setdefault(name := f"<{path}>", set())
        self._attribute(name)
        if os.path.isabs(path) and any(caller in self._facts for caller in callers):
            self._record(name, "place", "")  # the path may be relative to the caller's own file
        # Of an installed package or a script, it is unknown which other methods use what it keeps.
        if not all(caller in self._facts for caller in callers - NUMERIC.keys() or callers):
            self._uses[ALL_METHODS].add(name)
            self._reports.clear()

    def _record_accessed(self) -> None:
        """Turn the accesses into facts. Files are hashed only now, so that it does not count as fit time."""
        while self._accessed:
            (access, path), state = self._accessed.popitem()
            if access == "file":
                digest = self.fingerprint(access, path)
                state = digest if _stamp_file(path) == state else "edited since it was read"
            if (fact := (access, path, str(state))) not in self._facts[f"<{path}>"]:
                self._facts[f"<{path}>"].add(fact)
                self._reports.clear()

    def _record_loaded(self) -> None:
        for name in sorted(sys.modules):
            if not name.startswith(UNUSED_BY_FITS):
                self.find_spec(name)

    @contextlib.contextmanager
    def listen(self) -> Iterator[None]:
        """Record the modules that are loaded, and every import inside the block."""
        self._record_loaded()
        with contextlib.ExitStack() as undo:

            def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
                undo.callback(setattr, owner, name, original := getattr(owner, name))
                setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))

            wrap(SourceFileLoader, "get_code", self._on_load)  # also hears of a file loaded by its path
            wrap(builtins, "__import__", self._on_import)
            wrap(vars(importlib)["_bootstrap"], "_gcd_import", self._on_import)  # behind import_module
            sys.meta_path.insert(0, self)
            undo.callback(sys.meta_path.remove, self)
            yield


def _list_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _name_module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _list_callers() -> set[str]:
    """Return the packages on whose behalf a file is accessed. There are none for an import's own reads."""
    callers: set[str] = set()
    # The stack holds this module's frames, the watcher's, and then those of whoever accesses the file.
    frames = itertools.dropwhile(lambda frame: _name_module(frame) != watch_files.__module__, _list_frames())
    for frame in frames:
        module = _name_module(frame)
        if frame.f_code.co_name == "get_data" and module.startswith("importlib"):
            continue  # it reads a package's data files as well as its code
        if module == __name__ or _MACHINERY.match(module):
            return callers
        if module.startswith("benchkit.running.workers"):
            break
        if (package := module.partition(".")[0]) != "benchkit" and not _is_standard(frame):
            callers.add(package)
    return callers or {"unknown"}  # as in a thread that runs only the standard library


def _is_standard(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(("<frozen", _STANDARD)) and "-packages" not in file
