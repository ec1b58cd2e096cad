"""Names, signatures and built-ins."""

import json
import pkgutil
from importlib import import_module, metadata
from pathlib import Path

import pytest

import benchkit

FIXTURES = Path(__file__).with_name("fixtures")
EXPORTS = json.loads((FIXTURES / "exports.json").read_bytes())
BUILT_INS = json.loads((FIXTURES / "built-ins.json").read_bytes())


def assert_takes_released_calls(found, released, *, by_position=True):
    names = [parameter["name"] for parameter in found]
    for position, old in enumerate(released):
        if old["kind"].startswith("VAR_"):
            assert old["kind"] in [parameter["kind"] for parameter in found]
            continue
        assert old["name"] in names
        new = found[names.index(old["name"])]
        if by_position:
            assert new["kind"] in (old["kind"], "POSITIONAL_OR_KEYWORD"), old["name"]
            assert old["kind"] == "KEYWORD_ONLY" or names.index(old["name"]) == position, old["name"]
        if "default" in old:
            assert new.get("default", "none at all") == old["default"], old["name"]
    for new in found:
        if new["name"] not in [old["name"] for old in released]:
            assert "default" in new or new["kind"].startswith("VAR_"), f"{new['name']} must be optional"


@pytest.mark.parametrize("path", EXPORTS)
def test_an_export_takes_the_calls_that_it_took(path, observing):
    value, released = pkgutil.resolve_name(path), EXPORTS[path]
    module, name = path.split(":")
    assert module == "benchkit.protocols.hooks" or name in import_module(module).__all__
    if "parameters" in released:
        assert_takes_released_calls(observing.describe_parameters(value), released["parameters"])
    for method, parameters in released.get("methods", {}).items():
        assert_takes_released_calls(observing.describe_parameters(getattr(value, method)), parameters)
    for member in released.get("properties", []):
        assert hasattr(value, member) or member in getattr(value, "__dataclass_fields__", ())


def test_other_import_paths_lead_to_the_same_objects():
    names = (
        "BadInput Data Dataset Experiment Method Metric Outcome Published Rows Scenario Selection Split Trial"
    )
    for name in names.split():
        assert pkgutil.resolve_name(f"benchkit.protocols:{name}") is getattr(benchkit, name)
    assert pkgutil.resolve_name("benchkit.protocols.hooks:hookimpl") is benchkit.hookimpl


def test_the_command_is_installed():
    scripts = metadata.distribution("benchkit-transfer").entry_points.select(group="console_scripts")
    assert callable(scripts["benchkit"].load())


def test_bad_input_is_a_value_error():
    with pytest.raises(benchkit.BadInput) as caught:
        benchkit.load("nowhere")
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize("path", BUILT_INS)
def test_a_built_in_keeps_its_names_parameters_and_defaults(path, observing):
    kind, name = path.split(":")
    cls, released = observing.find_built_ins(kind)[name], BUILT_INS[path]
    # In brackets, parameters go by name.
    assert_takes_released_calls(observing.describe_parameters(cls), released["parameters"], by_position=False)
    for key, values in released["lists"].items():
        if (kind, key) != ("metrics", "scenarios") or getattr(cls, key, None):  # unset is everywhere
            assert set(getattr(cls, key)) >= set(values), key
    for key, value in released["traits"].items():
        found = getattr(cls, key, observing.TRAITS.get(key))
        if key == "metrics":
            assert found[0] == value[0] and set(found) >= set(value)
        else:
            assert (list(found) if key == "shots" else found) == value, key


def test_the_experiments_keep_their_names(observing):
    experiments = observing.find_built_ins("experiments")
    for name in json.loads((FIXTURES / "experiments.json").read_bytes()):
        assert experiments[name].config.is_file()
