"""Choosing among a method's candidates: the default stays unless the inner folds clearly favour another."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from benchkit.fitting.problems import Prediction
from benchkit.planning.design import DatasetPlan, Measure
from benchkit.planning.folds import Fold
from benchkit.protocols import Outcome
from benchkit.registry.info import MetricInfo
from benchkit.running.scoring import Scorer, list_outcomes

_BLOCKS = 40
_LEVEL = 0.1  # the most chance of leaving a default that no candidate beats
_MARGIN = 0.01  # of a metric in per cent: a smaller gain on another problem may well be a loss on this one


class FoldScore(NamedTuple):
    """A candidate's result on one fold. Higher is better."""

    value: float
    drops: NDArray  # the value minus what it is without each block of rows or episodes
    blocks: NDArray  # the numbers of the blocks that were tested
    margin: float  # the gain that counts for nothing
    is_fallback: bool = False  # accuracy, since the verdict's metric has no value on this fold


class _Accuracy:
    name: ClassVar[str] = "hits"
    higher_is_better: ClassVar[bool] = True
    percent = True

    def score(self, outcome: Outcome) -> float:
        return float(np.mean(outcome.y == outcome.predicted))


def score_fold(dataset: DatasetPlan, fold: Fold, prediction: Prediction) -> FoldScore:
    """Score a prediction by the verdict's metric, or by accuracy if that has no value."""
    copies = dataset.data.columns.get("copy")
    blocks = (np.arange(fold.test.rows.max() + 1) if copies is None else copies) % _BLOCKS
    score = _measure(dataset.metrics[dataset.tested[0]], blocks, fold, prediction)
    if math.isfinite(score.value):
        return score
    accuracy = Measure(_Accuracy(), MetricInfo.of(_Accuracy()))
    return _measure(accuracy, blocks, fold, prediction)._replace(is_fallback=True)


def _measure(measure: Measure, blocks: NDArray, fold: Fold, prediction: Prediction) -> FoldScore:
    value, keys, drops = math.nan, np.zeros(0, int), np.zeros(0)
    if not fold.steps.are_independent:
        (value,), found = Scorer({"": measure}, blocks).score(fold, prediction)
        for series in found:
            if (series.by, series.metric) == ("block", ""):
                keys, drops = np.array(series.keys, int), np.nan_to_num(series.values)
    elif prediction.scores is not None or not measure.info.needs_scores:
        with contextlib.suppress(Exception):  # on a fold, a metric may well have no value
            scores = np.array([float(measure.metric.score(part)) for part in list_outcomes(fold, prediction)])
            if (scores := scores[np.isfinite(scores)]).size:
                value, keys = (
                    float(scores.mean()),
                    (fold.number * len(scores) + np.arange(len(scores))) % _BLOCKS,
                )
                drops = (scores - value) / max(len(scores) - 1, 1)
    sign = 1 if measure.info.higher_is_better else -1
    margin = _MARGIN if fold.is_stand_in and measure.info.percent else 0.0
    return FoldScore(sign * value, sign * np.bincount(keys, drops, _BLOCKS), keys, margin)


def select_best(candidates: Sequence[Mapping[str, FoldScore]], default: int | None) -> list[int]:
    """Return the places of the candidates that tie for the best mean, from their scores by fold.

    If the place of a default is given, only those that clearly beat it compete, and without any it stays.
    """
    by_metric = [{fold: s for fold, s in scores.items() if not s.is_fallback} for scores in candidates]
    candidates = by_metric if any(by_metric) else candidates
    places = [place for place, scores in enumerate(candidates) if scores]
    if default is not None and default in places:
        # A one-sided test for each rival, with Bonferroni's correction.
        bar = -ndtri(_LEVEL / max(len(places) - 1, 1))
        places = [p for p in places if _compute_t(candidates[p], candidates[default]) > bar] or [default]
    means = {p: math.fsum(s.value for s in candidates[p].values()) / len(candidates[p]) for p in places}
    best = max(means.values())
    return [place for place, mean in means.items() if mean >= best - 1e-12]


def _compute_t(rival: Mapping[str, FoldScore], default: Mapping[str, FoldScore]) -> float:
    """Return the rival's paired gain over the default, less the margin, in standard errors; 0 without any."""
    pairs = [(rival[fold], default[fold]) for fold in sorted(rival.keys() & default.keys())]
    gains = np.array([a.value - b.value for a, b in pairs])
    if not pairs or (gain := gains.mean()) <= 1e-12:
        return 0.0
    drops = np.mean([a.drops - b.drops for a, b in pairs], axis=0)
    blocks = len(np.unique(np.concatenate([a.blocks for a, _ in pairs]))) or _BLOCKS
    # Taken about 0, as in McNemar's test, so that a few rows prove nothing even if all are won.
    by_rows = drops @ drops + gain**2 / blocks
    # Folds also differ in their training rows, subjects or classes, which the rows cannot show.
    by_folds = gains.var(ddof=1) / len(gains) if len(gains) > 1 else 0.0
    return float((gain - pairs[0][0].margin) / math.sqrt(max(by_rows, by_folds)))
