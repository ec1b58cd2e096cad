import bz2
import gzip
import hashlib
import io
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from PIL import Image
from sklearn.datasets import dump_svmlight_file

from benchkit import BadInput
from benchkit_datasets import File
from benchkit_datasets.backbones import extraction, resolve


@pytest.fixture
def load(tmp_path):
    """Loads a path, a frame or a pair; text and bytes are first written to a file."""

    def load(source, **options):
        if isinstance(source, str | bytes):
            path = tmp_path / "data.csv"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        return File(source, **options).load()

    return load


@pytest.fixture
def refusal(load):
    def refusal(source, **options):
        with pytest.raises(BadInput) as caught:
            load(source, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def frame():
    """60 rows sorted by class. The fractions need all 17 digits."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "width": random.normal(size=60),
            "height": random.normal(size=60) * 3000,
            "spots": random.integers(0, 30, 60),
            "label": np.repeat(["café", "NA", "None"], 20),
        }
    )


@pytest.fixture
def assert_clean(frame):
    def assert_clean(data):
        np.testing.assert_array_equal(data.X, frame.iloc[:, :3].to_numpy())
        assert data.X.dtype == np.float64 and data.X.flags.c_contiguous
        assert data.y.tolist() == frame["label"].tolist()

    return assert_clean


def write_version73(path, **variables):
    """As MATLAB's `save -v7.3` lays a file out: lists become cells, and dicts structs."""

    def write(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                write(node, field, item)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            links = [[write(store, str(len(store)), item).ref] for item in value]
            node, kind = group.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
        elif isinstance(value, str):
            node, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], "u2")), "char"
        elif scipy.sparse.issparse(value):
            node, kind, value = group.create_group(name), "double", scipy.sparse.csc_array(value)
            node["data"], node["ir"], node["jc"] = value.data, value.indices, value.indptr
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_version5(path, **variables):
    def convert(value):
        if not isinstance(value, list):
            return value
        cell = np.empty(len(value), dtype=object)
        for place, item in enumerate(value):
            cell[place] = item
        return cell

    scipy.io.savemat(path, {name: convert(value) for name, value in variables.items()}, do_compression=True)


@pytest.fixture(params=[write_version5, write_version73])
def save_mat(request, tmp_path):
    def save_mat(path=tmp_path / "data.mat", /, **variables):
        path.parent.mkdir(parents=True, exist_ok=True)
        request.param(path, **variables)
        return path

    return save_mat


@pytest.fixture(scope="session")
def save_in_every_format():
    def save(folder, X, y):
        table = pd.DataFrame(X).add_prefix("f").assign(label=y)
        table.to_csv(folder / "a.csv")
        table.to_csv(folder / "a.tsv", sep="\t", index=False, header=False)
        (folder / "a.csv.gz").write_bytes(gzip.compress(table.to_csv(sep=";", decimal=",").encode()))
        (folder / "a.tsv.bz2").write_bytes(bz2.compress((folder / "a.tsv").read_bytes()))
        np.savetxt(folder / "a.txt", table.to_numpy())
        table.to_parquet(folder / "a.parquet")
        table.to_excel(folder / "a.xlsx", index=False)
        np.savez_compressed(folder / "a.npz", X=X, y=y.astype(str))
        np.save(folder / "a.npy", table.to_numpy())
        write_version5(folder / "v5.mat", fea=X.T, gnd=y.astype(np.uint8))
        write_version73(folder / "v73.mat", X=X, Y=y.astype(float))
        dump_svmlight_file(X, y, str(folder / "a.svm"), zero_based=False)
        dump_svmlight_file(X, y, str(folder / "zero.svm"), comment="from 0")
        return sorted(folder.iterdir())

    return save


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHKIT_FEATURES", str(tmp_path / "features"))
    monkeypatch.setenv("BENCHKIT_HOME", str(tmp_path / "runs"))


class Plain:
    """In place of torch: an image's features are its pixels, and a text's its letters. ResNet sees noise."""

    image_size = 1

    def __init__(self):
        self.asked, self.stop_after = [], None

    def load(self, backbone):
        self.backbone = backbone
        return self

    def embed_images(self, images):
        return self.embed(images, [np.asarray(image.resize((2, 2))).ravel() for image in images])

    def embed_texts(self, texts):
        letters = (np.frombuffer(text.lower().encode(), np.uint8) for text in texts)
        return self.embed(texts, [np.bincount(codes, minlength=256) for codes in letters])

    def inspect_texts(self, texts):
        return [(list(text.encode()), []) for text in texts]

    def embed(self, items, vectors):
        if len(self.asked) == self.stop_after:
            raise KeyboardInterrupt
        self.asked += items
        if self.backbone.name in ("microsoft/resnet-18", "intfloat/e5-small-v2"):
            return [list(hashlib.sha256(vector.tobytes()).digest()[:20]) for vector in vectors]
        return vectors


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(extraction, "load_encoder", (plain := Plain()).load)
    monkeypatch.setattr(resolve, "list_versions", lambda kind: [])
    monkeypatch.setattr(extraction, "BATCHES", dict.fromkeys(extraction.BATCHES, (1, 1)))
    monkeypatch.setattr(extraction, "_SORTED_AT_ONCE", 1)
    return plain


@pytest.fixture
def encode():
    def encode(image, format="PNG", **options):
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(stream := io.BytesIO(), format, **options)
        return stream.getvalue()

    return encode


@pytest.fixture
def plant(tmp_path, encode):
    """Writes images into folders. Each has the colour of its folder's name, and its own noise."""
    random = np.random.default_rng(0)

    def plant(*folders, count=2, top="photos"):
        for folder in folders:
            (place := tmp_path / top / folder).mkdir(parents=True, exist_ok=True)
            colour = np.frombuffer(hashlib.sha256(place.name.encode()).digest()[:3], np.uint8) * 0.8
            start = len(list(place.iterdir()))
            for number in range(start, start + count):
                pixels = (colour + random.uniform(0, 50, (4, 4, 3))).astype(np.uint8)
                (place / f"{number:02}.png").write_bytes(encode(pixels))
        return tmp_path / top

    return plant


@pytest.fixture(scope="session")
def find_data():
    def find_data(name):
        if not (path := Path(os.environ.get("BENCHKIT_DATA", ""), name)).exists():
            pytest.skip(f"{name} is not in BENCHKIT_DATA")
        return path

    return find_data
