"""Sparse matrices: those saved as their parts among a file's arrays, and Matrix Market files."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from benchkit import BadInput
from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.text import TextFile
from benchkit_datasets.tables.table import quote_text

# As `scipy.sparse.save_npz` names them. `load_npz` itself takes neither other keys nor a prefix.
PARTS = {
    **dict.fromkeys(("csr", "csc", "bsr"), ("indices", "indptr")),
    "coo": ("row", "col"),
    "dia": ("offsets",),
}


def join_sparse_parts(arrays: dict[str, Any]) -> dict[str, Any]:
    """Replace each set of keys such as data, indices, indptr and shape with one matrix."""
    for prefix in [key.removesuffix("shape") for key in arrays if key.endswith("shape")]:
        fields = {
            key.removeprefix(prefix): value
            for key, value in arrays.items()
            if key.startswith(prefix) and isinstance(value, np.ndarray)
        }
        if "coords" in fields and len(fields["coords"]) == 2:
            fields["row"], fields["col"] = fields["coords"]
        kinds = [kind for kind, parts in PARTS.items() if {"data", "shape", *parts} <= set(fields)]
        if kinds and fields["shape"].size == 2:
            name = prefix.rstrip("._") or ("data" if "X" in arrays else "X")
            matrix = _build(name, fields, kinds[0])
            used = {
                prefix + part for part in ("data", "shape", "format", "coords", "_is_array", *PARTS[kinds[0]])
            }
            arrays = {name: matrix} | {key: value for key, value in arrays.items() if key not in used}
    return arrays


def _build(name: str, fields: dict[str, Any], kind: str) -> Any:
    shape = tuple(int(side) for side in fields["shape"].ravel())
    limits.check_count(max(shape), limits.MAX_ROWS, "rows or columns")
    if "format" in fields:
        kind = str(fields["format"].astype(str).item())[:3]
    elif kind == "csr" and fields["indptr"].size != shape[0] + 1:
        kind = "csc"
    try:
        parts = [fields[part].ravel() for part in PARTS[kind]]
        data = fields["data"] if kind in ("bsr", "dia") else fields["data"].ravel()
        data = data.astype(float) if data.dtype == np.float16 else data
        matrix = getattr(scipy.sparse, f"{kind}_array")(
            (data, parts) if kind == "coo" else (data, *parts), shape
        )
        if "indptr" in PARTS[kind]:
            matrix.check_format()  # SciPy follows an index past the end unchecked
    except (ValueError, KeyError) as error:
        raise BadInput(
            f"The parts of the sparse matrix {quote_text(name)} do not fit together ({error}). "
            "Save it with scipy.sparse.save_npz."
        ) from None
    return matrix


def read_matrix_market(text: TextFile) -> dict[str, Any]:
    limits.check_held(2 * text.size)
    with text.open() as file:
        content = file.read().strip().encode() + b"\n"
    rows, columns, entries, *_ = scipy.io.mminfo(io.BytesIO(content))
    limits.check_values(max(rows * columns, entries))
    return {"matrix": scipy.io.mmread(io.BytesIO(content))}
