"""float32 stays float32, and nothing else becomes it."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

X = np.random.default_rng(0).normal(size=(30, 4))
Y = np.repeat([1, 2, 3], 10)


def save(kind, X, folder):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=Y)
    path = folder / f"data.{kind.split()[0]}"
    if kind == "npz":
        np.savez(path, X=X, y=Y)
    elif kind == "mat":
        scipy.io.savemat(path, {"X": X, "y": Y})
    elif kind == "parquet":
        frame.to_parquet(path)
    elif kind == "parquet vectors":
        pd.DataFrame({"embedding": list(X), "label": Y}).to_parquet(path)
    else:
        return {"frame": frame, "pair": (X, Y), "sparse": (scipy.sparse.csr_matrix(X), Y)}[kind]
    return path


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["npz", "mat", "parquet", "parquet vectors", "frame", "pair", "sparse"])
def test_the_stored_precision_is_kept(kind, dtype, load, tmp_path):
    data = load(save(kind, X.astype(dtype), tmp_path))
    assert data.X.dtype == dtype
    np.testing.assert_array_equal(data.X, X.astype(dtype))


def test_one_wide_column_keeps_all_wide(load):
    frame = pd.DataFrame({"a": X[:, 0].astype(np.float32), "b": X[:, 1], "label": Y})
    np.testing.assert_array_equal(load(frame).X[:, 1], X[:, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_test_set_loses_no_digits(dtype, load, tmp_path):
    np.savez(tmp_path / "test.npz", X=(X + 1).astype(dtype), y=Y)
    data = load(save("npz", X.astype(np.float32), tmp_path), test=tmp_path / "test.npz")
    assert data.X.dtype == dtype
    np.testing.assert_array_equal(data.X[30:], (X + 1).astype(dtype))


def test_numbers_whose_squares_overflow_are_widened(load):
    assert load(((X * 1e25).astype(np.float32), Y)).X.dtype == np.float64


def test_gaps_are_found_in_float32(load, refusal):
    holed = X.astype(np.float32)
    holed[3, 1], holed[5, 0] = np.nan, np.inf
    assert "row 4" in refusal((holed, Y), missing="refuse").lower()
    data = load((holed, Y), missing="drop-rows")
    assert data.X.shape == (28, 4) and data.X.dtype == np.float32
