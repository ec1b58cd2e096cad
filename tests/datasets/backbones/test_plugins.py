"""A backbone that a plugin brings gets the cache, the pairing and the saved model."""

import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

import benchkit
from benchkit_datasets import Pictures
from benchkit_datasets.backbones import resolve

PLUGIN = """
import numpy as np
import benchkit

class Colours:
    name = "colours"
    cache_inputs = ("weights.txt",)

    def embed_images(self, images):
        with open("calls.txt", "a") as calls:
            calls.write("x" * len(images))
        return [np.mean(image, axis=(0, 1)) * np.loadtxt("weights.txt") for image in images]

class Noise:
    name = "noise"

    @staticmethod
    def accepts(source):
        return source.startswith("noise-")

    @staticmethod
    def identify(source, revision):
        return "v" + open("weights.txt").read()[0]

    def __init__(self, source):
        self.width = int(source.partition("-")[2] or 4)

    def embed_images(self, images):
        return [np.random.default_rng(list(image.tobytes())).normal(size=self.width) for image in images]

@benchkit.hookimpl
def benchkit_backbones():
    return [Colours, Noise]
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, plant):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(PLUGIN)
    Path("weights.txt").write_text("1 1 1")
    plant("cat", "dog", "eel", count=6)


def compare(backbone):
    options = {"scenario": "holdout", "splits": 2, "jobs": 0, "track": False, "plugin": "mine.py"}
    return benchkit.compare("ncm", f"photos[backbone={backbone}]", **options)


def test_plugins_are_paired_and_cached_until_their_code_or_files_change():
    trials = compare("[colours,noise-5]").trials.query("metric == 'accuracy'")
    means = trials.groupby("method")["value"].mean()
    assert means["ncm@colours"] == 1 > means["ncm@noise-5"] and trials["rows_sha"].nunique() == 2
    Pictures("photos", backbone="colours").load()
    assert len(Path("calls.txt").read_text()) == 18
    for file, content, calls in (("weights.txt", "1 2 1", 36), ("mine.py", PLUGIN + "#", 54)):
        Path(file).write_text(content)
        compare("colours")
        assert len(Path("calls.txt").read_text()) == calls


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        ("for image in images]\n\nclass", "for image in images[1:]]\n\nclass", "", "not a row for each"),
        ("np.loadtxt", "np.nan * np.loadtxt", "", "not finite"),
        ('("weights.txt",)', '("gone.txt",)', "", "Cannot read gone.txt"),
        ("embed_images", "embed_texts", "", "has no embed_images"),
        ("", "", ",revision=main", "has no revisions"),
    ],
)
def test_faults_of_a_plugin_are_named(old, new, options, cause):
    Path("mine.py").write_text(PLUGIN.replace(old, new))
    with pytest.raises(benchkit.BadInput, match=cause):
        compare(f"colours{options}")


@pytest.mark.slow
def test_a_saved_model_carries_the_plugin_and_refuses_other_weights(capsys):
    fitted = benchkit.fit("ncm", "photos[backbone=colours]", plugin="mine.py", out="model")
    assert "does not hold weights.txt" in capsys.readouterr().err
    expected = fitted.predict("photos")
    Pictures.feature_cache.clear()
    del sys.modules[benchkit.find_backbone("colours").__module__]
    shutil.move("mine.py", "gone.py")
    model = benchkit.load_model("model")
    assert model.predict("photos").equals(expected) and expected.nunique() == 3
    Path("weights.txt").write_text("0 0 1")
    resolve._locate.cache_clear()
    with pytest.raises(benchkit.BadInput, match="have changed since"):
        model.predict("photos")


def test_a_plugins_own_revision_neither_mixes_its_models_nor_hides_a_change():
    Path("noise").mkdir()  # as a package of the plugin's name would be
    fitted = benchkit.fit("ncm", "photos[backbone=noise]", plugin="mine.py")
    views = Pictures("photos", backbone=["noise-2", "noise-3"]).load().views
    assert [view.stop - view.start for view in views.values()] == [2, 3]
    assert len(fitted.predict("photos")) == 18
    Path("weights.txt").write_text("2")
    resolve._locate.cache_clear()
    with pytest.raises(benchkit.BadInput, match="have changed since"):
        fitted.predict("photos")


def test_a_plugin_without_a_file_is_refused(monkeypatch):
    exec(PLUGIN, vars(notebook := ModuleType("notebook")))
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    monkeypatch.setattr(benchkit, "find_backbone", lambda source: notebook.Colours)
    with pytest.raises(benchkit.BadInput, match="in no file"):
        Pictures("photos", backbone="colours").survey()
