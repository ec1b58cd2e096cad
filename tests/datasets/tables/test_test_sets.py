"""A test set in a second file."""

import numpy as np
import pandas as pd
import pytest

import benchkit

X = np.random.default_rng(0).normal(size=(90, 3)).round(4)
Y = np.arange(90) % 3
PEOPLE = np.arange(90) // 10
TABLE = pd.DataFrame(X).add_prefix("f").assign(label=Y)
TRAIN, TEST = TABLE[:60], TABLE[60:]


def assert_whole(data):
    assert np.array_equal(data.X, X) and data.y.tolist() == Y.tolist()
    assert data.columns["part"].tolist() == ["train"] * 60 + ["test"] * 30


@pytest.mark.long
def test_every_format(tmp_path, save_in_every_format, load):
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    trains = save_in_every_format(tmp_path / "a", X[:60], Y[:60])
    for train, test in zip(trains, save_in_every_format(tmp_path / "b", X[60:], Y[60:]), strict=True):
        assert_whole(load(train, test=test))


def test_pairs_and_keys(tmp_path, load, refusal):
    assert_whole(load((X[:60], Y[:60]), test=(X[60:], Y[60:].astype(str))))
    np.savez(tmp_path / "a.npz", X=X[:60], y=Y[:60], subject=PEOPLE[:60])
    np.savez(tmp_path / "b.npz", X=X[60:], y=Y[60:] * 1.0, Subject=PEOPLE[60:])
    assert load(tmp_path / "a.npz", test=tmp_path / "b.npz").columns["subject"].tolist() == PEOPLE.tolist()
    assert "lacks 'subject'" in refusal(tmp_path / "a.npz", test=(X[60:], Y[60:]))


def test_columns_are_matched_by_name_and_ids_may_start_afresh(load):
    train = TRAIN.assign(id=[f"r{n}" for n in range(60)], subject=PEOPLE[:60])
    test = TEST.assign(id=[f"r{n}" for n in range(30)], subject=PEOPLE[60:])
    data = load(train.to_csv(), test=test.iloc[:, ::-1].rename(columns=str.upper))
    assert_whole(data)
    assert data.columns["subject"].tolist() == PEOPLE.tolist() and not data.warnings
    assert "The parts are from test=: 60 train, 30 test rows." in data.notes


def test_labels_have_one_coding(load):
    names = np.array(["1", "2", "other"])[Y]
    table = TABLE.assign(label=names)
    test = TEST[Y[60:] < 2].assign(label=lambda rows: rows["label"] + 1.0)
    data = load(table[:60], test=test)
    assert data.y[60:].tolist() == ["1", "2"] * 10 and not data.warnings
    assert (
        "Only the test set has the labels '3'" in load(TRAIN, test=TEST.assign(label=Y[60:] + 1)).warnings[0]
    )


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (TEST.rename(columns={"f1": "g1"}), "lacks column 'f1', and alone has column 'g1'"),
        (TEST.drop(columns="label"), "lacks column 'label'"),
        (TEST.assign(f2="tall"), "Row 1 of the test set, column 'f2'"),
        (TEST[:0], "no rows"),
        ((X[60:], Y[60:]), "in the same way"),
        ("absent.csv", "absent.csv: There is no such file"),
        (0.2, "test= takes the path"),
    ],
)
def test_a_mismatch_gets_one_message(test, cause, refusal):
    assert cause in refusal(TRAIN, test=test)


def test_without_names_the_widths_must_agree(refusal):
    assert "has 2 columns, and the training set 3" in refusal((X[:60], Y[:60]), test=(X[60:, :2], Y[60:]))


def test_rows_in_both_sets_are_named(load):
    test = pd.concat([TEST, TRAIN[4:6]])
    notes = " ".join(load(TRAIN, test=test, duplicates="drop").notes)
    assert "2 in another part: row 31 of the test set repeats row 5" in notes
    assert_whole(load(TRAIN, test=test, duplicates="drop"))


def test_the_first_file_may_mark_validation_rows_but_no_test_rows(load, refusal):
    data = load(TRAIN.assign(split=["train", "dev"] * 30), test=TEST)
    assert data.columns["part"].tolist() == ["train", "val"] * 30 + ["test"] * 30
    marked = TRAIN.assign(split=["train", "test"] * 30)
    assert "ignore=split" in refusal(marked, test=TEST)
    assert_whole(load(marked, test=TEST, ignore="split"))


def test_each_file_may_end_in_a_row_of_totals(load):
    train, test = (pd.concat([rows, rows[:1].assign(f0=99.5, label="Total")]) for rows in (TRAIN, TEST))
    assert_whole(load(train, test=test))


@pytest.mark.parametrize("swap", [False, True])
def test_svmlight_files_agree_on_where_indices_start_and_end(swap, tmp_path, load):
    paths = [tmp_path / "a.svm", tmp_path / "b.svm"]
    paths[0].write_text("1 0:1 1:2\n2 1:3\n")
    paths[1].write_text("1 1:4\n2 2:5\n")
    data = load(paths[swap], test=paths[not swap])
    assert np.roll(data.X, 2 * swap, axis=0).tolist() == [[1, 2, 0], [0, 3, 0], [0, 4, 0], [0, 0, 5]]


@pytest.mark.long
def test_a_config_finds_the_test_set_beside_it(tmp_path):
    folder = tmp_path / "my study, (new)"
    folder.mkdir()
    for name, rows in (("a.csv", TRAIN), ("b.csv", TEST)):
        rows.rename(columns={"label": "kind"}).to_csv(folder / name, index=False)
        np.savetxt(folder / f"{name}.who", PEOPLE[rows.index])
    (folder / "kind").touch()  # a column's name must not be taken for this file
    options = "label=kind,Test=b.csv,ignore=[f0,f1],subject=a.csv.who,test_subject=b.csv.who"
    (folder / "run.toml").write_text(f'dataset = "a.csv[{options}]"')
    design = {"scenario": "holdout", "shots": [2], "splits": 1, "jobs": 0, "track": False, "cache": False}
    results = benchkit.compare("ncm", config=folder / "run.toml", **design)
    (dataset,) = results.summary["datasets"]
    assert (dataset["rows"], dataset["features"]) == (90, 1)
