"""The crossed test, whose variance covers both the random splits and the rows that they share.

Splits of one data set test the same rows again, so their mean keeps the luck of those rows however many
there are. The rows are dealt into blocks once for all splits, and a delete-a-block jackknife measures the
covariance that this leaves between two splits. docs/statistics.md has the formulas and their error rates.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

_DRAWS, _MOST_DRAWS, _DRAWS_AT_ONCE = 20_000, 200_000, 4_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A mean with its sampling distribution, which is Student's."""

    mean: float
    split_variance: float  # more splits remove this
    data_variance: float  # only more data removes this
    df: float
    influence: NDArray  # of each split and block; the cosine of two such vectors is the tests' correlation
    best_df: float  # with endless splits

    @property
    def standard_error(self) -> float:
        """The standard error of the mean."""
        return float(np.sqrt(self.split_variance + self.data_variance))

    @property
    def p(self) -> float:
        """The two-sided p-value of a mean of 0."""
        return max(float(2 * stdtr(self.df, -abs(self.mean) / self.standard_error)), 1e-300)

    @property
    def has_enough_splits(self) -> bool:
        """Whether endless splits would take at most 11% off the standard error."""
        return self.split_variance <= self.data_variance / 4

    def compute_equivalence_p(self, margin: float) -> float:
        """Return the larger p-value of the two one-sided tests that put the mean within the margin."""
        return float(stdtr(self.df, (abs(self.mean) - margin) / self.standard_error))

    def compute_interval(self, alpha: float) -> tuple[float, float]:
        """Return the confidence interval at level 1 - alpha."""
        half = float(stdtrit(self.df, 1 - alpha / 2)) * self.standard_error
        return self.mean - half, self.mean + half

    def compute_best_half_width(self, alpha: float) -> float:
        """Return about the half-width that the interval would have with endless splits."""
        return float(stdtrit(self.best_df, 1 - alpha / 2) * np.sqrt(self.data_variance))


def estimate_crossed(values: NDArray, drops: NDArray, kappa: float, resolution: float = 0.0) -> Estimate:
    """Estimate the mean of a score, or of a difference of scores, on new rows.

    Parameters
    ----------
    values : ndarray of shape (splits,)
        One value stands for a single, deterministic fit.
    drops : ndarray of shape (splits, blocks)
        Each value minus what it is without the test rows of one block.
    kappa : float
        The factor that covers what a row does when it is learnt from, which the drops cannot see.
    resolution : float, default=0
        What one test row is worth. Methods that seldom disagree would otherwise seem known exactly.
    """
    splits, blocks = drops.shape
    pseudo = _centre_jackknife(drops)
    by_block = pseudo.mean(axis=0)
    total = float(by_block @ by_block)
    if splits == 1:
        return Estimate(
            float(values[0]),
            0.0,
            kappa * total + (2 * resolution) ** 2,
            blocks - 1,
            _join(0, np.sqrt(kappa) * by_block),
            blocks - 1,
        )
    # The products of two different splits' drops estimate their covariance without either's own noise.
    covariance = max(total - float(np.sum(pseudo**2)) / splits**2, 0) * splits / (splits - 1)
    by_split = _scale_deviations(values)
    split_variance = float(by_split @ by_split)
    # Satterthwaite's degrees of freedom.
    spread = split_variance**2 / (splits - 1) + ((kappa * total) ** 2 / (blocks - 1) if covariance else 0)
    df = (split_variance + kappa * covariance) ** 2 / spread if spread else 0
    return Estimate(
        float(values.mean()),
        split_variance,
        kappa * covariance + (2 * resolution) ** 2,
        min(max(df, min(splits, blocks) - 1), blocks - 1),
        _join(by_split, np.sqrt(kappa) * by_block),
        blocks - 1,
    )


def estimate_over_classes(values: NDArray, drops: NDArray, df: float) -> Estimate:
    """Estimate a mean over episodes on other classes, by a jackknife that leaves out a class's episodes.

    The mean of `drops` over the splits is the jackknife's. It holds the sampler's noise already, and the
    spread of the drops over the splits tells how much of the variance that is.
    """
    pseudo = _centre_jackknife(drops)
    by_class = pseudo.mean(axis=0)
    total = float(by_class @ by_class)
    noise = min(float(pseudo.var(axis=0, ddof=1).sum()) / len(drops), total) if len(drops) > 1 else total
    return Estimate(
        float(values.mean()), noise, total - noise, df, _join(0 * values, by_class), len(by_class) - 1
    )


def estimate_resampled(
    values: NDArray, test_share: float, units: float = np.inf, resolution: float = 0.0
) -> Estimate:
    """Estimate a mean from the splits' scores alone, by Nadeau and Bengio's correction, doubled.

    `units` is the number of distinct rows or subjects that were tested, where it is known.
    """
    by_split = _scale_deviations(values)
    split_variance = float(by_split @ by_split)
    overlap = 2 * len(values) * split_variance * test_share / (1 - test_share)
    df = min(len(values), units) - 1
    return Estimate(
        float(values.mean()), split_variance, overlap + (2 * resolution) ** 2, df, by_split, units - 1
    )


def _centre_jackknife(drops: NDArray) -> NDArray:
    return (drops - drops.mean(axis=1, keepdims=True)) * np.sqrt(1 - 1 / drops.shape[1])


def _scale_deviations(values: NDArray) -> NDArray:
    """Return the deviations from the mean, scaled so that their squares add up to its variance."""
    if np.ptp(values) <= 1e-12 * np.abs(values).max():  # only rounding errors
        return np.zeros(len(values))
    return (values - values.mean()) / np.sqrt(len(values) * (len(values) - 1))


def _join(by_split: NDArray | float, by_block: NDArray) -> NDArray:
    return np.concatenate([np.atleast_1d(by_split), by_block])


def correct_max_t(raw: NDArray, groups: Sequence[tuple[Sequence[int], NDArray]], level: float) -> NDArray:
    """Return the p-values adjusted by step-down max-T, with the statistics taken as jointly normal.

    Parameters
    ----------
    raw : ndarray
    groups : sequence of (positions, ndarray of shape (tests, sources))
        The tests of one data set, and the influence on each of that set's splits and blocks. Different
        groups are independent.
    level : float
        The smaller it is, the more draws are made.
    """
    if len(raw) < 2:
        return raw
    order = np.argsort(-raw, kind="stable")  # the weakest first, so that a running maximum steps down
    thresholds = -ndtri(raw[order] / 2)[:, None]
    batches = int(np.clip(200 / level, _DRAWS, _MOST_DRAWS)) // _DRAWS_AT_ONCE
    lengths = [np.linalg.norm(influence, axis=1, keepdims=True) for _, influence in groups]
    reached, statistics = np.ones(len(raw)), np.empty((len(raw), _DRAWS_AT_ONCE), np.float32)
    for batch in range(batches):
        for number, ((places, influence), length) in enumerate(zip(groups, lengths, strict=True)):
            directions = (influence / np.where(length > 0, length, 1)).astype(np.float32)
            statistics[list(places)] = directions @ _draw_normals(number, batch, influence.shape[1])
        reached += np.count_nonzero(np.maximum.accumulate(np.abs(statistics[order])) >= thresholds, axis=1)
    holm = np.minimum(raw[order] * np.arange(1, len(raw) + 1), 1)
    bounded = np.clip(reached / (batches * _DRAWS_AT_ONCE + 1), raw[order], holm)
    adjusted = np.empty(len(raw))
    adjusted[order] = np.maximum.accumulate(bounded[::-1])[::-1]
    return adjusted


@functools.lru_cache(maxsize=16)
def _draw_normals(group: int, batch: int, sources: int) -> NDArray:
    return np.random.default_rng([group, batch]).standard_normal((sources, _DRAWS_AT_ONCE), np.float32)
