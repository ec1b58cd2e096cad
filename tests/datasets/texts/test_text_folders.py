"""A folder of .txt files per class."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit_datasets import File, Texts

pytestmark = pytest.mark.usefixtures("model")
TABLE = pd.DataFrame({"text": ["aa\naé", "a, a", "bb\nb", "b; b"], "label": ["bad", "bad", "good", "good"]})


@pytest.fixture
def top(tmp_path):
    for number, (text, label) in enumerate(TABLE.to_numpy()):
        (folder := tmp_path / "reviews" / label).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text(text + "\n", "utf-8-sig", newline="\r\n")
    (tmp_path / "reviews/README.TXT").write_text("no review")
    return tmp_path / "reviews"


def test_a_folder_and_its_zip_read_as_the_table_does(top, plant):
    expected = File(TABLE, text="text").load()
    for path in (top, type(top)(shutil.make_archive(top, "zip", top))):
        data = Texts(path).load()
        assert (
            Texts.accepts(path) and np.array_equal(data.X, expected.X) and np.array_equal(data.y, expected.y)
        )
    assert not Texts.accepts(plant("bad", "good", top="reviews"))  # now they are captions


def test_files_that_give_no_text_are_named(top):
    (top / "bad/old.txt").write_text("café", "cp1252")
    (top / "good/blank.txt").write_text(" \n")
    with pytest.raises(
        benchkit.BadInput, match=r"(?s)old\.txt: not UTF-8.*blank\.txt: empty.*unreadable=drop"
    ):
        Texts(top).survey()
    assert len(Texts(top, unreadable="drop", encoding="cp1252").survey().y) == 5


def test_a_model_takes_files_and_tables(top):
    model = benchkit.fit(KNeighborsClassifier(1), top)
    assert model.predict(top / "good").to_dict() == {"2.txt": "good", "3.txt": "good"}
    assert model.predict(top / "bad/0.txt").tolist() == ["bad"]
    assert model.predict(TABLE).tolist() == model.predict(list(TABLE.text)).tolist() == list(TABLE.label)
