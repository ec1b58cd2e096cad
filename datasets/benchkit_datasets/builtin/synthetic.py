"""Zweig and Weinshall's synthetic tasks: the leaves of a tree whose nodes are the features."""

from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

import benchkit

# Each purpose has a random stream of its own, so that changing one parameter leaves the other draws alone.
_ROWS, _NOISE, _ROTATION, _KEPT = range(4)


@dataclass
class SyntheticTree:
    """Binary tasks at the leaves of a tree of features, drawn afresh for each split.

    A row is positive for a task when all the features on the path from the root to its leaf are +1.
    Features are numbered from the root down, and the noise features come last.
    """

    name: ClassVar[str] = "synthetic-tree"
    default_for: ClassVar[tuple[str, ...]] = ("multitask", "novel-task")
    citation: ClassVar[str] = """@inproceedings{zweig2013hierarchical,
  title = {Hierarchical Regularization Cascade for Joint Learning},
  author = {Zweig, Alon and Weinshall, Daphna},
  booktitle = {International Conference on Machine Learning},
  year = {2013}
}"""

    tasks: Annotated[int, Ge(1)] = 100
    rotate: Annotated[float, Ge(0), Le(1)] = 0.0  # the share of the features that a random rotation mixes
    noise_features: Annotated[int, Ge(0)] = 0
    trees: Annotated[int, Ge(1)] = 1  # above 1: loosely related groups, which share one feature and no more
    keep: Annotated[int, Ge(1)] | None = None  # use only this many tasks, tree by tree; all features stay

    def __post_init__(self) -> None:
        benchkit.check_ranges(self)
        for name, value in (("trees", self.trees), ("keep", self.keep)):
            if value is not None and value > self.tasks:
                raise benchkit.BadInput(f"{name} is {value}; give at most the number of tasks, {self.tasks}.")

    def paths(self) -> list[list[int]]:
        """Return for each leaf, from left to right, the features from the root down to it."""
        shared = [0] if self.trees > 1 else []
        waiting = deque((leaves, shared) for leaves in self._groups())
        paths: list[list[int]] = [[] for _ in range(self.tasks)]
        feature = len(shared)
        while waiting:
            leaves, above = waiting.popleft()
            path = [*above, feature]
            feature += 1
            if len(leaves) == 1:
                paths[leaves[0]] = path
            else:
                waiting.extend((half, path) for half in np.array_split(leaves, 2))
        return paths

    def draw(self, seed: int, rows: int) -> benchkit.Data:
        """Draw `rows` positive and `rows` negative rows for each task."""
        paths = self.paths()
        nodes = 1 + max(path[-1] for path in paths)
        leaves = self._choose_leaves(seed)
        X = np.empty((len(leaves), 2, rows, nodes + self.noise_features), dtype=np.float32)
        for task, leaf in enumerate(leaves):
            for side in (0, 1):
                rng = np.random.default_rng([seed, _ROWS, leaf, side])
                X[task, side, :, :nodes] = _draw_rows(rng, rows, nodes, paths[leaf], positive=side == 0)
                rng = np.random.default_rng([seed, _NOISE, leaf, side])
                X[task, side, :, nodes:] = np.where(rng.random((rows, self.noise_features)) < 0.5, -1, 1)
        flat = X.reshape(-1, X.shape[-1])
        _rotate(flat, self.rotate, np.random.default_rng([seed, _ROTATION]))
        y = np.tile(np.repeat([1, -1], rows), len(leaves))
        return benchkit.Data(flat, y, task=np.repeat(np.arange(len(leaves)), 2 * rows))

    def _groups(self) -> list[NDArray[Any]]:
        return np.array_split(np.arange(self.tasks), self.trees)

    def _choose_leaves(self, seed: int) -> NDArray[np.integer]:
        rng = np.random.default_rng([seed, _KEPT])
        return np.sort(np.concatenate([rng.permutation(group) for group in self._groups()])[: self.keep])


def _draw_rows(
    rng: np.random.Generator, rows: int, nodes: int, path: list[int], positive: bool
) -> NDArray[np.integer]:
    """Draw -1 and +1, (rows, nodes), row by row, so that more rows leave the first ones alone."""
    on = np.empty((0, nodes), dtype=bool)
    while len(on) < rows:
        drawn = rng.random((rows, nodes)) < 0.5
        if positive:
            drawn[:, path] = True
        on = np.concatenate([on, drawn[drawn[:, path].all(axis=1) == positive]])
    return np.where(on[:rows], 1, -1)


def _rotate(X: NDArray[np.floating], share: float, rng: np.random.Generator) -> None:
    """Mix a random `share` of the columns, in place, by a uniformly drawn orthogonal matrix."""
    count = round(share * X.shape[1])
    if count == 0:
        return
    columns = rng.permutation(X.shape[1])[:count]
    q, r = np.linalg.qr(rng.standard_normal((count, count)))
    # On this grid sums of +-1 multiples are exact, so a row does not depend on how BLAS splits the product.
    rotation = np.round(q * np.sign(np.diag(r)) * 2.0**26) / 2.0**26
    X[:, columns] = X[:, columns] @ rotation
