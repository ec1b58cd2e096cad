"""`benchkit check`, for a plugin's own tests."""

from collections.abc import Iterable
from pathlib import Path

from benchkit.testing.checks import run_checks

__all__ = ["check_method"]


def check_method(method: object, plugin: str | Path | Iterable[str | Path] = ()) -> None:
    """Try a method on small made-up problems, in each of its scenarios.

    Parameters
    ----------
    method : str, class or object
        A name, a plugin class or instance, or a scikit-learn classifier.
    plugin : path or iterable of paths, optional
        Plugin files to load first.

    Raises
    ------
    AssertionError
        Listing every failed check and how to fix it.
    """
    __tracebackhide__ = True
    files = [plugin] if isinstance(plugin, str | Path) else plugin
    errors = [
        f"{title}, {finding.check}: {finding.error}"
        for title, findings in run_checks(method, files)
        for finding in findings
        if finding.error
    ]
    if errors:
        raise AssertionError("\n".join(errors))
