"""The modules that another machine needs, found in the source text. The cache does not rely on this."""

import re
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from benchkit.registry.discovery import PluginFile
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


def list_needs(modules: Iterable[str], files: Sequence[PluginFile]) -> dict[str, str]:
    """List the versions of these modules and of their imports, following all that is not installed."""
    plugins = {file.module_name: file.source for file in files}
    roots = {name.partition(".")[0] for name in modules}
    found, pending = {name: find_version(name) for name in ("benchkit", *NUMERIC)}, set(roots)
    while pending := pending - found.keys() - sys.stdlib_module_names - {"__main__", ""}:
        name = pending.pop()
        found[name] = find_version(name)
        sources = [
            path.read_bytes()
            for path in list_files(name).values()
            if path.suffix == ".py" and (name in roots or "-packages" not in str(path))
        ]
        text = b"\n".join([plugins.get(name, b""), *sources]).replace(b"\\\n", b" ")
        for after_from, after_import, quoted in _IMPORTS.findall(text):
            names = (after_from, quoted, *re.findall(rb"(?:^|,)\s*(\w+)", after_import))
            pending.update(map(bytes.decode, names))
    return {name: version for name, version in sorted(found.items()) if version}
