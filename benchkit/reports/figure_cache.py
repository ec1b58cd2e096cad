"""The latest comparison's figures, so that the same command does not draw them again."""

import hashlib
import io
import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from benchkit._utils import files
from benchkit._utils.notices import HARNESS_FOLDER
from benchkit.results.summary import Summary

Figures = Mapping[str, Mapping[str, bytes]]  # the files' contents, by name and format


def locate_cache() -> Path:
    return files.home() / "cache" / "figures.zip"


def recall_figures(summary: Summary, draw: Callable[[], Figures]) -> Figures:
    """Return the cached figures if they show this summary, and else draw and cache them."""
    key, path = _digest(summary), locate_cache()
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # zipfile has many errors for a damaged file
        if archive.comment == key:
            cached: dict[str, dict[str, bytes]] = defaultdict(dict)
            for name, _, suffix in (file.rpartition(".") for file in archive.namelist()):
                cached[Path(name).name][suffix] = archive.read(f"{name}.{suffix}")
            return dict(cached)
    figures = draw()
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.comment = key
        for name, formats in figures.items():
            for suffix, content in formats.items():
                archive.writestr(f"{name}.{suffix}", content)
    with suppress(OSError):  # the report matters more
        files.write_atomically(path, [stream.getvalue()])
    return figures


def _digest(summary: Summary) -> bytes:
    """Hash all that the figures depend on: the results, less what names the run, and the code that draws."""
    shown = summary | dict.fromkeys(["id", "created", "versions"]) | {"trials": summary["trials"]["failed"]}
    digest = hashlib.sha256(json.dumps([shown, metadata.version("matplotlib")]).encode())
    for path in sorted(Path(HARNESS_FOLDER).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest().encode()
