"""A user's plugin keeps its name when a built-in has the same one."""

from pathlib import Path

import pytest

from benchkit import BadInput
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan
from benchkit.registry.info import MethodInfo
from benchkit.registry.registry import DISTRIBUTION, Shelf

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


@pytest.mark.slow
def test_a_built_in_experiment_means_built_in_methods(shell):
    Path("theirs.py").write_text(THEIRS.replace('"lda"', '"multiple"'))
    line = "reproduce kuzborskij-figure3 --quick --splits 1 --plugin theirs.py --no-track --json"
    assert '"package": "theirs.py"' not in shell.run(line).stdout


@pytest.mark.parametrize(
    "names, scenario, expected",
    [
        ("SimpleShot", None, ("incremental", "NCM")),
        ("multiple,simpleshot", None, ("incremental", "NCM")),
        ("benchkit:simpleshot", "holdout", ("holdout", "NCM")),
        ("protonet,simpleshot", None, ("episodes", "SimpleShot")),
        ("ncm,SimpleShot", "episodes", ("episodes", "SimpleShot")),
    ],
)
def test_an_alias_answers_where_the_method_of_that_name_does_not_run(names, scenario, expected):
    options = gather_options({"methods": names, "scenario": scenario, "shots": [1]})
    plan = make_plan(options, load_registry(options))
    assert (plan.kin[0], type(plan.entries[-1].method).__name__) == expected


@pytest.mark.parametrize("step", [1, -1])
def test_a_built_in_name_outranks_an_alias_whichever_is_announced_first(step):
    members = {"fit": None, "scenarios": ()}
    old = type("Old", (), members | {"name": "old", "aliases": ("New",)})
    new, twin = (type(title, (), members | {"name": "new"}) for title in ("New", "Twin"))
    shelf = Shelf(MethodInfo, "benchkit_methods")
    assert not any(shelf.add(cls, DISTRIBUTION) for cls in [old, new][::step])
    assert "is taken" in shelf.add(twin, DISTRIBUTION)
    assert shelf.get("new").value is new and len(shelf.entries()) == 2
    shelf.settle_aliases(lambda entry: False)
    assert shelf.get("new").value is old


@pytest.mark.long
@pytest.mark.parametrize("name", ["logistic", "simpleshot"])
def test_theirs_wins_over_a_few_shot_method_and_over_an_alias(with_theirs, name):
    Path("theirs.py").write_text(THEIRS.replace('"lda"', repr(name)))
    assert with_theirs(name).summary["methods"][0]["package"] == "theirs.py"
