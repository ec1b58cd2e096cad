"""Features and labels in two files."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

X = np.random.default_rng(1).normal(size=(30, 5))
CODES = np.arange(30) * 7 % 30 // 10
NAMES = np.array(["red oak", "elm", "ash, old"])[CODES]
IDS = [f"s{n}" for n in range(30)]


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["values"] = values


def binary(save):
    def write(path, values):
        with path.open("wb") as file:
            save(file, values)

    return write


@pytest.fixture
def paths(tmp_path):
    binary(np.save)(tmp_path / "X", X)
    return tmp_path / "X", tmp_path / "y"


WRITERS = {
    "npy": binary(np.save),
    "npz": binary(np.savez),
    "mat": binary(lambda file, values: scipy.io.savemat(file, {"values": values})),
    "hdf5": write_hdf5,
    "text": np.savetxt,
    "csv": lambda path, values: pd.DataFrame(values).add_prefix("f").to_csv(path, index=False),
    "csv with an index": lambda path, values: pd.DataFrame(values).to_csv(path),
    "parquet": lambda path, values: pd.DataFrame(values).add_prefix("f").to_parquet(path),
    "jsonl": lambda path, values: path.write_text("".join(f'{{"v": {row}}}\n' for row in values.tolist())),
}


@pytest.mark.parametrize("form", WRITERS)
def test_both_files_in_any_format(form, paths, load, refusal):
    features, labels = paths
    WRITERS[form](features, X)
    WRITERS[form](labels, CODES)
    data = load(features, labels=labels)
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), CODES.tolist())
    assert form == "jsonl" or "labels=FILE" in refusal(features)
    assert f"give labels={labels}" in refusal(features, label=str(labels))


@pytest.mark.parametrize(
    "content",
    [
        pd.Series(NAMES).to_csv(index=False, header=False),
        pd.Series(NAMES, name="tree").to_csv(index=False),
        pd.Series(NAMES).to_csv(index=False),
        pd.Series(NAMES).to_csv(),
        pd.DataFrame({"file": [f"{n}.jpg" for n in IDS], "tree": NAMES}).to_csv(index=False, header=False),
        pd.DataFrame({"label": NAMES, "note": ["a", "b"] * 15}).to_csv(index=False, sep=";"),
        pd.get_dummies(NAMES, dtype=int).to_csv(index=False),
    ],
    ids=["plain", "header", "Series", "Series with index", "file names", "more columns", "one-hot"],
)
def test_labels_as_text(content, paths, load):
    paths[1].write_text(content)
    assert load(paths[0], labels=paths[1]).y.tolist() == NAMES.tolist()


def test_rows_are_paired_by_an_id_that_both_files_have(paths, load, refusal):
    table, labels = pd.DataFrame(X).add_prefix("f").assign(id=IDS), pd.DataFrame({"ID": IDS, "tree": NAMES})
    labels[::-1].to_csv(paths[1], index=False)
    for features in (table, table.to_csv(index=False), table.set_index("id"), table[:20]):
        data = load(features, labels=paths[1])
        assert data.y.tolist() == NAMES[: len(data.y)].tolist() and data.X.shape[1] == 5
    labels[1:].to_csv(paths[1], index=False)
    assert "no row whose 'ID' is 's0'" in refusal(table, labels=paths[1])
    labels[::-1][["tree"]].to_csv(paths[1])
    assert "in another order" in refusal(table.drop(columns="id").to_csv(), labels=paths[1])


def test_roles_may_be_in_either_file(paths, load, refusal):
    who, site = np.arange(30) % 5, ["n", "s"] * 15
    pd.DataFrame({"tree": NAMES, "wet": who % 2, "who": who, "split": ["train", "test"] * 15}).to_csv(
        paths[1]
    )
    binary(lambda file, _: np.savez(file, X=X, site=site))(paths[0], None)
    options = {"labels": paths[1], "subject": "who", "domain": "site"}
    assert "label=tree or label=wet" in refusal(paths[0], **options)
    data = load(paths[0], label="tree", **options)
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), NAMES.tolist())
    found = {role: values.tolist() for role, values in data.columns.items()}
    assert found == {"subject": who.tolist(), "domain": site, "part": ["train", "test"] * 15}
    assert load(paths[0], labels=paths[1], label="wet", task="tree").task.tolist() == NAMES.tolist()


def test_a_test_set_with_its_own_labels(tmp_path, load, refusal):
    files = {"source": X[:20], "labels": CODES[:20], "test": X[20:], "test_labels": CODES[20:]}
    for option, values in files.items():
        np.savetxt(tmp_path / option, values)
    options = {option: tmp_path / option for option in files}
    data = load(**options)
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), CODES.tolist())
    assert data.columns["part"].tolist() == ["train"] * 20 + ["test"] * 10
    assert "test_labels=FILE" in refusal(**options | {"test_labels": None})
    assert load(**options | {"test": (X[20:], CODES[20:]), "test_labels": None}).y.tolist() == CODES.tolist()


def test_files_that_do_not_fit(paths, load, refusal):
    features, labels = paths
    assert "y: There is no such file" in refusal(features, labels=labels)
    np.savetxt(labels, CODES[1:])
    assert "30 rows, but 'y' has 29 labels" in refusal(features, labels=labels)
    np.savetxt(labels, CODES)
    assert "labels of its own" in refusal((X, CODES), labels=labels)
    assert load(pd.DataFrame(X).assign(label=CODES), labels=labels).X.tolist() == X.tolist()
    binary(np.save)(features, X.T)
    assert "transpose=true" in refusal(features, labels=labels)
    assert load(features, labels=labels, transpose=True).X.tolist() == X.tolist()
