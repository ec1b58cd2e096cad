"""Numba renews a function's cache only when its own file changes, so what it calls must be in that file."""

import pkgutil
from importlib import import_module
from types import ModuleType

import pytest
from numba.extending import is_jitted

from benchkit._utils.numeric import compile_loop


def find_compiled(package):
    for found in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        yield from filter(is_jitted, vars(import_module(found.name)).values())


def find_callees(function):
    """The compiled functions that it names, directly or as attributes of a module."""
    names, scope = function.py_func.__code__.co_names, function.py_func.__globals__
    values = [scope.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType)]
    return filter(is_jitted, values + [vars(module).get(name) for module in modules for name in names])


@pytest.mark.parametrize("package", ["benchkit_incremental", "benchkit_cascade"])
def test_no_cached_function_calls_a_compiled_one_in_another_file(package):
    calls = [(caller, callee) for caller in find_compiled(package) for callee in find_callees(caller)]
    assert calls
    assert not [(caller, callee) for caller, callee in calls if caller.__module__ != callee.__module__]


def test_a_loop_compiles_where_numba_has_no_folder_for_its_cache():
    assert (
        compile_loop(eval("lambda x: x + 1"), {"contract"})(1) == 2
    )  # without a file, it has no such folder
