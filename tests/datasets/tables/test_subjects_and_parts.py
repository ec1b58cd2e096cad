"""Columns and keys that say whose a row is, and in which part."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from benchkit import BadInput, Data
from benchkit.planning.validation import validate_data

ROWS = np.arange(60)
X = np.random.default_rng(0).normal(size=(60, 3)).round(4)
Y = ROWS // 20
PEOPLE = ROWS % 6 + 1
WRITTEN = np.array(["Training", "TRAIN", "dev", "Valid", "validation", "val", "Testing", "test"])[ROWS % 8]
PARTS = np.array(["train"] * 2 + ["val"] * 4 + ["test"] * 2)[ROWS % 8].tolist()


def make_table(**columns):
    return pd.DataFrame(X).add_prefix("f").assign(activity=Y, **columns)


@pytest.fixture(params=["frame", "index", "csv", "parquet", "xlsx", "npz", "pair"])
def save(request, tmp_path):
    def save(**columns):
        table, path = make_table(**columns), tmp_path / f"data.{request.param}"
        if request.param == "frame":
            return table
        if request.param == "index":
            return table.set_index(list(columns))
        if request.param == "pair":
            return table.drop(columns="activity"), Y
        if request.param == "npz":
            np.savez(path, X=X, activity=Y, **columns)
        else:
            getattr(table, f"to_{request.param.replace('xlsx', 'excel')}")(path, index=False)
        return path

    return save


def assert_roles(data):
    assert np.array_equal(data.X, X) and data.y.tolist() == Y.tolist()
    assert data.columns["subject"].tolist() == PEOPLE.tolist() and data.columns["part"].tolist() == PARTS


def test_a_role_is_taken_by_name_and_said(save, load):
    data = load(save(Split=WRITTEN, SUBJECT=PEOPLE))
    assert_roles(data)
    said = " ".join(data.notes)
    assert "'SUBJECT': 6 subjects" in said and "'Split': 16 train, 30 val, 14 test rows" in said
    assert not data.warnings and "Not used" not in said


def test_a_role_is_given_by_an_option(save, load):
    assert_roles(load(save(usage=WRITTEN, person=PEOPLE), subject="Person", part="usage"))


def test_domains_by_name_and_by_option(save, load):
    regions = np.array(["EU", "NA", "Asia"])[ROWS % 3]
    for data in (load(save(Domain=regions)), load(save(site=regions), domain="site")):
        assert data.columns["domain"].tolist() == regions.tolist() and data.y.tolist() == Y.tolist()
        assert np.array_equal(data.X, X) and "3 domains" in " ".join(data.notes)


def test_a_gap_among_numbered_domains(refusal):
    assert "no domain in 30 rows" in refusal(make_table(domain=["1", "NA"] * 30))


def test_ignore_wins_over_the_name(save, load):
    data = load(save(split=WRITTEN, subject=PEOPLE), ignore=["split", "subject"])
    assert not data.columns and np.array_equal(data.X, X)


def test_matlab_keys_also_in_a_struct(save_mat, load):
    assert_roles(load(save_mat(X=X, y=Y, subject=PEOPLE, split=WRITTEN.tolist())))
    assert load(save_mat(s={"X": X, "y": Y, "subject": PEOPLE})).columns["subject"].tolist() == list(PEOPLE)


def test_qid_and_a_numbered_column(tmp_path, load):
    dump_svmlight_file(X, Y, str(tmp_path / "a.svm"), query_id=PEOPLE)
    np.save(tmp_path / "a.npy", np.c_[X, Y, PEOPLE])
    for data in (load(tmp_path / "a.svm", subject="qid"), load(tmp_path / "a.npy", subject=5)):
        assert data.columns["subject"].tolist() == PEOPLE.tolist() and np.array_equal(data.X, X)


def test_an_option_that_names_the_column_wins(load, refusal):
    table = make_table(subject=PEOPLE)
    assert load(table, label="subject").y.tolist() == PEOPLE.tolist()
    assert load(table.assign(activity=Y % 2), task="subject").task.tolist() == PEOPLE.tolist()
    for option in ({"keep": "subject"}, {"features": ["f*", "subject"]}, {"views": "all:1-5"}):
        data = load(table, label="activity", **option)
        assert not data.columns and np.array_equal(data.X, np.c_[X, PEOPLE])
    assert "both name" in refusal(table, label="subject", subject="subject")
    other = load(make_table(subject=PEOPLE, family=PEOPLE // 2), subject="family")
    assert other.columns["subject"].tolist() == (PEOPLE // 2).tolist() and np.array_equal(other.X, X)


def test_subjects_that_may_be_the_classes_are_asked_about(tmp_path, load, refusal):
    np.savez(tmp_path / "faces.npz", X=X, subject=PEOPLE)
    for source in (make_table(subject=PEOPLE).drop(columns="activity"), tmp_path / "faces.npz"):
        assert "label=subject" in refusal(source)
        assert load(source, label="subject").y.tolist() == PEOPLE.tolist()


def test_values_that_do_not_fit_take_no_role(load, refusal):
    data = load(make_table(subject=X[:, 0] * 2, part=PEOPLE), label="activity")
    assert not data.columns and data.X.shape == (60, 5)
    assert not load(make_table(subject=[f"s{n}" for n in ROWS])).columns
    misspelt = make_table(split=np.where(ROWS == 4, "tset", WRITTEN))
    assert "Row 5, column 'split' holds 'tset'" in refusal(misspelt)
    assert "Write train, val or test" in refusal(make_table(fold=PEOPLE), part="fold")
    assert "part=part or part=split" in refusal(make_table(part=WRITTEN, split=WRITTEN[::-1]))


@pytest.mark.parametrize("gap", ["", "NA"])
def test_dropped_rows_leave_the_columns_too(gap, load, refusal):
    table = make_table(subject=PEOPLE, split=WRITTEN).astype(str)
    table.loc[3, "subject"] = table.loc[5, "split"] = table.loc[8, "f1"] = gap
    table.loc[20, ["f0", "f1", "f2"]] = table.loc[10, ["f0", "f1", "f2"]]
    content = table.to_csv(index=False)
    assert "no subject in row 5" in refusal(content)
    data, kept = load(content, missing="drop-rows", duplicates="drop"), np.delete(ROWS, [3, 5, 8, 20])
    assert np.array_equal(data.X, X[kept]) and data.columns["subject"].tolist() == PEOPLE[kept].tolist()
    assert data.columns["part"].tolist() == [PARTS[row] for row in kept]


def test_subjects_that_look_alike_or_cannot_be_read_are_named(tmp_path, load, refusal):
    assert "'ANN' and 'ann'" in load(make_table(subject=["ann", "ANN", "bo"] * 20)).limits[0]
    np.savez(tmp_path / "a.npz", X=X, y=Y, subject=PEOPLE.astype(object))
    assert "ignore=subject" in refusal(tmp_path / "a.npz")
    assert not load(tmp_path / "a.npz", ignore="subject").columns


@pytest.mark.parametrize(("subject", "part"), [("subject", "part"), ("Subject", "split")])
def test_data_from_python_is_held_to_the_same(subject, part):
    assert_roles(validate_data(Data(X, Y, columns={subject: PEOPLE * 1.0, part: pd.Series(WRITTEN)})))
    assert list(validate_data(Data(X, Y, columns={"split": PEOPLE})).columns) == ["split"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"subject": PEOPLE / 4}, "fractions"),
        ({"subject": ["a", None] * 30}, "missing"),
        ({"subject": ["a", " "] * 30}, "missing"),
        ({"part": ["train", "extra"] * 30}, "'extra'"),
        ({"domain": PEOPLE / 4}, "fractions"),
        ({"part": ROWS % 2}, "train, val or test"),
    ],
)
def test_bad_columns_from_python(columns, cause):
    with pytest.raises(BadInput, match=cause):
        validate_data(Data(X, Y, columns=columns))
