"""NumPy's files, as arrays by name. Nothing is ever unpickled."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy

from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.arrays import Unreadable

PICKLED = Unreadable(
    "holds Python objects, and loading those could run code. "
    "Save it with .astype(str) if it is labels, or .astype(float) if it is features"
)


def read_npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return _read_members({name.removesuffix(".npy"): partial(archive.open, name) for name in names})


def read_npy(path: Path) -> dict[str, Any]:
    return _read_members({"array": partial(path.open, "rb")})


def _read_members(members: Mapping[str, Callable[[], IO[Any]]]) -> dict[str, Any]:
    """Read the arrays, once their headers have shown that all of them fit."""
    sizes, dtypes, arrays = {}, {}, dict[str, Any]()
    for name, open_member in members.items():
        with open_member() as file:
            read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtypes[name] = read(file)
        sizes[name] = abs(math.prod(shape))
    limits.check_values(sum(sizes.values()))
    limits.check_held(sum(size * dtypes[name].itemsize for name, size in sizes.items()))
    for name, open_member in members.items():
        with open_member() as file:
            arrays[name] = PICKLED if dtypes[name].hasobject else npy.read_array(file)
    return arrays
