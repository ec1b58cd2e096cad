"""What the leaderboard shows, and how logging again updates it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit import BadInput
from benchkit.reports.findings import Findings
from benchkit.results.summary import parse_summary
from benchkit.tracking import layout
from benchkit.tracking.store import sqlite_uri

RELEASED = Path(__file__).parents[2] / "released/fixtures/mlflow.tar.xz"
NAME = 'Ada\'s "best" <b>run</b> & 100% `é` \\'


def scores_of(levels, dataset="d", shots=5):
    """Ten splits, in which each method keeps its distance from the others."""
    return pd.DataFrame(
        {"dataset": dataset, "shots": shots, "split": split, "method": method, "value": level + split % 2}
        for method, level in levels.items()
        for split in range(10)
    )


def get_findings(results):
    return Findings(*parse_summary(results.summary, results.trials))


def find(*tables, **question):
    return get_findings(benchkit.report(pd.concat(tables), **{"metric": "accuracy"} | question))


def read(findings, *columns):
    return [(run.name, *map(run.tags.get, columns)) for run in layout.method_runs(findings)]


def read_standings(findings):
    return [
        {key: value for key, value, _ in run.metrics if "." in key} for run in layout.method_runs(findings)
    ]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("pairs", ["reference", "all"])
def test_a_row_is_told_from_the_methods_side(pairs):
    findings = find(
        scores_of({"a": 80, "b": 70, "c": 90}), scores_of({"a": 84, "b": 80, "c": 90}, shots=9), pairs=pairs
    )
    assert read(findings, "score", "difference", "decision") == [
        ("c", "90.5", "+8.00", "better"),
        ("a", "82.5", "-", "reference"),
        ("b", "75.5", "-7.00", "worse"),
    ]
    assert read_standings(findings)[2] == pytest.approx(
        {
            "standing.score": 0.755,
            "standing.difference": -0.07,
            "standing.p_adjusted": 2 / 2**10,
            "standing.p_wilcoxon": 2 / 2**10,
        }
    )
    outcome = layout.summary_run(findings).tags
    assert (outcome["outcome"], outcome["top score"]) == ("against a: 1 better, 1 worse", "c (90.5)")


@pytest.mark.parametrize("test", ["crossed", "wilcoxon"])
def test_the_scores_differ_by_the_difference_when_all_rows_are_fitted_once(test, compare):
    random, y = np.random.default_rng(0), np.arange(240) % 4
    X = random.normal(size=(4, 6))[y] + random.normal(size=(240, 6))
    official = benchkit.Data(X, y, columns={"part": np.repeat(["train", "test"], 120)})
    results = compare("ncm,lda", dataset=official, scenario="holdout", shots=[2, "all"], splits=6, test=test)
    assert "leave" in repr(results)
    rows = {"standing.difference" in row: row for row in read_standings(get_findings(results))}
    reference, rival = rows[False], rows[True]
    assert rival["standing.score"] - reference["standing.score"] == pytest.approx(
        rival["standing.difference"]
    )


def test_the_crossed_test_is_logged_with_what_it_speaks_of(compare):
    results = compare("mean[noise=0.1],mean", splits=3, margin=0)
    test, findings = results.overall.iloc[0], get_findings(results)
    summary, pair = layout.summary_run(findings), f"{layout.sanitize_key(test.a)} vs mean"
    for key in ("p_crossed", "ci_low", "ci_high"):
        assert (f"overall_{key}/{pair}", test[key], 0) in summary.metrics
    row = ("mean", "crossed test", "on new rows of these classes", f"more {test['limit']}")
    assert row in read(findings, "test", "holds", "needs")


def test_each_stage_is_a_step(compare):
    results = compare("ncm", scenario="continual[base=2,increment=1]", shots=5)
    (run,) = layout.method_runs(get_findings(results))
    curve = [(step, value) for key, value, step in run.metrics if key == "stage_accuracy"]
    assert len(curve) == 3 and curve == list(enumerate(results.stages["accuracy"]))


def test_a_users_metric_called_score_stays_and_the_lowest_may_lead():
    findings = find(
        scores_of({"a": 8, "b": 3}), scores_of({"a": 6, "b": 1}, shots=9), metric="score", better="lower"
    )
    assert read(findings, "difference", "decision") == [("b", "-5", "better"), ("a", "-", "reference")]
    best, _ = layout.method_runs(findings)
    assert best.metrics[:2] == [("score", 3.5, 5), ("score", 1.5, 9)]
    assert ("standing.score", 2.5, 0) in best.metrics


def test_each_data_set_has_a_block_of_its_own():
    findings = find(scores_of({"a": 50, "b": 90}), scores_of({"a": 70, "b": 60}, "e"))
    assert [run.name for run in layout.method_runs(findings)] == ["b on d", "a on d", "a on e", "b on e"]
    assert layout.summary_run(findings).tags["top score"] == "b and a (on 1 of 2 sets)"


def test_a_method_that_lacks_the_hardest_shots_does_not_lead():
    findings = find(scores_of({"a": 50}, shots=1), scores_of({"a": 80, "b": 79}))
    assert read(findings, "score", "decision", "caveat") == [
        ("a", "65.5", "reference", None),
        ("b", "-", "untested", "no score in 10 splits"),
    ]


def test_imported_scores_on_all_rows_come_after_every_number_of_shots():
    findings = find(scores_of({"a": 90, "b": 80}, shots="all"), scores_of({"a": 70, "b": 60}))
    for run in (layout.summary_run(findings), layout.method_runs(findings)[0]):
        steps = [step for key, _, step in run.metrics if key in ("accuracy", "difference/a vs b")]
        assert steps[0] == 5 < steps[1]


def test_without_a_headline_the_decision_names_its_shots():
    findings = find(scores_of({"a": 50, "b": 60}, shots=1), scores_of({"a": 80, "b": 76}), family="shots")
    assert read(findings, "difference", "adjusted p", "decision")[0] == (
        ("b", "+3.00", "-", "better at 1 shot; worse at 5 shots")
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"run_name": " ", "track": True}, "--run-name is empty"),
        ({"run_name": "a\nb", "track": True}, "one line"),
        ({"run_name": "\udcff", "track": True}, "UTF-8"),
        ({"run_name": "x" * 251, "track": True}, "at most 250"),
    ],
)
def test_a_bad_name_is_refused_at_once(options, cause):
    with pytest.raises(BadInput, match=cause):
        benchkit.report(scores_of({"a": 50}), metric="accuracy", **options)
    assert not list(Path().iterdir())


def client():
    from mlflow import MlflowClient

    return MlflowClient(sqlite_uri(Path("benchkit-runs/mlflow.db").absolute()))


def search(query="", *order):
    return list(client().search_runs(["1"], query, order_by=list(order)))


def read_file(results, name="leaderboard.md"):
    run_id = results.links["leaderboard"].split("/")[-3]
    return Path("benchkit-runs/artifacts", run_id, "artifacts", name).read_text()


def log(*sources, **options):
    return benchkit.report(*sources, **{"metric": "accuracy", "track": True} | options)


@pytest.mark.long
def test_a_name_comes_from_a_config_stays_and_can_be_changed(compare, empty_store):
    Path("study.toml").write_text('run_name = "first"')
    results = compare("mean,keeper", track=True, config="study.toml")
    (top,) = search("tags.`benchkit.kind` = 'summary'")
    client().set_tag(top.info.run_id, "mlflow.note.content", "My own words.")
    for name, expected in ((None, "first"), (NAME, NAME), (None, NAME)):
        assert benchkit.report(results.folder, track=True, run_name=name).links == results.links
        assert [run.data.tags["benchkit.name"] for run in search()] == [expected] * 3
        assert client().get_run(top.info.run_id).info.run_name == expected
    assert client().get_run(top.info.run_id).data.tags["mlflow.note.content"] == "My own words."


@pytest.mark.long
def test_new_names_reach_the_runs_and_the_files_and_add_no_twin(empty_store):
    first = log(scores_of({"a": 80, "b": 90}), rename={"a": "Theirs"})
    assert "| b | 90.5 | better: +10.00 (+10.00 to +10.00) | 0.00195 | 0.00195 |" in read_file(first)
    second = log(first.folder, rename={"b": "Ours"})
    assert second.links == first.links
    assert all("Ours" in read_file(first, name) for name in ("leaderboard.md", "report.html", "table.tex"))
    runs = {run.info.run_name: run.data.tags for run in search()}
    assert len(search()) == 3 and set(runs) == {"Ours", "Theirs", "Summary: Theirs against Ours on d"}
    assert "Ours is significantly better" in runs["Summary: Theirs against Ours on d"]["mlflow.note.content"]


@pytest.mark.long
def test_another_question_gets_a_summary_of_its_own_and_no_method_twice(monkeypatch, empty_store):
    table = scores_of({"a": 80, "b": 90})
    first = log(table, run_name="mine")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("mlflow.MlflowClient.log_artifact", lambda *_: interrupt())
        log(table, reference="b")
    assert len(search()) == 3
    for _ in range(2):
        second = log(table, reference="b")
    assert "| b | 90.5 | better:" in read_file(first) and "| a | 80.5 | worse:" in read_file(second)
    assert sorted(run.info.run_name for run in search()) == ["a", "b", "mine", "mine, question 2"]
    (row,) = search("params.method = 'b'")
    assert row.data.tags["decision"] == "better"
    assert benchkit.report(row.info.run_id).summary["question"]["reference"] == "a"


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.long
@pytest.mark.parametrize("archive", ["mlflow.tar.xz", "results-2.tar.xz"])
def test_logging_released_runs_again_adds_a_leaderboard_and_loses_nothing(archive):
    shutil.unpack_archive(RELEASED.with_name(archive))
    before = {run.info.run_id: run.data for run in search()}
    for _ in range(2):
        results = benchkit.report(min(before), track=True)
    assert "Wilcoxon p" in read_file(results)
    after = {run.info.run_id: run.data for run in search()}
    assert after.keys() == before.keys()
    for run_id, data in before.items():
        assert (after[run_id].params, after[run_id].metrics) == (data.params, data.metrics)
        assert after[run_id].tags.get("mlflow.note.content") == data.tags.get("mlflow.note.content")
        assert after[run_id].tags.keys() >= data.tags.keys()


@pytest.mark.long
def test_a_store_that_refuses_views_gets_the_runs_and_a_plain_link(monkeypatch, empty_store):
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    def refuse(self, experiment, key, value):
        if key.startswith("mlflow."):
            raise MlflowException("reserved")

    monkeypatch.setattr(MlflowClient, "set_experiment_tag", refuse)
    results = log(scores_of({"a": 50, "b": 60}))
    assert results.ok and len(search()) == 3
    assert "searchFilter" in read_file(results) and "viewState" not in read_file(results)
