"""The built-in metrics."""

from benchkit import hookimpl
from benchkit.metrics import stages
from benchkit.metrics.classification import AUC, Accuracy, BalancedAccuracy, MacroF1, NewAccuracy, OldAccuracy
from benchkit.metrics.confidence import ECE, LogLoss, UnknownAUC
from benchkit.metrics.cost import FitSeconds, MemoryBytes


@hookimpl
def benchkit_metrics() -> list[type]:
    return [
        *(Accuracy, OldAccuracy, NewAccuracy, BalancedAccuracy, MacroF1, AUC),
        *(stages.AverageAccuracy, stages.LastAccuracy, stages.Forgetting),
        *(stages.BackwardTransfer, stages.HarmonicAccuracy),
        *(LogLoss, ECE, UnknownAUC),
        *(FitSeconds, MemoryBytes),
    ]
