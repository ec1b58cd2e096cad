"""`benchkit list` and the help, which must not become walls."""

import re
import sys

import pytest
import typer

from benchkit.cli import app
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan


@pytest.mark.parametrize("scenario", ["episodes[ways=2]", "multitask"])
def test_list_narrows_to_what_all_would_run(cli, scenario):
    listed = cli.run(["list", "--scenario", scenario]).stdout
    methods, metrics, _ = (re.findall(r"^  (\S+)  \(", part, re.MULTILINE) for part in listed.split("\n\n"))
    options = gather_options({"methods": "all", "scenario": scenario, "dataset": "digits"})
    registry = load_registry(options)
    unnamed = {
        name for name in methods if not registry.methods.find(name).info.needs_names
    }  # digits has none
    assert unnamed == {entry.label for entry in make_plan(options, registry).entries}
    assert "accuracy" in metrics and "forgetting" not in metrics and "--tune tries: " in listed


def test_the_methods_start_with_a_short_table_that_has_each_once(cli):
    table, details = cli.run("list methods").stdout.split("\n\n")
    assert re.search(r"^  probes +probe, knn$", table, re.MULTILINE) and len(table.splitlines()) < 20
    words = table.replace(",", " ").split()
    assert all(words.count(name) == 1 for name in re.findall(r"^  (\S+)  \(", details, re.MULTILINE))


def test_every_flag_of_compare_is_in_a_group():
    command = typer.main.get_command(app).commands["compare"]
    text = command.get_help(typer.Context(command))
    assert re.findall(r"^  (--\S+)", text.partition("Other options:")[2], re.MULTILINE) == ["--help"]
    assert all(parameter.opts[0] in text for parameter in command.params)


def test_help_imports_nothing_heavy(shell):
    log = shell.run("-X importtime -m benchkit --help", program=[sys.executable]).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported and not imported & {
        "mlflow",
        "sklearn",
        "scipy",
        "numba",
        "numpy",
        "pandas",
        "pydantic_core",
    }
