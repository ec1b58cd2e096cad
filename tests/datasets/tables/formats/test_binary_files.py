"""Excel, Parquet, NPZ and MATLAB files, and data passed from Python."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse

from benchkit_datasets import File

X = np.random.default_rng(1).normal(size=(30, 5))
y = np.repeat([0, 1, 2], 10)
NAMES = np.array(["ant", "bee", "NA"])[y]


def assert_holds(data, labels=y):
    np.testing.assert_array_equal(data.X, X)
    assert data.X.flags.c_contiguous and data.y.tolist() == labels.tolist()


@pytest.fixture
def save_npz(tmp_path):
    def save_npz(*unnamed, **arrays):
        np.savez(tmp_path / "data.npz", *unnamed, **arrays)
        return tmp_path / "data.npz"

    return save_npz


@pytest.fixture
def save_book(tmp_path):
    def save_book(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return save_book


SHEET = [["a", "b", "label"], *([n * n % 7 + 0.5, n % 5, n % 2] for n in range(20))]
SHEET_X = [row[:2] for row in SHEET[1:]]


def test_excel_with_notes_titles_margins_and_numbers_as_text(save_book, load):
    rows = [[], [None, "Survey"], [], *([None, str(a).replace(".", ","), b, c] for a, b, c in SHEET)]
    data = load(save_book(Notes=[["Version", 2], ["Ask us"]], Data=rows))
    assert data.X.tolist() == SHEET_X and "Read the sheet 'Data'." in data.notes


def test_excel_asks_which_table(save_book, load, refusal):
    path = save_book(Spring=SHEET[:-4], Autumn=SHEET)
    assert "sheet=Spring or sheet=Autumn" in refusal(path)
    assert load(path, sheet="autumn").X.tolist() == SHEET_X == load(path, sheet=2).X.tolist()
    assert "no sheet 'Winter'" in refusal(path, sheet="Winter")


def test_excel_refuses_formulas_without_values(save_book, load, refusal):
    path = save_book(Data=[["c", *SHEET[0]], *(["=B2*2", *row] for row in SHEET[1:])])
    assert load(path, ignore="c").X.tolist() == SHEET_X
    message = refusal(path)
    assert "Row 2, column 'c'" in message and "formula" in message


def test_excel_with_a_wrong_stated_size_is_read_in_full(tmp_path, load):
    pd.DataFrame(SHEET[1:], columns=SHEET[0]).to_excel(tmp_path / "a.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.csv", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'dimension ref="[^"]+"', b'dimension ref="A1:B5"', old.read(name)))
    assert load(tmp_path / "b.csv").X.tolist() == SHEET_X


def test_parquet_with_an_index_categories_and_embeddings(tmp_path, load):
    table = pd.DataFrame({"clip": list(X[:, :3]), "dino": list(X[:, 3:]), "label": pd.Categorical(NAMES)})
    table.set_axis([f"r{n}" for n in range(30)]).to_parquet(tmp_path / "a.parquet")
    data = load(tmp_path / "a.parquet")
    assert_holds(data, NAMES)
    assert data.views == {"clip": slice(0, 3), "dino": slice(3, 5)}
    np.testing.assert_array_equal(load(tmp_path / "a.parquet", ignore="clip").X, X[:, 3:])


def test_frames_with_any_dtypes(frame, load, refusal, assert_clean):
    assert_clean(load(frame.convert_dtypes()))
    assert_clean(load(frame.astype(object)))
    assert_clean(load(frame.set_index("label")))
    assert_clean(load(frame.assign(spots=frame["spots"].astype(str))))
    assert load(frame.assign(spots=frame["spots"] > 9)).X[:, 2].tolist() == (frame["spots"] > 9).tolist()
    assert load(frame.assign(spots=pd.date_range("2024-01-01", periods=60))).X.shape == (60, 2)
    assert "keep_default_na=False" in refusal(frame.replace("NA", np.nan))
    assert "Row 60, column 'e'" in refusal(frame.assign(e=[[1, 2]] * 59 + [["a", "b"]]))
    assert "no rows" in refusal(frame[:0])


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, scipy.sparse.csr_matrix, lambda X: X.astype(object)],
)
@pytest.mark.parametrize(
    "labels", [y, y.tolist(), pd.Series(y), y[:, None] * 1.0, np.eye(3)[y], y.astype("S")]
)
def test_pairs(form, labels, load):
    assert File.accepts((form(X), labels))
    assert_holds(load((form(X), labels)))


def test_a_pair_is_left_unchanged(load):
    holed = np.where(X > 1, np.nan, X)
    data = load((holed, y), missing=0)
    assert np.isnan(holed).any() and not np.shares_memory(data.X, holed)


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((X, y[1:]), "30 rows, but y has 29"),
        ((X.T, y), "pass X.T"),
        ((X[:, 0], y), "Give a matrix"),
        (([[1, 2], [3]], [0, 1]), "differ in length"),
        ((X * 1j, y), "real numbers"),
        ((X, X[:, 0]), "not classes"),
        ((X, np.ones((30, 2))), "Several labels per row"),
        ((X, [*NAMES[1:], np.nan]), "no label in row 30"),
        ((np.ma.masked_equal(X, X[2, 1]), y), "Row 3, column 2 has a missing value"),
    ],
)
def test_bad_pairs(pair, cause, refusal):
    assert cause in refusal(pair, missing="refuse")


def test_npz_keys_are_found_or_asked_for(save_npz, load, refusal):
    assert_holds(load(save_npz(X, y)))
    assert_holds(load(save_npz(X=X, y=y, labels=["ant", "bee", "fly"])))
    assert_holds(load(save_npz(emb=X, kind=NAMES, ids=np.arange(30))), NAMES)
    assert_holds(load(save_npz(data=np.c_[y, X]), label=1))
    path = save_npz(X_old=X, y_old=y, X_new=X[::2], y_new=y[::2])
    assert "label=KEY. It holds 'X_old' (30 x 5), 'y_old' (30)" in refusal(path)
    assert_holds(load(path, label="y_old"))
    assert "no key 'z'" in refusal(path, label="z")


def test_npz_views_tasks_and_images(save_npz, load, refusal):
    path = save_npz(sift=X[:, :2], hog=X[:, 2:], y=y % 2, site=y)
    assert "views=[sift,hog]" in refusal(path)
    data = load(path, views=("sift", "hog"), task="site")
    assert_holds(data, y % 2)
    assert data.views == {"sift": slice(0, 2), "hog": slice(2, 5)} and data.task.tolist() == y.tolist()
    assert load(save_npz(X=X[:, :4].reshape(30, 2, 2), y=y)).X.tolist() == X[:, :4].tolist()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


def test_npz_objects_are_never_unpickled(save_npz, load, refusal):
    trap = np.array([Trap()] * 30)
    assert "'y' holds Python objects" in refusal(save_npz(X=X, y=trap))
    assert "'kind' holds Python objects" in refusal(save_npz(X=X, kind=trap))
    assert_holds(load(save_npz(X=X, y=y, extra=trap)))


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "Y": y[:, None]},
        {"features": X.T, "labels": y, "count": 30},
        {"X": scipy.sparse.csc_array(X), "gnd": y},
        {"inputs": X.T, "targets": np.eye(3)[y].T},
        {"data": {"fea": X, "gnd": y}},
        {"X": [X[:, :2].T, X[:, 2:]], "truelabel": [y, y]},
        {"everything": np.c_[X, y]},
    ],
    ids=["plain", "transposed", "sparse", "one-hot", "struct", "views", "one matrix"],
)
def test_matlab_layouts(variables, save_mat, load):
    assert_holds(load(save_mat(**variables)))


def test_matlab_cells_of_names_views_and_tasks(save_mat, load):
    data = load(save_mat(X=[X[:, :2], X[:, 2:]], y=NAMES.tolist()))
    assert_holds(data, NAMES)
    assert data.views == {"X1": slice(0, 2), "X2": slice(2, 5)}
    signs = np.resize([1, -1], 30)
    data = load(save_mat(X=[X[:12], X[12:]], Y=[signs[:12], signs[12:]]))
    assert_holds(data, signs)
    assert data.task.tolist() == [1] * 12 + [2] * 18


def test_matlab_asks_about_a_square_matrix(save_mat, load, refusal):
    square = np.random.default_rng(2).normal(size=(30, 30))
    path = save_mat(X=square, y=y)
    assert "transpose=true" in refusal(path)
    np.testing.assert_array_equal(load(path, transpose=True).X, square.T)
    np.testing.assert_array_equal(load(path, transpose=False).X, square)


def test_every_format_keeps_every_digit_and_notices_truncation(tmp_path, save_in_every_format, load, refusal):
    for path in save_in_every_format(tmp_path, X, y):
        # Both writers round to 16 digits.
        rounded = path.suffix in (".xlsx", ".svm")
        expected = np.vectorize(lambda value: float(f"{value:.16g}"))(X) if rounded else X
        np.testing.assert_array_equal(load(path).X, expected, err_msg=path.name)
        if path.suffix not in (".csv", ".tsv", ".txt", ".svm"):
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
            assert "damaged or cut short" in refusal(path)
