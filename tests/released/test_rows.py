"""A seed gives a method the rows, labels, tasks, weights and seeds that it gave."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DATASETS = {
    "incremental": ["words", "numbers"],
    "multitask": ["words", "numbers", "tasks", "drawn"],
    "novel-task": ["words", "numbers", "tasks", "drawn"],
}


@pytest.mark.long
@pytest.mark.parametrize("scenario", DATASETS)
def test_a_scenario_draws_what_it_drew(scenario, compare, monkeypatch):
    monkeypatch.setenv("RECORDER_LOG", str(log := Path("log").resolve()))
    results = compare(
        ["recorder"],
        dataset=DATASETS[scenario],
        scenario=scenario,
        plugin=HERE / "recorder.py",
        metrics=["test_labels"],
        shots=[1, 3],
        seed=7,
        targets=None if scenario == "multitask" else 2,
    )
    released = json.loads((HERE / f"fixtures/rows/{scenario}.json").read_bytes())
    entries = [json.loads(line) for line in sorted(set(log.read_text("utf-8").splitlines()))]
    assert [entry for entry in entries if "train" in entry] == released["fits"]
    assert not [outcome for outcome in released["outcomes"] if outcome not in entries]  # blocks add more
    assert released["trials"] == sorted(
        f"{row.dataset}, split {row.split}, target {row.target}, {row.shots} shots: {row.value:.4f}"
        for row in results.trials.query("metric == 'test_labels'").itertuples()
    )
