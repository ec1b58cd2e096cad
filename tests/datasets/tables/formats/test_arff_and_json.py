"""ARFF, KEEL and JSON Lines."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io.arff

from benchkit_datasets.tables.formats import jsonl

HEAD = "@relation shells\n" + "".join(f"@attribute {name} numeric\n" for name in ("width", "height", "spots"))
CLASSES = "@attribute kind {café,NA,None}\n"


def body(frame, separator=","):
    return frame.to_csv(index=False, header=False, lineterminator="\n").replace(",", separator)


def dense(frame, separator=","):
    return HEAD + CLASSES + "@data\n" + body(frame, separator)


def sparse(frame):
    rows = (
        ", ".join(f"{c} {value}" for c, value in enumerate(row) if value not in (0, "café"))
        for row in frame.itertuples(index=False)
    )
    return HEAD + CLASSES + "@data\n" + "".join(f"{{{row}}}\n" for row in rows)


def keel(frame):
    head = HEAD.replace("numeric", "real [-9000.0, 9000.0]").replace(
        "shells\n", "shells\n@attribute kind{café, NA, None}\n"
    )
    lists = "@inputs width, height, spots\n@outputs kind\n@data\n"
    return head + lists + body(frame[["label", "width", "height", "spots"]], ", ")


def json_lines(frame):
    return "".join(json.dumps(record) + "\n" for record in frame.to_dict("records"))


SAME = {
    "dense": dense,
    "sparse": sparse,
    "KEEL": keel,
    "comments": lambda f: "% a, b, c, d, e\n" * 50 + dense(f).replace("NA\n", "NA % it's odd\n%\n\n") + "%\n",
    "capitals": lambda f: dense(f).replace("@attribute", "@ATTRIBUTE\t").replace("@data", "@DATA"),
    "classes over several lines": lambda f: dense(f).replace("{café,", "{\n café,\n"),
    "single quotes": lambda f: dense(f).replace("NA", "'NA'").replace("width", "'shell width, cm'"),
    "tabs": lambda f: dense(f, "\t"),
    "Windows": lambda f: dense(f).replace("\n", "\r\n").encode("cp1252"),
    "compressed": lambda f: gzip.compress(sparse(f).encode()),
    "JSON Lines": json_lines,
    "JSON Lines with a comment": lambda f: "// shells\n" + json_lines(f),
    "JSON Lines in UTF-16": lambda f: ("\n" + json_lines(f)).replace("\n", "\r\n\r\n").encode("utf-16"),
    "JSON Lines, keys in any order": lambda f: json_lines(f[:1]) + json_lines(f.iloc[1:, ::-1]),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_equals_the_clean_table(form, frame, load, assert_clean):
    data = load(SAME[form](frame))
    assert_clean(data)
    assert list(data.feature_names[1:]) == ["height", "spots"]


def test_arff_agrees_with_scipy(load):
    path = Path(scipy.io.arff.__file__).with_name("tests") / "data" / "iris.arff"
    if not path.exists():
        pytest.skip("SciPy is installed without its tests")
    rows, data = scipy.io.arff.loadarff(path)[0].tolist(), load(path)
    assert data.X.tolist() == [list(row[:4]) for row in rows]
    assert data.y.tolist() == [row[4].decode() for row in rows]


def test_arff_quotes_and_escapes(load):
    labels = {r"'it\'s, 5%'": "it's, 5%", r'"a \"b\""': 'a "b"', "'?'": "?", r"'x\ny'": "x\ny"}
    head = "@relation r\n@attribute x real\n@attribute class string\n@data\n"
    for row in ("{n}.5, {label}\n", "{{0 {n}.5, 1 {label}}}\n"):
        data = load(head + "".join(row.format(n=n, label=label) for n, label in enumerate([*labels] * 2)))
        assert data.y.tolist() == [*labels.values()] * 2 and data.X[-1, 0] == 7.5


def test_a_sparse_row_means_the_first_declared_value(load):
    head = "@relation r\n@attribute a {5,7}\n@attribute b real\n@attribute class {yes,no}\n@data\n"
    data = load(head + "{}\n{1 2,0 7,2 no}\n7,3,yes\n")
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 0, 0], [0, 1, 2], [0, 1, 3]], ["yes", "no", "yes"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,?,3,NA", "Row 67, column 'height' has a missing value"),
        ("1,<null>,3,NA", "Row 67, column 'height' has a missing value"),
        ("1,2,3,?", "no label in row 67"),
        ("1,2,3,maybe", "Row 67, column 'kind' holds 'maybe'"),
        ("1,2,3,NA% note", "holds 'NA% note'"),
        ("1,2,3,NA {2}", "holds 'NA {2}'"),
        ("1,2,NA", "Row 67 has 3 values"),
        ("1,2,3,NA, {5}", "Row 67 ends in a weight"),
        ("{0 1, 4 2}", "Row 67 has '4 2' where a new index from 0 to 3"),
        ("{0 1, 0 2}", "Row 67 has '0 2'"),
        ("{0 1, 2}", "Row 67 has ' 2'"),
        ("{0 1, 2 3", "Row 67 lacks its closing brace"),
    ],
)
def test_a_bad_arff_row_is_named(line, cause, frame, refusal):
    assert cause in refusal(dense(frame) + line + "\n", missing="refuse")


def test_a_bad_arff_header_is_named(frame, refusal):
    assert "the line @data" in refusal(dense(frame).replace("@data", ""))
    assert "Row 4 lacks a name or a type" in refusal(dense(frame).replace("spots numeric", "spots"))
    assert "relational" in refusal(dense(frame).replace("spots numeric", "spots relational"))


def test_keel_says_which_columns_are_inputs(frame, load, refusal):
    content = keel(frame).replace(", spots", "")
    assert "ignore=[spots]" in refusal(content)
    assert [load(content, **{option: "spots"}).X.shape[1] for option in ("ignore", "keep")] == [2, 3]
    assert load(keel(frame), skip=8, label=1).y.tolist() == frame["label"].tolist()


def test_a_bad_json_line_is_named(frame, load, refusal, monkeypatch):
    monkeypatch.setattr(jsonl, "BLOCK_CELLS", 50)
    content = "\n" + json_lines(frame)
    assert "Row 62 is not valid JSON" in refusal(content + '{"width": 1')
    assert "Row 62 is not a JSON object" in refusal(content + "[1]")
    content += '{"width": 1, "spots": null, "label": "NA"}'
    assert "Row 62, column 'height' has a missing value" in refusal(content, missing="refuse")
    np.testing.assert_array_equal(load(content, missing="drop-rows").X, frame.iloc[:, :3])


@pytest.mark.parametrize(
    "how", [{}, {"indent": 1}, {"orient": "records"}, {"orient": "records", "indent": 1}]
)
def test_other_json_is_told_how_to_become_json_lines(how, frame, refusal):
    assert "lines=True" in refusal(frame.to_json(**how))
