"""`benchkit list` and the help, which must not become walls."""

import re

import pytest
import typer

from benchkit.cli import app
from benchkit.planning.options import gather_options
from benchkit.planning.plan import load_registry, make_plan


@pytest.mark.parametrize("scenario", ["episodes[ways=2]", "multitask"])
def test_list_narrows_to_what_all_would_run(shell, scenario):
    listed = shell.run(["list", "--scenario", scenario]).stdout
    methods, metrics, _ = (re.findall(r"^  (\S+)  \(", part, re.MULTILINE) for part in listed.split("\n\n"))
    options = gather_options({"methods": "all", "scenario": scenario, "dataset": "digits"})
    assert set(methods) == {one.label for one in make_plan(options, load_registry(options)).entries}
    assert "accuracy" in metrics and "forgetting" not in metrics and "--tune tries: " in listed


def test_every_flag_of_compare_is_in_a_group():
    command = typer.main.get_command(app).commands["compare"]
    text = command.get_help(typer.Context(command))
    assert re.findall(r"^  (--\S+)", text.partition("Other options:")[2], re.MULTILINE) == ["--help"]
    assert all(parameter.opts[0] in text for parameter in command.params)
