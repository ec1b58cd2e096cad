"""The vectors of class names. In place of a model, a text's features are its letters."""

import json

import numpy as np
import pandas as pd
import pytest

from benchkit import BadInput
from benchkit_datasets import File, NamesOnly, Pictures

pytestmark = pytest.mark.usefixtures("model")


def name_classes(top, **options):
    data = Pictures(top, **options).survey()
    return data.class_names(np.unique(data.y), next(iter(data.extractors)))


def test_labels_become_words_in_the_template_before_any_image_is_embedded(plant, model):
    names = name_classes(plant("001.ak47", "AnnualCrop", "card_fee", "USBPort"))
    assert names.texts == tuple(
        f"a photo of {name}." for name in ("ak47", "Annual Crop", "USB Port", "card fee")
    )
    assert model.asked == list(names.texts)


def test_several_templates_give_the_mean_of_their_unit_vectors(plant):
    vectors = name_classes(plant("a", "b"), template=["{}", "{}{}{}{}ccc"]).vectors
    np.testing.assert_allclose(vectors[0, [ord("a"), ord("c")]], [(1 + 0.8) / 2, 0.6 / 2])


@pytest.mark.parametrize("ending", ["csv", "tsv", "json"])
def test_a_file_describes_the_classes_and_a_saved_model_keeps_the_wording(plant, tmp_path, ending):
    described, path = {"1": "a cat, asleep", "02": "a dog"}, tmp_path / f"names.{ending}"
    if ending == "json":
        path.write_text(json.dumps(described))
    else:
        table = pd.Series(described, name="text").rename_axis("label")
        table.to_csv(path, sep="," if ending == "csv" else "\t", encoding="utf-8-sig")
    pictures = Pictures(top := plant("1", "2"), names=path, template="{}!")
    assert name_classes(top, names=path, template="{}!").texts == ("a cat, asleep!", "a dog!")
    reader = pictures.make_reader(pictures.survey())
    path.unlink()
    reader.backbone = json.loads(json.dumps(reader.backbone))
    assert reader.class_names(np.array(["1", "sea_lion"])).texts == ("a cat, asleep!", "sea lion!")


@pytest.mark.parametrize(
    ("classes", "options", "cause"),
    [
        ("1 2", {}, "mere numbers"),
        ("n01440764 n01443537", {}, "mere numbers"),
        ("SeaLake sea_lake", {}, "both read 'sea lake'"),
        ("cat dog", {"template": "a photo"}, "lacks {}"),
        ("cat dog", {"names": {"cat": "a cat"}}, "does not describe dog"),
        ("cat dog", {"names": "gone.csv"}, "No such file"),
        ("cat dog", {"names": "commas.csv"}, "put quotes"),
    ],
)
def test_bad_wording_is_refused_before_anything_is_embedded(
    plant, model, tmp_path, monkeypatch, classes, options, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "commas.csv").write_text("cat,small, furry\ndog,loyal\n")
    with pytest.raises(BadInput, match=cause):
        name_classes(plant(*classes.split()), **options)
    assert not model.asked


def test_names_alone_are_a_data_set():
    data = (dataset := NamesOnly(labels=["dog", "cat"])).load()
    assert data.y.tolist() == ["cat", "dog"] and np.array_equal(data.X, data.class_names.vectors)
    assert dataset.make_reader(data).inputs == {"picture": "bytes"}
    with pytest.raises(BadInput, match="two or more"):
        NamesOnly(labels="cat").load()


@pytest.mark.parametrize("header", ["", "Label,meaning\n", "intent,description\n"])
def test_the_header_of_a_file_of_names_is_no_class(tmp_path, header):
    (path := tmp_path / "names.csv").write_text(f"{header}name,who wrote it\nplace,where it is\n")
    assert NamesOnly(names=path).load().y.tolist() == ["name", "place"]


def test_a_table_of_texts_names_its_classes_also_for_a_saved_model():
    table = pd.DataFrame({"text": ["aa", "ab", "bb", "bc"], "label": ["card_fee", "refund"] * 2})
    data = (file := File(table, text="text", template="about {}")).survey()
    assert data.class_names(np.unique(data.y), "").texts == ("about card fee", "about refund")
    assert file.make_reader(data).class_names(np.array(["LostCard"])).texts == ("about Lost Card",)


@pytest.mark.parametrize(("kind", "expected"), [(int, [0, 1, 2]), (str, [0, 2, 1])])
def test_class_vectors_follow_the_order_of_a_files_own_labels(tmp_path, kind, expected):
    X, y = np.random.default_rng(0).normal(size=(9, 3)), np.array([10, 1, 2] * 3).astype(kind)
    np.savez(path := tmp_path / "a.npz", X=X, y=y, class_vectors=np.eye(3))
    names = (data := File(path).load()).class_names
    assert np.array_equal(data.X, X) and names.classes.tolist() == [1, 2, 10]
    assert names.vectors.argmax(axis=1).tolist() == expected
    np.savez(path, X=X, y=y, class_vectors=np.eye(2, 3))
    with pytest.raises(BadInput, match="each of the 3 classes"):
        File(path).load()
