"""From N to N+1 classes: MULTIpLE and its rivals, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchkit_incremental.lssvm import LSSVM
    from benchkit_incremental.mktl import MKTL
    from benchkit_incremental.moments import Moments
    from benchkit_incremental.multikt import MultiKT
    from benchkit_incremental.multiple import Multiple
    from benchkit_incremental.ncm import NCM, ClassMeans
    from benchkit_incremental.pmt import PMTSVM
    from benchkit_incremental.ranpac import RandomFeatures, RanPAC
    from benchkit_incremental.ridge import LDA, BalancedRidge
    from benchkit_incremental.source import SourcePlusOne
    from benchkit_incremental.svm import HingeSVM, SourcePlusOneHinge
    from benchkit_incremental.tradaboost import SourceRows, TrAdaBoost

__all__ = [
    "LDA",
    "LSSVM",
    "MKTL",
    "NCM",
    "PMTSVM",
    "BalancedRidge",
    "ClassMeans",
    "HingeSVM",
    "Moments",
    "MultiKT",
    "Multiple",
    "RanPAC",
    "RandomFeatures",
    "SourcePlusOne",
    "SourcePlusOneHinge",
    "SourceRows",
    "TrAdaBoost",
]

_MODULES = {
    "LSSVM": "lssvm",
    "MKTL": "mktl",
    "Moments": "moments",
    "MultiKT": "multikt",
    "Multiple": "multiple",
    "NCM": "ncm",
    "ClassMeans": "ncm",
    "PMTSVM": "pmt",
    "RandomFeatures": "ranpac",
    "RanPAC": "ranpac",
    "LDA": "ridge",
    "BalancedRidge": "ridge",
    "SourcePlusOne": "source",
    "HingeSVM": "svm",
    "SourcePlusOneHinge": "svm",
    "SourceRows": "tradaboost",
    "TrAdaBoost": "tradaboost",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that listing the plugins does not import scikit-learn.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
