"""`benchkit check`, for a plugin's own tests."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchkit.authoring.checks import checked

__all__ = ["check_method"]


def check_method(method: Any, plugin: str | Path | Iterable[str | Path] = ()) -> None:
    """Raise an AssertionError that lists every failed check and its cure.

    `method` is a name, a plugin class or instance, or a scikit-learn classifier.
    """
    __tracebackhide__ = True
    files = [plugin] if isinstance(plugin, str | Path) else plugin
    faults = [
        f"{title}, {finding.check}: {finding.fault}"
        for title, findings in checked(method, files)
        for finding in findings
        if finding.fault
    ]
    if faults:
        raise AssertionError("\n".join(faults))
