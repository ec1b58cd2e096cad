"""Users' data through the command, and the data guide's examples."""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_digits

import benchkit

pytestmark = pytest.mark.long

GUIDE = Path(__file__).parents[2] / "docs" / "your-data.md"


def test_every_format_gives_identical_scores(tmp_path, save_in_every_format, cli):
    X, y = load_digits(n_class=3, return_X_y=True)
    (tmp_path / "files").mkdir()
    paths = save_in_every_format(tmp_path / "files", X[:150], y[:150])
    done = cli.run(
        [
            *("compare", "--methods", "lda,ncm", "--scenario", "holdout", "--shots", "2", "--splits", "1"),
            *("--jobs", "0", "--no-track", "--json"),
            *(word for path in paths for word in ("--dataset", f"{path}[scaling=unit]")),
        ]
    )
    scores = pd.DataFrame(json.loads(done.stdout)["scores"])
    means = scores[scores.metric.str.endswith("accuracy")].groupby(["method", "metric"])["mean"]
    assert set(means.size()) == {len(paths)} and set(means.nunique()) == {1} and means.min().min() > 0.5


def test_small_classes_get_options_that_work(tmp_path, frame, cli):
    frame.to_csv(tmp_path / "shells.csv")
    command = "compare --methods ncm,lda --dataset shells.csv --splits 1 --jobs 0 --no-track"
    advice = re.search(
        r"--scenario \S+ --shots [\d,]*\d", " ".join(cli.run(command, status=2).stderr.split())
    )
    assert cli.run(f"{command} {advice[0]}").returncode == 0


@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.full)])
def test_the_guides_examples_run(quick, cli, monkeypatch):
    if quick:
        monkeypatch.setattr(benchkit, "compare", partial(benchkit.compare, splits=1, jobs=0))
    blocks = re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(code for language, code in blocks if language == "python"), {})
    sessions = "".join(code for language, code in blocks if language == "console").split("$ benchkit ")[1:]
    assert sessions
    for session in sessions:
        command, *expected = session.splitlines()
        options = " --splits 1 --jobs 0 --no-track" if quick else ""
        done = cli.run(shlex.split(command + options))
        printed = " ".join((done.stdout + done.stderr).split())
        assert [line for line in expected if line not in printed] == []
