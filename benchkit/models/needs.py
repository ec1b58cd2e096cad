"""What a model needs on another machine: libraries to install, and code that no index has."""

import io
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from benchkit.registry.files import PluginFile
from benchkit.registry.registry import DISTRIBUTION
from benchkit.running.inventory import locate
from benchkit.running.workers.shipping import list_needs

_CODE = (".py", ".pyi", ".so", ".pyd")


@dataclass(frozen=True)
class Needs:
    requirements: Sequence[str]
    ours: Sequence[Path]  # benchkit's own packages
    modules: dict[str, Path]  # the user's, by name
    plugins: Sequence[PluginFile]
    lost: Sequence[str]  # modules that have no file to copy


class _Pickler(cloudpickle.Pickler):
    modules: set[str]

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type | FunctionType | ModuleType):
            self.modules.add(obj.__name__ if isinstance(obj, ModuleType) else obj.__module__ or "")
        return super().reducer_override(obj)


def dump_pickle(value: object) -> tuple[bytes, set[str]]:
    """And the top-level modules that it names."""
    pickler = _Pickler(stream := io.BytesIO(), protocol=5)
    pickler.modules = set()
    pickler.dump(value)
    return stream.getvalue(), {name.partition(".")[0] for name in pickler.modules}


def find_needs(named: set[str], extras: Iterable[str], files: Sequence[PluginFile]) -> Needs:
    """`named` are the modules that the pickle names, and `extras` further distributions."""
    owners = metadata.packages_distributions()
    points = metadata.distribution(DISTRIBUTION).entry_points.select(group="benchkit")
    ours = {point.module.partition(".")[0] for point in points}
    plugins = [file for file in files if file.module_name in named]
    named = named - ours - sys.stdlib_module_names - {"__main__", ""}

    def is_published(name: str) -> bool:
        return any(map(_is_published, owners.get(name, ())))

    # What the user's own code imports is needed too, though the pickle does not name it.
    if own := [name for name in named if not is_published(name)]:
        named |= list_needs(own, plugins).keys() - ours
    named -= {file.module_name for file in plugins}
    libraries = [_get_name(line) for line in metadata.requires(DISTRIBUTION) or () if "extra" not in line]
    libraries += [*extras, *(owner for name in named if is_published(name) for owner in owners[name])]
    places = {name: _find_place(name) for name in sorted(named) if not is_published(name)}
    return Needs(
        sorted({pin for name in libraries if (pin := _pin(name))}),
        [place for name in sorted(ours) if (place := _find_place(name))],
        {name: place for name, place in places.items() if place},
        plugins,
        [name for name, place in places.items() if not place],
    )


def list_code(place: Path) -> dict[str, Path]:
    """A module's or a package's files, by their path from where it is imported."""
    paths = [path for path in sorted(place.rglob("*")) if path.suffix in _CODE] if place.is_dir() else [place]
    return {path.relative_to(place.parent).as_posix(): path for path in paths if path.is_file()}


def _is_published(name: str) -> bool:
    """Whether pip can be expected to find it. What was installed from a folder or a URL says so."""
    found = metadata.distribution(name)
    is_direct = found.read_text("direct_url.json") and "conda" not in (found.read_text("INSTALLER") or "")
    return not is_direct or any(path.suffix in (".so", ".pyd") for path in found.files or ())


def _find_place(name: str) -> Path | None:
    if (spec := locate(name, sys.path)) is None:
        return None
    places = list(spec.submodule_search_locations or [str(spec.origin)] * spec.has_location)
    return Path(places[0]) if places else None


def _get_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def _pin(name: str) -> str | None:
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
    # Without a local label such as +cpu, which only a special index has.
    return f"{re.sub(r'[_.]', '-', name).lower()}=={version.partition('+')[0]}"
