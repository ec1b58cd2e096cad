"""`benchkit new-plugin`."""

import shutil

import pytest

import benchkit
from benchkit.testing import check_method
from benchkit.testing.scaffold import write_package


@pytest.mark.parametrize("name", ["../up", "multiple", "cascade", "transfer", "two words", "taken"])
def test_new_plugin_refuses_bad_names_and_full_folders(name, cli):
    (cli.folder / "taken").mkdir()
    (cli.folder / "taken/notes").touch()
    cli.run(["new-plugin", name], 2)
    assert [path.name for path in cli.folder.rglob("*")] == ["taken", "notes"]


@pytest.mark.long
def test_the_continual_template_passes_its_checks_and_keeps_its_own_memory(tmp_path, compare):
    command = write_package("my-stages", tmp_path / "new", "continual")
    assert command.endswith("--scenario continual") and command in (tmp_path / "new/README.md").read_text()
    plugin = shutil.copy(tmp_path / "new/src/benchkit_my_stages/__init__.py", tmp_path / "my_stages.py")
    check_method("my-stages", plugin=plugin)
    results = compare("my-stages", plugin=plugin, dataset="digits", shots=5)
    assert results.summary["methods"][0]["remarks"] == [] and results.stages["accuracy"].min() > 0.7
    with pytest.raises(benchkit.BadInput, match="no template for the scenario 'episodes'"):
        write_package("other", tmp_path / "other", "episodes")


def test_the_default_template_passes_its_checks_and_keeps_its_range(tmp_path):
    write_package("my-means", tmp_path / "new")
    plugin = shutil.copy(tmp_path / "new/src/benchkit_my_means/__init__.py", tmp_path / "my_means.py")
    check_method("my-means", plugin=plugin)
    with pytest.raises(benchkit.BadInput, match="trust must be a number of at least 0"):
        check_method("my-means[trust=-1]", plugin=plugin)
