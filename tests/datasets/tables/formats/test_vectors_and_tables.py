"""Vectors in one cell, sparse matrices, and Parquet, HDF5, Arrow and Polars tables."""

import io
import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import benchkit
from benchkit_datasets import File
from benchkit_datasets.tables.formats.dispatch import read_source
from benchkit_datasets.tables.options import ReadOptions

X = np.random.default_rng(1).normal(size=(30, 24)).round(4)
y = np.repeat(["ant", "bee", "fly"], 10)
TABLE = pd.DataFrame(X).add_prefix("f").assign(label=y)


def assert_holds(data, features=X):
    np.testing.assert_array_equal(data.X, features)
    assert data.y.tolist() == y.tolist()


def save(table, path):
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in table.to_dict("records")))
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    elif path.suffix == ".arff":
        kinds = {name: "real" if values.dtype.kind in "if" else "string" for name, values in table.items()}
        head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
        rows = (",".join(map(repr, row.values())) for row in table.to_dict("records"))
        path.write_text(f"@relation r\n{head}@data\n" + "\n".join(rows))
    else:
        table.to_parquet(path)
    return path


WRITTEN = {
    "list": lambda row: str(row.tolist()),
    "NumPy's str": str,
    "NumPy's repr": lambda row: repr(row).replace("])", "], dtype=float32)"),
    "list of NumPy's floats": lambda row: str(list(row)),
    "tensor": lambda row: f"tensor([{row.tolist()}], device='cuda:0')",
    "PostgreSQL": lambda row: "{" + ",".join(map(str, row)) + "}",
    "spaces": lambda row: " ".join(map(str, row)),
    "semicolons": lambda row: ";".join(map(str, row)),
}


@pytest.mark.parametrize("form", WRITTEN)
@pytest.mark.parametrize("how", [{"index": False}, {"sep": "\t"}, {"index": False, "header": False}])
def test_written_vectors(form, how, load):
    table = pd.DataFrame({"image": [*map(WRITTEN[form], X)], "kind": y})
    assert_holds(load(table.to_csv(**how)))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_vectors_are_views_and_missing_reaches_them(suffix, tmp_path, load, refusal):
    path = tmp_path / f"a{suffix}"
    table = pd.DataFrame({"label": y, "age": X[:, -1], "a": X[:, :3].tolist(), "b": X[:, 3:-1].tolist()})
    data = load(save(table, path))
    assert_holds(data)
    assert data.views == {"a": slice(0, 3), "b": slice(3, 23), "features": slice(23, 24)}
    assert_holds(load(path, ignore=["b", "age"]), X[:, :3])
    for row, cell in {0: [1.0, 2.0], 5: None, 6: [np.nan], 7: []}.items():
        table.at[row, "a"] = cell
    message = refusal(save(table, path))
    assert "column 'a' does not hold 3 numbers" in message and message.endswith("ignore=[a].")
    np.testing.assert_array_equal(load(path, missing="drop-rows").X, np.delete(X, [0, 5, 6, 7], axis=0))
    assert_holds(load(path, ignore="a"), X[:, 3:])


def test_what_only_looks_like_a_vector(load, refusal):
    cut = pd.DataFrame({"e": [str(np.resize(row, 2000)) for row in X], "label": y})
    assert "Row 2, column 'e' has '...'" in refusal(cut.to_csv(index=False))
    assert "ignore=[phone]" in refusal(TABLE.assign(phone=[f"01 23 45 67 {n}" for n in range(30)]))
    assert load(pd.DataFrame({"e": ["[1, 2]", "[3, 4]"] * 15, "label": y}).to_csv()).X.shape == (30, 2)
    cells = TABLE.drop(columns="label").assign(cell=["(0, 1)", "(1, 0)"] * 15)
    assert load(cells.to_csv(index=False)).y.tolist() == cells["cell"].tolist()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet", ".arff"])
def test_texts_are_kept_as_written_and_text_is_suggested(suffix, tmp_path, refusal):
    texts = [
        "007",
        "1.50",
        "NA",
        "2024-01-02",
        'say "a, b"; c',
        "two\nlines",
        *(f"I paid {n} € in all" for n in range(24)),
    ]
    for labels in (y, np.arange(30) % 3):
        path = save(pd.DataFrame({"message": texts, "label": labels}), tmp_path / f"a{suffix}")
        table = read_source(path, ReadOptions())
        assert table.names == ["message", "label"] and table.texts[0].tolist() == texts
        assert "text=message" in refusal(path) and "ignore=" not in refusal(path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".arff"])
def test_roles_and_a_test_set(suffix, tmp_path, load):
    table = TABLE if suffix == ".arff" else pd.DataFrame({"e": X.tolist(), "label": y})
    table = table.assign(who=np.arange(30) % 5, site=["n", "s"] * 15, use=["train", "val"] * 15)
    train, test = save(table[:20], tmp_path / f"a{suffix}"), save(table[20:], tmp_path / f"b{suffix}")
    data = load(train, test=test, subject="who", domain="site", part="use")
    assert_holds(data)
    assert {role: values.tolist() for role, values in data.columns.items()} == {
        "subject": [0, 1, 2, 3, 4] * 6,
        "domain": ["n", "s"] * 15,
        "part": ["train", "val"] * 10 + ["test"] * 10,
    }


SPARSE = np.where(X > 0, X, 0)


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia", "mtx"])
@pytest.mark.parametrize("width", [24, 30])
def test_a_saved_sparse_matrix(kind, width, tmp_path, load, refusal):
    matrix = np.c_[SPARSE, SPARSE][:, :width]
    with (tmp_path / "X").open("wb") as file:
        if kind == "mtx":
            scipy.io.mmwrite(file, scipy.sparse.coo_array(matrix))
        else:
            scipy.sparse.save_npz(file, scipy.sparse.coo_array(matrix).asformat(kind))
    np.save(tmp_path / "y.npy", y)
    assert_holds(load(tmp_path / "X", labels=tmp_path / "y.npy"), matrix)
    assert "labels=FILE" in refusal(tmp_path / "X")


def test_a_sparse_matrix_in_parts(tmp_path, load, refusal):
    matrix, path = scipy.sparse.csr_array(SPARSE), tmp_path / "a.npz"
    parts = {part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez(path, **parts, labels=y, subject=np.arange(30) % 5)
    assert_holds(load(path), SPARSE)
    assert load(path).columns["subject"].tolist() == [0, 1, 2, 3, 4] * 6
    np.savez(path, **{f"attr_{part}": values for part, values in parts.items()}, labels=y)
    assert_holds(load(path), SPARSE)
    np.savez(path, **parts | {"indices": matrix.indices + 1}, labels=y)
    assert "do not fit together" in refusal(path)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({f"X/{part}": parts[part] for part in ("data", "indices", "indptr")}, y=y.astype("S"))
        file["X"].attrs.update({"shape": matrix.shape, "encoding-type": "csr_matrix"})
    assert_holds(load(tmp_path / "a.h5"), SPARSE)


def test_sound_parquet_files(tmp_path, load):
    path, plain = tmp_path / "a.parquet", pa.Table.from_pandas(TABLE)
    for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"):
        pq.write_table(plain, path, use_dictionary=False, column_encoding={"label": encoding})
        assert_holds(load(path))
    for cells in (
        [{"path": "a", "size": 3}] * 30,
        [[0] * n for n in range(30)],
        [["a"]] * 30,
        [b"\xff"] * 30,
    ):
        pq.write_table(plain.add_column(0, "extra", pa.array(cells)), path, row_group_size=7)
        assert_holds(load(path, ignore="extra", label=26))


@pytest.mark.parametrize("library", ["pyarrow", pytest.param("polars", marks=pytest.mark.slow)])
def test_arrow_and_polars_tables(library, load, refusal):
    convert = pa.table if library == "pyarrow" else pytest.importorskip("polars").from_pandas
    table = convert(TABLE.astype({"label": "category"}).assign(subject=np.arange(30) % 5))
    features = convert(TABLE.drop(columns="label"))
    for source in (table, (features, table["label"]), (features, convert(TABLE[["label"]])), (features, y)):
        assert File.accepts(source)
        assert_holds(load(source))
    assert len(load(table, test=table).columns["subject"]) == 60
    assert_holds(load(convert(pd.DataFrame({"e": X.tolist(), "label": y}))))
    assert "no label in row 30" in refusal((features, convert(pd.DataFrame({"y": [*y[1:], None]}))["y"]))


@pytest.mark.slow
def test_compare_takes_an_arrow_pair():
    random = np.random.default_rng(0)
    frame, labels = pd.DataFrame(random.normal(size=(300, 2)), columns=["a", "b"]), np.arange(300) % 3
    scores = [
        benchkit.compare(
            "ncm,lda", dataset=pair, shots=[2], splits=2, targets=2, jobs=0, track=False, cache=False
        ).scores
        for pair in ((frame, labels), (pa.table(frame), pa.array(labels)))
    ]
    assert scores[0]["mean"][:6].tolist() == scores[1]["mean"][:6].tolist()  # the rest are costs


def write_store(path, **blocks):
    """As `DataFrame.to_hdf` lays out a frame; None stands for a pickled column."""
    with h5py.File(path, "w") as file:
        group = file.create_group("df")
        group.attrs["pandas_type"] = np.bytes_("frame")
        group["axis0"], group["axis1"] = np.array([*blocks], "S"), np.arange(30)
        for n, (name, values) in enumerate(reversed(blocks.items())):
            group[f"block{n}_items"] = np.array([name], "S")
            group[f"block{n}_values"] = np.zeros(1, "u1") if values is None else values[:, None]
            group[f"block{n}_values"].attrs["PSEUDOATOM"] = np.bytes_("object" if values is None else "")
    return path


def test_a_pandas_store_is_read_by_its_names_or_refused(tmp_path, load, refusal):
    path, codes, site = tmp_path / "a.h5", np.arange(30) // 10, np.arange(30) % 3
    data = load(write_store(path, a=X[:, 0], label=codes * 1.0, site=site, note=None))
    assert (data.X.tolist(), data.y.tolist()) == (np.c_[X[:, 0], site].tolist(), codes.tolist())
    assert "'note'" in data.warnings[0]
    assert "pandas.read_hdf" in refusal(write_store(path, a=X[:, 0], label=None, site=site))
    with h5py.File(path, "a") as file:
        file["df"].attrs["pandas_type"] = np.bytes_("frame_table")
    assert "pandas.read_hdf" in refusal(path)


def test_sound_hdf5_is_not_called_damaged(tmp_path, load, refusal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(X=X, y=y.astype("S"), kind=np.dtype("f4"))
    assert_holds(load(tmp_path / "a.h5"))
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["y"] = y.astype("S")
        packed = file.create_dataset(
            "X", X.shape, "f8", chunks=X.shape, compression=305, allow_unknown_filter=True
        )
        packed.id.write_direct_chunk((0, 0), b"packed")
    assert "'X' is damaged, or has a compression that h5py lacks" in refusal(tmp_path / "b.h5")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="its locks raise other errors")
def test_hdf5_that_is_being_written(tmp_path, refusal, monkeypatch):
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    script = (
        "import h5py, sys; f = h5py.File(sys.argv[1], 'w'); f.flush(); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.h5"], **pipes) as writer:
        writer.stdout.readline()
        assert "has it open for writing" in refusal(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("features/data.pkl", "", "a PyTorch file"),
        (
            "xl/workbook.xml",
            '<workbook xmlns="http://purl.oclc.org/ooxml/spreadsheetml/main"/>',
            "Strict Open XML",
        ),
        ("xl/workbook.bin", "", "binary Excel"),
        ("content.xml", "", "OpenDocument"),
    ],
)
def test_other_archives_are_called_by_their_names(name, content, cause, refusal):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    assert cause in refusal(packed.getvalue())
