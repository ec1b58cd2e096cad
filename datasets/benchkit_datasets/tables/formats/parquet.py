"""Parquet files."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchkit_datasets.common import limits
from benchkit_datasets.tables.formats.frames import read_frame
from benchkit_datasets.tables.options import ReadOptions
from benchkit_datasets.tables.table import Table


def read_parquet(path: Path, options: ReadOptions) -> Table:
    options.refuse_unused("Parquet", "decimal")
    about = pq.read_metadata(path)
    limits.check_shape(about.num_rows, about.num_columns)
    schema = about.schema.to_arrow_schema()
    # Images and the like can be far larger than the rest.
    unread = {
        place: field.name
        for place, field in enumerate(schema)
        if field.name in options.ignore and (pa.types.is_struct(field.type) or "binary" in str(field.type))
    }
    leaves = {c: about.schema.column(c) for c in range(about.num_columns)}
    leaves = {c: leaf for c, leaf in leaves.items() if leaf.path.partition(".")[0] not in unread.values()}
    chunks = [group.column(c) for group in map(about.row_group, range(about.num_row_groups)) for c in leaves]
    limits.check_values(sum(chunk.num_values for chunk in chunks))  # counts the values inside lists too
    limits.check_held(sum(chunk.total_uncompressed_size for chunk in chunks))
    limits.check_held(about.num_rows * sum(max(leaf.length, 0) for leaf in leaves.values()))

    # As dictionaries, so that one long text that every row repeats is held once. Arrow cannot do that
    # for nested or delta-coded texts, so those are measured first.
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    names = set(schema.names)
    expanded = {
        chunk.path_in_schema
        for chunk in texts
        if chunk.path_in_schema not in names or any("DELTA" in encoding for encoding in chunk.encodings)
    }
    shared = list({chunk.path_in_schema for chunk in texts} - expanded)
    with pq.ParquetFile(path, read_dictionary=shared, pre_buffer=False) as file:
        if expanded:
            longest = max(
                chunk.total_uncompressed_size for chunk in texts if chunk.path_in_schema in expanded
            )
            _check_spelt_size(file, sorted(expanded), longest)
        wanted = [name for name in schema.names if name not in unread.values()] if unread else None
        frame = _unwrap_tensors(file.read(wanted)).to_pandas(split_blocks=True, self_destruct=True)
    for place, name in unread.items():  # the other columns keep their numbers
        frame.insert(min(place, frame.shape[1]), name, float("nan"), allow_duplicates=True)
    pa.default_memory_pool().release_unused()
    table = read_frame(frame, options)
    del frame
    pa.default_memory_pool().release_unused()
    return table


def _unwrap_tensors(table: pa.Table) -> pa.Table:
    """Replace each column of fixed-shape tensors with the flat lists that store it."""
    for place, field in enumerate(table.schema):
        if isinstance(field.type, pa.FixedShapeTensorType):
            lists = pa.chunked_array(
                [chunk.storage for chunk in table[place].chunks], field.type.storage_type
            )
            table = table.set_column(place, field.name, lists)
    return table


def _check_spelt_size(file: pq.ParquetFile, columns: list[str], longest: int) -> None:
    size, rows = 0, min(max(limits.HARMLESS_BYTES // 4 // max(longest, 1), 16), 65_536)
    for batch in file.iter_batches(rows, columns=columns):
        size += batch.nbytes
        limits.check_held(3 * size)  # in Arrow, in pandas, and as texts
