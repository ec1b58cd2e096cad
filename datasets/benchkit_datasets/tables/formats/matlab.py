"""MATLAB files, as plain arrays by name. A struct's fields are named `struct.field`.

A cell array of texts or single numbers becomes a vector, and a cell array of matrices a list.
"""

from __future__ import annotations

import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import scipy.io
import scipy.sparse

from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.arrays import PANDAS_STORE, Unreadable

if TYPE_CHECKING:
    import h5py

COMPRESSED = 15  # the type of a version 5 element
SPARSE_ATTRIBUTES = {
    "shape": "shape",
    "encoding-type": "format",
    "h5sparse_shape": "shape",
    "h5sparse_format": "format",
}
MAX_DEPTH = 6
MAX_CELLS = 2_000_000
OBJECT = Unreadable(
    "is a MATLAB object, such as a table, string or categorical, which only MATLAB can read. "
    "Save it as numbers or as cellstr(...)"
)


def read_matlab(path: Path) -> dict[str, Any]:
    import h5py

    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            return dict(_flatten(_Version73(file).read(file, 0)))
    saved = load_version5(path)
    return dict(
        _flatten({name: _simplify(value) for name, value in saved.items() if not name.startswith("__")})
    )


def load_version5(path: Path, **arguments: Any) -> dict[str, Any]:
    """Call `scipy.io.loadmat`, within the limits on size."""
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        _check_unpacked_size(file)
        return scipy.io.loadmat(file, **arguments)


def _check_unpacked_size(file: BinaryIO) -> None:
    order = {b"IM": "<", b"MI": ">"}.get(file.read(128)[126:])
    total = 0
    while order and len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        end = file.tell() + size
        if kind == COMPRESSED:
            # What a variable says of its own size gives the quick refusal; the count catches a wrong size.
            stream = zlib.decompressobj()
            start = stream.decompress(file.read(min(size, 1 << 14)))
            limits.check_held(total + struct.unpack(f"{order}II", start[:8])[1])
            total += len(start)
            while piece := file.read(min(end - file.tell(), 1 << 17)):
                total += len(stream.decompress(piece))
                limits.check_held(total)
        else:
            total += size
            limits.check_held(total)
        file.seek(end)
    file.seek(0)


def _flatten(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _simplify(value: Any) -> Any:
    if scipy.sparse.issparse(value):
        return value
    if not isinstance(value, np.ndarray) or isinstance(value, scipy.io.matlab.MatlabOpaque):
        return OBJECT
    if value.dtype.names:
        fields = {name: [_simplify(item) for item in value[name].ravel()] for name in value.dtype.names}
        return {name: items[0] if len(items) == 1 else _cell(items) for name, items in fields.items()}
    if value.dtype == object:
        return _cell([_simplify(item) for item in value.ravel()], value.shape)
    return value


def _cell(items: list[Any], shape: tuple[int, ...] = ()) -> Any:
    if not all(isinstance(item, np.ndarray) or scipy.sparse.issparse(item) for item in items):
        return Unreadable("has cells, structs or objects inside its cells. Save it as a matrix")
    if all(isinstance(item, np.ndarray) and item.size <= 1 for item in items):
        values = np.array([item.item() if item.size else "" for item in items], dtype=object)
        return values.reshape(shape or -1)
    if sum(side > 1 for side in shape) > 1:
        return Unreadable("is a grid of matrices. Save one matrix, or a row of cells with one per view")
    return items


def _is_pickled(node: h5py.HLObject) -> bool:
    """Tell whether pandas needs a pickle to read this, or stored dates in it as numbers."""

    def get(name: str) -> str:
        return str(np.asarray(node.attrs.get(name, "")).astype(str))

    return (
        get("pandas_type").endswith("_table") or get("PSEUDOATOM") == "object" or "time" in get("value_type")
    )


class _Version73:
    """Version 7.3 is HDF5, with every array's axes in reverse. Plain HDF5 files are read as they are."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self.values = self.bytes = self.cells = 0

    def read(self, node: h5py.HLObject, depth: int) -> Any:
        import h5py

        kind = node.attrs.get("MATLAB_class", b"")
        kind = kind.decode() if isinstance(kind, bytes) else kind
        if depth > MAX_DEPTH or (node.attrs.get("MATLAB_object_decode", 0) > 2) or kind == "string":
            return OBJECT
        if _is_pickled(node):
            return PANDAS_STORE
        if "MATLAB_sparse" in node.attrs:
            starts = self._load(node["jc"])
            parts = [self._load(node[key]) if key in node else np.zeros(0, int) for key in ("data", "ir")]
            matrix = scipy.sparse.csc_array(
                (*parts, starts), (int(node.attrs["MATLAB_sparse"]), len(starts) - 1)
            )
            matrix.check_format()
            return matrix
        if isinstance(node, h5py.Group):
            # Only hard links: the others may lead to other files.
            names = [n for n in node if n[0] != "#" and isinstance(node.get(n, getlink=True), h5py.HardLink)]
            self._count_cells(len(names))
            names = [name for name in names if not isinstance(node[name], h5py.Datatype)]
            fields = {name: self.read(node[name], depth + 1) for name in names}
            if "indptr" in fields:  # AnnData and h5sparse describe a sparse matrix in its attributes
                fields |= {
                    part: np.array(node.attrs[key])
                    for key, part in SPARSE_ATTRIBUTES.items()
                    if key in node.attrs
                }
            return fields
        if node.attrs.get("MATLAB_empty"):
            return np.zeros(0)
        if node.external or node.is_virtual:
            return Unreadable("is stored in other files. Save it in this one")
        if h5py.check_ref_dtype(node.dtype):
            self._count_cells(node.size)
            links = self._load(node).T
            return _cell([self.read(self.file[link], depth + 1) for link in links.ravel()], links.shape)
        try:
            values = self._load(node)
        except OSError:
            return Unreadable("is damaged, or has a compression that h5py lacks. Save it with gzip or none")
        if kind == "char":
            return np.array(
                [row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(values.T)]
            )
        return values.T if kind else values

    def _count_cells(self, number: int) -> None:
        self.cells += number
        limits.check_count(self.cells, MAX_CELLS, "cells")

    def _load(self, node: h5py.Dataset) -> Any:
        size = math.prod(node.shape or ())
        self.values += size
        self.bytes += size * node.dtype.itemsize
        if size > 1000:
            limits.check_values(self.values)
        if size * node.dtype.itemsize > 10_000:
            limits.check_held(self.bytes)
        return np.asarray(node[()])
