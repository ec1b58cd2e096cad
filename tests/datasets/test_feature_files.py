"""Files of features for the same items are compared as backbones."""

import numpy as np
import pytest

import benchkit
from benchkit_datasets import FeatureFiles

Y = np.repeat(["a", "b", "c"], 10)
PATHS = np.arange(30).astype(str)
FILES = ("pets.good.npz", "pets.noise.npz")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    np.savez(FILES[0], X=random.normal(size=(30, 3)) + 20 * np.eye(3).repeat(10, 0), y=Y, path=PATHS)
    np.savez(FILES[1], X=random.normal(size=(30, 5)), y=Y)


def test_each_file_is_a_backbone_on_the_same_rows():
    dataset = f"feature-files[files=[{','.join(FILES)}]]"
    results = benchkit.compare("ncm", dataset, scenario="holdout", splits=2, jobs=0, track=False)
    trials = results.trials.query("metric == 'accuracy'")
    means = trials.groupby("method")["value"].mean()
    assert means["ncm@good"] == 1 > means["ncm@noise"] and trials["rows_sha"].nunique() == 2
    assert benchkit.fit("ncm@good", dataset).predict(FILES[0]).tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": Y[::-1]}, "'label'"),
        ({"path": PATHS[::-1]}, "'path'"),
        ({"subject": np.arange(30) % 5}, "'subject'"),
    ],
)
def test_other_items_or_another_order_are_refused(change, cause):
    np.savez(FILES[1], **dict(np.load(FILES[1])) | change)
    with pytest.raises(benchkit.BadInput, match=cause):
        FeatureFiles(files=FILES).survey()
