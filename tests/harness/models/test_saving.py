"""A model's folder: through the command, through MLflow, and on a machine without its maker's files."""

import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import benchkit

pytestmark = pytest.mark.slow

PLUGIN = """
import benchkit, numpy as np

class Model:
    def __init__(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        from distances import find_nearest

        print("chatter")
        return self.y[find_nearest(X, self.X)]

class Nearest:
    name, scenarios = "nearest", ("holdout",)

    def fit(self, train, memory, seed):
        return Model(train.X, train.y)

class Broken(Nearest):
    name = "broken"

    def fit(self, train, memory, seed):
        return Model(train.X[:, :2], train.y)

@benchkit.hookimpl
def benchkit_methods():
    return [Nearest, Broken]
"""
HELPER = """
import psutil

def find_nearest(X, known):
    return ((X[:, None] - known) ** 2).sum(axis=2).argmin(axis=1)
"""


def write_plugin():
    Path("mine").mkdir()
    Path("mine/near.py").write_text(PLUGIN)
    Path("mine/distances.py").write_text(HELPER)


def test_a_plugin_travels_to_a_python_without_benchkit(shell, blobs):
    write_plugin()
    train = blobs("uvw").replace({"label": {"u": "+1", "v": "a, é", "w": "=SUM(A1)"}})
    train.to_csv("train.csv", index=False)
    shell.run("fit nearest --plugin mine/near.py --dataset train.csv --out model")
    failed = shell.run("fit broken --plugin mine/near.py --dataset train.csv --out model", status=1)
    assert "broken failed: ValueError" in failed.stderr and "distances.py, line 5" in failed.stderr
    shutil.rmtree("mine")
    Path("model").rename("moved")
    printed = shell.run("predict moved train.csv").stdout
    assert printed == "label\n" + "'+1\n\"a, é\"\n'=SUM(A1)\n" * 12

    needed = Path("moved/requirements.txt").read_text()
    assert "psutil==" in needed and "benchkit" not in needed and "distances" not in needed
    assert not re.search("h5py|openpyxl|matplotlib|pooch|typer", needed)
    # The libraries are borrowed, and all of benchkit is hidden.
    (site := Path("site")).mkdir()
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not re.match("benchkit|h5py|openpyxl|matplotlib|pooch|typer", path.name):
            (site / path.name).symlink_to(path)
    script = (
        "import importlib.util, json, mlflow.pyfunc, pandas\n"
        "assert not importlib.util.find_spec('benchkit')\n"
        "labels = mlflow.pyfunc.load_model('moved').predict(pandas.read_csv('train.csv'))\n"
        "print(json.dumps(labels.tolist()))"
    )
    bare = shell.run(["-S", "-c", script], program=[sys.executable], env={"PYTHONPATH": str(site.absolute())})
    assert json.loads(bare.stdout.splitlines()[-1]) == train.label.tolist()


def test_mlflow_loads_and_serves_the_same_answers(shell, blobs):
    import mlflow.pyfunc

    train, new = (blobs("uvw", rows).astype({"b": int}) for rows in (12, 20))
    expected = benchkit.fit("lda", train, out="model").predict(new).tolist()
    assert len(set(expected)) == 3
    loaded = mlflow.pyfunc.load_model("model")
    assert loaded.metadata.get_input_schema().input_names() == list("abcde")
    assert loaded.predict(new.iloc[:, ::-1]).tolist() == expected
    assert loaded.predict(new.astype({"b": float})).tolist() == expected

    port = shell.free_port()
    shell.start(f"models serve -m model --env-manager local -h 127.0.0.1 -p {port}", program=["mlflow"])
    shell.wait_for(lambda: shell.listens(port))
    with requests.Session() as session:
        session.trust_env, url = False, f"http://127.0.0.1:{port}/invocations"
        rows = new.assign(b=new.b + 0.9)
        answer = session.post(url, json={"dataframe_records": rows.to_dict("records")})
        refused = session.post(url, json={"dataframe_records": new.assign(b="many").to_dict("records")})
        odd = pd.concat([rows[:2], rows[:1].assign(a=1e3 + 0.5)])
        asked = {"top": 2, "reject": True}
        sure = session.post(url, json={"dataframe_records": odd.to_dict("records"), "params": asked})
    wanted = benchkit.load_model("model").predict(odd, **asked).to_dict("records")
    assert sure.json()["predictions"] == list(map(pytest.approx, wanted)) and wanted[2]["label"] is None
    assert answer.json()["predictions"] == benchkit.load_model("model").predict(rows).tolist()
    assert refused.status_code == 400 and "column 'b' holds the text 'many'" in refused.text


def test_a_matrix_vectors_and_tasks_pass_the_signature(blobs):
    import mlflow.pyfunc

    from benchkit_datasets import File

    train = blobs("uv")
    X, y, task = train.iloc[:, :5].to_numpy(), train.label == "u", np.repeat([3, 5], 12)
    vectors = pd.DataFrame({"features": list(X), "label": y, "task": task})
    np.savetxt("bare.csv", np.column_stack([task, X, y]), delimiter=",")
    for dataset, rows in (
        ((X, y), X),
        (File(vectors, task="task"), vectors),
        ("bare.csv[task=1]", vectors),
    ):
        expected = benchkit.fit("sklearn.svm.SVC", dataset, out="model").predict(rows)
        assert (expected == y).mean() > 0.8
        assert mlflow.pyfunc.load_model("model").predict(rows).tolist() == expected.tolist()


def test_the_model_is_logged_beside_its_comparison_and_follows_a_moved_store(blobs, capsys):
    import mlflow

    train = blobs("uvw")
    results = benchkit.compare("lda,ncm", train, scenario="holdout", splits=2, jobs=0, experiment="mine")
    model = benchkit.fit("lda[shrinkage=0.5]", train, out="model", comparison=results.folder)
    assert "has no lda[shrinkage=0.5] with these parameters" in capsys.readouterr().err
    Path("benchkit-runs").rename("moved")
    uri = f"sqlite:///{Path('moved/mlflow.db').absolute()}"
    client = mlflow.MlflowClient(uri)
    logged = client.get_logged_model(model.uri.rpartition("/")[2])
    run = client.get_run(logged.source_run_id)
    assert (run.data.tags["benchkit.kind"], run.data.tags["benchkit.comparison"]) == (
        "summary",
        results.summary["id"],
    )
    assert logged.params["param.shrinkage"] == "0.5"

    assert benchkit.fit("ncm", train, out="model", comparison=run.info.run_id, tracking_uri=uri).uri
    assert "may not speak of this model" not in capsys.readouterr().err
    place = client.get_logged_model(logged.model_id).artifact_location
    assert mlflow.pyfunc.load_model(place).predict(train).tolist() == model.predict(train).tolist()
    untracked = benchkit.compare("lda,ncm", train, scenario="holdout", splits=2, jobs=0, track=False)
    for comparison, message in ((untracked, "not in this MLflow store"), ("model", "is no comparison")):
        with pytest.raises(benchkit.BadInput, match=message):
            benchkit.fit("lda", train, out="other", comparison=comparison, tracking_uri=uri)
    assert not Path("other").exists()


def test_only_a_model_is_ever_replaced(blobs, monkeypatch):
    train = blobs("uvw")
    benchkit.fit("ncm", train, out="model")
    benchkit.fit("lda", train, out="model")
    for name in ("theirs/model.json", "model/notes.txt", "model/code/notes.txt", "file"):
        (path := Path(name)).parent.mkdir(exist_ok=True)
        path.write_text("{}")
        with pytest.raises(benchkit.BadInput, match=f"{name} is"):
            benchkit.fit("ncm", train, out=path.parts[0])
        assert path.read_text() == "{}"
        path.unlink()
    written = (pins := Path("model/requirements.txt")).read_bytes()
    pins.write_bytes(written + b"\nmine")
    with pytest.raises(benchkit.BadInput, match="was edited"):
        benchkit.fit("ncm", train, out="model")
    pins.write_bytes(written)

    def fill_disk(*arguments):
        raise OSError(28, "No space left on device")

    before = sorted(Path("model").rglob("*"))
    monkeypatch.setattr("benchkit.models.folder.write_scaler", fill_disk)
    with pytest.raises(OSError, match="Free some disk space"):
        benchkit.fit("ncm", train, out="model")
    assert sorted(Path("model").rglob("*")) == before
    assert benchkit.load_model("model").summary["method"] == "lda"


def test_a_folder_that_cannot_be_loaded_is_explained(blobs):
    benchkit.fit("lda", blobs("uvw"), out="model")
    summary = json.loads(Path("model/model.json").read_text())
    for name, content, message in (
        ("model.json", json.dumps(summary | {"format": 3}), "has format 3, and this release reads up to 2"),
        ("model.json", "{", "model.json is damaged"),
        ("model.json", None, "is no model"),
        ("model.pkl", "", "model.pkl is damaged"),
        ("model.pkl", "cabsent\nModel\n.", "No module named 'absent'.*pip install -r"),
        ("scaling.npz", None, "scaling.npz is missing"),
    ):
        path = shutil.copytree(Path("model"), Path("copy"), dirs_exist_ok=True) / name
        path.unlink() if content is None else path.write_text(content)
        with pytest.raises(benchkit.BadInput, match=message):
            benchkit.load_model("copy")


def test_mlflow_takes_a_matrix_of_the_type_that_the_model_was_fitted_on(blobs):
    import mlflow.pyfunc

    train = blobs("uvw")
    X = train.drop(columns="label").to_numpy("float32")
    model = benchkit.fit("ncm", (X, train["label"].to_numpy()), out="model")
    assert mlflow.pyfunc.load_model("model").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("name", "value"),
    [("MY_TOKEN", "made-up-value"), ("DATABASE", "postgres://me:made-up-value@db/rows")],
    ids=["token", "url"],
)
def test_a_secret_from_the_environment_is_not_saved(name, value, blobs, monkeypatch):
    from sklearn.neighbors import NearestCentroid

    class Mine(NearestCentroid):
        def fit(self, X, y):
            assert value
            return super().fit(X, y)

    monkeypatch.setenv(name, value)
    with pytest.raises(benchkit.BadInput, match=f"variable {name}") as caught:
        benchkit.fit(Mine(), blobs("uv"), out="model")
    assert "made-up" not in str(caught.value) and not list(Path().glob("model/*.*[ln]"))
    benchkit.fit(NearestCentroid(), blobs("uv"), out="model")


def test_a_plugins_model_is_updated_again_and_again_without_its_file(shell, blobs):
    write_plugin()
    carrying = """
    def fit(self, train, memory, seed):
        X, y = memory or (train.X[:0], train.y[:0])
        return Model(np.r_[X, train.X], np.r_[y, train.y])

    def carry(self, model, train, memory):
        return model.X, model.y

class Broken"""
    Path("mine/near.py").write_text(PLUGIN.replace("\nclass Broken", carrying))
    tables = {name: blobs(name) for name in ("uv", "w", "x")}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    shell.run("fit nearest --plugin mine/near.py --dataset uv.csv --out uv")
    for earlier, folder, name in (("mine", "uv", "w"), ("uv", "w", "x")):
        shutil.rmtree(earlier)
        shell.run(f"update {folder} {name}.csv --out {name}")
    shutil.rmtree("w")
    pd.concat(tables.values()).to_csv("all.csv", index=False)
    assert json.loads(shell.run("evaluate x all.csv --json").stdout)["accuracy"] == 1


def test_a_model_is_not_run_with_another_version_of_its_module(blobs, monkeypatch):
    source = "from sklearn.neighbors import NearestCentroid\n\nclass Mine(NearestCentroid):\n    pass\n"
    Path("my_centroids.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    benchkit.fit(__import__("my_centroids").Mine(), blobs("uv"), out="model", calibrate=False)
    benchkit.load_model("model")
    Path("my_centroids.py").write_text(f"{source}    predict = None\n")
    with pytest.raises(benchkit.BadInput, match=r"new process\.$"):
        benchkit.load_model("model")
    del sys.modules["my_centroids"]
