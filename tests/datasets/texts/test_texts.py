"""Tables of texts, in every format and as people really save them."""

import csv
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit import BadInput
from benchkit_datasets import File

pytestmark = pytest.mark.usefixtures("model")
ODD = ["NA", "007", "1,234", 'say "hi", twice; or\tnot', "two\nlines", "café 🙂", "[1, 2]", "# null"]


@pytest.fixture
def tickets():
    texts = ODD + [f"I paid {number} for 2 {'cards' if number % 2 else 'fees'}" for number in range(16)]
    return pd.DataFrame({"id": range(24), "message": texts, "intent": ["fee", "card"] * 12})


def save_arff(table, path):
    rows = [f"{n},{json.dumps(text, ensure_ascii=False)},{y}" for n, text, y in table.to_numpy()]
    head = [
        "@relation t",
        "@attribute id numeric",
        "@attribute message string",
        "@attribute intent {fee,card}",
    ]
    path.write_text("\n".join([*head, "@data", *rows]), encoding="utf-8")


def save_as_on_a_mac(table, path):
    path.write_text(unicodedata.normalize("NFD", table.to_csv(index=False)), encoding="utf-8")


WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "no-id.csv": lambda table, path: table.drop(columns="id").to_csv(path, index=False),
    "label-first.csv": lambda table, path: table[["intent", "message"]].to_csv(path),
    "quoted.csv": lambda table, path: table.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "excel.csv": lambda table, path: path.write_text(table.to_csv(sep=";"), "utf-8-sig", newline="\r\n"),
    "mac.csv": save_as_on_a_mac,
    "tsv": lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "csv.gz": lambda table, path: table.to_csv(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "arff": save_arff,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_model_the_very_texts(tickets, tmp_path, model, kind):
    WRITERS[kind](tickets, path := tmp_path / f"tickets.{kind}")
    data = File(path, text="message").load()
    assert model.asked == tickets["message"].tolist() and data.y.tolist() == tickets["intent"].tolist()
    assert not data.warnings and data.scaling == "unit"
    assert np.array_equal(File(tickets, text="message").load().X, data.X) and len(model.asked) == 24


def test_short_texts_with_numbers_are_not_split_at_spaces(tickets, tmp_path, model):
    tickets[8:][["message", "intent"]].to_csv(path := tmp_path / "a.csv", index=False, header=False)
    File(path, text=1).load()
    assert model.asked == tickets["message"][8:].tolist()


def test_roles_and_a_test_set(tickets, tmp_path):
    table = tickets.assign(who=np.arange(24) // 4, site=["a"] * 10 + ["b"] * 14, fold=["train", "test"] * 12)
    data = File(table, text="message", subject="who", domain="site", part="fold", scaling="standard").load()
    for role, name in {"subject": "who", "domain": "site", "part": "fold"}.items():
        assert data.columns[role].tolist() == table[name].tolist()
    assert data.scaling == "standard" and "Left out beside the texts: column 'id'." in data.notes
    tickets[:18].to_csv(tmp_path / "train.csv", index=False)
    tickets[18:][["intent", "message"]].assign(extra="x").to_parquet(tmp_path / "test.parquet")
    both = File(tmp_path / "train.csv", text="message", test=tmp_path / "test.parquet").load()
    assert np.array_equal(both.X, data.X) and both.columns["part"].tolist() == ["train"] * 18 + ["test"] * 6


def test_labels_from_another_file(tickets, tmp_path):
    tickets[["message"]].to_parquet(tmp_path / "a.parquet")
    tickets[["intent"]].to_csv(tmp_path / "y.csv", index=False)
    data = File(tmp_path / "a.parquet", text="message", labels=tmp_path / "y.csv").load()
    assert data.y.tolist() == tickets["intent"].tolist()


@pytest.mark.parametrize("empty", ["", " \n", None])
def test_an_empty_text_is_a_missing_value(tickets, empty):
    tickets.loc[2, "message"] = empty
    with pytest.raises(BadInput, match="no text in row 3"):
        File(tickets, text="message").load()
    assert File(tickets, text="message", missing="drop-rows").load().row_numbers[:3].tolist() == [0, 1, 3]


def test_texts_that_differ_in_case_or_white_space_or_have_the_same_tokens_are_copies(tickets, model):
    model.inspect_texts = lambda texts: [(list(text.replace("!", "").encode()), []) for text in texts]
    assert "copy" not in File(tickets, text="message").survey().columns
    tickets.loc[[9, 10, 12], "message"] = ["two  lines ", "TWO\nLINES", "TWO\nLINES!"]
    expected = [4 if row in (9, 10, 12) else row for row in range(24)]
    assert File(tickets, text="message").survey().columns["copy"].tolist() == expected
    kept = File(tickets, text="message", duplicates="drop").survey()
    assert kept.row_numbers.tolist() == sorted(set(expected)) and "copy" not in kept.columns
    assert not model.asked


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"stars": [1, 2, 3] * 8}, {}, "label=intent or label=stars"),
        ({}, {"ignore": "intent"}, "No column looks like classes"),
        ({}, {"text": "mesage"}, "Did you mean 'message'"),
        ({}, {"text": "id"}, "no texts in column 'id'"),
        ({"message": [{"bytes": b""}] * 24}, {}, "no texts"),
        ({}, {"label": "message"}, "text= and label= both name"),
        ({}, {"subject": "intent", "label": "intent"}, "subject= and label= both name"),
        ({}, {"features": "id"}, "features= does not apply"),
        ({}, {"scaling": "tfidf"}, "does not apply"),
        ({}, {"missing": 0}, "does not apply"),
        ({}, {"text": None, "backbone": "a/b"}, "text=COLUMN"),
    ],
)
def test_refusals(tickets, model, change, options, cause):
    with pytest.raises(BadInput, match=cause):
        File(tickets.assign(**change), **{"text": "message"} | options).load()
    assert not model.asked


def test_a_prompt_has_features_of_its_own(tickets, model):
    for prompt in (None, "ask: ", "ask: "):
        File(tickets, text="message", prompt=prompt).load()
    assert len(model.asked) == 48 and model.backbone.prompt == "ask: "


@pytest.mark.slow
def test_two_backbones_on_a_table_of_texts(tickets, tmp_path):
    tickets.to_csv(path := tmp_path / "tickets.csv")
    dataset = f"{path}[text=message,backbone=[sentence-transformers/all-MiniLM-L6-v2,intfloat/e5-small-v2]]"
    results = benchkit.compare("ncm", dataset, scenario="holdout", splits=2, jobs=0, track=False)
    assert results.ok and results.summary["options"]["methods"] == ["ncm@all-MiniLM-L6-v2", "ncm@e5-small-v2"]
    assert "with the prompt 'query: '" in results.summary["datasets"][0]["remarks"][1]
