"""The metrics of continual learning, for trials that carry a memory from stage to stage."""

import numpy as np
from numpy.typing import NDArray

from benchkit import Outcome


def _read_stages(outcome: Outcome) -> tuple[NDArray, NDArray]:
    if outcome.hits is None or outcome.introduced is None:
        raise ValueError("the scenario's trials have no stages")
    return outcome.hits, outcome.introduced


def _list_histories(outcome: Outcome) -> list[NDArray]:
    """Return, for each stage but the last, the accuracy on its test rows from then on."""
    hits, introduced = _read_stages(outcome)
    earlier = [stage for stage in np.unique(introduced) if stage < len(hits) - 1]
    return [hits[stage:, introduced == stage].mean(axis=1) for stage in earlier]


def _average(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan


class _Staged:
    percent = True
    scenarios = ("continual",)


class AverageAccuracy(_Staged):
    """Mean over the stages, the base stage included, of the accuracy on all classes so far."""

    name = "average_accuracy"
    role = "accuracy"

    def score(self, outcome: Outcome) -> float:
        hits, introduced = _read_stages(outcome)
        stages = range(introduced.min(), len(hits))
        return _average([hits[stage, introduced <= stage].mean() for stage in stages])


class LastAccuracy(_Staged):
    """Accuracy on all classes, after the last stage."""

    name = "last_accuracy"
    role = "accuracy"

    def score(self, outcome: Outcome) -> float:
        return float(np.mean(outcome.y == outcome.predicted))


class Forgetting(_Staged):
    """How far an earlier stage's classes end below their best accuracy, on average."""

    name = "forgetting"
    higher_is_better = False

    def score(self, outcome: Outcome) -> float:
        return _average([history.max() - history[-1] for history in _list_histories(outcome)])


class BackwardTransfer(_Staged):
    """How far an earlier stage's classes end above their first accuracy, on average."""

    name = "backward_transfer"

    def score(self, outcome: Outcome) -> float:
        return _average([history[-1] - history[0] for history in _list_histories(outcome)])


class HarmonicAccuracy(_Staged):
    """Harmonic mean of the mean recall of the base classes and of the later ones, after the last stage."""

    name = "harmonic_accuracy"

    def score(self, outcome: Outcome) -> float:
        hits, introduced = _read_stages(outcome)
        # A class that returns in later stages counts on each side with its rows there.
        cells = 2 * np.unique(outcome.y, return_inverse=True)[1] + (introduced > 0)
        _, first, codes = np.unique(cells, return_index=True, return_inverse=True)
        recalls, is_base = np.bincount(codes, hits[-1]) / np.bincount(codes), introduced[first] == 0
        base, later = _average(recalls[is_base].tolist()), _average(recalls[~is_base].tolist())
        return 2 * base * later / (base + later) if base + later else 0.0
