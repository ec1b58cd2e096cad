"""Features are extracted once, and never stale."""

import sqlite3
from contextlib import closing
from importlib import metadata

import numpy as np
import pytest
from PIL import Image

from benchkit import BadInput
from benchkit_datasets import Pictures
from benchkit_datasets.backbones import resolve, store
from benchkit_datasets.common import threads


def test_new_files_cost_only_themselves_and_renaming_nothing(plant, model):
    top = plant("cat", "dog")
    first = Pictures(top).load()
    (top / "cat").rename(top / "lion")
    assert np.array_equal(Pictures(top).load().X, first.X[[2, 3, 0, 1]]) and len(model.asked) == 4
    Pictures(plant("dog", count=1)).load()
    assert [image.tobytes() for image in model.asked[4:]] == [Image.open(top / "dog/02.png").tobytes()]


def test_ctrl_c_resumes(plant, model):
    top, model.stop_after = plant("cat", "dog", count=5), 7
    with pytest.raises(KeyboardInterrupt):
        Pictures(top).load()
    model.stop_after = None
    assert len(Pictures(top).load().X) == len(model.asked) == 10


def test_items_are_committed_on_the_way_in_case_the_process_is_killed(monkeypatch):
    monkeypatch.setattr(store, "_COMMIT_SECONDS", -1)
    cache = store.FeatureStore()

    def make():
        for number in range(3):
            yield bytes([number]), store.Stored(b"1234")
            assert cache.contents() == [("model", number + 1, 4 * number + 4)]

    with cache.open("recipe", "model") as entries:
        entries.put_all(make())
        entries.put_all([(b"\0", store.Stored(b"late"))])
        assert entries.get(b"\0").content == b"1234"


def test_each_part_of_the_recipe_has_features_of_its_own(plant, model, monkeypatch, tmp_path):
    top, folder = plant("cat", "dog", count=1), tmp_path / "mine"

    def count_new(**options):
        model.asked.clear()
        Pictures(top, **options).load()
        return len(model.asked)

    assert [count_new(), count_new(scaling="none"), count_new(revision="a" * 40)] == [2, 0, 2]
    monkeypatch.setattr(resolve, "list_versions", lambda kind: ["9.9"])
    assert count_new() == 2
    assert count_new(device="cpu") == 0
    folder.mkdir()
    for name in ("config.json", "model.safetensors", "preprocessor_config.json"):
        (folder / name).write_text("{}")
        assert count_new(backbone=folder) == 2
    assert count_new(backbone=folder.rename(tmp_path / "moved")) == 0


def test_a_file_that_changes_meanwhile_is_not_stored_under_its_old_content(plant, model):
    top = plant("cat", "dog")
    survey = Pictures(top).survey()
    (top / "cat/00.png").write_bytes((top / "dog/00.png").read_bytes())
    with pytest.raises(BadInput, match=r"cat/00\.png changed"):
        survey.extractors["dinov2-small"](survey)


def test_a_damaged_vector_is_made_again(plant, model):
    first = Pictures(top := plant("cat", "dog")).load()
    with closing(sqlite3.connect(store.FeatureStore().path)) as connection, connection:
        connection.execute(
            "UPDATE items SET content = zeroblob(48) WHERE content = ?", [first.X[1].tobytes()]
        )
    assert np.array_equal(Pictures(top).load().X, first.X) and len(model.asked) == 5


def test_the_command_shows_and_clears(plant, model, cli):
    assert "0 feature vectors" in cli.run("cache").stdout and not store.FeatureStore().path.exists()
    Pictures(top := plant("cat", "dog")).load()
    cli.run("cache clear --only trials")
    shown = cli.run("cache").stdout
    assert "facebook/dinov2-small (ed25f3a)" in shown and "4 feature vectors" in shown
    assert "Cleared 4 feature vectors" in cli.run("cache clear").stdout
    Pictures(top).load()
    assert len(model.asked) == 8


def test_a_damaged_cache_starts_afresh_and_an_unwritable_one_is_named(plant, model, monkeypatch, capsys):
    first = Pictures(top := plant("cat", "dog")).load()
    store.FeatureStore().path.write_bytes(b"junk" * 5000)
    assert np.array_equal(Pictures(top).load().X, first.X) and len(model.asked) == 8
    assert "damaged" in capsys.readouterr().err
    monkeypatch.setenv("BENCHKIT_FEATURES", str(top / "cat/00.png"))
    with pytest.raises(BadInput, match="writable folder"):
        Pictures(top).load()


def test_without_the_extra_the_message_has_the_command(plant, monkeypatch):
    def version(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(BadInput, match=r"pip install 'benchkit-transfer\[backbones\]'"):
        Pictures(plant("cat", "dog")).load()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backbone": "./missing"}, "is no folder"),
        ({"backbone": "/"}, "no config.json"),
        ({"backbone": ["facebook/dinov2-small"] * 2}, "twice"),
        ({"device": "gpu"}, "Give auto, cpu, cuda"),
        ({"revision": ["a", "b"]}, "as many revisions"),
    ],
)
def test_bad_backbones(plant, model, options, cause):
    with pytest.raises(BadInput, match=cause):
        Pictures(plant("cat", "dog"), **options).load()


def test_backbones_go_by_their_shortest_distinct_names(model):
    def name(names, revisions):
        return list(resolve.resolve_backbones("text", names, [item * 40 for item in revisions], None))

    assert name(["a/x", "b/y"], "aa") == ["x", "y"] and name(["a/x", "b/x"], "aa") == ["a/x", "b/x"]
    assert name(["a/x", "a/x"], "ab") == ["a/x-aaaaaaa", "a/x-bbbbbbb"]


def test_only_a_few_images_are_held_at_a_time():
    numbers = iter(range(1000))
    with threads.map_ahead(str, numbers, 4) as results:
        assert [next(results), next(results)] == ["0", "1"]
    assert next(numbers) <= 14
