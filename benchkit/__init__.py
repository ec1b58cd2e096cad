"""Which transfer-learning method is better here, and is the difference real?"""

import importlib
from typing import TYPE_CHECKING, Any

from benchkit.fitting.classifiers.paths import build_classifier
from benchkit.fitting.sharing import shared
from benchkit.protocols import (
    BadInput,
    Cost,
    Data,
    Dataset,
    Experiment,
    Method,
    Metric,
    NewRows,
    Outcome,
    Pool,
    Published,
    Reader,
    Rows,
    Scenario,
    Selection,
    Size,
    Split,
    Trial,
)
from benchkit.protocols.hooks import hookimpl
from benchkit.registry.ranges import check_ranges

if TYPE_CHECKING:
    from benchkit.api.comparing import compare
    from benchkit.api.reporting import load, report
    from benchkit.api.results import Results
    from benchkit.api.splitting import splits
    from benchkit.models.model import Model, load_model
    from benchkit.models.training import fit

# Imported on first use, so that plugins, workers and `benchkit --help` start quickly.
_LAZY = {
    "compare": "benchkit.api.comparing",
    "fit": "benchkit.models.training",
    "load_model": "benchkit.models.model",
    "Model": "benchkit.models.model",
    "load": "benchkit.api.reporting",
    "report": "benchkit.api.reporting",
    "splits": "benchkit.api.splitting",
    "Results": "benchkit.api.results",
}

__all__ = [
    "BadInput",
    "Cost",
    "Data",
    "Dataset",
    "Experiment",
    "Method",
    "Metric",
    "Model",
    "NewRows",
    "Outcome",
    "Pool",
    "Published",
    "Reader",
    "Results",
    "Rows",
    "Scenario",
    "Selection",
    "Size",
    "Split",
    "Trial",
    "build_classifier",
    "check_ranges",
    "compare",
    "fit",
    "hookimpl",
    "load",
    "load_model",
    "report",
    "shared",
    "splits",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'benchkit' has no attribute '{name}'")
    return getattr(importlib.import_module(_LAZY[name]), name)
