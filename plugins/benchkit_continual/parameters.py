"""The hyperparameters, each declared once. Both an estimator and its method inherit them.

See `benchkit_incremental.parameters` for why they stand apart.
"""

from dataclasses import dataclass

from benchkit import Count, Fraction, NonNegative, Positive, Share
from benchkit_incremental.parameters import Loss, Replay


@dataclass(eq=False, repr=False)
class TEEN:
    alpha: Fraction = 0.5
    sharpness: NonNegative = 16.0


@dataclass(eq=False, repr=False)
class StreamingLDA:
    shrinkage: Share = 1e-4


@dataclass(eq=False, repr=False)
class FeCAM:
    alpha: Positive = 1.0


@dataclass(eq=False, repr=False)
class ACIL:
    width: Count | None = 8192
    gamma: Positive = 0.1


@dataclass(eq=False, repr=False)
class Herding:
    budget: Count = 2000
    per_class: Count | None = None


@dataclass(eq=False, repr=False)
class ReplayLSSVM(Replay, Loss):
    """The parameters of `ChainedMultiple`, whose rows it keeps."""


@dataclass(eq=False, repr=False)
class FineTune:
    masked: bool = False
    steps: Count = 500
    rate: Positive = 1.0


@dataclass(eq=False, repr=False)
class Joint:
    C: Positive | None = None
    balanced: bool = True
