"""The built-in texts are the published ones."""

import numpy as np
import pytest

from benchkit_datasets.builtin.intents import Banking77, Clinc150


@pytest.mark.long
@pytest.mark.parametrize(
    ("dataset", "repeats", "topics"),
    [(Banking77(), 12, []), (Clinc150(), 5, [15] * 10)],
    ids=["bank", "clinc"],
)
def test_the_built_in_texts(model, find_data, dataset, repeats, topics):
    find_data(dataset.name)
    data, saved = dataset.survey(), np.load(find_data(f"features/{dataset.name}.all-MiniLM-L6-v2.npz"))
    assert np.array_equal(data.y, saved["y"]) and np.array_equal(data.columns["part"], saved["split"])
    assert len(data.y) - len(set(data.columns["copy"])) == repeats
    assert [len(classes) for classes in data.groups.values()] == topics
    assert all(set(saved["y"][saved["group"] == topic]) == set(found) for topic, found in data.groups.items())
