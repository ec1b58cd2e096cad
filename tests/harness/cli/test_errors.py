"""`benchkit errors`, checked against the table of predictions."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import benchkit

pytestmark = pytest.mark.long

PLUGIN = """
import numpy as np, benchkit

class Noise:
    name = "noise"

    def embed_texts(self, items):
        return np.random.default_rng(0).normal(size=(len(items), 4))

    embed_images = embed_texts

@benchkit.hookimpl
def benchkit_backbones():
    return [Noise]
"""
DESIGN = "--methods ncm,lda --scenario holdout --shots 3 --splits 4 --jobs 0 --no-cache --no-track --out out"


@pytest.mark.parametrize("scenario", ["holdout", "continual[base=2,increment=1]"])
def test_the_confusions_and_the_rows_are_those_of_the_predictions(scenario, compare, cli):
    y = np.tile(np.array(["ant", "bee", "cat", "dog"]), 30)
    data = benchkit.Data(np.random.default_rng(0).normal(size=(120, 3)) + (y == "cat")[:, None], y)
    table = compare("ncm,lda", dataset=data, scenario=scenario, splits=6, out="out").predictions.query(
        "shots == 5"
    )
    table = table[table["step"] == 2] if "step" in table else table
    printed = cli.run("errors out --method lda --against NCM --top 3").stdout
    lda, ncm = (table[table["method"] == name].set_index(["split", "row"]) for name in ("lda", "ncm"))
    counts = pd.crosstab(lda["label"], lda["predicted"], normalize="index").stack()
    found = re.findall(r"(?m)^(\w+) → (\w+) +([\d.]+) ", printed)
    assert [float(share) for *_, share in found] == pytest.approx(
        100 * counts[[a != b for a, b in counts.index]].nlargest(3), abs=0.051
    )
    assert all(100 * counts[a, b] == pytest.approx(float(share), abs=0.051) for a, b, share in found)
    missed = ((lda["predicted"] != lda["label"]) & (ncm["predicted"] == ncm["label"])).groupby("row")
    rows = re.findall(r"(?m)^(\d+) +(\w+) +\w+ +(\d+) of (\d+)", printed)
    assert [int(count) for _, _, count, _ in rows] == missed.sum().nlargest(3).tolist()
    for row, label, count, trials in rows:
        assert (label, int(count), int(trials)) == (
            y[int(row)],
            missed.sum()[int(row)],
            missed.size()[int(row)],
        )
    assert "Commonest confusions" in Path("out/report.md").read_text()


def test_texts_are_shown_beside_their_rows_and_enter_no_file(cli):
    Path("noise.py").write_text(PLUGIN)
    texts = pd.DataFrame({"text": [f"secret <b> {n}" for n in range(60)], "label": ["x", "y", "z"] * 20})
    texts.to_csv("texts.csv", index=False)
    cli.run(f"compare --plugin noise.py --dataset texts.csv[text=text,backbone=noise] {DESIGN}")
    rows = re.findall(r"Row (\d+),.*secret <b> (\d+)", cli.run("errors out --plugin noise.py").stdout)
    assert len(rows) == 10 and all(row == number for row, number in rows)
    assert not any(b"secret" in path.read_bytes() for path in Path("out").rglob("*.*") if path.is_file())
    texts[::-1].to_csv("texts.csv", index=False)
    changed = cli.run("errors out --plugin noise.py")
    assert "secret" not in changed.stdout and "other labels" in changed.stderr


def test_images_get_a_page_of_thumbnails_that_overwrites_nothing(cli):
    Path("noise.py").write_text(PLUGIN)
    rng = np.random.default_rng(0)
    for number in range(40):
        (folder := Path("photos", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / f"{number}.png")
    cli.run(f"compare --plugin noise.py --dataset photos[backbone=noise] {DESIGN}")
    for _ in range(2):
        printed = cli.run("errors out --plugin noise.py --top 4").stdout
    rows = re.findall(r"(?m)^\d+ +([ab]) .* \S*([ab])/\d+\.png", printed)
    assert len(rows) == 4 and all(label == folder for label, folder in rows)
    assert Path("out/errors.html").read_text().count("<img") == 4
    assert "overwritten" in cli.run("errors out --plugin noise.py --out out/report.html", 2).stderr


def test_what_cannot_be_shown_is_refused(compare, cli):
    compare("mean,keeper", targets=1, out="out")
    benchkit.report(pd.DataFrame({"seed": [0, 1], "a": [80, 81]}), metric="accuracy", out="scores")
    causes = {
        "scores": "no predictions",
        "out --method maen": "Did you mean",
        "out --against mean": "itself",
        "out --shots 3": "2 and 5 shots",
    }
    for line, cause in causes.items():
        assert cause in cli.run(f"errors {line}", 2).stderr
