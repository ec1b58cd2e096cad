"""A model reads new tables as it read its own. Its classifier shows the very features that it was given."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit_datasets import File

X = np.random.default_rng(0).uniform(1, 9, (12, 4)).round(2)
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(label=["no", "yes"] * 6)
ROW = "1.5,2.5,3.5,4.5"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learn(source, **options):
    """Returns the features that a saved model would make of new rows, and the training rows' own."""
    file = File(Path(source) if isinstance(source, str) else source, **options)
    reader = file.make_reader(data := file.load())

    def read(given, **options):
        if isinstance(given, str) and "\n" in given:
            Path("new.csv").write_text(given)
            given = "new.csv"
        return reader.read(Path(given) if isinstance(given, str) else given, **options)

    return read, data.X


@pytest.mark.parametrize(
    "text",
    [
        f"a,b,c,d\n{ROW}\n",
        "d,c,b,a\n4.5,3.5,2.5,1.5\n",
        f" A ,B,c,d,label\n{ROW},\n",
        f'note,cost,a,b,c,d,label,extra\n"x, y","1,234",{ROW},never seen,\n',
        "Export\nof today\n\na;b;c;d\n1,5;2,5;3,5;4,5\n",
        f"a,b,c,d\ncm,cm,kg,kg\n{ROW}\n",
        '{"d": 4.5, "a": 1.5, "b": 2.5, "c": "3.5", "more": [1]}\n',
        f"{ROW}\n",
        f"{ROW},yes\n",
    ],
)
def test_one_row_however_it_is_written(text):
    assert learn(TABLE)[0](text).X.tolist() == [[1.5, 2.5, 3.5, 4.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,d\n1,2,4\n", "new.csv: It lacks the column 'c'. Add it"),
        ("a,b,cc_,e\n1,2,3,4\n5,6,7,8\n", "lacks the columns 'c' and 'd'"),
        (f"a,b,c,d,a\n{ROW},7\n", "2 columns called 'a'"),
        (f"a,b,c,d\n{ROW}\n1,2,inf,4\n", "Row 3, column 'c' is infinite"),
        (f"a,b,c,d\n{ROW},5\n", "Row 1 has 4 names"),
        ("a,b,c,d\n", "no rows"),
        ("1.5,2.5,3.5\n", r"It has 3 columns.*Give 4 .*, or 5"),
    ],
)
def test_no_row_is_dropped_and_no_column_is_guessed(text, message):
    with pytest.raises(benchkit.BadInput, match=message):
        learn(TABLE, missing="drop-rows")[0](text)


def test_a_gap_is_left_to_the_model_unless_it_refuses_them():
    text = f"a,b,c,d\n,,,4\n{ROW}\n{ROW}\n"
    assert np.isnan(learn(TABLE, missing="drop-rows")[0](text).X).sum(axis=1).tolist() == [3, 0, 0]
    with pytest.raises(benchkit.BadInput, match="Row 2, column 'a' has a missing value"):
        learn(TABLE, missing="refuse")[0](text)


def test_copies_and_totals_are_rows_and_blank_rows_are_named():
    new = learn(TABLE)[0](f'a,b,c,d,label\n{ROW},"two\nlines"\n{ROW},no\n,,,,\n3,5,7,9,Total\n')
    assert new.X[:, 0].tolist() == [1.5, 1.5, 3]
    total, blank, long = new.warnings
    assert "Row 6 says 'Total'" in total and "Row 5 is blank" in blank and "several lines in row 2" in long


def test_gaps_are_filled_as_in_training_or_as_asked():
    read, text = learn(TABLE, missing=-1)[0], "a,b,c,d\n1,,3,4\n"
    assert read(text).X.tolist() == [[1, -1, 3, 4]] and "Filled 1" in read(text).warnings[0]
    assert read(text, missing=0).X.tolist() == [[1, 0, 3, 4]]
    with pytest.raises(benchkit.BadInput, match="holds the text 'tall'"):
        read("a,b,c,d\n1,tall,3,4\n")
    for options, message in (
        ({"missing": "drop-rows"}, "Give a number"),
        ({"label": "a"}, "no option for new"),
    ):
        with pytest.raises(benchkit.BadInput, match=message):
            read(text, **options)


def test_views_ids_and_dropped_columns_keep_their_places():
    table = TABLE.assign(id=range(12), holed=[np.nan, *range(11, 0, -1)], other=X[::-1, 0])
    read, found = learn(table, views=["late:3-4", "early:1-2", "holed"], missing="drop-columns")
    assert found.tolist() == X[:, [2, 3, 0, 1]].tolist()
    for given in (table, TABLE[list("dbca")], X):
        assert read(given).X.tolist() == found.tolist()


def test_without_a_header_the_label_may_be_there_or_not():
    TABLE[["label", *"abcd"]].to_csv("train.csv", header=False, index=False)
    read, _ = learn("train.csv", label=1)
    for given in ("train.csv", X, X.tolist(), pd.DataFrame(X)):
        assert read(given).X.tolist() == X.tolist() and not read(given).warnings
    assert "by position" in read(TABLE[list("abcd")]).warnings[0]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("features", [X, (X * 10).round(), X.round() % 2])
def test_an_index_is_never_taken_for_a_feature(features, header):
    table = pd.DataFrame(features, columns=list("abcd")).assign(label=np.arange(12) // 6)
    table.to_csv("train.csv", index=False, header=header)
    read, found = learn("train.csv", label=5, keep="1-4")
    assert read(table.to_csv(index=False, header=False)).X.tolist() == found.tolist()
    new = table[list("abcd")]
    wrong = [new.to_csv(header=False), new[:2].to_csv(header=False)] + ([] if header else [new.to_csv()])
    if features.max() > 1:
        wrong += [new[:1].to_csv(header=False), new.sample(frac=1, random_state=0).to_csv(header=False)]
    for text in wrong:
        with pytest.raises(benchkit.BadInput, match="without an index"):
            read(text)


def test_a_label_is_not_taken_for_a_feature_where_the_id_is_left_out():
    table = TABLE.assign(label=[0, 1] * 6)
    table.to_csv("train.csv", index_label="id")
    read, found = learn("train.csv")
    assert read(table[list("abcd")].to_csv(header=False)).X.tolist() == found.tolist()
    with pytest.raises(benchkit.BadInput, match="seems to hold labels"):
        read(table.to_csv(header=False, index=False))


def test_a_vector_in_a_cell_in_any_format():
    table = pd.DataFrame({"v": X[:, :3].tolist(), "d": X[:, 3], "label": TABLE.label})
    table.to_csv("train.csv", index=False)
    table.to_parquet("train.parquet")
    table.to_csv("bare.csv", index=False, header=False)
    for source in ("train.csv", "train.parquet", "bare.csv"):
        read, found = learn(source)
        for given in ("train.csv", "train.parquet", "bare.csv", X):
            assert read(given).X.tolist() == found.tolist() == X.tolist()
    with pytest.raises(benchkit.BadInput, match="'v' has 4 numbers in a cell, and the model needs 3"):
        learn("train.csv")[0](table.assign(v=X.tolist()))
    with pytest.raises(benchkit.BadInput, match="lacks the column 'v'"):
        learn("train.csv")[0](table[["d"]])


def test_arrays_by_their_keys():
    np.savez("train.npz", p=X[:, :1].repeat(2, axis=1), q=X[:, 2:], y=np.arange(12) % 2)
    read, found = learn("train.npz", views=["q", "p"])
    np.savez("new.npz", p=X[:3, :1].repeat(2, axis=1), q=X[:3, 2:], other=X)
    np.save("one.npy", found[:1])
    np.save("turned.npy", found.T)
    assert (
        read("new.npz").X.tolist() == found[:3].tolist() and read("one.npy").X.tolist() == found[:1].tolist()
    )
    assert read("turned.npy", transpose=True).X.tolist() == found.tolist()
    with pytest.raises(benchkit.BadInput, match="transpose"):
        read("turned.npy")


def test_svmlight_keeps_its_first_index_and_its_width():
    dump_svmlight_file(X, np.arange(12) % 2, "train.svm", zero_based=True)
    read, _ = learn("train.svm")
    assert read("0 1:5 2:6\n").X.tolist() == [[0, 5, 6, 0]]
    assert read("0 1:5 9:6\n").X.tolist() == [[0, 5, 0, 0]]


@pytest.mark.long
@pytest.mark.parametrize(
    ("written", "from_csv"),
    [
        (["007", "010"], ["007", "010"]),
        (["+1", "-1"], ["+1", "-1"]),
        (["true", "FALSE"], ["true", "FALSE"]),
        (["1", "2"], [1, 2]),
        (["1.10", "1.1x"], ["1.10", "1.1x"]),
        (["1.0", "2.0"], [1.0, 2.0]),
        ([True, False], [True, False]),
        ([10, 9], [10, 9]),
        (["NA", 'é,"x"'], ["NA", 'é,"x"']),
    ],
)
def test_labels_come_back_as_they_were_written(written, from_csv):
    table = TABLE.assign(label=written * 6).set_axis(range(50, 38, -1))
    table.to_csv("train.csv", index=False)
    categories = table.astype({"label": "category"})
    for dataset, labels in (
        (table, written),
        (categories, written),
        ((X, written * 6), written),
        ("train.csv", from_csv),
    ):
        answers = benchkit.fit(KNeighborsClassifier(1), dataset).predict(table.drop(columns="label"))
        assert list(map(repr, answers.tolist())) == list(map(repr, labels * 6))
        assert answers.index.equals(table.index)


def test_labels_from_one_hot_columns_and_from_a_sheet():
    pd.get_dummies(TABLE, prefix="is", dtype=int).to_csv("hot.csv", index=False)
    TABLE.assign(label=[True, False] * 6).to_excel("book.xlsx", index=False)
    for dataset, labels in (("hot.csv[label=is_*]", ["is_no", "is_yes"]), ("book.xlsx", ["TRUE", "FALSE"])):
        model = benchkit.fit(KNeighborsClassifier(1), dataset)
        assert model.predict(dataset.partition("[")[0]).tolist() == labels * 6
