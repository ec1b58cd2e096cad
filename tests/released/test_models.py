"""Saved models of format 1: one of every built-in method, of the scikit-learn adapter, and of each reader."""

import json
import shutil
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import benchkit

ARCHIVE = Path(__file__).with_name("fixtures") / "models-1.tar.xz"
with tarfile.open(ARCHIVE) as _archive:
    MODELS = json.load(_archive.extractfile("models.json"))
EXTRAS = {"texts": "transformers", "pictures": "transformers", "skada": "skada"}
# Where a default has changed, the earlier value that CHANGELOG.md tells users to set.
UPGRADES = {
    "continual:joint": {"C": 1, "balanced": False},
    "tuned:lda": {"shrinkage": [0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 1.0]},
    "episodes:bd-cspn": {"centre": True},
    "domains:coral": {"centre": False},
    "unlabelled:coral": {"centre": False},
    "unlabelled:subspace-alignment[dimensions=4]": {"centre": False},
}
# The release's solver stopped short of the optimum, which turns a few of these 120 rows on a boundary.
OTHER_SOLVER = ("episodes:logistic", "episodes:calibration[draws=30]")
# Where the cascade's batch descent stops depends on the CPU's rounding, in the release too.
ROUNDED = (
    *("tasks:h-cascade[phi=0.01]", "tasks:l1reg", "tasks:l12reg[phi=0.01]", "tasks:noreg", "classes:noreg"),
    *("novel-task:kt-batch-h[phi=0.01]", "novel-task:kt-batch-noreg", "novel-task:nokt-batch"),
)

pytestmark = pytest.mark.long


def mark_extras(name):
    needed = [package for word, package in EXTRAS.items() if word in name]
    skips = [pytest.mark.skipif(not find_spec(package), reason=f"needs {package}") for package in needed]
    return pytest.param(name, marks=[pytest.mark.slow, *skips] if needed else [])


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    shutil.unpack_archive(ARCHIVE, folder)
    return folder


@pytest.fixture(autouse=True)
def beside_the_models(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("name", [mark_extras(name) for name in MODELS])
def test_a_saved_model_predicts_as_it_did(name):
    case = MODELS[name]
    model = benchkit.load_model(case["folder"])
    assert model.predict(case["rows"]).tolist() == case["labels"]
    stored = json.loads(Path(case["folder"], "model.json").read_bytes())
    assert all(model.summary[key] == stored[key] for key in ("method", "parameters", "chosen", "labels"))


@pytest.mark.parametrize("name", [mark_extras(name) for name in MODELS])
def test_a_model_fitted_again_predicts_as_the_saved_one(name, assert_holds):
    case = MODELS[name]
    model = benchkit.fit(**case["fit"], set=UPGRADES.get(name, {}))
    pairs = zip(model.predict(case["rows"]).tolist(), case["labels"], strict=True)
    allowed = 5 if name in OTHER_SOLVER else 2 if name in ROUNDED else 0
    assert sum(found != stored for found, stored in pairs) <= allowed
    stored = json.loads(Path(case["folder"], "model.json").read_bytes())
    assert_holds(model.summary, {key: stored[key] for key in ("parameters", "chosen", "labels", "scenario")})


def test_mlflow_loads_a_model_with_the_loader_that_it_was_saved_with():
    import mlflow.pyfunc

    case = MODELS["incremental:multiple"]
    assert (
        mlflow.pyfunc.load_model(case["folder"]).predict(pd.read_csv(case["rows"])).tolist() == case["labels"]
    )


def test_a_model_of_format_1_is_scored_and_says_what_it_lacks():
    case = MODELS["continual:joint"]
    model, rows = benchkit.load_model(case["folder"]), case["rows"]
    assert model.evaluate((rows, case["labels"])).summary["accuracy"] == 1
    with pytest.raises(benchkit.BadInput, match="format 1, which holds no memory"):
        model.update((rows, case["labels"]))
    with pytest.raises(benchkit.BadInput, match="format 1, which holds no calibration"):
        model.predict(rows, reject=True)
