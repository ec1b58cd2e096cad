"""A merge equals the one run that did it all, or is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchkit
from benchkit import BadInput, sampling

pytestmark = pytest.mark.long

RELEASED = Path(__file__).parents[2] / "released/fixtures"
METHODS = ["keeper", "mean", "mean[noise=1]"]
TREE = "synthetic-tree[tasks=4]"
SETS = ["blobs", "blobs[seed=1]"]
SAME = ("options", "question", "methods", "datasets", "metrics", "units", "overall", "tests", "across")
SAME += ("chosen", "hardest", "failures", "warnings", "doubt", "verdict", "stages", "targets", "episodes")


@pytest.fixture
def run(compare):
    """Without the cache, so that no run borrows another's answers."""
    small = {"methods": METHODS, "splits": 3, "targets": 2, "cache": False}
    return lambda **options: compare(**small | options)


def assert_same(merged, whole):
    merged.summary["question"]["styles"] = whole.summary["question"][
        "styles"
    ]  # colours follow what ran before
    assert {key: merged.summary[key] for key in SAME} == {key: whole.summary[key] for key in SAME}
    # A generator draws more rows for more shots, and so numbers them otherwise.
    unstable = ["row"] if whole.summary["datasets"][0]["generated"] else []
    pd.testing.assert_frame_equal(
        *(results.predictions.drop(columns=unstable) for results in (merged, whole))
    )
    for table in ("trials", "scores"):
        untimed = (getattr(one, table).query("metric != 'fit_seconds'") for one in (merged, whole))
        pd.testing.assert_frame_equal(*untimed, check_exact=True)


@pytest.mark.parametrize(
    "parts",
    [
        [{"methods": METHODS[:2]}, {"methods": METHODS[2:]}],
        [{"methods": METHODS[:2]}, {"methods": METHODS[::2]}],
        [{"splits": 2}, {}],
        [{"shots": 5}, {"shots": 2}],
        [{"methods": METHODS[:1]}, {"methods": METHODS[1:], "shots": 2}, {"shots": 5}],
    ],
    ids=["methods", "a shared method", "splits", "shots", "three ways"],
)
def test_a_merge_equals_the_single_run(parts, run):
    assert_same(benchkit.load(*(run(**part).folder for part in parts)), run())


def test_a_merge_of_data_sets_ranks_over_them(run):
    merged = benchkit.load(*(run(dataset=name) for name in SETS))
    assert merged.summary["across"]
    assert_same(merged, run(dataset=SETS))


@pytest.mark.parametrize("scenario", ["multitask", "novel-task"])
def test_a_merge_of_shots_on_generated_data(scenario, run):
    design = {"methods": METHODS[1:], "dataset": TREE, "scenario": scenario, "splits": 2, "targets": None}
    assert_same(benchkit.load(run(**design, shots=2), run(**design, shots=5)), run(**design))


def make_data(**columns):
    random, y = np.random.default_rng(0), np.arange(360) % 6
    known = {name: np.resize(np.repeat(values, 6), len(y)) for name, values in columns.items()}
    return benchkit.Data(random.normal(size=(6, 4))[y] + random.normal(size=(len(y), 4)), y, columns=known)


BAYES, NEAREST = "sklearn.naive_bayes.BernoulliNB", "sklearn.neighbors.KNeighborsClassifier[n_neighbors=1]"
OFFICIAL = make_data(part=["train", "train", "test"])


@pytest.mark.parametrize(
    ("scenario", "dataset", "shots", "shown"),
    [
        ("holdout", make_data(subject=range(10)), [3, "all"], "overall"),
        ("continual", make_data(), [3, "all"], "stages"),
        ("continual[order=given]", OFFICIAL, ["all"], "stages"),
        ("episodes[ways=3,episodes=4]", make_data(), [1, 5], "episodes"),
        ("domains", make_data(domain=["a", "b"]), [0, 2], "targets"),
    ],
)
def test_a_merge_in_each_scenario(scenario, dataset, shots, shown, run):
    design = {"methods": [BAYES, NEAREST], "scenario": scenario, "dataset": dataset, "targets": None}
    design |= {"shots": shots, "splits": 2}
    whole = run(**design)
    assert whole.summary[shown] and whole.ok
    parts = [{"methods": BAYES}, *({"methods": NEAREST, "shots": one} for one in shots[::-1])]
    assert_same(benchkit.load(*(run(**design | part).folder for part in parts)), whole)
    assert_same(benchkit.load(run(**design | {"splits": 1}).folder, whole.folder), whole)


def test_one_training_set_does_not_merge_with_redrawn_ones(run):
    design = {"methods": "ncm", "scenario": "holdout", "dataset": OFFICIAL, "targets": None}
    with pytest.raises(BadInput, match="the block in one and the split in the other"):
        benchkit.load(run(**design, shots="all"), run(**design, shots=3))


def test_the_written_merge_opens_again_and_leaves_its_sources(run):
    first, second = run(methods=METHODS[:2]).folder, run(methods=METHODS[2:]).folder
    before = (first / "summary.json").read_bytes()
    merged = benchkit.report(first, second, out="merged", reference="mean")
    assert benchkit.load(folder="merged").summary == merged.summary
    assert set(merged.overall["a"]) == {"mean"} and (first / "summary.json").read_bytes() == before
    with pytest.raises(BadInput, match="folder of its own"):
        benchkit.report(first, second, out=first)


def test_a_success_replaces_a_failure(run):
    failed = run(methods="mean,faulty[shots=5]")
    Path("mended").touch()
    mended = run(methods="mean,faulty[shots=5]")
    assert failed.summary["failures"] and not mended.summary["failures"]
    assert_same(benchkit.load(failed, mended), mended)
    assert_same(benchkit.load(mended, failed), mended)


def test_a_merge_keeps_the_spending_of_alpha(run):
    stopped = run(methods="keeper,mean[noise=3]", splits="auto", shots=2, targets=1)
    merged = benchkit.load(run(methods="keeper,mean", splits=10, shots=2, targets=1), stopped)
    assert merged.summary["question"]["looks"] == [10, 20, 40, 80, 160]


def test_one_file_under_two_names_is_one_data_set(run):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(210, 2)), columns=["u", "v"])
    for name in ("one.csv", "copy.csv"):
        rows.assign(label=np.repeat(list("abc"), 70)).to_csv(name, index=False)
    merged = benchkit.load(run(methods="keeper", dataset="one.csv"), run(methods="mean", dataset="copy.csv"))
    assert merged.summary["overall"] == run(methods="keeper,mean", dataset="one.csv").summary["overall"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seeds are 0 and 1"),
        ({"scenario": "novel-task", "methods": "mean"}, "scenarios are incremental and novel-task"),
        ({"scenario": "incremental[test=20]"}, "test is 30 against 20"),
        ({"targets": 3}, "number of targets is 2 against 3"),
        ({"targets": 3, "splits": 2}, "targets differ"),
        ({"classes": "0,1,2"}, "data of blobs differs"),
        ({"methods": "mean", "set": {"noise": 1}}, r"noise is 0\.0 against 1\.0"),
        ({"methods": "mean[noise=2]", "shots": 3}, "no split in common"),
    ],
)
def test_another_design_is_refused(change, cause, run):
    with pytest.raises(BadInput, match=cause):
        benchkit.load(run(), run(**change))


def test_other_rows_are_refused_though_the_design_reads_the_same(run, monkeypatch):
    first = run(methods="keeper", targets=None)
    monkeypatch.setattr(sampling.draws, "derive_seed", lambda *keys: sampling.derive_seed("otherwise", *keys))
    with pytest.raises(BadInput, match="their rows differ, as rows_sha shows"):
        benchkit.load(run(methods="mean", targets=None), first)


def test_two_versions_of_a_methods_code_are_refused(run, cli):
    code = cli.toys.read_text()
    for name, text in {"first.py": code, "edited.py": code.replace(".mean(axis=0)", ".max(axis=0)")}.items():
        Path(name).write_text(text)
    with pytest.raises(BadInput, match="the code of keeper"):
        benchkit.load(run(plugin="first.py", shots=2), run(plugin="edited.py", shots=5))


def test_two_results_under_one_name_are_refused(run):
    with pytest.raises(BadInput, match="different results under the name mean"):
        first, second = run(), run()
        second.trials.loc[(second.trials["method"] == "mean").idxmax(), "value"] += 0.01
        benchkit.load(first, second)


def test_the_command_merges_and_refuses(cli, run):
    for out, options in {"a": {"methods": "keeper"}, "b": {"methods": "mean"}, "c": {"seed": 1}}.items():
        run(out=out, **options)
    summary = json.loads(cli.run("report a b --out both --json").stdout)
    assert summary["command"] == "benchkit report a b" and summary["overall"][0]["n"] == 3
    assert Path("both/report.html").exists()
    assert "Cannot merge a and c: their seeds" in cli.run("report a c --out none", 2).stderr
    assert not Path("none").exists()


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED / "three-methods", tmp_path / "old")


def repeat(old, run, **change):
    options = json.loads((old / "summary.json").read_text())["options"]
    kept = ("methods", "dataset", "scenario", "shots", "splits", "seed", "targets", "metrics")
    return run(**{key: options[key] for key in kept} | change)


def test_format_1_merges_where_its_design_shows_the_same_rows(old, run):
    alone = benchkit.load(old)
    merged = benchkit.load(old, repeat(old, run, methods="mean"), family="overall", test="wilcoxon")
    whole = repeat(old, run, methods=[*alone.summary["options"]["methods"], "mean"], test="wilcoxon")
    pd.testing.assert_frame_equal(merged.overall, whole.overall)
    assert merged.verdict == whole.verdict and not merged.summary["unverified"]
    assert benchkit.load(old, old).verdict == alone.verdict


@pytest.mark.parametrize(
    "change", [{"seed": 99}, {"scenario": "incremental[source=20]"}, {"classes": "0,1,2,3"}]
)
def test_format_1_of_another_design_is_refused(change, old, run):
    with pytest.raises(BadInput, match=r"rows( of a split)? differ|so do its rows"):
        benchkit.load(old, repeat(old, run, methods="mean", **change))
