"""Broken plugins, a third party's hooks, and names that clash with built-in ones."""

import re
import sys
from pathlib import Path

import pytest

import benchkit
from benchkit import BadInput
from benchkit.protocols.hooks import Hooks
from benchkit.registry.discovery import Registry

METHOD = """import benchkit
class M:
    name, scenarios = {!r}, {!r}
    def fit(self, train, memory, seed): ...
"""
HOOK = "@benchkit.hookimpl\ndef {}:\n    return {}\n"
GOOD = METHOD.format("fresh", ("incremental",))
BROKEN = {
    "import": ("import absent_module", "No module named 'absent_module'"),
    "syntax": ("def (", "SyntaxError"),
    "exit": ("raise SystemExit(4)", "SystemExit"),
    "misspelt": (GOOD + HOOK.format("benchkit_method()", "[M]"), "Did you mean 'benchkit_methods'"),
    "unmarked": (GOOD + "def benchkit_methods(): return [M]", "lacks @benchkit.hookimpl"),
    "argument": (GOOD + HOOK.format("benchkit_methods(extra)", "[M]"), "extra"),
    "raises": (GOOD + HOOK.format("benchkit_methods()", "1 / 0"), "ZeroDivisionError"),
    "nolist": (GOOD + HOOK.format("benchkit_methods()", "M"), "must return a list"),
    "instance": (GOOD + HOOK.format("benchkit_methods()", "[M()]"), "the class itself"),
    "pretrain": (
        GOOD + "    def pre_train(self): ...\n" + HOOK.format("benchkit_methods()", "[M]"),
        "spell it",
    ),
    "incomplete": (
        GOOD.replace("def fit", "def train") + HOOK.format("benchkit_methods()", "[M]"),
        "lacks fit; see help(benchkit.Method)",
    ),
    "comma": (
        METHOD.format("x", "incremental") + HOOK.format("benchkit_methods()", "[M]"),
        "must be a tuple",
    ),
    "taken": (
        METHOD.format("Fresh", ("incremental",)) + HOOK.format("benchkit_methods()", "[M]"),
        "taken by pkg-good",
    ),
}


def install(site, name, text):
    (info := site / f"pkg_{name}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: pkg-{name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[benchkit]\nsame-name = pkg_{name}\n")
    (site / f"pkg_{name}.py").write_text(text)


def test_broken_packages_are_named_and_the_others_work(cli, monkeypatch):
    for name, (text, _) in BROKEN.items():
        install(cli.folder / "site", name, text)
    install(cli.folder / "site", "good", GOOD + HOOK.format("benchkit_methods()", "[M]"))
    monkeypatch.syspath_prepend(cli.folder / "site")
    listing, _, problems = cli.run("list").stdout.partition("\nProblems\n")
    assert "fresh  (pkg-good)" in listing and "multiple  (benchkit-transfer)" in listing
    warnings = cli.run(cli.toy("--methods mean")).stderr.splitlines()
    for name, (_, cause) in BROKEN.items():
        assert f"pkg-{name} " in " ".join(problems.split())
        assert any(f"pkg-{name} " in line and cause in line for line in warnings), name


def test_the_built_ins_load_cleanly_and_lightly(shell):
    code = "import sys, benchkit.registry.discovery as r; print(r.Registry().problems, *sys.modules)"
    problems, *modules = shell.run(["-c", code], program=[sys.executable]).stdout.split()
    heavy = {"sklearn", "scipy", "numba", "pandas", "matplotlib", "mlflow", "pydantic_core"}
    assert problems == "[]" and not heavy & set(modules)


@pytest.mark.long
def test_a_third_party_scenario_metric_and_experiment(cli, figures):
    (cli.folder / "run.toml").write_text('methods = ["guess"]\ndataset = "digits"\nsplits = 3\n')
    (cli.folder / "mine.py").write_text("""
from pathlib import Path
import numpy as np, benchkit

class Halves:
    name, shots, metrics = "halves", (100,), ("rows",)
    def trials(self, data, split):
        train, test = (benchkit.Selection(rows, data.y[rows]) for rows in np.arange(200).reshape(2, 100))
        yield benchkit.Trial("all", 100, train, test)

class Rows:
    name = "rows"
    def score(self, outcome):
        return len(outcome.y)

class Guess:
    name, scenarios = "guess", ("halves",)
    def fit(self, train, memory, seed):
        return self
    def predict(self, X):
        return np.zeros(len(X))

benchkit_scenarios = benchkit.hookimpl(lambda: [Halves])
benchkit_metrics = benchkit.hookimpl(lambda: [Rows])
benchkit_methods = benchkit.hookimpl(lambda: [Guess])

@benchkit.hookimpl
def benchkit_experiments():
    published = [benchkit.Published("digits", "guess", 100, 98, "rows")]
    plot = lambda results: results.figures()["curves"]
    return [benchkit.Experiment("ours", "Our table", Path("run.toml"), {"splits": 1}, published, plot=plot)]
""")
    assert "Our table" in cli.run("reproduce --plugin mine.py").stdout
    printed = cli.run("reproduce ours --quick --plugin mine.py --no-track --jobs 0 --out out").stdout
    assert re.search(r"guess +100 +100 ±0 +98", printed) and "Trials: 1 run" in printed
    cli.run("report out")
    assert "figures/experiment.png" in Path("out/report.md").read_text()


def test_every_hook_is_registered_and_documented():
    hooks = {name for name in vars(Hooks) if name.startswith("benchkit_")}
    page = (Path(__file__).parents[3] / "docs/plugins.md").read_text()
    assert hooks == {catalog.hook for catalog in Registry().catalogs} and all(
        f"`{hook}`" in page for hook in hooks
    )


def test_every_export_resolves():
    assert all(getattr(benchkit, name) is not None for name in benchkit.__all__)


THEIRS = """
import numpy as np, benchkit
from benchkit.scenarios import Incremental

class Lda:
    name, scenarios = "lda", ("incremental", "novel-task")
    def fit(self, train, memory, seed):
        return self
    def predict(self, X):
        return np.zeros(len(X))

class Accuracy:
    name = "accuracy"
    def score(self, outcome):
        return 7

class Novel(Incremental):
    name, metrics = "novel-task", ("macro_f1",)

benchkit_methods = benchkit.hookimpl(lambda: [Lda])
benchkit_metrics = benchkit.hookimpl(lambda: [Accuracy])
benchkit_scenarios = benchkit.hookimpl(lambda: [Novel])
"""


@pytest.fixture
def with_theirs(compare):
    Path("theirs.py").write_text(THEIRS)
    options = {"plugin": "theirs.py", "dataset": "digits", "targets": 1, "shots": 2, "splits": 1}
    return lambda methods, **more: compare(methods, **options | more)


@pytest.mark.long
def test_theirs_wins_and_a_note_names_ours(with_theirs, capsys):
    results = with_theirs("lda,benchkit:lda")
    assert [method["package"] for method in results.summary["methods"]] == ["theirs.py", "benchkit-transfer"]
    assert capsys.readouterr().err.count("For the built-in one, write benchkit:lda.") == 1
    # The scenario is ours, so its default metric is too.
    assert results.scores.query("metric == 'benchkit:accuracy'")["mean"].tolist()[0] == 0.1
    assert with_theirs("lda", metrics="accuracy").scores["mean"][0] == 7


@pytest.mark.long
def test_our_methods_do_not_follow_a_name_into_their_scenario(with_theirs):
    assert with_theirs("lda", scenario="novel-task").summary["datasets"][0]["targets"] == 1
    with pytest.raises(BadInput, match="kt-on-h runs in benchkit:novel-task"):
        with_theirs("kt-on-h", scenario="novel-task")


@pytest.mark.long
def test_a_built_in_experiment_means_built_in_methods(cli):
    Path("theirs.py").write_text(THEIRS.replace('"lda"', '"multiple"'))
    line = "reproduce kuzborskij-figure3 --quick --splits 1 --plugin theirs.py --no-track --jobs 0 --json"
    assert '"package": "theirs.py"' not in cli.run(line).stdout
