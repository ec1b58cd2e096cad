"""Files as they are published: unquoted TSV, parts under their own keys, and what cannot be read."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchkit_datasets import File

X = np.random.default_rng(0).normal(size=(60, 4))
Y = np.arange(60) % 2
LABELS = np.array(["bad", "good"])[Y].tolist()


def write_texts(*quoted):
    """Return 60 texts, in which each given row has its pattern."""
    patterns = dict(quoted)
    return [patterns.get(row, "{}").format(f"well, kettle {row} is here") for row in range(60)]


@pytest.mark.parametrize("layout", ["{label}\t{text}", "{text}\t{label}", "n{row}\t{label}\t{text}\tshop"])
@pytest.mark.parametrize(
    "quoted",
    [[(10, '"{}'), (30, '"{}" she said')], [(4, '"{}'), (5, '{}"')], [(58, '"{}')]],
    ids=["open", "closed in the next row", "never closed"],
)
def test_a_tsv_without_quoting_is_read_whole(layout, quoted, load, model):
    texts, columns = write_texts(*quoted), layout.split("\t")
    lines = [layout.format(row=row, label=LABELS[row], text=text) for row, text in enumerate(texts)]
    data = load("\n".join(lines), text=columns.index("{text}") + 1, label=columns.index("{label}") + 1)
    assert data.y.tolist() == LABELS and sorted(model.asked) == sorted(texts)


@pytest.mark.parametrize("separator", ["\t", ","])
def test_quoted_texts_keep_their_quotes_and_lines(separator, load, model):
    texts = write_texts((3, '"{}" she said'), (7, "{}\nand more, too"), (9, "{}\twith a tab"))
    load(pd.DataFrame({"label": LABELS, "text": texts}).to_csv(sep=separator, index=False), text="text")
    assert sorted(model.asked) == sorted(texts)


def test_a_csv_whose_quote_swallows_rows_is_asked_about(load, refusal, model):
    texts = [text.replace(",", "") for text in write_texts((4, '"{}'), (6, '{}"'))]
    content = "".join(f"{label},{text}\n" for label, text in zip(LABELS, texts, strict=True))
    assert "quoting=false" in refusal(content, text=2)
    assert [len(load(content, text=2, quoting=quoting).y) for quoting in (False, True)] == [60, 58]
    wide = "".join(
        f"{a},{b},{text},{label}\n" for (a, b, *_), text, label in zip(X, texts, LABELS, strict=True)
    )
    assert "quoting=false" in refusal(wide)
    np.testing.assert_array_equal(load(wide, quoting=False, ignore=3).X, X[:, :2])


def test_a_text_per_line_beside_a_file_of_labels(tmp_path, load, model):
    texts = write_texts((0, '"{}'))
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    np.savetxt(tmp_path / "labels.txt", Y, fmt="%d")
    assert load(tmp_path / "lines.txt", labels=tmp_path / "labels.txt", text=1).y.tolist() == Y.tolist()
    assert sorted(model.asked) == sorted(texts)


@pytest.mark.parametrize(
    ("features", "labels", "options"),
    [
        ("x_{}", "y_{}", {}),
        ("x_{}", "y_{}", {"label": "y_train", "features": "x_train"}),
        ("{}_images", "{}_labels", {}),
        ("X{}", "Y{}", {}),
    ],
)
def test_arrays_with_train_and_test_keys(features, labels, options, tmp_path, load):
    parts = {"test": slice(50, 60), "train": slice(40), "val": slice(40, 50)}
    arrays = {features.format(part): X[rows].reshape(-1, 2, 2) for part, rows in parts.items()}
    np.savez(
        tmp_path / "a.npz", **arrays, **{labels.format(part): Y[rows, None] for part, rows in parts.items()}
    )
    data = load(tmp_path / "a.npz", **options)
    assert np.array_equal(data.X, X) and np.array_equal(data.y, Y)
    assert data.columns["part"].tolist() == ["train"] * 40 + ["val"] * 10 + ["test"] * 10
    assert (
        len(load(tmp_path / "a.npz", label=labels.format("test"), features=features.format("test")).y) == 10
    )


def test_subjects_in_files_of_their_own(tmp_path, load, refusal):
    subjects = np.arange(60) // 6 + 1
    for part, rows in (("train", slice(42)), ("test", slice(42, 60))):
        for name, values in (("X", X), ("y", Y), ("subject", subjects)):
            np.savetxt(tmp_path / f"{name}_{part}.txt", values[rows])
    train = {"labels": tmp_path / "y_train.txt", "subject": tmp_path / "subject_train.txt"}
    test = {"test": tmp_path / "X_test.txt", "test_labels": tmp_path / "y_test.txt"}
    source = tmp_path / "X_train.txt"
    assert load(source, **train).columns["subject"].tolist() == subjects[:42].tolist()
    assert "test_subject=FILE" in refusal(source, **train, **test)
    data = load(source, **train, **test, test_subject=tmp_path / "subject_test.txt")
    assert data.columns["subject"].tolist() == subjects.tolist()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "tags",
    [
        [[0, 0, 1], [1, 1, 0], [0, 1, 1]],
        [[3], [4], [3], [3], [3, 4]],
        [["a"], ["b"], ["a", "b"]],
        ["a", "b", "c", "a|b", "b|c"],
    ],
)
def test_several_labels_per_row_are_named(tags, form, refusal):
    records = [{"x": x, "label": tags[row % len(tags)]} for row, x in enumerate(X[:, 0])]
    content = pd.DataFrame(records).to_csv() if form == "csv" else "\n".join(map(json.dumps, records))
    assert "multi-label" in refusal(content)


@pytest.mark.parametrize("labels", [["[0, 10]", "[10, 20]"], ["[1, 0]", "[0, 1]"], ["Doe, J", "Roe, J"]])
def test_labels_that_only_look_like_lists_are_classes(labels, load):
    assert len(set(load(pd.DataFrame({"x": X[:, 0], "label": labels * 30}).to_csv()).y)) == 2


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"__label__good it works\n__label__bad it broke\n", "fastText"),
        (b"# made up\n@problemName Series\n@data\n1,2,3:1\n", "time series"),
        (b"# Created by Octave 9\n# name: X\n1 2\n", "Octave"),
        (b"\xff\xff\xff\xff\x10\x01\0\0", "Arrow stream"),
    ],
)
def test_a_format_that_is_not_read_is_named(content, name, refusal):
    assert name in refusal(content)


def test_parquet_with_tensors_and_in_parts(tmp_path, load, refusal):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(-1, 2, 2))
    pq.write_table(pa.table({"x": tensors, "label": Y}), tmp_path / "part-0.parquet")
    np.testing.assert_array_equal(load(tmp_path / "part-0.parquet").X, X)
    assert "folder of Parquet" in refusal(tmp_path)


def test_census_files_with_spaces_gaps_and_full_stops_after_the_test_labels(tmp_path, load):
    jobs, incomes = np.array(["Private", "?", "State-gov"])[np.arange(60) % 3], np.array(["<=50K", ">50K"])[Y]
    lines = [f"{x}, {job}, {income}" for x, job, income in zip(X[:, 0], jobs, incomes, strict=True)]
    (tmp_path / "test").write_text("|1x3 Cross validator\n" + "".join(f"{line}.\n" for line in lines[40:]))
    data = load("\n".join(lines[:40]) + "\n\n", label=3, test=tmp_path / "test")
    assert data.y.tolist() == incomes.tolist() and not data.warnings and not data.limits
    np.testing.assert_array_equal(data.X, np.c_[X[:, 0], jobs == "Private", jobs == "State-gov"])
    new = File().make_reader(load("\n".join(lines[:40]), label=3)).read_labelled(tmp_path / "test")
    assert list(new.labels) == incomes[40:].tolist()


def test_a_flag_among_passengers_is_offered_as_the_label(load, refusal):
    table = pd.DataFrame({"fare": X[:, 0], "survived": Y, "name": [f'Doe, Mr. "J" {n}' for n in range(60)]})
    content = table.assign(sex=["m", "m", "f"] * 20, port=list("SSCQS") * 12).to_csv(index=False)
    assert "label=survived" in refusal(content) and load(content, label="survived").X.shape == (60, 6)


def test_svmlight_marks_unlabelled_rows_with_0(load):
    content = "".join(f"{row % 3 - 1} 1:{x}\n" for row, x in enumerate(X[:, 0]))
    assert "unlabelled=0" in load(content).warnings[0]
