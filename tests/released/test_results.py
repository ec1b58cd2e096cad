"""Result folders of formats 1 and 2, config files and MLflow stores."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import benchkit

FIXTURES = Path(__file__).with_name("fixtures")
ARCHIVE = FIXTURES / "results-2.tar.xz"
with tarfile.open(ARCHIVE) as _archive:
    CASES = json.load(_archive.extractfile("results.json"))
FORMAT_1 = ["three-methods", "two-datasets", "reframed"]
FOLDERS = [*FORMAT_1, *CASES]
# Where a default has changed, the earlier value that CHANGELOG.md tells users to give.
UPGRADES = {
    "configured": "--selection best",
    "domains": "--set centre=false",
    "tuned": "--selection best --set shrinkage=[0.001,0.01,0.1,0.3,0.6,0.9,1.0] "
    "--set alpha=[0.01,0.1,1,10,100]",
}
# Where the cascade's descent stops depends on the CPU's rounding, in the release too. That turns a few rows.
ROUNDED = ("multitask", "novel-task")

WORDING = {"verdict", "notes", "warnings", "input_warnings", "doubt", "remarks", "tuned_by", "command"}
FREE = WORDING | {"format", "table_sha256", "splits_needed"}
TABLES = (
    "units",
    "scores",
    "overall",
    "tests",
    "across",
    "stages",
    "targets",
    "episodes",
    "hardest",
    "chosen",
)
COSTS = ("fit_seconds", "memory_bytes")
TRIAL = ["dataset", "method", "split", "target", "shots", "metric"]

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def stored_files(cli):
    shutil.unpack_archive(ARCHIVE)
    for name in FORMAT_1:
        shutil.copytree(FIXTURES / name, Path("results", name))


def read_summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def list_trials(table, leave_out=()):
    table = table[~table.metric.isin(leave_out)].astype(dict.fromkeys(TRIAL, str))
    return table.astype(object).fillna("").sort_values(TRIAL).to_dict("records")


def read_trials(folder, leave_out=()):
    table = pd.read_csv(Path(folder, "trials.csv"), dtype=str, keep_default_na=False)
    return list_trials(table.assign(value=pd.to_numeric(table.value)), leave_out)


def select_findings(summary):
    """Return the tables of a summary, without the time and memory that another run would not repeat."""
    return {key: [row for row in summary[key] if row.get("metric") not in COSTS] for key in TABLES}


@pytest.fixture
def assert_same_findings(assert_holds):
    return lambda found, stored: assert_holds(
        select_findings(found), select_findings(stored), free=FREE | {*COSTS}
    )


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_opens_whole(name, assert_holds):
    results, stored = benchkit.load(f"results/{name}"), read_summary(f"results/{name}")
    assert_holds(results.summary, stored, free=FREE)
    assert_holds(list_trials(results.trials), read_trials(f"results/{name}"), "trials")
    assert len(results.summary["warnings"]) == len(stored["warnings"])
    assert results.ok == (stored["trials"]["failed"] == 0)
    for key in ("scores", "overall", "tests", "stages"):
        assert len(getattr(results, key)) == len(stored.get(key, []))
    assert results.verdict and not results.table.empty


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_is_reported_again_and_the_copy_opens_whole(name, cli, assert_holds):
    stored = read_summary(f"results/{name}")
    cli.run(f"report results/{name} --out again")
    assert all(Path("again", file).stat().st_size for file in ("report.html", "report.md", "table.tex"))
    assert_holds(read_summary("again"), stored, free=FREE)
    assert_holds(read_trials("again"), read_trials(f"results/{name}"), "trials")
    assert_holds(benchkit.load("again").summary, stored, free=FREE)


@pytest.mark.parametrize("name", ["two-datasets", "continual", "datasets"])
def test_a_folder_has_its_figures(name):
    figures = benchkit.load(f"results/{name}").figures()
    assert any(
        key.startswith({"continual": "stages", "datasets": "ranks"}.get(name, "curves")) for key in figures
    )


@pytest.mark.parametrize("name", CASES)
def test_another_question_gets_the_answer_that_the_release_gave(name, cli, assert_same_findings):
    cli.run(f"report results/{name} --out again")
    for folder in (f"results/{name}", "again"):
        assert_same_findings(benchkit.load(folder, alpha=0.2).summary, CASES[name]["other_alpha"])


@pytest.mark.filterwarnings("ignore:Some scores have no partner")
@pytest.mark.parametrize("name", CASES)
def test_a_folder_merges_with_a_method_that_is_run_today(name, cli, assert_same_findings):
    cli.run(f"{CASES[name]['added']} --out added")
    assert_same_findings(benchkit.load(f"results/{name}", "added").summary, CASES[name]["merged"])


@pytest.mark.parametrize("name", CASES)
def test_a_command_gives_the_rows_scores_and_wilcoxon_tests_that_it_gave(
    name, cli, assert_holds, assert_same_findings
):
    cli.run(f"{CASES[name]['command']} {UPGRADES.get(name, '')} --test wilcoxon --out today")
    found, stored = read_trials("today", COSTS), read_trials(f"results/{name}", COSTS)
    if name in ROUNDED:
        assert_holds(found, stored, "trials", free={"value"})
        changes = [abs(a["value"] - b["value"]) for a, b in zip(found, stored, strict=True)]
        assert max(changes) < 0.15 and sum(change > 1e-6 for change in changes) < 0.1 * len(changes)
    else:
        assert_holds(found, stored, "trials")
        assert_same_findings(read_summary("today"), read_summary(f"results/{name}"))


def test_a_config_file_of_format_2s_release_means_what_it_meant(cli, assert_holds):
    cli.run(f"compare --config study.toml {UPGRADES['configured']} --out today")
    stored = read_summary("configured")
    assert_holds(read_summary("today"), {key: stored[key] for key in ("options", "question", "chosen")})
    assert_holds(read_trials("today", COSTS), read_trials("configured", COSTS), "trials")


def test_a_config_file_of_format_1s_release_means_what_it_meant(cli, assert_holds):
    shutil.copytree(FIXTURES / "config", "study")
    summary = json.loads(cli.run("compare --config study/study.toml --seed=6 --jobs=0 --json").stdout)
    options = json.loads(Path("study/options.json").read_bytes()) | {"seed": 6}
    assert_holds(summary["options"], options, free={"dataset"})
    assert summary["methods"][0]["parameters"]["C"] == 10
    assert [method["parameters"]["kernel"] for method in summary["methods"]] == ["rbf"] * 3
    assert_holds(summary["datasets"], [{"features": 4, "classes": 3, "scenario": {"source": 10, "test": 8}}])


def read_store():
    """Return what the MLflow store holds of each run, but for where its files are."""
    queries = {
        "runs": "SELECT run_uuid, name, status, lifecycle_stage, experiment_id FROM runs",
        "params": 'SELECT run_uuid, "key", value FROM params',
        "metrics": 'SELECT run_uuid, "key", value, step FROM metrics',
        "tags": 'SELECT run_uuid, "key", value FROM tags',
    }
    with closing(sqlite3.connect("benchkit-runs/mlflow.db")) as connection:
        return {table: set(connection.execute(query)) for table, query in queries.items()}


@pytest.mark.slow
@pytest.mark.parametrize("results_format", [1, 2])
def test_a_store_serves_its_runs_and_takes_new_ones(results_format, cli, assert_holds):
    stored = read_summary("tracked")
    if results_format == 1:
        shutil.rmtree("benchkit-runs")
        shutil.unpack_archive(FIXTURES / "mlflow.tar.xz")
        stored = json.loads((FIXTURES / "tracked.json").read_bytes())
    before = read_store()
    artifacts = {path: path.read_bytes() for path in Path("benchkit-runs/artifacts").rglob("*.*")}

    for kind in ("summary", "method"):
        run_id = min(run for run, *tag in before["tags"] if tag == ["benchkit.kind", kind])
        assert_holds(json.loads(cli.run(f"report {run_id} --out {kind} --json").stdout), stored, free=FREE)

    comparison = cli.compare("--methods ncm --targets 1", track=True)["id"]
    after = read_store()
    assert all(rows and rows <= after[table] for table, rows in before.items())
    assert artifacts and all(path.read_bytes() == content for path, content in artifacts.items())
    new = {run for run, *tag in after["tags"] if tag == ["benchkit.comparison", comparison]}
    # Finished, alive, and in the old runs' experiment.
    assert {run[2:] for run in after["runs"] if run[0] in new} == {run[2:] for run in before["runs"]}
