"""A model's labels for new images and texts."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit_datasets.backbones import extraction, resolve
from benchkit_datasets.backbones.huggingface import PINNED
from benchkit_datasets.backbones.resolve import DEFAULTS

TEXTS = pd.DataFrame(
    {"message": ["aaa, a", "bbb, b", '"aa" a', "bb b", "a\na", "b; b"], "label": ["007", "010"] * 3}
)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    yield
    extraction._keep_encoder.cache_clear()
    resolve._locate.cache_clear()


def fit(dataset, **options):
    return benchkit.fit(KNeighborsClassifier(1), dataset, **options)


def test_images_in_any_layout(plant):
    fitted = fit(plant("007", "cat", count=3))
    Path("new/deep/er").mkdir(parents=True)
    copies = {"a.png": "cat", "deep/er/b.PNG": "007", "deep/same.png": "cat"}
    for name, label in copies.items():
        shutil.copy(f"photos/{label}/00.png", f"new/{name}")
    Path("new/notes.txt").touch()
    for given in ("new", shutil.make_archive("new", "zip", "new")):
        assert list(fitted.predict(given).items()) == list(copies.items())
    paths = [Path("new", name) for name in reversed(copies)]
    contents = [path.read_bytes() for path in paths]
    for given in (paths[1:], contents[1:], pd.DataFrame({"picture": contents[1:]})):
        assert fitted.predict(given).tolist() == ["007", "cat"]
    assert fitted.predict("new/a.png").to_dict() == {"new/a.png": "cat"}
    with pytest.raises(benchkit.BadInput, match="must hold each file's bytes"):
        fitted.predict(pd.DataFrame({"picture": ["new/a.png"]}))


def test_an_unreadable_image_is_never_passed_over_in_silence(plant, capsys):
    fitted = fit(plant("cat", "dog"))
    Path("photos/bad.jpg").touch()
    for given in ("photos", "photos/bad.jpg"):
        with pytest.raises(benchkit.BadInput, match=r"bad\.jpg: empty"):
            fitted.predict(given)
    assert fitted.predict("photos[unreadable=drop]").tolist() == ["cat", "cat", "dog", "dog"]
    assert "No label for 1 of 5 files" in capsys.readouterr().err


@pytest.mark.long
def test_one_backbone_for_all_rows_and_no_extraction_before_a_refusal(plant, model):
    plant("cat", "dog", "eel")
    plant("cat", "dog", top="old")
    both = "photos[backbone=[facebook/dinov2-small,microsoft/resnet-18]]"
    for method, dataset, source, message in (
        ("lda", both, None, "METHOD@dinov2-small"),
        ("multikt", "photos", None, "Give --source"),
        ("multikt", "photos", "old[backbone=microsoft/resnet-18]", "are from microsoft/resnet-18"),
    ):
        with pytest.raises(benchkit.BadInput, match=message):
            benchkit.fit(method, dataset, source=source)
    assert not model.asked
    assert benchkit.fit("ncm@resnet-18", both).summary["features"] == 20
    assert benchkit.fit("ncm", "photos", source="old").predict("old").tolist() == ["cat", "cat", "dog", "dog"]


def test_a_backbone_in_a_folder_may_move_but_not_change(plant):
    Path("net").mkdir()
    Path("net/config.json").write_text("{}")
    fitted = fit(f"{plant('cat', 'dog')}[backbone=net]")
    Path("net").rename("moved")
    with pytest.raises(benchkit.BadInput, match="backbone is not in"):
        fitted.predict("photos")
    shutil.copytree("moved", "other")
    Path("other/config.json").write_text("{ }")
    with pytest.raises(benchkit.BadInput, match="not those of the model's backbone"):
        fitted.predict("photos[backbone=other]")
    assert fitted.predict("photos[backbone=moved]").tolist() == ["cat", "cat", "dog", "dog"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("new.csv", "message\nab, aa\nba, bb\n", ["ab, aa", "ba, bb"]),
        ("new.csv", 'id;Message;label\n1;"ab\naa";\n2;ba, bb;\n', ["ab\naa", "ba, bb"]),
        ("new.csv", "message\n12 aa\n7 bb\n", ["12 aa", "7 bb"]),
        ("new.txt", '"ab, aa\nba, bb"\n', ['"ab, aa', 'ba, bb"']),
        ("new.txt", "message\nab aa\nba bb\n", ["ab aa", "ba bb"]),
        ("new.jsonl", '{"message": "aab"}\n{"message": "bba"}\n', ["aab", "bba"]),
    ],
)
def test_texts_reach_the_backbone_whole(name, content, texts, model):
    TEXTS.to_csv("train.csv", index=False)
    fitted = fit("train.csv[text=message]")
    model.asked.clear()
    Path(name).write_text(content)
    assert fitted.predict(name).tolist() == fitted.predict(texts).tolist() == ["007", "010"]
    assert model.asked == texts * 2


def test_texts_that_could_be_misread_are_refused():
    TEXTS.to_csv("train.csv", index=False)
    fitted = fit("train.csv[text=message]")
    for content, message in (
        ("id,message\n1,aa\n2,\n", "no text in row 3"),
        ("id,message\n1,aa, bb\n", "Put quotes round"),
        ("id,messages\n1,aa\n2,bb\n", "lacks the column 'message'.*rename"),
        ("aa a\nbb b\n", "header=false"),
    ):
        Path("new.csv").write_text(content)
        with pytest.raises(benchkit.BadInput, match=message):
            fitted.predict("new.csv")
    assert fitted.predict("new.csv[header=false]").tolist() == ["007", "010"]


@pytest.mark.slow
def test_the_recipe_is_saved_and_mlflow_takes_texts_and_images(plant, model):
    import mlflow.pyfunc

    TEXTS.to_csv("train.csv", index=False)
    fit('train.csv[text=message,prompt="q: "]', out="texts")
    assert mlflow.pyfunc.load_model("texts").predict(TEXTS).tolist() == TEXTS.label.tolist()
    assert (model.backbone.revision, model.backbone.prompt) == (PINNED[DEFAULTS["text"]], "q: ")
    fit(plant("cat", "dog"), out="pictures")
    rows = pd.DataFrame({"picture": [Path(f"photos/{name}/00.png").read_bytes() for name in ("dog", "cat")]})
    assert mlflow.pyfunc.load_model("pictures").predict(rows).tolist() == ["dog", "cat"]


def test_a_folder_with_one_class_updates_a_model_of_images(plant):
    first = benchkit.fit("ncm", plant("cat", "dog", "eel", count=3), classes=["cat", "dog"])
    shutil.copytree("photos/eel", "new/eel")
    for given in ("new", shutil.make_archive("new", "zip", "new"), "photos[classes=eel]"):
        second = first.update(given)
        assert second.classes_.tolist() == ["cat", "dog", "eel"]
    assert second.evaluate("photos", against=first).summary["against"]["new"]["rows"] == 3
    with pytest.raises(benchkit.BadInput, match="subfolder per class"):
        first.update("new/eel")


@pytest.mark.parametrize(
    ("levels", "folders", "added"),
    [
        ("class,class", "fig/x fig/y", ["fig/x", "fig/y"]),
        ("class,subject", "fig/p5 fig/p6", ["fig"]),
        ("domain,class", "eel fox", ["eel", "fox"]),
        ("domain,class", "c/eel d/eel", ["eel"]),
        ("domain,class", "eel/images", ["eel"]),
    ],
)
def test_new_folders_are_read_by_the_levels_of_the_fitted_ones(plant, levels, folders, added):
    first = benchkit.fit("ncm", f"{plant('a/x', 'a/y', 'b/x', 'b/y')}[levels=[{levels}]]")
    second = first.update(plant(*folders.split(), top="new"))
    assert sorted(set(second.classes_) - set(first.classes_)) == added


def test_a_model_of_one_level_passes_over_images_and_asks_about_two(plant):
    first = benchkit.fit("ncm", plant("cat", "dog"))
    assert first.update(plant("eel/images", top="new")).classes_.tolist() == ["cat", "dog", "eel"]
    with pytest.raises(benchkit.BadInput, match="two levels"):
        first.update(plant("a/x", "a/y", "b/x", top="deep"))


def test_a_model_of_texts_takes_one_text_and_one_more_class():
    TEXTS.to_csv("old.csv", index=False)
    Path("new.csv").write_text("message,label\nccc c,011\n")
    model = benchkit.fit("ncm", "old.csv[text=message]").update("new.csv[text=message]")
    for text in ("cc, c? [c]", "ccc", "ccc c.", "c/c cc"):
        assert model.predict(text).tolist() == ["011"]
    for path in ("absent.csv", "my new rows.csv[skip=1]", "folder/absent"):
        with pytest.raises(benchkit.BadInput, match="no such file"):
            model.predict(path)
