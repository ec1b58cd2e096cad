"""From N to N+1 classes: MULTIpLE and its rivals, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchkit_incremental.lssvm import LSSVM
    from benchkit_incremental.multikt import MultiKT
    from benchkit_incremental.multiple import Multiple
    from benchkit_incremental.source import SourcePlusOne

__all__ = ["LSSVM", "MultiKT", "Multiple", "SourcePlusOne"]

_MODULES = {"LSSVM": "lssvm", "MultiKT": "multikt", "Multiple": "multiple", "SourcePlusOne": "source"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that listing the plugins does not import scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
