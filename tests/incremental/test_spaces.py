"""The grids that --tune searches, for the methods of every built-in package."""

from importlib import import_module

import pytest

PACKAGES = ["incremental", "cascade", "continual", "episodes", "domains"]
METHODS = [cls() for name in PACKAGES for cls in import_module(f"benchkit_{name}.plugin").benchkit_methods()]


@pytest.mark.parametrize("method", [m for m in METHODS if hasattr(m, "space")], ids=lambda m: m.name)
def test_the_default_is_among_the_candidates(method):
    assert [name for name, values in method.space.items() if getattr(method, name) not in values] == []
