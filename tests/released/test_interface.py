"""The names of the API reference, the command's flags and a scaffolded plugin."""

import ast
import importlib
import inspect
import json
import runpy
import shutil
import sys
import tomllib
from operator import attrgetter
from pathlib import Path

import pytest
import typer.main

from benchkit.cli import app

FIXTURES = Path(__file__).with_name("fixtures")
INTERFACE = json.loads((FIXTURES / "interface.json").read_bytes())


def list_breaks(module, shown):
    """Yield what would fail in a program that uses a name as the reference showed it."""
    name, bracket, parameters = shown.partition("(")
    try:
        value = attrgetter(name)(module)
    except AttributeError:
        yield f"{name} is gone"
        return
    if not bracket or name == "Model":  # it always took private arguments, and comes from `fit`
        return
    old = ast.parse(f"def f({parameters}: ...").body[0].args
    positional = [argument.arg for argument in old.args]
    keywords = [argument.arg for argument in old.kwonlyargs]
    required = positional[: len(positional) - len(old.defaults)]
    required += [key for key, default in zip(keywords, old.kw_defaults, strict=True) if default is None]
    signature = inspect.signature(value)
    public = [p for key, p in signature.parameters.items() if key != "self" and not key.startswith("_")]
    signature = signature.replace(parameters=public)
    try:
        signature.bind(**dict.fromkeys(required))
        signature.bind(**dict.fromkeys(positional + keywords))
        bound = signature.bind_partial(*positional).arguments
    except TypeError as error:
        yield f"{shown}: {error}"
        return
    if any(bound.get(key, key) != key for key in positional):
        yield f"{shown}: the parameters are in another order"


@pytest.mark.parametrize("name", INTERFACE["signatures"])
def test_a_module_has_its_documented_names_and_parameters(name):
    module = importlib.import_module(name)
    assert not [found for shown in INTERFACE["signatures"][name] for found in list_breaks(module, shown)]


def test_the_commands_have_their_flags(assert_holds):
    flags = {
        name: {flag: not p.is_flag for p in command.params for flag in p.opts if flag.startswith("--")}
        for name, command in typer.main.get_command(app).commands.items()
    }
    assert_holds(flags, INTERFACE["flags"], "benchkit")


@pytest.fixture
def scaffolded(tmp_path):
    """The plugin's folder. Its `src` is laid out as an installer would leave it."""
    for stored in (FIXTURES / "my-method").rglob("*.txt"):
        path = tmp_path / stored.relative_to(FIXTURES).with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(stored, path)
    folder = tmp_path / "my-method"
    project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    info = folder / "src" / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    )
    [(name, module)] = project["entry-points"]["benchkit"].items()
    (info / "entry_points.txt").write_text(f"[benchkit]\n{name} = {module}\n")
    yield folder
    sys.modules.pop(module, None)


@pytest.mark.long
def test_a_scaffolded_plugin_passes_its_own_test(scaffolded, monkeypatch):
    monkeypatch.syspath_prepend(scaffolded / "src")
    [test] = scaffolded.rglob("test_*.py")
    runpy.run_path(str(test))["test_behaves_as_benchkit_expects"]()


def test_a_scaffolded_plugin_is_found_and_compared(scaffolded, shell):
    flags = "--shots 5 --splits 2 --targets 1 --metrics accuracy --jobs 0 --no-cache --no-track --json"
    env = {"PYTHONPATH": str(scaffolded / "src")}
    summary = json.loads(shell.run(f"compare --methods my-method[trust=0.5] {flags}", env=env).stdout)
    assert summary["methods"][0]["parameters"] == {"trust": 0.5}
    [score] = [score for score in summary["scores"] if score["metric"] == "accuracy"]
    assert score["n"] == 2 and score["mean"] > 0.7  # chance is 0.1
