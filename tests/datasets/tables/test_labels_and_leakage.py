"""What would give wrong scores in silence."""

from itertools import combinations

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

ROWS = np.arange(60)
CLASSES = ROWS // 20


def draw_grades(seed):
    """Lopsided classes in no order, and grades from 0 to 2 that depend on them."""
    random = np.random.default_rng(seed)
    y = random.choice(3, 400, p=[0.7, 0.15, 0.15])
    return random.binomial(2, np.where(np.arange(12) % 3 == y[:, None], 0.8, 0.35)), y


@pytest.mark.parametrize("seed", range(5))
def test_a_lopsided_label_is_asked_for_if_first_and_found_if_last(seed, load, refusal):
    X, y = draw_grades(seed)
    table = pd.DataFrame(X).add_prefix("f")
    assert "label=outcome or label=f11" in refusal(pd.DataFrame({"outcome": y}).join(table))
    assert "label=1 or label=13" in refusal(pd.DataFrame(np.c_[y, X]).to_csv(index=False, header=False))
    counts = np.c_[np.arange(400) ** 2 % 997, X]
    assert load(pd.DataFrame(np.c_[counts, y]).to_csv(index=False, header=False)).y.tolist() == y.tolist()


@pytest.mark.parametrize("digit", [0, 8])
def test_a_rare_class_after_pixels_is_the_label(digit, tmp_path, load):
    X, y = load_digits(return_X_y=True)
    np.save(tmp_path / "a.npy", np.c_[X, y == digit])
    assert load(tmp_path / "a.npy").y.tolist() == (y == digit).tolist()


def test_a_last_count_is_not_taken_for_the_label(tmp_path, refusal):
    random = np.random.default_rng(0)
    counts = random.poisson(0.1 + 2 * (np.arange(40) % 3 == np.arange(420)[:, None] // 140))
    counts[:, -1] = random.choice(3, 420, p=[0.5, 0.3, 0.2])
    np.save(tmp_path / "a.npy", counts)
    assert "labels=FILE" in refusal(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "columns",
    [
        {f"is{k}": (k == CLASSES) * 1 for k in range(3)},
        {"mean": np.array([0.3, 0.5, 0.7])[CLASSES]},
        {"amount": CLASSES + np.random.default_rng(0).uniform(0, 1, 60)},
        {"amount": CLASSES + ROWS * 7 % 5 / 4},
        {"record": 10**6 + np.cumsum(np.where(ROWS % 10 == 9, 0, ROWS * 37 % 700 + 200))},
        {"record": np.where(ROWS % 25 == 9, 5, ROWS * 500 + ROWS % 3)},
    ],
    ids=["one-hot", "coded", "binned", "binned and rounded", "repeating ids", "stray ids"],
)
def test_a_leak_is_asked_about(columns, frame, load, refusal, assert_clean):
    table = frame.assign(**columns).rename(columns={"record": "n"})
    names = list(table.columns[4:])
    assert f"ignore=[{','.join(names)}]" in refusal(table)
    assert load(table, keep=names).X.shape == (60, 3 + len(names))
    assert_clean(load(table, ignore=names))


@pytest.mark.parametrize("kind", ["copy", "cut", "grades", "finer codes", "words", "block of ids"])
def test_a_typo_does_not_hide_a_leak(kind, refusal):
    random = np.random.default_rng(0)
    amount = random.normal(size=600)
    y = np.digitize(amount, [-0.5, 0.5])
    leak = {
        "copy": y * 10,
        "words": np.array(["low", "fair", "high"])[y],
        "cut": amount,
        "grades": np.floor(2 * amount),
        "finer codes": y + 3 * random.integers(0, 13, 600),
        "block of ids": np.argsort(np.argsort(amount)) * 7,
    }[kind]
    y[7] = (y[7] + 1) % 3
    message = refusal(pd.DataFrame({"x": random.normal(size=600), "code": leak, "label": y}))
    assert "ignore=[code]" in message
    assert kind != "finer codes" or message.index("subject=code") < message.index("ignore=")


def test_codes_that_only_two_rows_share_are_found_among_many_rows(load, refusal):
    random = np.random.default_rng(0)
    y = np.tile(random.integers(0, 3, 10_000), 2)
    table = pd.DataFrame({"x": random.integers(0, 10**4, 20_000), "z": random.random(20_000), "label": y})
    assert load(table).X.shape == (20_000, 2)
    assert "subject=code" in refusal(table.assign(code=np.tile(random.permutation(10_000) * 7, 2)))


def test_a_flag_for_one_of_several_classes_limits_the_verdict(frame, load):
    assert "'milk'" in load(frame.assign(milk=CLASSES == 1)).limits[0]
    assert not load(frame.assign(milk=CLASSES == 1), keep="milk").limits


@pytest.mark.parametrize("loader", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_strong_features_are_not_asked_about(loader, load):
    X, y = loader(return_X_y=True)
    pairs = [np.isin(y, pair) for pair in combinations(np.unique(y), 2)]
    for features, labels in [(X, y), (X, y == 0), *((X[rows], y[rows]) for rows in pairs)]:
        data = load((features, labels))
        assert data.X.shape == features.shape and not data.limits


@pytest.mark.parametrize("distance", [4, 5, 6, 8])
def test_a_feature_that_alone_nearly_separates_the_classes_is_honest(distance, load):
    y = np.arange(600) % 2
    X = np.random.default_rng(distance).normal(size=(600, 20)) + distance * y[:, None]
    assert load((X, y)).X.shape == X.shape


@pytest.mark.parametrize("name", ["patient", "Speaker Number", "user_name", "patient_id"])
@pytest.mark.parametrize("prefix", ["", "P"])
def test_subjects_are_asked_about_and_no_answer_hides_the_leak(name, prefix, frame, load, refusal):
    table = frame.assign(**{name: [f"{prefix}{row % 10}" for row in ROWS]})
    for options in ({}, {"features": ["width", "height"]}):
        message = refusal(table, **options)
        assert message.index("subject=") < message.index("ignore=")
    data = load(table, subject=name)
    assert len(set(data.columns["subject"])) == 10 and not data.limits
    assert name in load(table, ignore=name).limits[0]


@pytest.mark.parametrize("seed", range(20))
def test_honest_features_get_no_warning(seed, load):
    random = np.random.default_rng(seed)
    X = np.c_[
        random.normal(size=(60, 20)) + CLASSES[:, None],
        random.normal(size=60) + 50 * CLASSES,
        random.poisson(0.05, (60, 50)) * random.random((60, 50)),
        random.integers(0, 9, (60, 20)),
        np.ones(60),
    ]
    data = load((X, CLASSES))
    assert data.X.shape == X.shape and not data.warnings


def test_a_count_with_gaps_is_left_out(frame, load, assert_clean):
    table = pd.concat([pd.Series(1 + ROWS % 20 + ROWS % 20 // 6), frame], axis=1)
    assert_clean(load(table.to_csv(index=False, header=False)))


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#WERT!"])
def test_a_spreadsheet_error_is_no_class(error, frame, tmp_path, load, refusal):
    frame.loc[[3, 30, 50], "label"] = error
    book = openpyxl.Workbook()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for source in (tmp_path / "a.xlsx", frame.to_csv(index=False)):
        assert f"(the first is row 5). '{error}' is a spreadsheet's error" in refusal(source)
        assert load(source, missing="drop-rows").y.tolist() == frame["label"].drop([3, 30, 50]).tolist()


def test_codes_that_are_one_number_are_warned_of(frame, load):
    assert "'1E1' and '10'" in load(frame.assign(label=["1E1", "10", "2E1"] * 20).to_csv()).warnings[0]
    assert "one subject" in load(frame.assign(subject=["1E1", "10", "2E1"] * 20).to_csv()).warnings[0]
    assert not load(frame.assign(label=["1.0", "+1", "2"] * 20).to_csv()).warnings


@pytest.mark.parametrize("marks", [[0, 1, -1], [0.0, 1.0, -1.0], ["0", "1", "?"]])
def test_unlabelled_rows(marks, frame, load, refusal):
    table, mark = frame.assign(label=marks * 20), "?" if "?" in marks else -1
    assert f"unlabelled={mark}" in load(table).warnings[0].replace('"', "")
    data = load(table, unlabelled=mark)
    assert data.y.tolist() == [0, 1] * 20 and not data.warnings
    np.testing.assert_array_equal(data.X, table.iloc[ROWS % 3 < 2, :3])
    assert "No row has the label '9'" in refusal(table, unlabelled=9)
    assert not load(frame.assign(label=[-1, 1] * 30)).warnings


@pytest.mark.parametrize("ids", [ROWS + 1, [f"s{n}" for n in ROWS]])
def test_rows_of_totals_are_dropped_and_named(ids, frame, load, assert_clean):
    data = load(frame.set_axis(ids).to_csv(index_label="id") + "Total,1,2,3,\nMean,1,2,3,\n")
    assert_clean(data)
    assert "Dropped row 62, which is labelled 'Total'." in data.warnings


def test_a_last_word_is_no_total(frame, load, assert_clean):
    assert_clean(load(frame.assign(name=[*(f"w{n}" for n in range(59)), "mean"])))


def test_only_options_that_help_are_named(frame, refusal):
    frame.iloc[::2, 0] = frame.iloc[1::2, 1] = np.nan
    message = refusal(frame, missing="refuse")
    assert "drop-columns" in message and "ignore=[width,height]" in message and "drop-rows" not in message
