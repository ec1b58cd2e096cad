"""Zweig and Weinshall's hierarchical regularisation cascade, its baselines and its knowledge transfer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchkit_cascade.cascade import Cascade
    from benchkit_cascade.transfer import OnlineTransfer, ProjectionTransfer

__all__ = ["Cascade", "OnlineTransfer", "ProjectionTransfer"]


def __getattr__(name: str) -> Any:
    """Import the estimators on first use, so that listing the plugins loads no scikit-learn or Numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'cascade' if name == 'Cascade' else 'transfer'}"), name)
