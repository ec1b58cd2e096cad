"""The papers' full sets. No real copy is at hand, so these files are made up in the published layouts."""

import numpy as np
import pytest
import scipy.io

from benchkit import BadInput
from benchkit_datasets.builtin import folders
from benchkit_datasets.builtin.folders import Awa, Caltech256Full, Ilsvrc2010

X = np.random.default_rng(0).random((6, 5))
ANIMALS = ["antelope"] * 3 + ["killer+whale"] * 3


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("dataset", [Awa, Caltech256Full, Ilsvrc2010])
def test_the_folder_is_asked_for(dataset, tmp_path):
    for folder, cause in (
        (None, r"\[folder=PATH\]"),
        (tmp_path / "no", "not a folder"),
        (tmp_path, "not hold"),
    ):
        with pytest.raises(BadInput, match=cause):
            dataset(folder).load()


def test_awa_groups():
    sizes = {name: len(set(members)) for name, members in folders.AWA_GROUPS.items()}
    assert sizes == {"quadrupeds": 43, "aquatic": 10, "related": 20, "mixed": 20, "unrelated": 20}
    assert len(set(folders.AWA_CLASSES)) == 50 and set().union(*folders.AWA_GROUPS.values()) <= set(
        folders.AWA_CLASSES
    )
    assert set(folders.AWA_GROUPS["related"]) < set(folders.AWA_GROUPS["quadrupeds"])


def test_awa_descriptors_are_joined_by_file_name(tmp_path):
    features = tmp_path / "Animals_with_Attributes" / "Features"
    for view, columns, gap in (("sift-hist", X[:, 2:], " "), ("cq-hist", X[:, :2], "  "), ("decaf", X, "\n")):
        for number in reversed(range(6)):
            name = ANIMALS[number]
            write(features / view / name / f"{name}_000{number}.txt", gap.join(map(str, columns[number])))
    write(features / "cq-hist" / "antelope" / "._antelope_0000.txt", "macOS")
    data = Awa(tmp_path).load()
    np.testing.assert_allclose(data.X, np.c_[unit(X[:, :2]), unit(X[:, 2:])])
    assert data.y.tolist() == ANIMALS and data.views == {"cq": slice(0, 2), "sift": slice(2, 5)}
    assert data.groups["aquatic"] == ("killer+whale",)
    np.testing.assert_allclose(Awa(features, ("decaf",), per_class=2).load().X, unit(X)[[0, 1, 3, 4]])

    image = features / "sift-hist" / "antelope" / "antelope_0001.txt"
    image.write_text("7")
    with pytest.raises(BadInput, match=r"antelope_0001\.txt: It has 1 numbers"):
        Awa(tmp_path).load()
    image.unlink()
    with pytest.raises(BadInput, match=r"sift-hist lacks antelope.antelope_0001\.txt"):
        Awa(tmp_path).load()


def test_awa2(tmp_path):
    top = tmp_path / "Animals_with_Attributes2"
    folder = top / "Features" / "ResNet101"
    write(folder / "AwA2-labels.txt", "1\n1\n1\n3\n3\n3\n")
    np.savetxt(folder / "AwA2-features.txt", X)
    data = Awa(tmp_path).load()
    np.testing.assert_allclose(data.X, unit(X))
    assert data.y.tolist() == ANIMALS
    write(top / "classes.txt", "     1\tox\n     2\tfox\n     3\tseal\n")
    assert Awa(tmp_path, per_class=1).load().y.tolist() == ["ox", "seal"]
    write(folder / "AwA2-filenames.txt", "".join(f"{name}_10001.jpg\n" for name in ANIMALS))
    assert Awa(folder).load().y.tolist() == ANIMALS
    np.savetxt(folder / "AwA2-features.txt", X[:5])
    with pytest.raises(BadInput, match="5 rows, but there are 6 labels"):
        Awa(tmp_path).load()


def test_xlsa17(tmp_path, save_mat):
    files = [f"/images/{name}/{name}_10001.jpg" for name in ANIMALS]
    for name in ("AWA2", "CUB"):
        save_mat(tmp_path / name / "res101.mat", features=X.T, labels=np.repeat([1, 2], 3), image_files=files)
    data = Awa(tmp_path).load()
    np.testing.assert_allclose(data.X, unit(X))
    assert data.y.tolist() == ANIMALS
    save_mat(tmp_path / "AWA1" / "res101.mat", features=X.T, labels=np.repeat([2, 1], 3))
    with pytest.raises(BadInput, match=r"folder=.*AWA1, folder=.*AWA2"):
        Awa(tmp_path).load()
    with pytest.raises(BadInput, match="att_splits"):
        Awa(tmp_path / "AWA1").load()
    save_mat(tmp_path / "AWA1" / "att_splits.mat", allclasses_names=["killer+whale", "antelope"])
    assert Awa(tmp_path / "AWA1").load().y.tolist() == ANIMALS


def test_caltech256_full(tmp_path, save_mat):
    for view, columns in (("phog/level0", X[:, :2]), ("sift", X[:, 2:])):
        save_mat(tmp_path / view / "056.dog.mat", feature=columns[2:])
        save_mat(tmp_path / view / "009.bear.mat", feature=columns[:2])
        save_mat(tmp_path / view / "257.clutter.mat", background=columns)
    data = Caltech256Full(tmp_path).load()
    np.testing.assert_allclose(data.X, np.c_[unit(X[:, :2]), unit(X[:, 2:])])
    assert data.y.tolist() == ["bear"] * 2 + ["dog"] * 4 and list(data.views) == ["phog-level0", "sift"]
    assert Caltech256Full(tmp_path / "sift", per_class=2).load().X.shape == (4, 3)
    save_mat(tmp_path / "sift" / "056.dog.mat", feature=X[3:, 2:])
    with pytest.raises(BadInput, match=r"dog\.mat: It has 3 rows, but 4"):
        Caltech256Full(tmp_path).load()
    assert Caltech256Full(tmp_path, ("sift",)).load().X.shape == (5, 3)


def test_ilsvrc2010_counts_words_from_zero(tmp_path):
    def save(wnid, *images):
        structs = np.array(
            [("id", {"word": np.array(words, "u2")}) for words in images], [("ID", "O"), ("sbow", "O")]
        )
        scipy.io.savemat(tmp_path / f"{wnid}.sbow.mat", {"image_sbow": structs})

    save("n01", [0, 0, 999], [5], [])
    save("n02", [7, 7, 7])
    save("n03", [8])
    data = Ilsvrc2010(tmp_path).load()
    counts = {(row, word): data.X[row, word] for row, word in np.argwhere(data.X).tolist()}
    assert counts == {(0, 0): 2, (0, 999): 1, (1, 5): 1, (3, 7): 3, (4, 8): 1}
    assert data.scaling == "tfidf" and data.y.tolist() == ["n01"] * 3 + ["n02", "n03"]

    synsets = [("n01", "police van, police wagon"), ("n02", "crane"), ("n03", "crane"), ("n09", "entity")]
    scipy.io.savemat(tmp_path / "meta.mat", {"synsets": np.array(synsets, [("WNID", "O"), ("words", "O")])})
    data = Ilsvrc2010(tmp_path, per_class=1).load()
    assert data.y.tolist() == ["police van", "crane-n02", "crane-n03"]
    assert data.groups == {"pretrained": ("police van",)}
    save("n03", [1000])
    with pytest.raises(BadInput, match="outside 0 to 999"):
        Ilsvrc2010(tmp_path).load()
