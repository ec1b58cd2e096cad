"""NumPy's files, as arrays by name. Nothing is ever unpickled."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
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
        headers = []
        for name in names:
            with archive.open(name) as file:
                headers.append(_header(file))
        _check_size(headers)
        arrays: dict[str, Any] = {}
        for name, (_, dtype) in zip(names, headers, strict=True):
            with archive.open(name) as file:
                arrays[name.removesuffix(".npy")] = PICKLED if dtype.hasobject else npy.read_array(file)
    return arrays


def read_npy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        header = _header(file)
    _check_size([header])
    return {"array": PICKLED if header[1].hasobject else np.load(path, allow_pickle=False)}


def _header(file: IO[bytes]) -> tuple[int, np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return abs(math.prod(shape)), dtype


def _check_size(headers: list[tuple[int, np.dtype[Any]]]) -> None:
    limits.check_values(sum(size for size, _ in headers))
    limits.check_held(sum(size * dtype.itemsize for size, dtype in headers))
