"""Views: the groups of features, such as descriptors, that several built-in data sets have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput
from benchkit_datasets.common.rows import make_slices

UNIT_VIEWS = "Each view of a row is scaled to length 1."


def check_views(wanted: Sequence[str], known: Sequence[str]) -> None:
    unknown = [view for view in wanted if view not in known]
    if unknown or not wanted:
        cause = f"There is no view {unknown[0]!r}" if unknown else "No view is chosen"
        raise BadInput(f"{cause}. Choose from {', '.join(known)}.")


class HasViews:
    """For a dataclass whose field `views` has all its views as the default."""

    views: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.views = (self.views,) if isinstance(self.views, str) else self.views
        check_views(self.views, type(self).views)


def join_views(blocks: Mapping[str, NDArray[Any]]) -> tuple[NDArray[Any], dict[str, slice]]:
    """Join (rows, width) blocks into one C-ordered float64 matrix, and say which columns each has."""
    views = make_slices({name: block.shape[1] for name, block in blocks.items()})
    X = np.empty((len(next(iter(blocks.values()))), sum(block.shape[1] for block in blocks.values())))
    np.concatenate(list(blocks.values()), axis=1, out=X)
    return X, views


def normalise_rows(block: NDArray[np.floating]) -> NDArray[np.floating]:
    """Scale each row to length 1. No row affects another, so there is no leakage from test rows."""
    block = np.asarray(block, dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]
    return block / np.where(lengths > 0, lengths, 1)
