import json
import shlex

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit.planning.options import gather_options
from benchkit.results import table


@pytest.mark.long
@pytest.mark.parametrize(
    "text", ["'=1", "''+", "'plain", "-1", "-1+1", "@x", "\tx", " =1", "NA", "", "a\r\nb", "007"]
)
def test_any_text_survives_the_csv(text, tmp_path):
    trials = table.make_table([(text, text, 0, text, 5, text, 0.1 + 0.2, "ok", text)] * 5001)
    (tmp_path / "trials.csv").write_bytes(b"".join(table.to_csv(trials)))
    pd.testing.assert_frame_equal(table.read_table(tmp_path / "trials.csv"), trials, check_exact=True)


@pytest.mark.long
def test_damaged_and_edited_folders(compare):
    folder = compare("mean,keeper").folder
    summary, trials = (folder / "summary.json").read_text(), (folder / "trials.csv").read_text()
    for name, text, message in (
        ("trials.csv", trials.replace("method", "who"), "first line lacks"),
        ("trials.csv", trials.replace(",ok,", ",fine,", 1), "line 2"),
        ("summary.json", summary[:100], "not a benchkit summary"),
        ("summary.json", '{"format": 99}', "Upgrade benchkit"),
    ):
        (folder / name).write_text(text)
        with pytest.raises(benchkit.BadInput, match=message):
            benchkit.load(folder)
    (folder / "summary.json").write_text(summary)
    (folder / "trials.csv").write_text(trials, encoding="utf-8-sig")
    assert not benchkit.load(folder).summary["warnings"]
    # Losing one target of a split must not pass for a whole split.
    (folder / "trials.csv").write_text(
        "".join(line for line in trials.splitlines(True) if not line.startswith("blobs,mean,1,3,"))
    )
    edited = benchkit.load(folder)
    assert "edited" in edited.verdict
    assert "was changed" in edited.summary["warnings"][0] and set(
        edited.scores.query("method == 'mean'")["n"]
    ) == {1}


@pytest.mark.long
def test_all_that_a_report_shows_is_rebuilt_from_the_stored_run(compare):
    results = compare("mean,keeper,faulty[shots=5]")
    derived = ("scores", "tests", "across", "chosen", "hardest", "failures", "warnings", "verdict")
    assert all(results.summary[key] for key in ("chosen", "hardest", "failures"))
    (results.folder / "summary.json").write_text(json.dumps(results.summary | {key: [] for key in derived}))
    assert benchkit.load(results.folder).summary == results.summary


@pytest.mark.long
def test_the_stored_command_gives_the_same_classes_whatever_their_names(compare):
    names = ["tench, Tinca tinca", 'say "a, b"', "it's [1", "plain"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(350, 2)), columns=["u", "v"])
    table.assign(label=np.repeat([*names, "other"], 70)).to_csv("rows.csv", index=False)
    words = shlex.split(compare("mean", dataset="rows.csv", classes=names, targets=1).summary["command"])
    assert gather_options({"classes": words[words.index("--classes") + 1]}).classes == tuple(names)
