"""After a change to anything that a prediction came from, the cache never serves the old one."""

import base64
import hashlib
import importlib
import os
import py_compile
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import benchkit

pytestmark = pytest.mark.slow

METHOD = """
class {name}:
    name, scenarios = "{name}", ("incremental",)
    {members}

    def fit(self, train, memory, seed):
        {body}
        self.chosen_ = {{"value": value}}
        return self

    def predict(self, X):
        return [0] * len(X)
"""
COMPUTED = "value = importlib.import_module('hel' + 'per').VALUE"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_plugin(members="", path="mine.py", **bodies):
    classes = [METHOD.format(name=name, body=body, members=members) for name, body in bodies.items()]
    hook = f"@benchkit.hookimpl\ndef benchkit_methods(): return [{', '.join(bodies)}]"
    write(path, "\n".join(["import benchkit, importlib.util, os, pathlib, sys", *classes, hook]))


def install(name, files):
    lines = []
    for file, text in files.items():
        write(f"site-packages/{file}", text)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        lines.append(f"{file},sha256={digest},{len(text)}")
    write(f"site-packages/{name}-1.0.dist-info/METADATA", f"Name: {name}\nVersion: 1.0")
    write(f"site-packages/{name}-1.0.dist-info/RECORD", "\n".join(lines))


@pytest.fixture
def run(compare, tmp_path):
    """Run one trial of each method, and return the values that they used and the number of fits."""
    sys.path += [str(tmp_path / "site-packages")]
    toys, before = Path(__file__).parents[1] / "toys.py", set(sys.modules)

    def run(methods="one", jobs=1, plugins=("mine.py",), cache=True):
        options = {"jobs": jobs, "cache": cache, "splits": 1, "targets": 1, "shots": [2]}
        summary = compare(methods, plugin=[toys, *plugins], **options).summary
        assert not summary["failures"]
        values = {entry["method"]: entry["values"][0]["value"] for entry in summary["chosen"]}
        return *(values[name] for name in methods.split(",")), summary["trials"]["run"]

    yield run
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("body", "file"),
    [
        (COMPUTED, "helper.py"),
        ("sys.path.insert(0, 'lib'); import helper; value = helper.VALUE", "lib/helper.py"),
        ("from helper \\\n import VALUE as value", "helper.py"),
        ("from package.linked.helper import VALUE as value", "elsewhere/helper.py"),
        ("value = importlib.import_module('spa' + 'ce.inner.helper').VALUE", "space/inner/helper.py"),
        (
            "spec = importlib.util.spec_from_file_location('any', 'lib/helper.py'); "
            "spec.loader.exec_module(it := importlib.util.module_from_spec(spec)); value = it.VALUE",
            "lib/helper.py",
        ),
    ],
    ids=["computed", "added folder", "continued line", "linked", "namespace", "by path"],
)
def test_an_edited_helper(body, file, run):
    write_plugin(one=body)
    write("package/__init__.py", "")
    write(file, "VALUE = 1")
    Path("package/linked").symlink_to(Path("elsewhere").absolute())
    assert [run(), run()] == [(1, 1), (1, 0)]
    write(file, "VALUE = 2")
    assert run() == (2, 1)
    write(file, "VALUE = 1")
    assert run() == (1, 0)
    assert "helper" not in sys.modules and "package" not in sys.modules


@pytest.mark.parametrize("change", ["dependency", "data file", "binary", "edited in place"])
def test_a_changed_distribution(change, run):
    write_plugin(one="import front; value = front.VALUE")
    install("front", {"front/__init__.py": "from back import VALUE"})
    code = "import pathlib\nVALUE = 1 + sum(int(p.read_text()) for p in pathlib.Path(*__path__).glob('n.*'))"
    files = {"back/__init__.py": code, "back/n.txt": "0", "back/n.so": "0"}
    install("back", files)
    assert [run(), run()] == [(1, 1), (1, 0)]
    if change == "edited in place":
        write("site-packages/back/n.txt", "1")
    else:
        edits = {
            "dependency": {"back/__init__.py": "VALUE = 2"},
            "data file": {"back/n.txt": "1"},
            "binary": {"back/n.so": "1"},
        }
        install("back", files | edits[change])
    assert run() == (2, 1)


def test_a_module_that_appears_or_is_hidden_by_another(run):
    write_plugin(one="value = __import__('hel' + 'per').VALUE if importlib.util.find_spec('helper') else 0")
    assert run() == (0, 1)
    write("helper.py", "VALUE = 1")
    assert run() == (1, 1)
    write("helper/__init__.py", "VALUE = 2")
    assert run() == (2, 1)


def test_a_helper_that_two_plugin_files_import_at_the_top(run):
    for name in ("one", "two"):
        write_plugin(f"from helper import VALUE as {name}", f"{name}.py", **{name: f"value = self.{name}"})
    for value in (1, 2):
        write("helper.py", f"VALUE = {value}")
        assert run("one,two", plugins=["one.py", "two.py"]) == (value, value, 2)


def test_one_plugin_in_two_folders(run):
    body = "sys.path.insert(0, os.path.dirname(__file__) + '/lib'); from helper import VALUE as value"
    for value, folder in enumerate(["a", "b"]):
        write_plugin(path=f"{folder}/mine.py", one=body)
        write(f"{folder}/lib/helper.py", f"VALUE = {value}")
        assert run(plugins=[f"{folder}/mine.py"]) == (value, 1)


def test_an_edited_plugin_file_refits_its_methods_and_no_other(run):
    write_plugin(path="other.py", two="value = 0")
    for value, fitted in ((1, 2), (2, 1)):
        write_plugin(one=f"value = {value}")
        assert run("one,two", plugins=["mine.py", "other.py"]) == (value, 0, fitted)


def test_an_edit_refits_the_methods_that_use_the_helper_and_no_other(run):
    kept = "import keeper; value = keeper.get()"
    bodies = {"one": kept, "two": kept, "three": COMPUTED, "four": "value = 0"}
    for name, body in bodies.items():
        write_plugin(path=f"{name}.py", **{name: body})
    write("keeper.py", "import functools\n@functools.cache\ndef get(): return __import__('helper').VALUE")
    for value, fitted in ((1, 4), (2, 3)):
        write("helper.py", f"VALUE = {value}")
        found = run(",".join(bodies), plugins=[f"{name}.py" for name in bodies])
        assert found == (value, value, value, 0, fitted)


@pytest.mark.parametrize("jobs", [0, 1])
def test_a_helper_edited_during_the_run(jobs, run):
    write_plugin(one=f"{COMPUTED}; pathlib.Path('helper.py').write_text('VALUE = 2')")
    write("helper.py", "VALUE = 1")
    assert run(jobs=jobs) == (1, 1)
    if jobs == 0:
        assert run(jobs=0)[0] == 1  # as Python has it
        del sys.modules["helper"]
    assert run(jobs=jobs) == (2, 1)


def test_bytecode_that_python_takes_for_current(run):
    write_plugin(one="from helper import VALUE as value")
    write("helper.py", "VALUE = 1")
    py_compile.compile("helper.py")
    before = os.stat("helper.py")
    write("helper.py", "VALUE = 2")
    os.utime("helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run() == (2, 1)


@pytest.mark.parametrize("target", ["helper.VALUE", "helper.Kind.value", "helper.settings.value"])
def test_a_module_changed_in_memory(target, run):
    write_plugin(one=f"import helper; value = {target}")
    write("helper.py", "VALUE = 1\nclass Kind: value = 1\nsettings = Kind()")
    assert [run(jobs=0), run(jobs=0)] == [(1, 1), (1, 0)]
    exec(f"{target} = 2", {"helper": sys.modules["helper"]})
    assert [run(jobs=0), run(jobs=0), run(jobs=1)] == [(2, 1), (2, 0), (1, 1)]
    del sys.modules["helper"]
    assert run(jobs=0) == (1, 0)


def test_the_first_use_of_a_lazy_export_is_no_change(run):
    write_plugin(one="import lazy; value = lazy.get()")
    write("site-packages/lazy/inner.py", "def get(): return 1")
    load = "def __getattr__(name):\n global get\n if name != 'get': raise AttributeError\n"
    load += " from lazy.inner import get\n return get"
    write("site-packages/lazy/__init__.py", load)
    importlib.invalidate_caches()
    lazy = importlib.import_module("lazy")
    assert [run(jobs=0), run(jobs=0)] == [(1, 1), (1, 0)]
    lazy.get = lambda: 2
    assert run(jobs=0) == (2, 1)


def test_a_module_edited_between_its_import_and_the_first_run(run):
    write_plugin(one="import helper; value = helper.get()")
    write("site-packages/helper.py", "def get(): return 1")
    importlib.invalidate_caches()
    helper = importlib.import_module("helper")
    write("site-packages/helper.py", "def get(): return 22")
    assert run(jobs=0) == (1, 1)
    importlib.reload(helper)
    assert run(jobs=0) == (22, 1)


READS = {
    "open": "value = int(open('n').read())",
    "pathlib": "value = int(pathlib.Path(__file__).with_name('n').read_text())",
    "numpy": "import numpy; value = int(numpy.loadtxt('n'))",
    "thread": "from concurrent.futures import ThreadPoolExecutor as Pool; "
    "value = int(Pool(1).submit(pathlib.Path('n').read_text).result())",
    "at import": "from helper import VALUE as value",
    "package data": "import pkgutil; value = int(pkgutil.get_data('package', '../n'))",
}


@pytest.mark.parametrize(("how", "jobs"), [*((how, 0) for how in READS), ("open", 1), ("at import", 1)])
def test_an_edited_file_that_a_fit_opens(how, jobs, run):
    write_plugin(one=READS[how])
    write("helper.py", "VALUE = int(open('n').read())")
    write("package/__init__.py", "")
    for value, fitted in ((1, 1), (1, 0), (2, 1), (1, 0)):
        write("n", str(value))
        assert run(jobs=jobs) == (value, fitted)
        sys.modules.pop("helper", None)


@pytest.mark.parametrize(
    "body",
    [
        "value = int(os.path.exists('d/n'))",
        "value = len(list(pathlib.Path('d').glob('*')))",
        "value = 0\n        with __import__('contextlib').suppress(OSError): value = int(open('d/n').read())",
    ],
    ids=["looked for", "listed", "failed to open"],
)
def test_a_file_that_appears(body, run):
    write_plugin(one=body)
    os.mkdir("d")
    assert [run(jobs=0), run(jobs=0)] == [(0, 1), (0, 0)]
    write("d/n", "1")
    assert run(jobs=0) == (1, 1)


def test_an_edited_database(run):
    write_plugin(
        one="(value,) = __import__('sqlite3').connect('n.db').execute('PRAGMA user_version').fetchone()"
    )
    for value in (1, 2):
        with closing(sqlite3.connect("n.db")) as connection:
            connection.execute(f"PRAGMA user_version = {value}")
        assert [run(jobs=0), run(jobs=0)] == [(value, 1), (value, 0)]


def test_a_file_that_the_fit_makes_if_it_is_missing(run):
    write_plugin(one="(n := pathlib.Path('n')).exists() or n.write_text('1'); value = int(n.read_text())")
    assert [run(jobs=0), run(jobs=0)] == [(1, 1), (1, 0)]
    write("n", "2")
    assert run(jobs=0) == (2, 1)


def test_a_file_that_changes_after_the_fit_has_read_it(run):
    write_plugin(one="value = int((n := pathlib.Path('n')).read_text()); n.write_text(str(value + 1))")
    write("n", "9")
    assert [run(jobs=0), run(jobs=0)] == [(9, 1), (10, 1)]


def test_logs_and_temporary_files_cost_no_fit(run):
    body = """import tempfile; print('fitted', file=open('log', 'a'))
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
            for name in (f'{folder}/n', file.name, 'checkpoint'):
                pathlib.Path(name).write_text('1'); value = int(pathlib.Path(name).read_text())"""
    write_plugin(one=body)
    assert run(jobs=0) == (1, 1)
    write("log", "emptied")
    os.remove("checkpoint")
    assert run(jobs=0) == (1, 0)


@pytest.mark.parametrize("installed", [False, True])
def test_a_file_that_is_read_once_for_two_methods(installed, run):
    keeper = "import functools\n@functools.cache\ndef get(): return int(open('n').read())"
    install("keeper", {"keeper.py": keeper}) if installed else write("keeper.py", keeper)
    kept = "import keeper; value = keeper.get()"
    for name, body in {"one": kept, "two": kept, "three": "value = 0"}.items():
        write_plugin(path=f"{name}.py", **{name: body})
    for value in (1, 2):
        write("n", str(value))
        *values, fitted = run("one,two,three", plugins=["one.py", "two.py", "three.py"])
        assert values == [value, value, 0]
    assert installed or fitted == 2


def test_a_file_that_this_process_read_before_the_run(run):
    write_plugin(one="import keeper; value = keeper.get()")
    write(
        "site-packages/keeper.py",
        "import functools\n@functools.cache\ndef get(): return int(open('n').read())",
    )
    importlib.invalidate_caches()
    for value in (1, 2):
        write("n", str(value))
        importlib.import_module("keeper").get()
        assert [run(jobs=0), run(jobs=0)] == [(value, 1), (value, 0)]
        del sys.modules["keeper"]


def test_one_plugin_beside_two_files(run):
    for value, folder in enumerate(["a", "b"]):
        write_plugin(path=f"{folder}/mine.py", one=READS["pathlib"])
        write(f"{folder}/n", str(value))
        assert run(plugins=[f"{folder}/mine.py"]) == (value, 1)


def test_declared_inputs(run, monkeypatch):
    body = "value = sum(map(int, os.popen('paste n d/e/n').read().split())) + int(os.environ['MORE'])"
    write_plugin("cache_inputs = ('n', pathlib.Path('d'), '$MORE')", one=body)
    write("n", "1")
    write("d/e/n", "10")
    monkeypatch.setenv("MORE", "100")
    assert [run(jobs=0), run(jobs=0)] == [(111, 1), (111, 0)]
    write("n", "2")
    assert run(jobs=0) == (112, 1)
    write("d/e/n", "20")
    assert run(jobs=0) == (122, 1)
    monkeypatch.setenv("MORE", "200")
    assert run(jobs=0) == (222, 1)


def test_a_declared_file_edited_during_the_run(run):
    body = "(file := pathlib.Path('n')).write_text(os.environ['NEXT']); value = int(file.read_text())"
    write_plugin("cache_inputs = 'n'", one=body)
    for value in (2, 1):
        write("n", "1")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("NEXT", str(value))
            assert run(jobs=0) == (value, 1)


def test_a_misspelt_input_is_named_and_nothing_is_cached(run, capsys):
    write_plugin("cache_inputs = ('wieghts.pt',)", one="value = 0")
    assert [run(jobs=0), run(jobs=0)] == [(0, 1), (0, 1)]
    assert "wieghts.pt" in capsys.readouterr().err


@pytest.mark.parametrize("cache", [True, False])
def test_old_code_in_memory_is_not_scored(cache, run):
    write_plugin(one="from helper import VALUE as value")
    write("helper.py", "VALUE = 1")
    assert run(jobs=0, cache=cache) == (1, 1)
    write("helper.py", "VALUE = 22")
    with pytest.raises(benchkit.BadInput, match="helper"):
        run(jobs=0, cache=cache)
    importlib.reload(sys.modules["helper"])
    assert run(jobs=0, cache=cache) == (22, 1)


@pytest.mark.parametrize("jobs", [0, 1])
def test_only_the_part_of_benchkit_that_fits_counts(jobs, shell):
    shutil.copytree(Path(benchkit.__file__).parent, "copy/benchkit")
    path = os.pathsep.join(filter(None, [str(shell.folder / "copy"), os.environ.get("PYTHONPATH")]))
    runs = []
    for parts in ([], ["reports", "stats", "tracking", "cli"], ["fitting"]):
        for part in parts:
            with open(f"copy/benchkit/{part}/__init__.py", "a") as file:
                file.write("REWORDED = True\n")
        options = f"--methods mean --splits 1 --targets 1 --shots 2 --jobs {jobs}"
        runs.append(shell.compare(options, env={"PYTHONPATH": path})["trials"]["run"])
    assert runs == [1, 0, 1]
