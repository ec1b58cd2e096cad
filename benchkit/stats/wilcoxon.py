"""The exact Wilcoxon signed-rank test, its test of equivalence, and corrections for multiple comparisons."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# 0.7 - 0.6 and 0.4 - 0.3 are a tie, though their floats differ.
_RELATIVE_TOLERANCE = 1e-12
_MOST_ENUMERATED = 16  # units
_LEAST_FLIPS, _MOST_FLIPS = 20_000, 200_000
_STATISTICS_AT_ONCE = 2**21


class SignedRanks(NamedTuple):
    """The result of a signed-rank test of a against b."""

    p: float
    above: int  # pairs in which a is the greater
    ties: int
    below: int
    lean: int  # the sign of the signed ranks' sum
    signed: NDArray  # each pair's doubled rank, with the sign of its difference; 0 for a tie


def get_tolerance(*values: NDArray) -> float:
    """Return the largest difference among such values that is only a rounding error."""
    return _RELATIVE_TOLERANCE * max(float(np.abs(part).max(initial=0)) for part in values)


def double_ranks(values: NDArray, within: float) -> NDArray[np.int64]:
    """Return twice the mid-ranks, which makes them whole. Values this close to a neighbour are tied."""
    order = np.argsort(values)
    group = np.cumsum(np.diff(values[order], prepend=values[order][:1]) > within)
    sizes = np.bincount(group)
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[order] = (2 * np.cumsum(sizes) - sizes + 1)[group]
    return ranks


def signed_rank_test(a: NDArray, b: NDArray) -> SignedRanks:
    """Test two-sidedly, without the zeros: p is the share of sign flips that are at least as lopsided."""
    within = get_tolerance(a, b)
    differs, signed = np.abs(a - b) > within, np.zeros(len(a))
    differences = (a - b)[differs]
    if not len(differences):
        return SignedRanks(1.0, 0, len(a), 0, 0, signed)
    ranks = double_ranks(np.abs(differences), within)
    signed[differs] = ranks * np.sign(differences)
    positive, negative = int(ranks[differences > 0].sum()), int(ranks[differences < 0].sum())
    chance = np.zeros(min(positive, negative) + 1)  # of each rank sum, up to the one seen
    chance[0] = 1
    for rank in ranks.tolist():
        chance[rank:] += chance[:-rank].copy()
        chance /= 2
    above = int(np.count_nonzero(differences > 0))
    p = min(1.0, max(2 * float(chance.sum()), math.ulp(0)))
    return SignedRanks(
        p,
        above,
        len(a) - len(differences),
        len(differences) - above,
        int(np.sign(positive - negative)),
        signed,
    )


def correct_holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Return Holm's adjusted p-values. None stands for an untested pair, which is not in the family."""
    corrected, floor = list(p_values), 0.0
    tested = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    for place, (p, index) in enumerate(tested):
        corrected[index] = floor = min(1.0, max(floor, (len(tested) - place) * p))
    return corrected


def count_units_needed(pairs: int, alpha: float) -> int:
    """Return the fewest splits or data sets with which one of this many pairs can be significant."""
    units = 1
    while pairs * 2.0 ** (1 - units) >= alpha:
        units += 1
    return units


def compute_equivalence_p(differences: NDArray, margin: float) -> float:
    """Return the larger p of two one-sided signed-rank tests (TOST): above -margin, and below +margin."""
    if abs(differences.mean()) >= margin:  # ranks would overlook a few large differences
        return 1.0
    edge = np.full(len(differences), margin)
    sides = signed_rank_test(differences, -edge), signed_rank_test(edge, differences)
    return max(side.p / 2 if side.lean > 0 else 1.0 for side in sides)


@functools.lru_cache(maxsize=4)
def _list_flips(units: int, count: int) -> NDArray:
    """Return signs of shape (flips, units). The first flips nothing, which keeps a sampled p valid."""
    if units <= _MOST_ENUMERATED:
        # The tests are two-sided, so one unit can keep its sign.
        flipped = (np.arange(2 ** (units - 1))[:, None] >> np.arange(units)) & 1
    else:
        flipped = np.random.default_rng(0).integers(2, size=(count, units), dtype=np.int8)
        flipped[0] = 0
    return (1 - 2 * flipped).astype(np.int8)


def correct_by_sign_flips(signed_ranks: NDArray, raw: NDArray, level: float) -> NDArray:
    """Return the p-values adjusted by Westfall and Young's step-down max-T over sign flips of whole units.

    `signed_ranks` has the shape (tests, units), with 0 for a tie or a missing unit.
    """
    signed_ranks = signed_ranks[:, signed_ranks.any(axis=0)]
    if len(raw) < 2 or not signed_ranks.size:
        return raw
    lengths = np.linalg.norm(signed_ranks, axis=1, keepdims=True)
    weights = signed_ranks / np.where(lengths > 0, lengths, 1)
    seen = np.abs(weights.sum(axis=1))
    order = np.argsort(seen, kind="stable")  # the weakest first, so that a running maximum steps down
    flips = _list_flips(weights.shape[1], int(np.clip(200 / level, _LEAST_FLIPS, _MOST_FLIPS)))
    reached, step = np.zeros(len(raw)), max(1, _STATISTICS_AT_ONCE // max(weights.shape))
    for start in range(0, len(flips), step):
        largest = np.maximum.accumulate(np.abs(weights[order] @ flips[start : start + step].T), axis=0)
        reached += np.count_nonzero(largest >= seen[order, None] - 1e-9, axis=1)  # rounding errors tie
    adjusted = np.empty(len(raw))
    adjusted[order] = np.maximum.accumulate(np.maximum(reached / len(flips), raw[order])[::-1])[::-1]
    return adjusted
