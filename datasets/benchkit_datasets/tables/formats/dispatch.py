"""Picks the reader. A file is known by its first bytes, so a wrong extension does no harm."""

from __future__ import annotations

import os
import re
import zipfile
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from benchkit import BadInput
from benchkit_datasets.common.files import explain_errors
from benchkit_datasets.tables.formats.arrays import read_pair
from benchkit_datasets.tables.formats.parts import read_parted_arrays
from benchkit_datasets.tables.formats.text import scan
from benchkit_datasets.tables.options import ReadOptions, is_arrow, is_frame, is_pair
from benchkit_datasets.tables.table import Table, quote_text

NO_DATA = re.compile(r"\s*($|#|//|```)")


class Arrays(NamedTuple):
    arrays: dict[str, Any]  # by name
    matlab: bool = False


UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as plain xlsx or as CSV",
    b"version https://git-lfs": "only a Git LFS pointer. Fetch the file itself with `git lfs pull`",
    b"ARROW1": "a Feather file. Save it as Parquet",
    b"\xff\xff\xff\xff": "an Arrow stream, as Hugging Face's save_to_disk writes. Save it as Parquet",
    b"# Created by Octave": "in Octave's text format. Save it there with save -v7",
    b"SQLite format 3": "an SQLite database. Export its table as CSV",
    b"$FL2": "an SPSS file. Save it as CSV",
    b"<stata_dta>": "a Stata file. Save it as CSV",
    b"__label__": "in fastText's format. Save it as TSV, with a tab between each label and its text",
    b"<": "HTML or XML, as a failed download often is. Save the data as CSV",
    **{
        bytes([0x80, protocol]): "a pickle, and loading one could run code. Save it as NPZ or Parquet"
        for protocol in (2, 3, 4, 5)
    },
}


# By the end of a member's name.
UNSUPPORTED_ARCHIVES = {
    "/data.pkl": "a PyTorch file, and loading one could run code. If you trust it, load it with torch.load, "
    "and save its tensors as NPZ: numpy.savez(path, X=features.numpy(), y=labels.numpy())",
    "xl/workbook.bin": "a binary Excel workbook. Save it as xlsx or as CSV",
    "content.xml": "an OpenDocument file. Save it as xlsx or as CSV",
    "": "a zip archive, but neither xlsx nor NPZ, and has no images. Unpack it, or save it as one of those",
}


def read_source(source: Any, options: ReadOptions) -> Table:
    """Read a path, a DataFrame or an (X, y) pair."""
    if is_frame(source):
        from benchkit_datasets.tables.formats.frames import read_frame

        options.refuse_unused("a DataFrame", "decimal")
        return read_frame(_to_pandas(source), options)
    if is_pair(source):
        return read_pair(_to_pandas(source[0]), _to_pandas(source[1]), options)
    with explain_errors(source):
        return _read_path(Path(os.path.expanduser(source)), options)


def _to_pandas(given: Any) -> Any:
    return given.to_pandas() if is_arrow(given) else given


def _read_path(path: Path, options: ReadOptions) -> Table:
    content = open_path(path, options)
    if options.item_column is not None and isinstance(content, Arrays):
        raise BadInput(f"It holds arrays, and {options.item_kind}= needs a table. Save it as CSV or Parquet.")
    return (
        content if isinstance(content, Table) else read_parted_arrays(content.arrays, options, content.matlab)
    )


def open_path(path: Path, options: ReadOptions) -> Table | Arrays:
    _check_is_file(path)
    with path.open("rb") as file:
        start = file.read(520)
    if start.startswith(b"PK\x03\x04"):
        return _read_zip(path, options)
    if start.startswith(b"PAR1") and b"\0" in start:
        from benchkit_datasets.tables.formats.parquet import read_parquet

        return read_parquet(path, options)
    if start.startswith(b"\x93NUMPY"):
        from benchkit_datasets.tables.formats.npz import read_npy

        return Arrays(read_npy(path))
    is_version4 = path.suffix.lower() == ".mat" and b"\0\0" in start[:4]
    is_version5 = start[124:128] in (b"\x00\x01IM", b"\x01\x00MI")
    if is_version4 or is_version5 or b"\x89HDF" in (start[:4], start[512:516]):
        from benchkit_datasets.tables.formats.matlab import read_matlab

        return _sort_arrays(read_matlab(path), options, matlab=not start.startswith(b"\x89HDF"))
    if start[4:10] == b'\0\0\0\0{"':
        raise BadInput("It is a safetensors file. Save it as NPZ: numpy.savez(path, **load_file(...)).")
    for magic, what in UNSUPPORTED.items():
        if start.startswith(magic) and options.delimiter is None:
            raise BadInput(f"It is {what}.")
    return _read_text(path, options)


def _check_is_file(path: Path) -> None:
    if path.is_dir():
        if any(path.glob("*.parquet")):
            raise BadInput(
                "It is a folder of Parquet files. Name one, or join them: "
                "pandas.read_parquet(FOLDER).to_parquet(FILE)."
            )
        raise BadInput(
            "It is a folder, and holds no images, no .txt files in a subfolder per class, and no "
            "metadata.csv. Name a file, or one of "
            "awa[folder=...], caltech256-full[folder=...] and ilsvrc2010[folder=...]."
        )
    if not path.exists():
        beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        near = get_close_matches(path.name, beside, n=1, cutoff=0.75)
        raise BadInput("There is no such file." + (f" Did you mean {quote_text(near[0])}?" if near else ""))
    if not path.is_file():
        raise BadInput("It is a pipe or a device, which cannot be read twice. Save the data to a file.")


def _read_zip(path: Path, options: ReadOptions) -> Table | Arrays:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if "xl/workbook.xml" in names:
        from benchkit_datasets.tables.formats.excel import read_excel

        return read_excel(path, options)
    if any(name.endswith(".npy") for name in names):
        from benchkit_datasets.tables.formats.npz import read_npz

        return _sort_arrays(read_npz(path), options)
    ends = (end for end in UNSUPPORTED_ARCHIVES if any(name.endswith(end) for name in names))
    raise BadInput(f"It is {UNSUPPORTED_ARCHIVES[next(ends, '')]}.")


def _sort_arrays(arrays: dict[str, Any], options: ReadOptions, matlab: bool = False) -> Table | Arrays:
    """Join the arrays that are only the parts of a table or a sparse matrix."""
    if any(key.endswith(".block0_values") for key in arrays):
        from benchkit_datasets.tables.formats.pandas_store import read_store

        if (table := read_store(arrays, options)) is not None:
            return table
    if any(key.endswith("shape") for key in arrays):
        from benchkit_datasets.tables.formats.sparse import join_sparse_parts

        arrays = join_sparse_parts(arrays)
    return Arrays(arrays, matlab)


def _read_text(path: Path, options: ReadOptions) -> Table | Arrays:
    from benchkit_datasets.tables.formats import arff, delimited, svmlight

    file = scan(path, options.encoding)
    with file.open() as lines:
        start = next(
            (line for line in islice(lines, options.skip, None) if not NO_DATA.match(line)), ""
        ).lstrip()
        is_arff = arff.is_arff(chain([start], lines))
    if start.lower().startswith("@problemname"):
        raise BadInput(
            "It is a .ts file of time series. Save it as CSV, with a series and its label in each row."
        )
    # Beside labels in a file of their own, a plain text file needs no columns.
    if options.text is not None and options.labels is not None:
        name = "" if options.text.isdigit() else options.text
        if options.text in ("1", name) and (plain := delimited.read_lines(path, name, options)):
            return plain
    if options.delimiter is not None:
        table = delimited.read_delimited(file, options)
    elif start.startswith("%%MatrixMarket"):
        from benchkit_datasets.tables.formats.sparse import read_matrix_market

        return Arrays(read_matrix_market(file))
    elif is_arff:
        table = arff.read_arff(file, options)
    elif re.match(r"\{\s*([\"'}]|$)|\[\s*([\[{]|$)", start):
        from benchkit_datasets.tables.formats.jsonl import NOT_LINES, read_jsonl

        if start[0] == "[":
            raise BadInput(NOT_LINES)
        table = read_jsonl(file, options)
    elif svmlight.is_svmlight(file):
        table = svmlight.read_svmlight(file, options)
    else:
        table = delimited.read_delimited(file, options)
    if options.encoding is None and not file.encoding.startswith("utf"):
        table.notes.append(f"It is not UTF-8, so it is read as {file.encoding}; encoding= names another.")
    return table
