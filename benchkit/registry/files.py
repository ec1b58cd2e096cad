"""Plugins that are a file, not an installed package."""

import hashlib
import importlib.util
import linecache
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from benchkit.protocols import BadInput


@dataclass(frozen=True)
class PluginFile:
    """The file's text as it was read once, so that every worker runs the same code."""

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
        if str(self.path.parent) not in sys.path:
            sys.path.append(str(self.path.parent))  # for helper modules beside the file
        if self.module_name in sys.modules:
            return sys.modules[self.module_name]
        importlib.invalidate_caches()
        module = sys.modules[self.module_name] = ModuleType(self.module_name)
        module.__file__ = name = str(self.path)
        try:
            lines = importlib.util.decode_source(self.source).splitlines(keepends=True)
            linecache.cache[name] = (len(self.source), None, lines, name)  # tracebacks on other machines
            exec(compile(self.source, name, "exec", dont_inherit=True), module.__dict__)
        except BaseException:
            del sys.modules[self.module_name]
            raise
        return module
