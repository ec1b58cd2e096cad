"""Finds images that are one picture saved again: in another format, at another quality or at another size."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchkit_datasets.backbones.store import Stored
from benchkit_datasets.backbones.survey import join_pairs

DECODED_SIDE = 128  # a JPEG that is decoded smaller shifts by a part of a thumbnail's pixel
_SIDE, _COARSE_SIDE = 32, 3
_COARSE = 3 * _COARSE_SIDE**2
# Copies differ by at most this in any coarse colour and in any grey pixel, in levels of 255.
_COLOUR_LEVELS, _PIXEL_LEVELS = 3, 16
# Their grey pixels' differences spread by a tenth of their contrast. In a faint image that is less than
# compression adds, so there they may reach this many levels, up to a third of the contrast.
_NOISE_LEVELS = 1.5
# More than this many are not one picture saved again, but look alike, as from a fixed camera.
MOST_VERSIONS = 12
_PAIRS_AT_ONCE = 8192


def make_signature(image: Image.Image, note: str) -> Stored:
    """Return a coarse colour thumbnail and a finer grey one as `content`, and a digest of the pixels."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4)
    coarse = small.resize((_COARSE_SIDE, _COARSE_SIDE), Image.Resampling.BILINEAR)
    pixels = hashlib.sha256(image.tobytes())
    pixels.update(repr(image.size).encode())
    return Stored(coarse.tobytes() + small.convert("L").tobytes(), pixels.digest()[:16], note)


def find_copies(signatures: Sequence[Stored]) -> tuple[NDArray[np.integer], int]:
    """Return a number that copies share, and how many images look alike in groups too large for copies."""
    distinct = {signature.seen: signature.content for signature in signatures}
    thumbnails = np.frombuffer(b"".join(distinct.values()), np.uint8).reshape(len(distinct), -1)
    groups = join_pairs(len(distinct), _find_pairs(thumbnails))
    is_crowded = np.bincount(groups)[groups] > MOST_VERSIONS
    groups = np.where(is_crowded, np.arange(len(groups)), groups)
    places = {seen: place for place, seen in enumerate(distinct)}
    codes = [places[signature.seen] for signature in signatures]
    return groups[codes], int(is_crowded[codes].sum())


def _find_pairs(thumbnails: NDArray[np.uint8]) -> NDArray[np.integer]:
    """Compare each image with its nearest few in coarse colour, which a tree finds in n log n time."""
    from scipy.spatial import KDTree

    coarse, grey = thumbnails[:, :_COARSE], thumbnails[:, _COARSE:]
    tree, pairs = KDTree(coarse), []
    for start in range(0, len(coarse), step := _PAIRS_AT_ONCE // MOST_VERSIONS):
        distances, nearest = tree.query(
            coarse[start : start + step],
            MOST_VERSIONS + 1,
            p=np.inf,
            distance_upper_bound=_COLOUR_LEVELS + 0.5,
        )
        rows, ranks = np.nonzero(np.isfinite(distances))
        near = np.column_stack([rows + start, nearest[rows, ranks]])
        near = near[near[:, 0] != near[:, 1]]
        first, second = (grey[side].astype(np.float32) for side in near.T)
        difference, contrast = first - second, np.minimum(first.std(axis=1), second.std(axis=1))
        is_close = np.abs(difference).max(axis=1) <= _PIXEL_LEVELS
        allowed = np.clip(_NOISE_LEVELS, contrast / 10, contrast / 3)
        pairs.append(near[is_close & (difference.std(axis=1) < allowed)])
    return np.concatenate(pairs)
