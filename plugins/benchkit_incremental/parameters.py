"""The hyperparameters, each declared once. Both an estimator and its method inherit them.

They stand apart from the estimators so that listing and planning the methods imports no scikit-learn.
`eq` and `repr` are off so that an estimator keeps scikit-learn's. A default of None is chosen from the data.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Gt, Le

from benchkit import Count, NonNegative, Positive, Share

Space = Mapping[str, Sequence[float | None]]  # the grid that --tune searches, with the default in it


def list_powers(lowest: int, highest: int) -> list[float]:
    """Return 10**lowest, ..., 10**highest."""
    return [float(f"1e{power}") for power in range(lowest, highest + 1)]


@dataclass(eq=False, repr=False)
class Loss:
    C: Positive | None = None


@dataclass(eq=False, repr=False)
class LeaveOneOut:
    C: Positive | Literal["loo"] | None = None


@dataclass(eq=False, repr=False)
class Kernel:
    kernel: Literal["linear", "rbf"] = "linear"


@dataclass(eq=False, repr=False)
class Balance:
    balanced: bool = True


@dataclass(eq=False, repr=False)
class Replay:
    per_class: Count = 5


@dataclass(eq=False, repr=False)
class Width:
    width: Count = 4000


@dataclass(eq=False, repr=False)
class MKTL(Loss):
    p: Annotated[float, Gt(1), Le(2)] | None = None


@dataclass(eq=False, repr=False)
class PMTSVM(Loss):
    gamma: NonNegative | None = None


@dataclass(eq=False, repr=False)
class TrAdaBoost:
    rounds: Count = 10
    votes: Literal["soft", "hard"] = "soft"
    decay: Literal["hedge", "printed"] = "hedge"


@dataclass(eq=False, repr=False)
class LDA:
    shrinkage: Share | None = None


@dataclass(eq=False, repr=False)
class Ridge(Balance, Loss):
    readout: Literal["centroid", "largest"] = "centroid"
