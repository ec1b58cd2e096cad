import shutil
import threading

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit.registry.registry import Registry
from benchkit.testing import check_method
from benchkit.testing.scaffold import write_package


@pytest.mark.slow
@pytest.mark.parametrize("name", [entry.name for entry in Registry().methods.entries()])
def test_every_built_in_method_passes_the_checks(name):
    check_method(name)


class Flawed:
    name, scenarios = "flawed", ("incremental",)

    def __init__(self, flaw=None):
        self.flaw = flaw

    def pretrain(self, source, seed):
        return threading.Lock() if self.flaw == "pickling" else None

    def fit(self, train, memory, seed):
        X, y = train.X, train.y
        if self.flaw == "same seed, same result":
            X = X + np.random.default_rng().normal(0, 0.05, X.shape)
        if self.flaw == "inputs left unchanged":
            X *= 1.01
        if self.flaw == "odd labels":
            y = np.unique(y, return_inverse=True)[1]
        if self.flaw == "better than chance":
            y = np.roll(y, 1)
        if self.flaw == "1 shot" and len(y) == len(set(y)):
            raise ValueError("no folds")
        return None if self.flaw == "fits and predicts" else KNeighborsClassifier(1).fit(X, y)


@pytest.mark.long
@pytest.mark.parametrize(
    "flaw",
    [
        "fits and predicts",
        "same seed, same result",
        "inputs left unchanged",
        "odd labels",
        "1 shot",
        "pickling",
        "better than chance",
    ],
)
def test_each_check_catches_its_flaw_and_no_other(flaw):
    check_method(Flawed())
    with pytest.raises(AssertionError) as failure:
        check_method(Flawed(flaw))
    (line,) = str(failure.value).splitlines()
    assert f"in incremental, {flaw}: " in line


def test_the_check_command(shell):
    assert "All checks passed" in shell.run("check sklearn.svm.SVC").stdout
    printed = " ".join(shell.run(f"check 'faulty[how=write]' --plugin {shell.toys}", 1).stdout.split())
    assert "FAIL inputs left unchanged" in printed and "work on a copy" in printed


@pytest.mark.parametrize("name", ["../up", "multiple", "cascade", "transfer", "two words", "taken"])
def test_new_plugin_refuses_bad_names_and_full_folders(name, shell):
    (shell.folder / "taken").mkdir()
    (shell.folder / "taken/notes").touch()
    shell.run(["new-plugin", name], 2)
    assert [path.name for path in shell.folder.rglob("*")] == ["taken", "notes"]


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
