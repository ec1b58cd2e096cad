"""Writing a plugin package from templates, for `benchkit new-plugin`."""

import importlib.util
import keyword
import re
from pathlib import Path
from string import Template

from benchkit._utils.files import require_writable, write_atomically
from benchkit._utils.notices import join_words
from benchkit.protocols import BadInput
from benchkit.registry.discovery import DISTRIBUTION, Registry

_TEMPLATES = Path(__file__).with_name("template")  # its folder methods/ has a file for some scenarios


def write_package(name: str, folder: Path, scenario: str | None = None) -> str:
    """Write the package, and return the command that compares its method.

    Without a `scenario`, the method is for the first installed scenario that has a template.
    """
    registry = Registry()
    available = [
        plugin.value.name
        for plugin in registry.scenarios.entries()
        if plugin.built_in and (_TEMPLATES / f"methods/{plugin.value.name}.txt").exists()
    ]
    if scenario and scenario not in available:
        raise BadInput(
            f"There is no template for the scenario '{scenario}'. Take {join_words(available, 'or')}, "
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
    if taken or registry.methods.get(name):
        raise BadInput(f"The name '{name}' is taken by a method or a package. Choose another.")
    cls = "".join(map(str.capitalize, words))
    names = {"name": name, "module": module, "distribution": distribution, "harness": DISTRIBUTION}
    names["cls"] = f"{cls}Method" if keyword.iskeyword(cls) else cls
    names["command"] = f"benchkit compare --methods {name},all"
    if scenario:
        names["command"] += f" --scenario {scenario}"
    require_writable(folder)
    for template, path in {
        "pyproject": "pyproject.toml",
        "readme": "README.md",
        f"methods/{scenario or available[0]}": f"src/{module}/__init__.py",
        "test": f"tests/test_{'_'.join(words)}.py",
    }.items():
        text = (_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8")
        write_atomically(folder / path, Template(text).substitute(names))
    return names["command"]
