"""Which transfer-learning method is better here, and is the difference real?"""

from benchkit.hooks import hookimpl
from benchkit.protocols import (
    BadInput,
    Data,
    Dataset,
    Experiment,
    Method,
    Metric,
    Outcome,
    Published,
    Rows,
    Scenario,
    Selection,
    Split,
    Trial,
)
from benchkit.sharing import shared

__all__ = [
    "BadInput",
    "Data",
    "Dataset",
    "Experiment",
    "Method",
    "Metric",
    "Outcome",
    "Published",
    "Rows",
    "Scenario",
    "Selection",
    "Split",
    "Trial",
    "hookimpl",
    "shared",
]
