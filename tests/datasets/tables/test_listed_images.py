"""Images that a table lists or holds. The encoder's features are their pixels, so names cannot help."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit_datasets import File

Y = np.arange(12) % 2
SHADES = 10 + 150 * Y + 7 * np.arange(12)


@pytest.fixture
def listed(tmp_path, encode, model):
    """Return a folder of images with their table in several forms."""
    (folder := tmp_path / "listed").mkdir()
    contents = [encode(np.full((4, 4, 3), shade, np.uint8)) for shade in SHADES]
    table = pd.DataFrame({"file_name": [f"k{n}.png" for n in range(12)], "label": Y})
    for name, content in zip(table.file_name, contents, strict=True):
        (folder / name).write_bytes(content)
    table.to_csv(folder / "metadata.csv", index=False)
    (folder / "list.txt").write_text("".join(f"listed/{name} {label}\n" for name, label in table.to_numpy()))
    records = [{"bytes": content, "path": None} for content in contents]
    pd.DataFrame({"image": records, "label": Y}).to_parquet(tmp_path / "records.parquet")
    pd.DataFrame({"image": contents, "label": Y}).to_parquet(tmp_path / "bytes.parquet")
    return folder


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("metadata.csv", "file_name"),
        ("list.txt", 1),
        ("../records.parquet", "image"),
        ("../bytes.parquet", "image"),
    ],
)
def test_the_advice_leads_to_the_images_and_a_model_reads_more(name, column, listed, load, refusal):
    path = listed / name
    assert f"image={column}" in refusal(path) and f"image={column}" in refusal(path, text=column)
    data = load(path, image=column)
    assert data.X[:, 0].tolist() == SHADES.tolist() and data.y.tolist() == Y.tolist()
    fitted = benchkit.fit(KNeighborsClassifier(1), File(path, image=column, scaling="none"))
    assert fitted.predict(path).tolist() == Y.tolist()
    assert fitted.predict(listed / "k3.png").tolist() == [1]


def test_a_list_may_have_words_as_labels(listed, load, refusal):
    (path := listed / "words.txt").write_text(
        "".join(f"k{n}.png {['ant', 'bee'][n % 2]}\n" for n in range(12))
    )
    assert "image=1" in refusal(path) and load(path, image=1).y.tolist() == ["ant", "bee"] * 6


def test_a_folder_is_read_by_its_table(listed, load):
    assert load(listed).X[:, 0].tolist() == SHADES.tolist()


def test_other_columns_give_subjects_and_a_test_set_has_its_own_folder(listed, tmp_path, load, refusal):
    table = pd.read_csv(listed / "metadata.csv").assign(patient=np.arange(12) // 2)
    table[:8].to_csv(listed / "train.csv", index=False)
    table[8:].assign(file_name="listed/" + table.file_name).to_csv(tmp_path / "test.csv", index=False)
    options = {"image": "file_name", "test": tmp_path / "test.csv"}
    assert "subject=patient" in refusal(listed / "train.csv", **options)
    data = load(listed / "train.csv", subject="patient", **options)
    assert data.X[:, 0].tolist() == SHADES.tolist()
    assert data.columns["subject"].tolist() == table.patient.tolist()


def test_an_image_that_is_not_there_is_named_or_dropped(listed, load, refusal):
    (listed / "k2.png").unlink()
    assert "k2.png" in refusal(listed)
    assert load(listed, unreadable="drop").X[:, 0].tolist() == np.delete(SHADES, 2).tolist()
