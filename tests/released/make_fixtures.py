"""Write the fixtures of commit efaa6b8, or those named: `models`, `results`, `interface`.

Run it with that commit and its extras `backbones` and `skada` installed. Any other commit would pin nothing.
"""

import contextlib
import importlib
import json
import multiprocessing
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer.main
from PIL import Image

import benchkit
import benchkit.cli

FIXTURES = Path(__file__).resolve().with_name("fixtures")
WORK = Path("/tmp/benchkit-release")  # MLflow's store holds this path
LABELS = np.array(["007", "008", "010", "011", "020", "021", "030", "031"])
CENTRES = np.random.default_rng(0).normal(size=(len(LABELS), 8))


def make_table(random, classes, rows, shift=0.0):
    """Draw classes that overlap, so that a small change in a model changes some of its labels."""
    y = np.tile(classes, rows)
    X = (CENTRES[y] + random.normal(size=(len(y), 8)) + 6 + shift) * [1, 2, 4, 1, 1, 1, 3, 1]
    return pd.DataFrame(X.round(3), columns=list("abcdefgh")).assign(label=LABELS[y])


def write_json(path, value):
    Path(path).write_text(json.dumps(value, indent=1))


def pack(name, leave_out):
    def anonymise(member):
        if not any(Path(member.name).match(pattern) for pattern in leave_out):
            return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(FIXTURES / name, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymise)


# Models

PLUGIN = """import benchkit
from released_helper import Nearest


class Model(Nearest):
    pass


class Mine:
    name, scenarios = "mine", ("holdout",)

    def fit(self, train, memory, seed):
        return Model(train.X, train.y)


@benchkit.hookimpl
def benchkit_methods():
    return [Mine]
"""
HELPER = """class Nearest:
    def __init__(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        return self.y[((X[:, None] - self.X) ** 2).sum(axis=2).argmin(axis=1)]
"""
TEXTS = {
    "weather": ["It will rain tomorrow.", "A storm is coming.", "Snow is expected tonight."],
    "food": ["The soup needs salt.", "Bake the bread for an hour.", "We had pasta for dinner."],
}
FROM_MOMENTS = "ncm lda ranpac[width=40] balanced-ridge"
CASCADES = "h-cascade[phi=0.01] h-cascade[solver=online,phi=0.01] l1reg l12reg[phi=0.01] noreg"
CLASSIFIERS = "cosine-1nn logistic ridge linear-svm rbf-svm sklearn.naive_bayes.GaussianNB"
KERNEL_MACHINES = "multiple multikt mktl source source+1 source+1-hinge no-transfer batch"
# By group: the arguments of `fit`, and the methods. Every built-in method stands in at least one.
MODELS = {
    "incremental": (
        {"scenario": "incremental", "dataset": "train.csv", "source": "old.csv"},
        f"{FROM_MOMENTS} h-cascade[phi=0.01] pmt-svm tradaboost[rounds=3] sklearn.svm.SVC "
        + " ".join(f"{name} {name}[kernel=rbf]" for name in KERNEL_MACHINES.split()),
    ),
    "views": (
        {"dataset": "train.csv[views=[x:1-3,y:4-8]]", "source": "old.csv[views=[x:1-3,y:4-8]]"},
        "multiple[kernel=rbf] mktl",
    ),
    "continual": (
        {"scenario": "continual", "dataset": "later.csv", "source": "base.csv"},
        f"{FROM_MOMENTS} multiple simplecil teen slda fecam acil[width=40] herding[budget=30] replay-lssvm "
        "finetune joint sklearn.naive_bayes.GaussianNB sklearn.linear_model.LogisticRegression",
    ),
    "holdout": (
        {"scenario": "holdout", "dataset": "train.csv"},
        f"{FROM_MOMENTS} fecam no-transfer sklearn.linear_model.LogisticRegression",
    ),
    "tuned": ({"scenario": "holdout", "dataset": "train.csv", "tune": True}, "lda"),
    "episodes": (
        {"scenario": "episodes", "dataset": "later.csv[scaling=none]", "source": "base.csv[scaling=none]"},
        "protonet simpleshot ncm logistic calibration[draws=30] bd-cspn pt-map sklearn.svm.SVC",
    ),
    "tasks": (
        {"scenario": "multitask", "dataset": "tasks.csv[task=site]"},
        f"{CASCADES} sklearn.linear_model.RidgeClassifier",
    ),
    "classes": ({"scenario": "multitask", "dataset": "train.csv"}, "h-cascade[solver=online,phi=0.01] noreg"),
    "novel-task": (
        {"scenario": "novel-task", "dataset": "novel.csv", "source": "tasks.csv[task=site]"},
        "kt-batch-h[phi=0.01] kt-batch-noreg kt-on-h[phi=0.01] kt-on-l12[phi=0.01] nokt-batch nokt-on-noreg "
        "sklearn.svm.SVC",
    ),
    "domains": (
        {"scenario": "domains", "dataset": "field.csv", "source": "train.csv"},
        "source-only target-only pooled feature-augmentation coral sklearn.svm.SVC "
        + " ".join(f"pooled[classifier={name}]" for name in CLASSIFIERS.split()),
    ),
    "unlabelled": (
        {"dataset": "train.csv", "unlabelled": "field.csv"},
        "coral subspace-alignment[dimensions=4] tca[dimensions=4] jda[dimensions=4] transport skada.CORAL",
    ),
    "plugin": ({"dataset": "vectors.csv[scaling=tfidf]", "plugin": "mine.py"}, "mine"),
    "gaps": ({"dataset": "gaps.csv[missing=6,scaling=unit]"}, "lda"),
    "arrays": ({"dataset": "train.npz"}, "lda"),
    "svmlight": ({"dataset": "train.svm"}, "lda"),
    "built-in": ({"dataset": "digits"}, "ncm"),
    "texts": ({"dataset": "texts.csv[text=say]"}, "ncm"),
    "pictures": ({"dataset": "photos"}, "ncm"),
}
NEW_ROWS = {
    "plugin": "vectors.csv",
    "gaps": "gaps.csv",
    "arrays": "new.npz",
    "svmlight": "new.svm",
    "built-in": "digits.npy",
    "texts": "new.txt",
    "pictures": "inbox",
}


def write_model_inputs():
    from sklearn.datasets import dump_svmlight_file, load_digits

    random = np.random.default_rng(1)
    tables = {
        "old": make_table(random, range(5), 12),
        "train": make_table(random, range(6), 6),
        "base": make_table(random, range(3), 12),
        "later": make_table(random, range(3, 6), 6),
        "field": make_table(random, range(6), 4, shift=0.5),
        "new": make_table(random, range(6), 20).assign(site=["x", "y", "z", "x"] * 30).iloc[:, ::-1],
        "novel": make_table(random, [0, 4], 8).assign(label=["no", "yes"] * 8),
        "tasks": pd.concat(
            make_table(random, [0, number], 12).assign(label=["no", "yes"] * 12, site=site)
            for number, site in enumerate("xyz", 1)
        ),
    }
    columns = list("abcdefgh")
    new = tables["new"]
    tables["vectors"] = pd.DataFrame({"v": new[columns].to_numpy().tolist(), "label": new.label})
    tables["gaps"] = new[[*columns, "label"]].assign(b=new.b.mask(new.index % 7 == 0))
    tables["texts"] = pd.DataFrame(
        [(t, label) for label in TEXTS for t in TEXTS[label]], None, ["say", "label"]
    )
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    for name in ("train", "new"):
        X, y = tables[name][columns].to_numpy(), tables[name].label.astype(int).to_numpy()
        np.savez(f"{name}.npz", X=X, y=y)
        dump_svmlight_file(X, y, f"{name}.svm", zero_based=False)
    np.save("digits.npy", load_digits().data[:100])
    Path("mine.py").write_text(PLUGIN)
    Path("released_helper.py").write_text(HELPER)
    Path("new.txt").write_text("Fry the onions.\nIt is windy and cold.\n")
    for kind in ("stripes", "squares"):
        for step in (2, 3, 4, 8):
            y, x = np.indices((32, 32)) // step
            path = Path("inbox", f"{kind}.png") if step == 3 else Path("photos", kind, f"{step}.png")
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(((x if kind == "stripes" else x + y) % 2 * 255).astype(np.uint8)).save(path)


def make_models():
    write_model_inputs()
    index = {}
    for group, (arguments, methods) in MODELS.items():
        for method in methods.split():
            folder, rows = f"models/{len(index)}", NEW_ROWS.get(group, "new.csv")
            benchkit.fit(method, out=folder, **arguments)
            index[f"{group}:{method}"] = {
                "folder": folder,
                "fit": {"method": method, **arguments},
                "rows": rows,
                "labels": benchkit.load_model(folder).predict(rows).tolist(),
            }
    write_json("models.json", index)
    # A model's copy of benchkit is left out, since the installed one is what is tested.
    pack("models-1.tar.xz", ["benchkit.zip", "__pycache__", "benchkit-runs"])


# Results

SMALL = "--dataset plain.csv --splits 8"
# By folder: the methods, and the other options.
COMPARISONS = {
    "incremental": (
        "multiple,no-transfer,lda",
        f"{SMALL} --scenario incremental[source=10,test=10] --shots 2,5 --targets 2",
    ),
    "multitask": ("l12reg[phi=0.01],noreg", f"{SMALL} --scenario multitask[test=8] --shots 3,6"),
    "novel-task": (
        "kt-batch-h[phi=0.01,levels=2],nokt-batch",
        f"{SMALL} --scenario novel-task[source=8,test=8] --shots 2,4 --targets 2",
    ),
    "holdout": ("lda,ncm,sklearn.svm.SVC", f"{SMALL} --scenario holdout --shots 3,all --pairs all"),
    "continual": (
        "lda,finetune[steps=20]",
        f"{SMALL} --scenario continual[base=4,increment=2] --shots 3,all",
    ),
    "episodes": (
        "simpleshot,protonet,pt-map",
        "--dataset plain.csv[scaling=none] --scenario episodes[ways=3,queries=5,episodes=4] --splits 8",
    ),
    "domains": ("coral,source-only", "--dataset sites.csv --scenario domains --splits 8 --shots 0,2"),
    "subjects": ("lda,ncm", "--dataset people.csv --scenario holdout --splits 8 --metrics accuracy,macro_f1"),
    "official": ("lda,ncm", "--dataset parts.csv --scenario holdout --splits 8"),
    "official-mixed": ("lda,ncm", "--dataset parts.csv --scenario holdout --splits 8 --shots 2,all"),
    "official-subjects": ("lda,ncm", "--dataset people-parts.csv --scenario holdout --splits 8"),
    "datasets": (
        "lda,ncm,sklearn.dummy.DummyClassifier",
        "--scenario holdout --splits 7 --shots 4 " + " ".join(f"--dataset set{n}.csv" for n in range(6)),
    ),
    "auto": ("lda,ncm", "--dataset plain.csv --scenario holdout --splits auto --shots 4 --margin 3"),
    "tuned": ("lda,fecam", f"{SMALL} --scenario holdout --shots 6 --tune"),
    "by-shots": ("lda,ncm", "--scenario holdout --splits 8 --shots 2,5 --family shots --rename lda=Linear"),
}
ADDED = "--methods sklearn.naive_bayes.GaussianNB"
CONFIG = """\
methods = ["lda", "sklearn.svm.SVC[C=[0.1,1]]", "teen"]
dataset = "plain.csv[scaling=unit]"
scenario = "holdout"
shots = [6]
splits = 2
seed = 5
classes = ["7", "8", "10"]
metrics = ["balanced_accuracy", "accuracy"]
tune = true
alpha = 0.1
pairs = "all"
family = "overall"
margin = 2
jobs = 0
cache = false
track = false

[set]
sharpness = 8

[rename]
lda = "Linear"
"""


def write_comparison_inputs():
    random = np.random.default_rng(2)
    people = pd.concat(
        make_table(random, range(3), 6, random.normal(0, 0.5, 8)).assign(subject=f"p{n}") for n in range(20)
    )
    tables = {
        "plain": make_table(random, range(8), 30),
        "sites": pd.concat(
            make_table(random, range(3), 16, shift).assign(domain=site)
            for site, shift in [("lab", 0), ("field", 0.6)]
        ),
        "people": people,
        "people-parts": people.assign(part=np.repeat(["train", "test"], len(people) // 2)),
        "parts": make_table(random, range(4), 70).assign(part=np.repeat(["train", "test"], [80, 200])),
    } | {f"set{n}": make_table(random, range(n, n + 3), 20) for n in range(6)}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    scores = pd.DataFrame(random.normal([80, 82, 80.2], 1, (9, 3)).round(1), columns=["old", "new", "other"])
    scores[["old", "new"]].assign(dataset="mine").to_csv("scores.csv", index_label="seed")
    scores[["other"]].assign(dataset="mine").to_csv("more-scores.csv", index_label="seed")
    Path("study.toml").write_text(CONFIG)


def run(line):
    def main():
        sys.argv = ["benchkit", *shlex.split(line)]
        benchkit.cli.main()

    process = multiprocessing.get_context("fork").Process(target=main)
    process.start()
    process.join()
    assert process.exitcode == 0, line


def make_results():
    for module in ("benchkit.reports.plots", "scipy.stats", "sklearn.naive_bayes"):
        importlib.import_module(module)  # once, before the commands fork
    write_comparison_inputs()
    index = {}
    for name, (methods, options) in COMPARISONS.items():
        command = f"compare {options} --jobs 0 --no-cache --no-track"
        # A later option wins: the added method needs no tuning and no more looks.
        added = f"{command.replace(' --tune', '')} {ADDED}" + (" --splits 10" if name == "auto" else "")
        index[name] = {"command": f"{command} --methods {methods}", "added": added}
    index["imported"] = {
        "command": "report scores.csv --metric accuracy",
        "added": "report more-scores.csv --metric accuracy",
    }
    for name, case in index.items():
        folder = f"results/{name}"
        run(f"{case['command']} --out {folder}")
        run(f"{case['added']} --out added")
        case["other_alpha"] = benchkit.load(folder, alpha=0.2).summary
        case["merged"] = benchkit.load(folder, "added").summary
    shutil.rmtree("added")
    write_json("results.json", index)
    run("compare --config study.toml --out configured")
    run(f"compare {COMPARISONS['continual'][1]} --methods lda,ncm --jobs 0 --no-cache --out tracked")
    run("fit lda --dataset plain.csv --out model --comparison tracked")
    shutil.rmtree("model")
    # Of the folders, the figures and the page that embeds them are left out for their size.
    heavy = [
        f"{folder}/{name}"
        for folder in ("results/*", "configured", "tracked", "artifacts")
        for name in ("figures", "*.html")
    ]
    pack("results-2.tar.xz", [*heavy, "benchkit.zip", "*.lock"])


# Interface


def make_interface():
    """Record the signatures that the API reference shows, and whether each flag takes a value."""

    def show(page):
        return subprocess.check_output(["git", "show", f"efaa6b8:docs/api/{page}"], cwd=FIXTURES, text=True)

    signatures = {
        module: re.findall(r"^(?:## \w+\n\n`|\*\*`)(.+)`\**$", show(f"{module}.md"), re.MULTILINE)
        for module in re.findall(r"\[(.+)\]", show("README.md"))
    }
    flags = {
        name: {flag: not p.is_flag for p in command.params for flag in p.opts if flag.startswith("--")}
        for name, command in typer.main.get_command(benchkit.cli.app).commands.items()
    }
    write_json(FIXTURES / "interface.json", {"signatures": signatures, "flags": flags})


if __name__ == "__main__":
    makers = {"models": make_models, "results": make_results, "interface": make_interface}
    for kind in sys.argv[1:] or makers:
        WORK.mkdir()
        try:
            with contextlib.chdir(WORK):
                makers[kind]()
        finally:
            shutil.rmtree(WORK)
