"""`benchkit new-plugin`."""

import importlib.util
import keyword
import re
from importlib import resources
from pathlib import Path
from string import Template

from benchkit._utils.files import require_writable, write_atomically
from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput
from benchkit.registry.registry import DISTRIBUTION, Registry

# The templates of a method, by the scenario that each is for, and the steps that it has.
_TEMPLATES = {"incremental": "`pretrain` and `fit`", "continual": "`fit` and `carry`"}


def write_package(name: str, folder: Path, scenario: str | None = None) -> str:
    """Returns the command that compares the new method."""
    kind = scenario or next(iter(_TEMPLATES))
    if kind not in _TEMPLATES:
        raise BadInput(
            f"There is no template for the scenario '{kind}'. Take {join_words(_TEMPLATES, 'or')}, "
            "and change `scenarios` in the method."
        )
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise BadInput(
            f"'{name}' cannot name a package. Start with a letter, "
            "and use letters, digits and hyphens, as in my-method."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Choose another name, or another folder with --out.")
    words = re.split("[-_]", name.lower())
    module, distribution = "_".join(["benchkit", *words]), "-".join(["benchkit", *words])
    taken = name.lower() == "all" or distribution == DISTRIBUTION or importlib.util.find_spec(module)
    if taken or Registry().methods.get(name):
        raise BadInput(f"The name '{name}' is taken by a method or a package. Choose another.")
    cls = "".join(map(str.capitalize, words))
    names = {"name": name, "module": module, "distribution": distribution, "harness": DISTRIBUTION}
    names["cls"] = f"{cls}Method" if keyword.iskeyword(cls) else cls
    names["steps"] = _TEMPLATES[kind]
    names["command"] = f"benchkit compare --methods {name},all" + f" --scenario {kind}" * bool(scenario)
    require_writable(folder)
    for template, path in {
        "pyproject": "pyproject.toml",
        "readme": "README.md",
        kind: f"src/{module}/__init__.py",
        "test": f"tests/test_{'_'.join(words)}.py",
    }.items():
        text = resources.files(__package__).joinpath(f"template/{template}.txt").read_text(encoding="utf-8")
        write_atomically(folder / path, Template(text).substitute(names))
    return names["command"]
