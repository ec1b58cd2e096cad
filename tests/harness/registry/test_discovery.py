import re
import sys
from pathlib import Path

import benchkit
from benchkit.protocols.hooks import Hooks
from benchkit.registry.registry import Registry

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


def test_broken_packages_are_named_and_the_others_work(shell):
    for name, (text, _) in BROKEN.items():
        install(shell.folder / "site", name, text)
    install(shell.folder / "site", "good", GOOD + HOOK.format("benchkit_methods()", "[M]"))
    env = {"PYTHONPATH": str(shell.folder / "site")}
    listing, _, problems = shell.run("list", env=env).stdout.partition("\nProblems\n")
    assert "fresh  (pkg-good)" in listing and "multiple  (benchkit-transfer)" in listing
    warnings = shell.run(shell.toy("--methods mean"), env=env).stderr.splitlines()
    for name, (_, cause) in BROKEN.items():
        assert f"pkg-{name} " in " ".join(problems.split())
        assert any(f"pkg-{name} " in line and cause in line for line in warnings), name


def test_the_built_ins_load_cleanly_and_lightly(shell):
    code = "import sys, benchkit.registry.registry as r; print(r.Registry().problems, *sys.modules)"
    problems, *modules = shell.run(["-c", code], program=[sys.executable]).stdout.split()
    assert problems == "[]" and not {"sklearn", "scipy", "numba", "pandas", "matplotlib", "mlflow"} & set(
        modules
    )


def test_a_third_party_scenario_metric_and_experiment(shell):
    (shell.folder / "run.toml").write_text('methods = ["guess"]\ndataset = "digits"\nsplits = 3\n')
    (shell.folder / "mine.py").write_text("""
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
    assert "Our table" in shell.run("reproduce --plugin mine.py").stdout
    printed = shell.run("reproduce ours --quick --plugin mine.py --no-track --out out").stdout
    assert re.search(r"guess +100 +100 ±0 +98", printed) and "Trials: 1 run" in printed
    shell.run("report out")
    assert "figures/experiment.png" in Path("out/report.md").read_text()


def test_every_hook_is_registered_and_documented():
    hooks = {name for name in vars(Hooks) if name.startswith("benchkit_")}
    page = (Path(__file__).parents[3] / "docs/plugins.md").read_text()
    assert hooks == {shelf.hook for shelf in Registry().shelves} and all(
        f"`{hook}`" in page for hook in hooks
    )


def test_every_export_resolves():
    assert all(getattr(benchkit, name) is not None for name in benchkit.__all__)
