"""The hyperparameters, each declared once. Both an estimator and its method inherit them.

See `benchkit_incremental.parameters` for why they stand apart.
"""

from dataclasses import dataclass

from benchkit import BadInput, Count, NonNegative, Positive, Share
from benchkit._utils.numeric import Array


@dataclass(eq=False, repr=False)
class Logistic:
    C: Positive = 1.0


@dataclass(eq=False, repr=False)
class Calibration:
    neighbours: Count = 2
    alpha: NonNegative = 0.21
    draws: Count = 750
    C: Positive = Logistic.C


@dataclass(eq=False, repr=False)
class PTMAP:
    sharpness: Positive = 10.0
    rate: Share = 0.2
    steps: Count = 20


def require_non_negative(X: Array) -> None:
    """Refuse rows that have no square root."""
    if (least := X.min()) < 0:
        # scikit-learn's checks look for the first four words.
        raise BadInput(
            f"Negative values in data, such as {least:.3g}, have no square root, and this method takes "
            "roots. Use features that are never negative, such as those after a ReLU, or drop the method."
        )
