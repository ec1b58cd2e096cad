"""Images that a table lists."""

import numpy as np
import pytest

from benchkit import BadInput, Data
from benchkit_datasets import Pictures
from benchkit_datasets.backbones.resolve import resolve_backbones
from benchkit_datasets.backbones.survey import join_features
from benchkit_datasets.images.listed import find_listing, locate_images, survey_images

pytestmark = pytest.mark.usefixtures("model")


@pytest.mark.parametrize(
    ("table", "cell"),
    [
        ("photos/list.csv", "train/00.png"),
        ("photos/list.csv", "photos\\train\\00.png"),
        ("photos/train.csv", "00.png"),
        ("photos/lists/a.txt", {"bytes": None, "path": "train/00.png"}),
    ],
)
def test_relative_paths_are_found_near_their_table(plant, tmp_path, table, cell):
    top = plant("train", "images")
    assert locate_images([cell], tmp_path / table) == [str(top / "train/00.png")]
    with pytest.raises(BadInput, match=r"such as gone\.png, are not in"):
        locate_images(["gone.png"], tmp_path / table)


def test_paths_and_bytes_give_the_rows_of_their_folder(plant):
    whole = Pictures(top := plant("cat", "dog")).load()
    paths = sorted(top.rglob("*.png"))
    images = [paths[0], top / "gone.png", str(paths[1]), paths[2].read_bytes(), paths[3]]
    rows = Data(np.empty((5, 0)), np.array(["cat"] * 3 + ["dog"] * 2), columns={"subject": np.arange(5)})
    given = images, str, rows, resolve_backbones("picture", (), (), None), "keep"
    with pytest.raises(BadInput, match=r"1 \(gone\.png\): no such file"):
        survey_images(*given)
    data = join_features(survey_images(*given, "drop"))
    assert np.array_equal(data.X, whole.X) and data.columns["subject"].tolist() == [0, 2, 3, 4]


def test_metadata_has_the_labels_unless_the_folders_do(plant):
    flat, by_class, parted = (
        plant("images", top="flat"),
        plant("cat", "dog"),
        plant("train", "test", top="parts"),
    )
    for folder in (flat, by_class, parted / "train", parted / "test"):
        (folder / "metadata.csv").touch()
    assert find_listing(flat) == flat / "metadata.csv" and not Pictures.accepts(flat)
    assert Pictures.accepts(by_class) and "metadata.csv" in Pictures(by_class).survey().warnings[0]
    with pytest.raises(BadInput, match=r"train/metadata\.csv\[test=.*test/metadata\.csv"):
        Pictures(parted).survey()
