"""Arrays mean what they say, by every way in."""

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit import BadInput, Data
from benchkit.planning.validation import validate_data
from benchkit_datasets import File

ROWS = np.arange(60)
X = np.random.default_rng(0).normal(size=(60, 3))
Y = ROWS // 20
ORDER = np.random.default_rng(1).permutation(60)
HIDDEN = ROWS == 7


@pytest.fixture(params=["pair", "data"])
def read(request):
    return lambda X, y: validate_data(
        File((X, y), missing="refuse").load() if request.param == "pair" else Data(X, y)
    )


@pytest.mark.parametrize(
    "keys",
    [
        pd.RangeIndex(len(ROWS)),
        pd.Index(ROWS, name="key"),
        pd.Index(ROWS + 100),
        pd.Index([f"r{n}" for n in ROWS]),
        pd.MultiIndex.from_arrays([ROWS // 6, ROWS % 6]),
    ],
)
def test_one_index_in_two_orders_is_refused_and_the_fix_works(keys, read):
    features, y = pd.DataFrame(X, keys).iloc[ORDER], pd.Series(Y, keys)
    with pytest.raises(BadInput, match=r"different orders.*y\.loc\[X\.index\]"):
        read(features, y)
    data = read(features, y.loc[features.index])
    assert data.y.tolist() == Y[ORDER].tolist() and not data.warnings


@pytest.mark.parametrize("keys", [ROWS * 2, ROWS % 30])
def test_a_reset_index_is_paired_by_position_with_a_warning(keys, read):
    data = read(pd.DataFrame(X, keys), pd.Series(Y))
    assert data.y.tolist() == Y.tolist() and np.array_equal(data.X, X)
    assert ["paired by position" in warning for warning in data.warnings] == [True]
    assert not read(pd.DataFrame(X, keys), Y).warnings


def test_labels_in_a_frame_have_an_index_too(load):
    hot = pd.get_dummies(pd.Series(Y, ROWS + 100))
    with pytest.raises(BadInput, match="different orders"):
        load((pd.DataFrame(X, ORDER + 100), hot))


@pytest.mark.parametrize("name", ["task", "site"])
def test_the_task_and_the_columns_are_held_to_the_index_of_y(name):
    def make(values):
        rest = {"task": values} if name == "task" else {"columns": {name: values}}
        return validate_data(Data(X, pd.Series(Y % 2, ROWS + 100), **rest))

    with pytest.raises(BadInput, match=f"y and {name} have the same index"):
        make(pd.Series(Y, ORDER + 100))
    assert "paired by position" in make(pd.Series(Y)).warnings[0]
    with pytest.raises(BadInput, match=f"{name} has masked values"):
        make(np.ma.array(Y, mask=HIDDEN))


def masked_features():
    return np.ma.array(X, mask=np.outer(HIDDEN, [False, True, False]))


MASKED = {
    "y": (X, np.ma.array(Y, mask=HIDDEN)),
    "y of text": (X, np.ma.array(Y.astype(str), mask=HIDDEN)),
    "y as a list": (X, list(np.ma.array(Y, mask=HIDDEN))),
    "X": (masked_features(), Y),
    "X of objects": (masked_features().astype(object), Y),
    "X as a list of rows": (list(masked_features()), Y),
}


@pytest.mark.parametrize("case", MASKED)
def test_a_masked_value_is_a_missing_value(case, read, load):
    with pytest.raises(BadInput, match=r"missing|no label"):
        read(*MASKED[case])
    data = load(MASKED[case], missing="drop-rows")
    assert np.array_equal(data.X, X[~HIDDEN]) and data.y.tolist() == Y[~HIDDEN].tolist()


def test_masked_values_in_the_cells_of_a_frame(load):
    vectors = pd.DataFrame({"vector": list(masked_features()), "label": Y})
    labels = pd.DataFrame(X).assign(label=pd.Series(list(np.ma.array(Y, mask=HIDDEN)), dtype=object))
    for table in (vectors, labels):
        assert np.array_equal(load(table, missing="drop-rows").X, X[~HIDDEN])


def test_a_mask_that_hides_nothing_changes_nothing(read):
    data = read(np.ma.array(X, mask=False), np.ma.array(Y, mask=False))
    assert type(data.X) is type(data.y) is np.ndarray and np.array_equal(data.X, X)


@pytest.mark.parametrize(
    "y", [["a", "b"] * 29 + ["a", np.nan], pd.Series(["a", "b"] * 29 + ["a", None], dtype="string")]
)
def test_a_gap_among_texts_is_no_class(y, read, load):
    with pytest.raises(BadInput, match=r"missing|no label"):
        read(X, y)
    assert len(load((X, y), unlabelled="").y) == 59


def test_a_plugins_data_is_held_to_the_same():
    class Shuffled:
        name = "shuffled"

        def load(self):
            return Data(pd.DataFrame(X, ORDER + 100), pd.Series(Y, ROWS + 100))

    with pytest.raises(BadInput, match="shuffled: X and y have the same index"):
        benchkit.compare("ncm", dataset=Shuffled, jobs=0, track=False)
