"""The hyperparameters, each declared once. The estimators and the methods inherit the groups that they take.

They stand apart from the estimators so that listing and planning the methods imports no scikit-learn.
`eq` and `repr` are off so that an estimator keeps scikit-learn's. A default of None is chosen from the data.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from annotated_types import Ge, MinLen

from benchkit import BadInput, Count, Fraction, NonNegative, Positive, Share


@dataclass(eq=False, repr=False, kw_only=True)
class Strength:
    phi: NonNegative | None = None


@dataclass(eq=False, repr=False)
class Levels(Strength):
    levels: Count = 5
    _: KW_ONLY
    lambdas: Annotated[Sequence[Fraction], MinLen(1)] | None = None
    phis: Annotated[Sequence[NonNegative], MinLen(1)] | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class BatchSolver:
    smoothing: Positive = 1.0
    tol: Positive = 0.01
    max_iter: Count = 100_000


@dataclass(eq=False, repr=False, kw_only=True)
class Training(BatchSolver):
    solver: Literal["batch", "online"] = "batch"
    threshold: Literal["training", "folds", "none"] = "training"
    folds: Annotated[int, Ge(2)] = 5
    gamma: Positive | None = None
    epochs: Count = 10


@dataclass(eq=False, repr=False, kw_only=True)
class Centring:
    centre: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Projection(BatchSolver):
    variance: Share = 0.999
    project: Literal["increments", "sums"] = "increments"


@dataclass(eq=False, repr=False, kw_only=True)
class OnlineTransfer:
    gamma: Positive | None = None
    epochs: Count = 100


def resolve_lambdas(given: Levels) -> list[float]:
    """Return each level's lambda, evenly from 0 to 1 unless listed. Refuse lists that disagree in length."""
    levels, lambdas, phi, phis = given.levels, given.lambdas, given.phi, given.phis
    if phi is not None and phis is not None:
        raise BadInput("give phi (halved from level to level) or phis (one for each level), not both")
    counts = {
        name: len(values) for name, values in (("lambdas", lambdas), ("phis", phis)) if values is not None
    }
    if levels != Levels.levels or not counts:
        counts["levels"] = levels
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count} by {name}" for name, count in counts.items())
        raise BadInput(f"the number of levels is {found}: give one lambda and one phi for each level")
    if lambdas is not None:
        return [float(mix) for mix in lambdas]
    count = max(counts.values())
    return [level / max(count - 1, 1) for level in range(count)]
