"""Which column is what, and what is refused or warned of."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from benchkit import BadInput
from benchkit_datasets import File

ROWS = np.arange(60)


@pytest.fixture(params=["frame", "csv"])
def form(request):
    return lambda frame: frame if request.param == "frame" else frame.to_csv(index=False)


def said(data):
    return " ".join([*data.notes, *data.warnings])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROWS),
        ("n", ROWS[::-1] + 1000),
        ("n", ROWS**2),
        ("n", ROWS % 20),
        ("n", ROWS * 7 % 60),
        ("n", ROWS * 1.0),
        ("SampleID", ROWS * 7 % 60 * 1234),
        ("image_id", [f"s{n}" for n in ROWS]),
        ("source", [f"shells/{n}.jpg" for n in ROWS]),
    ],
)
@pytest.mark.parametrize("place", [0, 2, 4])
def test_an_id_is_left_out_and_named(name, values, place, frame, form, load, assert_clean):
    table = frame.rename(columns={"label": "kind"})
    table.insert(place, name, values)
    data = load(form(table))
    assert_clean(data)
    assert f"id: column '{name}'" in said(data)


def test_a_row_number_in_an_array_is_left_out_unless_kept(frame, load, assert_clean):
    pair = np.c_[ROWS, frame.iloc[:, :3]], frame["label"]
    assert_clean(load(pair))
    assert "keep=[1]" in load(pair).warnings[0]
    kept = load(pair, keep=1)
    assert kept.X.shape == (60, 4) and not kept.warnings


@pytest.mark.parametrize("name", ["subject_id", "task", "fold"])
def test_it_asks_about_a_repeating_id(name, frame, form, load, refusal, assert_clean):
    source = form(frame.assign(**{name: ROWS // 5}))
    assert f"ignore={name} to leave it out, or keep={name}" in refusal(source)
    assert_clean(load(source, ignore=name))
    assert load(source, keep=name).X.shape == (60, 4)


@pytest.mark.parametrize(
    "values", [ROWS // 20, ROWS // 4, ROWS + 0.5, ROWS // 20 * 9999 + ROWS * 7 % 20 * 50]
)
def test_a_feature_that_gives_the_label_away_is_asked_about(values, frame, refusal):
    assert "ignore=[code]" in refusal(frame.assign(code=values))


def test_honest_features_are_kept_without_a_word(frame, load):
    random = np.random.default_rng(3)
    data = load(frame.assign(index=random.random(60), price=random.integers(0, 10**6, 60), acid=ROWS % 2))
    assert data.X.shape == (60, 6) and not data.warnings


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["3", "3.0", " 10", "1e1", "-2", "-2"], [3, 3, 10, 10, -2, -2]),
        (["1.1", "1.1", "1.10", "1.10"], ["1.1", "1.1", "1.10", "1.10"]),
        (["07", "07", "7", "7"], ["07", "07", "7", "7"]),
        (["1", "1", "NA", "NA", "nan", "nan"], ["1", "1", "NA", "NA", "nan", "nan"]),
        (["1_0", "1_0", "10", "10"], ["1_0", "1_0", "10", "10"]),
        (["TRUE", "TRUE", "FALSE", "FALSE"], [1, 1, 0, 0]),
        ([2**60, 2**60, 2**60 + 1, 2**60 + 1], [2**60, 2**60, 2**60 + 1, 2**60 + 1]),
    ],
)
def test_label_values(written, labels, form, load):
    table = pd.DataFrame({"x": np.sin(np.arange(10 * len(written))), "label": written * 10})
    assert load(form(table)).y.tolist() == labels * 10


def test_the_label_is_found_or_asked_for(frame, form, load, refusal):
    numbered = frame.assign(label=ROWS // 20).rename(columns={"label": "kind"})
    assert load(form(numbered)).y.tolist() == (ROWS // 20).tolist()
    assert load(form(frame.set_axis(["x", "y", "z", "kind"], axis=1))).y[0] == "café"
    assert "label=label or label=target" in refusal(form(frame.assign(target=ROWS % 2)))
    assert "Name it: label=kind" in refusal(form(numbered[["kind", "width", "height"]]))
    assert "label=kind or label=sex" in refusal(form(numbered[["kind", "width"]].assign(sex=ROWS % 2)))
    words = frame.rename(columns={"label": "kind"}).assign(age=ROWS % 3)
    assert "label=kind or label=age" in refusal(form(words))
    assert load(form(words), label="KIND").X.shape == (60, 4)
    assert "Did you mean 'kind'?" in refusal(form(words), label="knd")
    assert "not classes" in refusal(form(frame.drop(columns="label")), label="width")
    assert "Every row has the label 'café'" in refusal(form(frame[:20]))


@pytest.mark.long
def test_a_last_pixel_is_not_taken_for_the_label(load, refusal):
    X, y = load_digits(return_X_y=True)
    content = pd.DataFrame(np.c_[y, X]).to_csv(index=False, header=False)
    assert "label=1" in refusal(content)
    assert load(content, label="1").y.tolist() == y.tolist()


def test_one_hot_columns(frame, form, load, refusal):
    source = form(pd.get_dummies(frame, columns=["label"], prefix="is"))
    assert "label=4-6" in refusal(source)
    data = load(source, label="is_*")
    assert data.y.tolist() == ("is_" + frame["label"]).tolist() and data.X.shape == (60, 3)


def test_two_columns_of_one_name_need_a_number(frame, load, refusal):
    content = frame.set_axis(["a", "b", "kind", "kind"], axis=1).to_csv(index=False)
    assert "label=4" in refusal(content, label="kind")
    assert load(content, label="4").y[0] == "café"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "missing value"),
        ("NA", "missing value"),
        ("-inf", "infinite"),
        ("1e300", "too large"),
        ("4 cm", "'4 cm'"),
    ],
)
def test_a_bad_cell_is_refused_and_the_options_fix_it(cell, cause, frame, load, refusal):
    table = frame.astype(str)
    table.loc[7, "height"] = cell
    content = "Title\n\n" + table.to_csv(index=False)
    message = refusal(content, missing="refuse" if cause == "missing value" else "impute")
    assert "Row 11, column 'height'" in message and cause in message and "missing=drop-rows" in message
    clean = frame.iloc[:, :3].to_numpy(copy=True)
    np.testing.assert_array_equal(load(content, missing="drop-rows").X, np.delete(clean, 7, axis=0))
    np.testing.assert_array_equal(load(content, missing="drop-columns").X, clean[:, [0, 2]])
    clean[7, 1] = -1
    np.testing.assert_array_equal(load(content, missing=-1).X, clean)


def test_a_row_without_a_label(frame, form, load, refusal):
    frame.loc[5, "label"] = None
    frame.loc[9, "height"] = None
    assert "no label in row" in (message := refusal(form(frame))) and 'unlabelled=""' in message
    assert len(load(form(frame), unlabelled="").y) == 59
    assert len(load(form(frame), missing="drop-rows").y) == 58


def test_no_advice_drops_more_than_the_cells_that_it_names(frame, refusal):
    frame.iloc[3, 0], frame.iloc[9, 1] = np.inf, np.nan
    assert "infinite" in (message := refusal(frame)) and "missing=drop" not in message


def test_duplicates_and_case_are_named(frame, load):
    table = pd.concat([frame, frame[3:5].assign(label="Café")])
    data = load(table)
    duplicates, (case,) = said(load(table, duplicates="drop")), data.limits
    assert "2 duplicate rows (2 with another label: row 61 repeats row 4)" in duplicates
    assert "'Café' and 'café'" in case
    assert len(load(table, duplicates="drop").X) == 60


def test_tasks(frame, form, load, refusal):
    binary = frame.assign(label=["no", "yes"] * 30)
    data = load(form(pd.concat([binary.assign(site="north"), binary.assign(site="south")])), task="site")
    assert data.task.tolist() == ["north"] * 60 + ["south"] * 60 and data.X.shape == (120, 3)
    assert "'yes' as the positive" in data.notes[0] and not data.warnings
    assert "two labels" in refusal(form(frame.assign(site=ROWS % 2)), task="site")


def test_views_and_features(load, refusal):
    X = np.random.default_rng(4).normal(size=(60, 5))
    table = pd.DataFrame(X, columns=["hog1", "sift1", "hog2", "sift2", "age"]).assign(y=ROWS % 2)
    data = load(table, views=("sift", "hog"))
    assert data.views == {"sift": slice(0, 2), "hog": slice(2, 4)} and "column 'age'" in said(data)
    np.testing.assert_array_equal(data.X, X[:, [1, 3, 0, 2]])
    assert load(table, views=("a:1-2", "b:3-5"), ignore="2").views == {"a": slice(0, 1), "b": slice(1, 4)}
    np.testing.assert_array_equal(load(table, features=("hog*", "5")).X, X[:, [0, 2, 4]])
    assert "share column 'sift1'" in refusal(table, views=("a:1-2", "b:2-5"))
    assert "has no features" in refusal(table, views="surf")


def test_scaling_is_left_to_the_trials(frame, load, refusal, assert_clean):
    assert load(frame).scaling == "standard"
    assert_clean(load(frame, scaling="unit"))
    assert "needs counts" in refusal(frame, scaling="tfidf")


@pytest.mark.parametrize(
    "option",
    [
        {"scaling": "z"},
        {"missing": "mean"},
        {"missing": np.nan},
        {"delimiter": "::"},
        {"skip": -1},
        {"encoding": "hex"},
    ],
)
def test_bad_options_are_refused_before_reading(option):
    with pytest.raises(BadInput, match=next(iter(option))):
        File("absent.csv", **option)
