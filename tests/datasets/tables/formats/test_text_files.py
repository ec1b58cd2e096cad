"""CSV and svmlight files as people save them."""

import csv
import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest

from benchkit_datasets.tables.formats import delimited
from benchkit_datasets.tables.formats import text as decoding


def text(frame, **how):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **how})


def with_line(content, place, line):
    lines = content.splitlines()
    lines.insert(place, line)
    return "\n".join(lines)


def grouped(frame, marks):
    return frame.assign(**{c: [f"{v:,}".translate(marks) for v in frame[c]] for c in ("width", "height")})


SAME = {
    "clean": text,
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "aligned with spaces": lambda f: text(f).replace(",", "   "),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "decimal commas in quotes": lambda f: text(f, decimal=","),
    "thousands commas": lambda f: text(grouped(f, {})),
    "thousands points": lambda f: text(grouped(f, str.maketrans(",.", ".,")), sep=";"),
    "thousands spaces": lambda f: text(grouped(f, str.maketrans(",.", "\xa0,")), sep=";"),
    "typographic minus": lambda f: text(f).replace("-", "\u2212"),
    "byte-order mark": lambda f: text(f, header=False).encode("utf-8-sig"),
    "UTF-16": lambda f: text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda f: text(f).encode("utf-16-be"),
    "UTF-16 without a mark, little end first": lambda f: text(f, lineterminator="\r\n").encode("utf-16-le"),
    "UTF-32": lambda f: text(f).encode("utf-32"),
    "Latin-1": lambda f: ("\x81\n" + text(f)).encode("latin-1"),
    "Windows": lambda f: text(f, lineterminator="\r\n").encode("cp1252"),
    "old Mac line ends": lambda f: text(f, lineterminator="\r"),
    "doubled line ends": lambda f: text(f, lineterminator="\r\r\n"),
    "accents apart": lambda f: unicodedata.normalize("NFD", text(f)),
    "gzip under the wrong name": lambda f: gzip.compress(text(f).encode()),
    "titles": lambda f: "Shell survey, 2024\n\nRows,60\n" + text(f),
    "padded titles": lambda f: "Shell survey,,,\n,,,\nRows,60,,\n" + text(f),
    "title without header": lambda f: "Shell survey\n" + text(f, header=False),
    "comments": lambda f: "# made by a script\n# " + text(f),
    "Excel's separator line": lambda f: "sep=;\n" + text(f, sep=";"),
    "units": lambda f: with_line(text(f), 1, "cm,cm,-,"),
    "group names": lambda f: "size,size,look,\n" + text(f),
    "empty rows": lambda f: with_line(with_line(text(f), 9, ""), 30, ",,,") + "\n  \n\n",
    "row of totals": lambda f: text(f) + "1,2,3,Total\n",
    "spaces": lambda f: text(f).replace(",", " , "),
    "spaces before quotes": lambda f: text(f, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "separator at each end": lambda f: text(f).replace("\n", ",\n"),
    "no header": lambda f: text(f, header=False),
    "numbered header": lambda f: text(f.set_axis(range(4), axis=1)),
    "numbered features": lambda f: text(f.set_axis([0, 1, 2, "label"], axis=1)),
    "header named as a class": lambda f: text(f.rename(columns={"label": "café"})),
    "duplicate names": lambda f: text(f.set_axis(["a", "a", "a", "Class"], axis=1)),
    "label first": lambda f: text(f[["label", "width", "height", "spots"]]),
    "pandas index": lambda f: text(f, index=True),
    "pandas index, saved twice": lambda f: text(f.reset_index(names="Unnamed: 0"), index=True),
    "index without header": lambda f: text(f, index=True, header=False),
    "R's write.csv": lambda f: text(f.rename(index=str), index=True, quoting=csv.QUOTE_NONNUMERIC),
    "R's write.table": lambda f: text(f, index=True, index_label=False, sep=" "),
}


@pytest.mark.parametrize("form", SAME)
def test_a_messy_file_equals_the_clean_one(form, frame, load, assert_clean):
    assert_clean(load(SAME[form](frame)))


@pytest.mark.parametrize("seed", range(5))
def test_values_and_line_numbers_survive_any_block_boundary(seed, load, refusal, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 1)
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 2)) * 10.0 ** random.integers(-90, 90, (1500, 2))
    y = random.choice(["a", 'b "x", c', "two\n\nlines"], 1500, p=[0.8, 0.19, 0.01])
    y[700:900] = "two\n\nlines"
    content = text(pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "label": y}))
    data = load(content)
    np.testing.assert_array_equal(data.X, X)
    assert data.y.tolist() == y.tolist()
    assert f"Row {content.count(chr(10)) + 1}, column 'v'" in refusal(content + "1,oops,a\n")


def test_wavelengths_are_a_header(load):
    X = np.random.default_rng(0).random((30, 6))
    table = pd.DataFrame(X, columns=np.arange(6) * 2.5 + 400).assign(wood=["oak", "ash"] * 15)
    np.testing.assert_array_equal(load(text(table)).X, X)


def test_it_asks_whether_numbers_and_a_word_are_a_header(load, refusal):
    content = "400,410,425,wood\n" + "".join(f"0.{n}7,0.{n * n}1,0.5,{n % 2}\n" for n in range(30))
    assert "header=true or header=false" in refusal(content)
    assert len(load(content, header=True).X) == 30
    assert len(load(content, header=False, label="4").X) == 31


def test_skip_and_header_overrule_the_guess(frame, load, assert_clean):
    assert_clean(load("1,2,3,4\n9,8,7,6\n" + text(frame, header=False), skip=1, header=True))


@pytest.mark.parametrize(("written", "separator"), [('"1,234"', ","), ("1.234", ";"), ("1,234", "\t")])
def test_it_asks_about_an_ambiguous_number(written, separator, load, refusal):
    content = f"size{separator}label\n" + "".join(f"{written}{separator}{c}\n" for c in "ababab")
    assert "decimal=point or decimal=comma" in refusal(content)
    values = {load(content, decimal=mark).X[0, 0] for mark in ("point", "comma")}
    assert values == {1.234, 1234}


def test_a_late_comma_is_not_taken_for_thousands(refusal):
    content = "n;label\n" + "5;a\n7;b\n" * 600 + "1,234;a\n"
    assert "Row 1202, column 'n' holds '1,234'" in refusal(content)


def test_a_late_point_in_a_file_of_decimal_commas_separates_thousands(load):
    assert load("n;label\n" + "5,5;a\n7,25;b\n" * 600 + "1.234;a\n").X[-1, 0] == 1234


@pytest.mark.parametrize("place", [1, 2, 40, 61])
@pytest.mark.parametrize("line", ["1.5,2.5,NA", "1.5,2.5,3,4,NA", "1.5"])
def test_a_ragged_row_is_refused(place, line, frame, refusal):
    assert f"Row {place + 1} has " in refusal(with_line(text(frame), place, line))


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("line", [",,,NA", "?,?,?,NA", "1.5,,,None", "oops,2,3,NA"])
def test_a_first_row_with_gaps_is_not_skipped_as_a_title(header, line, frame, refusal):
    assert f"Row {header + 1}" in refusal(
        with_line(text(frame, header=header), header, line), missing="refuse"
    )


def test_unquoted_decimal_commas_are_refused(frame, refusal):
    assert "Row 1 has 4 names, but the rows below have 6" in refusal(text(frame).replace(".", ","))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("piece", [64, 68, 1 << 20])
def test_odd_names_survive_wherever_they_first_appear(encoding, piece, frame, load, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE", piece)
    odd = ["5 € ½ œ", "“Šárka” ±µ°"] if encoding == "cp1252" else ["猫上🐈" * 2, "Ã© €"]
    labels = ["plain"] * 40 + odd * 10
    assert load(text(frame.assign(label=labels)).encode(encoding)).y.tolist() == labels


def test_another_encoding_can_be_named(frame, load):
    content = text(frame.replace("café", "кот")).encode("cp1251")
    assert "encoding=" in " ".join(load(content).notes)
    assert load(content, encoding="cp1251").y[0] == "кот"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b,label\n", "no columns|no rows"),
        ("x1,x2,label\n", "no columns|no rows"),
        ("Some prose.\nMore of it, in two lines.\n", "no columns|no rows"),
        ("<!DOCTYPE html><p>404</p>", "failed download"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\x80\x04\x95", "pickle"),
        (b"\xd0\xcf\x11\xe0\xa1", "old or password-protected"),
        (bytes(range(256)) * 9, "not in a format"),
        (gzip.compress(b"1,2,a\n3,4,b\n" * 999)[:-20], "cut short"),
    ],
    ids=range(10),
)
def test_what_is_no_table_gets_a_message(content, cause, refusal):
    message = refusal(content)
    assert "data.csv: " in message and any(words in message for words in cause.split("|"))


def test_paths_that_are_no_file(tmp_path, refusal):
    (tmp_path / "shells.csv").touch()
    assert "no such file. Did you mean 'shells.csv'?" in refusal(tmp_path / "shell.csv")
    assert "is a folder" in refusal(tmp_path)


def test_svmlight(load):
    content = "# note\n+1 qid:7 3:2.5 1:-1e-3 # why\r\n\n-1 qid:7\n1 qid:9\t2:4\n-1 qid:9 1:1\n"
    data = load(content.encode("utf-8-sig"), task="qid")
    assert data.X.tolist() == [[-0.001, 0, 2.5], [0, 0, 0], [0, 4, 0], [1, 0, 0]]
    assert (data.y.tolist(), data.task.tolist()) == ([1, -1, 1, -1], [7, 7, 9, 9])
    assert load(content, zero_based=True).X[0].tolist() == [0, -0.001, 0, 2.5]
    assert load("a 1:1\nb 0:2\n").X.tolist() == [[0, 1], [2, 0]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 1:x", "Row 2 has '1:x'"),
        ("2 1:1 2:", "Row 2 has '2:'"),
        ("2 1:1 5 7", "Row 2 has '5'"),
        ("2 1.5:1", "Row 2 has '1.5:1'"),
        ("2 1:1 1:2", "index 1 twice"),
        ("2,3 1:1", "Several labels per row"),
        ("2 cost:3 1:1", "weights cannot be used"),
        ("2 2:nan", "Row 2, column 2 has a missing value"),
    ],
)
def test_svmlight_errors(line, cause, refusal):
    assert cause in refusal(f"1 1:1 2:2\n{line}\n", missing="refuse")


def test_it_asks_about_a_first_row_that_happens_to_count(load, refusal):
    rows = np.random.default_rng(0).integers(0, 4, (60, 4))
    content = "0,1,2,3\n" + text(pd.DataFrame(rows), header=False)
    assert "header=true or header=false" in refusal(content, label=4)
    assert len(load(content, label=4, header=False).X) == 61


def test_an_index_that_repeats_is_never_a_feature(frame, load, refusal, assert_clean):
    assert_clean(load(text(frame.set_axis(np.arange(60) % 20), index=True)))
    assert "ignore=1" in refusal(text(frame.set_axis(np.arange(60) // 20), index=True))


@pytest.mark.parametrize("option", [{"transpose": True}, {"sheet": "A"}, {"zero_based": False}])
def test_an_option_for_another_format_is_refused(option, frame, refusal):
    assert f"{next(iter(option))}= does not apply" in refusal(text(frame), **option)
