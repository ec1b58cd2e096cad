"""All that a plugin author must read: the protocols, and the values that pass between them.

A plugin is a dataclass. Its fields are its parameters, so `logistic[C=10]` sets the field `C`. Annotations
are enforced, with `Literal` and the bounds of `annotated_types`, and a `ValueError` from `__post_init__`
reaches the user as one message. A list in brackets sweeps a parameter, unless the field is annotated as a
tuple or a list.

Any plugin class may also have `aliases` (other names for it) and `citation` (BibTeX entries, as one string).
The first line of its docstring is shown by `benchkit list`.
"""

from benchkit.protocols.backbones import Backbone
from benchkit.protocols.basics import BadInput, Label, Scaling, Shots
from benchkit.protocols.datasets import ClassNames, Data, Dataset, NewRows, Reader
from benchkit.protocols.experiments import Experiment, Published
from benchkit.protocols.methods import Cost, Method, Rows, Size
from benchkit.protocols.metrics import Metric, Outcome
from benchkit.protocols.scenarios import Pool, Scenario, Selection, Split, Step, Trial

__all__ = [
    "Backbone",
    "BadInput",
    "ClassNames",
    "Cost",
    "Data",
    "Dataset",
    "Experiment",
    "Label",
    "Method",
    "Metric",
    "NewRows",
    "Outcome",
    "Pool",
    "Published",
    "Reader",
    "Rows",
    "Scaling",
    "Scenario",
    "Selection",
    "Shots",
    "Size",
    "Split",
    "Step",
    "Trial",
]
