"""A small file that unpacks to a huge one is refused before the memory is taken."""

import gzip
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from benchkit_datasets.common import limits

HUGE = (400_000, 400_000)


def gzip_of_rows(path):
    path.write_bytes(gzip.compress((b"0," * 999 + b"1\n") * 5000) * 2000)  # 20 GB


def gzip_of_one_line(path):
    path.write_bytes(gzip.compress(b"0" * 10**7) * 2000)


def gzip_of_blank_lines(path):
    path.write_bytes(gzip.compress(b"\n" * 10**7) * 2000)


def wide_rows_above_many_lines(path):
    path.write_bytes((b"0," * 5000 + b"1\n") * 30 + b"1\n" * 200_000)


def svmlight_with_a_huge_index(path):
    path.write_text("1 1:1\n2 99999999999:1\n")


def svmlight_too_large_when_dense(path):
    path.write_text("1 1:1\n2 400000:1\n" * 2000)


def sparse_arff(path):
    path.write_text("@relation r\n" + "@attribute a real\n" * 5000 + "@data\n" + "{}\n" * 200_000)


def sparse_arff_with_a_long_default(path):
    path.write_text(f"@relation r\n@attribute a {{{'a' * 10**5},b}}\n@data\n" + "{}\n" * 200_000)


def json_lines_with_new_keys(path):
    rows = (",".join(f'"{n}-{k}":0' for k in range(5 * (n < 2000))) for n in range(200_000))
    path.write_text("".join(f"{{{row}}}\n" for row in rows))


def matrix_market(path):
    path.write_text("%%MatrixMarket matrix coordinate real general\n400000 400000 1\n1 1 1\n")


def sparse_npz(path):
    with path.open("wb") as file:
        scipy.sparse.save_npz(file, scipy.sparse.coo_array(HUGE))


def npz(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("X.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": HUGE})


def matlab_5(path):
    packed = zlib.compress(struct.pack("<II", 14, 2**32 - 8) + bytes(1000))
    path.write_bytes(b"MATLAB".ljust(124) + b"\x00\x01IM" + struct.pack("<II", 15, len(packed)) + packed)


def matlab_5_sparse(path):
    with path.open("wb") as file:
        scipy.io.savemat(file, {"X": scipy.sparse.eye(30_000, 40_000).tocsc(), "y": np.arange(30_000) % 2})


def matlab_73(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", HUGE, "f8", compression="gzip")


def parquet(path):
    pyarrow.parquet.write_table(pa.table({"x": pa.nulls(limits.MAX_ROWS + 1, pa.int8())}), path)


def xlsx(path):
    openpyxl.Workbook().save(path)
    archive = zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED)
    with archive, archive.open("xl/sharedStrings.xml", "w") as file:
        for _ in range(11):
            file.write(b" " * 10**7)


@pytest.mark.long
@pytest.mark.parametrize(
    "write",
    [
        *(gzip_of_rows, gzip_of_one_line, gzip_of_blank_lines, wide_rows_above_many_lines),
        *(svmlight_with_a_huge_index, svmlight_too_large_when_dense, npz),
        *(matlab_5, matlab_5_sparse, matlab_73, parquet, xlsx, sparse_arff_with_a_long_default),
        *(sparse_arff, json_lines_with_new_keys, matrix_market, sparse_npz),
    ],
)
def test_a_bomb_is_refused_in_little_memory(write, tmp_path, refusal):
    write(tmp_path / "bomb")
    tracemalloc.start()
    try:
        message = refusal(tmp_path / "bomb")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Too large: it" in message and peak < 50e6


def test_values_inside_parquet_lists_count(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 1000)
    pyarrow.parquet.write_table(pa.table({"x": [[0.0], [0.0] * 2000], "y": [0, 1]}), tmp_path / "a.parquet")
    assert "2,003 values" in refusal(tmp_path / "a.parquet")


def test_texts_that_parquet_repeats_count_in_full(tmp_path, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 100_000)
    table, path = pa.table({"x": ["a" * 10_000] * 1000}), tmp_path / "a.parquet"
    pyarrow.parquet.write_table(table, path, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert "bytes when unpacked" in refusal(path)


def test_written_vectors_count_for_every_row(refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_VALUES", 10_000)
    assert "Too large" in refusal("e,label\n" + f'"{[0] * 200}",a\n' * 3 + ",b\n" * 100, missing=0)


def test_a_sparse_pair_is_refused_before_it_is_made_dense(refusal):
    assert "Too large" in refusal((scipy.sparse.csr_array(HUGE), np.arange(HUGE[0]) % 2))


def test_awa2_fits_in_a_small_machine_but_not_in_a_tiny_one(monkeypatch):
    monkeypatch.setattr(limits, "memory_bytes", lambda: 2e9)
    limits.check_shape(37_322, 2048)
    monkeypatch.setattr(limits, "memory_bytes", lambda: 1e9)
    with pytest.raises(ValueError, match=r"1\.0 GB of memory"):
        limits.check_shape(37_322, 2048)
