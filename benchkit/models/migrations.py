"""Loading the pickles of saved models whose classes have moved since.

A package lists its moves in a file `renamed.toml` beside its `__init__.py`, one per line, for a whole module
or for one name in it:

    "package.old_module" = "package.new_module"
    "package.old_module:OldName" = "package.new_module:NewName"
"""

import functools
import importlib.util
import pickle
import tomllib
from pathlib import Path
from typing import Any


@functools.cache
def _read_renames(package: str) -> dict[str, str]:
    spec = importlib.util.find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, "renamed.toml")).is_file():
            return tomllib.loads(path.read_text(encoding="utf-8"))
    return {}


class RenamingUnpickler(pickle.Unpickler):
    """An unpickler that finds each class where it is today."""

    def find_class(self, module: str, name: str) -> Any:
        renames = _read_renames(module.partition(".")[0]) if "." in module else {}
        moved = renames.get(f"{module}:{name}") or f"{renames.get(module, module)}:{name}"
        return super().find_class(*moved.split(":"))
