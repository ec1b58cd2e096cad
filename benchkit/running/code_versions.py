"""A method's modules as its source text names them, with versions that are the same on any machine.

Dask ships and checks code by these, and merging tells two versions of a method apart. The cache needs more.
"""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path

from benchkit.registry.discovery import PluginFile, list_built_in_packages
from benchkit.running.dependencies import NUMERIC, digest_file, digest_text, locate

_IMPORTS = re.compile(
    rb"(?:^|[:;])[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))"
    rb"""|(?:import_module|__import__)\(\s*["'](\w+)""",
    re.MULTILINE,
)


def list_files(name: str) -> dict[str, Path]:
    """List a module's source and compiled files, by their path from where it is imported."""
    if (spec := locate(name, sys.path)) is None:
        return {}
    if spec.submodule_search_locations is None:
        return {Path(spec.origin).name: Path(spec.origin)} if spec.has_location and spec.origin else {}
    return {
        f"{name}/{path.relative_to(folder).as_posix()}": path
        for folder in spec.submodule_search_locations
        for path in sorted(Path(folder).rglob("*"))
        if path.suffix in (".py", ".so", ".pyd") and path.is_file()
    }


def find_version(name: str) -> str:
    """Identify a module by its source, which is the same on any machine. A missing one has no version."""
    if name in NUMERIC:
        return metadata.version(NUMERIC[name])
    files = list_files(name)
    sources = [(relative, digest_file(path)) for relative, path in files.items() if path.suffix == ".py"]
    return digest_text(sources) if files else ""


def _is_installed(name: str) -> bool:
    """Return whether a top-level module came with a distribution, as against being the user's own."""
    spec = locate(name, sys.path)
    return spec is not None and "-packages" in str(spec.origin or spec.submodule_search_locations)


def _follow_imports(
    modules: Iterable[str], files: Sequence[PluginFile], within: Callable[[str], bool]
) -> set[str]:
    """Return these modules' top-level names, and all that those which pass `within` import in turn."""
    plugins = {file.module_name: file.source for file in files}
    found: set[str] = set()
    pending = {name.partition(".")[0] for name in modules}
    while pending := pending - found - sys.stdlib_module_names - {"__main__", ""}:
        found.add(name := pending.pop())
        if not within(name):
            continue
        sources = [path.read_bytes() for path in list_files(name).values() if path.suffix == ".py"]
        text = b"\n".join([plugins.get(name, b""), *sources]).replace(b"\\\n", b" ")
        for after_from, after_import, quoted in _IMPORTS.findall(text):
            names = (after_from, quoted, *re.findall(rb"(?:^|,)\s*(\w+)", after_import))
            pending.update(map(bytes.decode, names))
    return found


def list_user_modules(modules: Iterable[str], files: Sequence[PluginFile]) -> set[str]:
    """Return the user's own top-level modules among these and among all that they import in turn."""

    def is_users(name: str) -> bool:
        return name not in list_built_in_packages() and not _is_installed(name)

    return set(filter(is_users, _follow_imports(modules, files, is_users)))


def list_needs(modules: Iterable[str], files: Sequence[PluginFile]) -> dict[str, str]:
    """List the versions of these modules and of their imports, following all that is not installed."""
    roots, always = {name.partition(".")[0] for name in modules}, {"benchkit", *NUMERIC}
    names = _follow_imports(
        roots, files, lambda name: name not in always and (name in roots or not _is_installed(name))
    )
    return {name: version for name in sorted(names | always) if (version := find_version(name))}
