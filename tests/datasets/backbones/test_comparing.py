"""Pictures in a comparison. In place of models, DINOv2 sees the colours, and ResNet only noise."""

import numpy as np
import pytest
from PIL import Image

import benchkit
from benchkit import BadInput
from benchkit_datasets import Pictures
from benchkit_datasets.backbones.huggingface import PINNED

GOOD, BAD = "facebook/dinov2-small", "microsoft/resnet-18"
CLASSES = [f"class{number}" for number in range(10)]


def compare(dataset, methods="ncm", **options):
    return benchkit.compare(methods, dataset, **{"track": False, "jobs": 0, "splits": 2} | options)


def list_trials(results, method):
    table = results.trials
    found = table[(table["method"] == method) & (table["metric"] == "accuracy")]
    return found[["split", "target", "shots", "rows_sha", "value"]].to_numpy().tolist()


@pytest.mark.long
def test_each_method_on_each_backbone_is_an_entry_on_the_same_rows(plant, model, tmp_path):
    top, design = plant(*CLASSES[:4], count=12), {"splits": 8, "shots": [2], "targets": 1}
    both = compare(f"{top}[backbone=[{GOOD},{BAD}]]", "ncm,lda", out=tmp_path / "both", **design)
    labels = ["ncm@dinov2-small", "ncm@resnet-18", "lda@dinov2-small", "lda@resnet-18"]
    assert both.ok and both.summary["options"]["methods"] == labels and len(model.asked) == 2 * 48
    assert len({repr([trial[:4] for trial in list_trials(both, label)]) for label in labels}) == 1
    (test,) = [
        item for item in both.summary["overall"] if (item["b"], item["metric"]) == (labels[1], "accuracy")
    ]
    assert (test["decision"], test["n"]) == ("better", 8)
    report = (tmp_path / "both/report.md").read_text()
    assert PINNED[GOOD] in report and PINNED[BAD] in report and "may not be new to it" in report

    alone = compare(Pictures(top, backbone=BAD), cache=False, out=tmp_path / "alone", **design)
    assert list_trials(alone, "ncm") == list_trials(both, "ncm@resnet-18") and len(model.asked) == 2 * 48
    assert alone.summary["datasets"][0]["sha256"] != both.summary["datasets"][0]["sha256"]
    assert benchkit.load(tmp_path / "both").summary == both.summary


@pytest.mark.long
@pytest.mark.parametrize(
    ("scenario", "method"),
    [
        ("multitask[mode=multiclass]", "sklearn.neighbors.NearestCentroid"),
        ("novel-task", "nokt-batch"),
        ("holdout", "ncm"),
        ("continual", "ncm"),
        ("episodes[episodes=4,queries=2]", "sklearn.neighbors.NearestCentroid"),
        ("domains", "sklearn.neighbors.NearestCentroid"),
    ],
)
def test_every_scenario_takes_images(plant, model, scenario, method):
    folders = [f"{domain}/{part}/{name}" for domain in "ab" for part in ("train", "test") for name in CLASSES]
    levels = () if scenario == "domains" else ("domain", "class")  # only there is it clear what they are
    dataset = Pictures(plant(*folders, count=5), backbone=[GOOD, BAD], levels=levels)
    few = {"targets": 2} if scenario == "novel-task" else {}
    results = compare(dataset, method, scenario=scenario, shots=[2], splits=1, **few)
    table = results.trials
    means = table[table["metric"] == table["metric"].iloc[0]].groupby("method")["value"].mean()
    assert results.ok and means[f"{method}@dinov2-small"] > means[f"{method}@resnet-18"] + 0.1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shots": [50]}, "the design needs"),
        ({"classes": ["class0", "class1"]}, "at least 3 classes"),
        ({"scenario": "domains"}, "domain"),
        ({"set": {"misspelt": 1}}, "none of the methods"),
        ({"metrics": ["forgetting"]}, "has a meaning only in"),
    ],
)
def test_a_design_that_does_not_fit_is_refused_before_any_extraction(plant, model, options, cause):
    with pytest.raises(BadInput, match=cause):
        compare(plant(*CLASSES[:3], count=6), **options)
    assert not model.asked


def test_only_the_chosen_classes_are_embedded(plant, model):
    top = plant(*(f"class{number}" for number in range(21)), count=3)
    assert compare(top, classes=CLASSES[3:6], splits=1).ok
    chosen = [Image.open(path).tobytes() for name in CLASSES[3:6] for path in (top / name).iterdir()]
    assert sorted(image.tobytes() for image in model.asked) == sorted(chosen)
    assert compare(top, splits=1).trials["target"].nunique() == 10


@pytest.mark.long
@pytest.mark.parametrize("count", [3, 5, 16, 40, 59, 79])
def test_the_default_designs_fit_small_classes(plant, model, count):
    top = plant(*CLASSES[:3], count=count)
    for scenario in ("incremental", "multitask", "novel-task"):
        assert len(benchkit.splits(top, scenario=scenario, splits=1))


def test_all_data_sets_need_the_same_backbones(plant, model):
    with pytest.raises(BadInput, match="the same ones"):
        compare([Pictures(plant(*CLASSES[:3], count=6), backbone=[GOOD, BAD]), "digits"])
    assert not model.asked


def test_splits_writes_the_features_and_not_the_survey(plant, model, tmp_path):
    top = plant(*CLASSES[:3], count=6)
    benchkit.splits(top, scenario="holdout", data=tmp_path / "arrays")
    assert np.array_equal(np.load(tmp_path / "arrays/data-1.npz")["X"], Pictures(top).load().X)
    with pytest.raises(BadInput, match="one kind of features"):
        benchkit.splits(Pictures(top, backbone=[GOOD, BAD]), scenario="holdout", data=tmp_path / "arrays")
