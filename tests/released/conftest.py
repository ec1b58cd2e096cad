import pytest


def _assert_holds(found, stored, where="summary", free=()):
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{where} lost {key}"
            if key not in free:
                _assert_holds(found[key], value, f"{where}.{key}", free)
    elif isinstance(stored, list):
        assert len(found) == len(stored), f"{where} has {len(found)} items, and had {len(stored)}"
        for number, (item, value) in enumerate(zip(found, stored, strict=True)):
            _assert_holds(item, value, f"{where}[{number}]", free)
    else:
        expected = pytest.approx(stored, rel=1e-6, abs=1e-9) if isinstance(stored, float) else stored
        assert found == expected, f"{where} is {found!r}, and was {stored!r}"


@pytest.fixture(scope="session")
def assert_holds():
    """Assert that a value holds all of a stored one. Its dicts may have more keys, and `free` ones differ."""
    return _assert_holds
