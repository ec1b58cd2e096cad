"""The digest that tells two versions of a method's code apart."""

import sys

import pytest
from sklearn.svm import SVC

from benchkit.planning.methods import MethodList
from benchkit.registry.discovery import PluginFile, Registry
from benchkit.running.fingerprints import digest_code

CODE = """
K = 1

class Mine:
    name, scenarios = "mine", ("holdout",)

    def fit(self, train, memory, seed):
        import helper
        return helper.fit(train, [K + 1 for _ in train.y])
"""
HELPER = "import numpy\ndef fit(train, k): ..."


@pytest.fixture(params=["plugin file", "notebook"])
def digest(request, tmp_path_factory, monkeypatch):
    def digest(code=CODE, helper=HELPER):
        folder = tmp_path_factory.mktemp("project")
        (folder / "helper.py").write_text(helper)
        (folder / "mine.py").write_text(code)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(folder), *sys.path])
            if request.param == "plugin file":
                file = PluginFile.read(folder / "mine.py")
                return digest_code(file.load().Mine(), [file])
            cell = {"__name__": "__main__", "__file__": str(folder)}
            exec(compile("\n" * len(list(folder.parent.iterdir())) + code, folder, "exec"), cell)
            return digest_code(cell["Mine"](), [])

    return digest


def test_the_digest_follows_the_code_and_not_its_place(digest):
    edits = [digest(CODE.replace("K = 1", "K = 2")), digest(CODE.replace("+ 1", "- 1")), digest(helper="")]
    assert digest() == digest() and len({digest(), *edits}) == 4


def test_parameters_are_no_part_of_the_code():
    entries = MethodList([SVC(), "sklearn.svm.SVC[C=2]", "multiple", "multiple[C=2]"], {}, Registry()).named
    digests = [digest_code(entry.method, []) for entry in entries]
    assert digests[0] == digests[1] != digests[2] == digests[3]
