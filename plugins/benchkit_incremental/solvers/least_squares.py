"""The LS-SVM's linear system, in whichever form is smaller, and the cross-validation of its C.

The dual form is rows by rows, and the primal features by features. Either gives R, the symmetric matrix that
turns targets into the residuals of their fit. Left out, row i would have had the residual (R t)_i / R_ii.
In cross-validation, one eigendecomposition of a fold serves every C.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

import benchkit
from benchkit._utils.numeric import Array
from benchkit_incremental.solvers import tuning
from benchkit_incremental.solvers.blocks import FEW_CLASSES, cut_blocks, measure_variance, sum_classes, widen
from benchkit_incremental.solvers.kernels import Kernel, Linear, Scorer, centre

SMALLEST_RIDGE = 1e-13  # times the kernel's trace; anything less is lost in the kernel's own rounding


def prefers_primal(kernel: Kernel, rows: int, features: int) -> bool:
    # Centred rows span one dimension less than their number. With none to spare R is near 0, and the primal,
    # which finds it as a difference, would lose its digits.
    return isinstance(kernel, Linear) and features < rows - 1


def factorise(matrix: Array, ridge: float, lift: float = 0.0) -> tuple[Array, float]:
    """Overwrite the matrix with the Cholesky factor of `matrix + lift + ridge * I`.

    Returns the factor, and the ridge that was used.
    """
    ridge = max(ridge, SMALLEST_RIDGE * matrix.trace())
    matrix += lift
    matrix.flat[:: len(matrix) + 1] += ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed or not np.isfinite(factor.trace()):
        raise benchkit.BadInput("The kernel matrix overflows; scale the features down.")
    return factor, ridge


def solve_factorised(factor: Array, targets: Array) -> Array:
    return lapack.dpotrs(factor, targets, lower=True)[0]


def add_outer_products(gram: Array, rows: Array) -> Array:
    """Add rows to a Gram matrix, which stays a factor while that is quicker to solve with.

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features) or (rank, n_features)
        The matrix, or with fewer rows a factor F that stands for F'F. It is not changed.
    rows : ndarray of shape (n_rows, n_features)
        The rows whose outer products are added.

    Returns
    -------
    ndarray
        The sum. That of a factor is a factor while it has under half as many rows as columns.
    """
    if len(gram) < gram.shape[1]:
        factor = np.vstack([gram, rows])
        return factor if 2 * len(factor) < gram.shape[1] else factor.T @ factor
    total = rows.T @ rows
    total += gram
    return total


def solve_with_ridge(gram: Array, ridge: float, targets: Array) -> Array:
    """Solve (gram + ridge * I) weights = targets.

    Parameters
    ----------
    gram : ndarray of shape (n_features, n_features) or (rank, n_features)
        A positive semi-definite matrix, or a factor as in `add_outer_products`.
    ridge : float
        The penalty, above 0.
    targets : ndarray of shape (n_features, n_columns)
        The right-hand sides.

    Returns
    -------
    ndarray of shape (n_features, n_columns)
        The weights.
    """
    if len(gram) == gram.shape[1]:
        return solve_factorised(factorise(gram.copy(), ridge)[0], targets)
    cholesky, ridge = factorise(gram @ gram.T, ridge)
    return (targets - gram.T @ solve_factorised(cholesky, gram @ targets)) / ridge  # Woodbury's identity


def _factorise_gram(gram: Array, ridge: float) -> tuple[Array, float]:
    # The dual weights sum to zero, so a constant changes nothing. It lifts a centred kernel's null space.
    return factorise(gram.copy(), ridge, lift=gram.trace() / gram.size)


@dataclass(frozen=True, eq=False)
class Dual:
    """The dual form, from the inverse of [[K + ridge * I, 1], [1', 0]]."""

    kernel: Kernel
    X: Array
    inverse: Array  # (rows, rows), the upper left block: targets to dual weights
    to_bias: Array  # (rows,), the last row: targets to the bias
    ridge: float

    @classmethod
    def of(cls, kernel: Kernel, X: Array, gram: Array, ridge: float) -> Self:
        factor, ridge = _factorise_gram(gram, ridge)
        root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        inverse = root.T @ root
        sums = inverse.sum(axis=0)
        to_bias = sums / sums.sum()
        inverse -= np.outer(sums, to_bias)
        return cls(kernel, X, inverse, to_bias, ridge)

    @property
    def diagonal(self) -> Array:
        return self.ridge * self.inverse.diagonal()

    def take_rows(self, rows: Array) -> Array:
        return self.ridge * self.inverse[rows]

    def compute_residuals(self, targets: Array) -> Array:
        return self.ridge * (self.inverse @ targets)

    def fit(self, targets: Array) -> Scorer:
        return self.kernel.scorer(self.X, self.inverse @ targets, self.to_bias @ targets)


@dataclass(frozen=True, eq=False)
class Primal:
    """The primal form, R = I - 1 / rows - Q Q'.

    With the rows X centred, L L' = X'X + ridge * I and Q = X L'^-1.
    """

    mean: Array  # (features,)
    factor: Array  # L
    whitened: Array  # Q

    @classmethod
    def of(cls, X: Array, ridge: float) -> Self:
        mean = X.mean(axis=0)
        centred = X - mean
        factor, _ = factorise(centred.T @ centred, ridge)
        return cls(mean, factor, blas.dtrsm(1.0, factor, centred.T, lower=True, overwrite_b=True).T)

    @property
    def diagonal(self) -> Array:
        # The floor is for a row that alone has some feature, where rounding could leave nothing.
        leverage = 1 / len(self.whitened) + np.vecdot(self.whitened, self.whitened)
        return np.maximum(1 - leverage, SMALLEST_RIDGE / 2)

    def take_rows(self, rows: Array) -> Array:
        flat = rows.ravel()
        strips = -self.whitened[flat] @ self.whitened.T
        strips -= 1 / len(self.whitened)
        strips[np.arange(len(flat)), flat] = self.diagonal[flat]
        return strips.reshape(*rows.shape, -1)

    def compute_residuals(self, targets: Array) -> Array:
        residuals = targets - targets.mean(axis=0)
        residuals -= self.whitened @ (self.whitened.T @ residuals)
        return residuals

    def fit(self, targets: Array) -> Scorer:
        offset = targets.mean(axis=0)
        weights = blas.dtrsm(1.0, self.factor, self.whitened.T @ (targets - offset), lower=True, trans_a=True)
        return Scorer(weights, offset - self.mean @ weights)


System = Dual | Primal


@benchkit.shared
def make_system(kernel: Kernel, X: Array, ridge: float) -> System:
    """Factorise the smaller form. A split's targets have the same training rows, and so share the result."""
    if prefers_primal(kernel, *X.shape):
        return Primal.of(X, ridge)
    return Dual.of(kernel, X.copy(), kernel.gram(X), ridge)


def fit_targets(kernel: Kernel, X: Array, targets: Array, ridge: float) -> Scorer:
    """Fit the LS-SVM of targets (rows, columns), where no leave-one-out prediction is needed."""
    if prefers_primal(kernel, *X.shape):
        return Primal.of(X, ridge).fit(targets)
    factor, _ = _factorise_gram(kernel.gram(X), ridge)
    solved = solve_factorised(factor, np.column_stack([np.ones(len(X)), targets]))
    bias = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
    return kernel.scorer(X, solved[:, 1:] - np.outer(solved[:, 0], bias), bias)


class Fold(NamedTuple):
    """At any C, the held-out rows score `rows / (values + 1 / C) @ targets + offset`."""

    rows: Array  # (held rows, rank), in the eigenbasis of the other rows
    labels: Array  # (held rows,)
    values: Array  # (rank,)
    targets: Array  # (rank, classes)
    offset: Array  # (classes,)


def choose_C(kernel: Kernel, X: Array, labels: Array) -> tuple[float, Array]:
    """Return the C with the best 5-fold accuracy (1 if no row can be held out), and the grid.

    Squared error breaks ties.
    """
    spread = measure_variance(X, X.mean(axis=0, dtype=np.float64)) if isinstance(kernel, Linear) else 1.0
    masks, Cs = tuning.make_folds(labels), tuning.list_Cs(spread)
    if not len(masks):
        return 1.0, Cs
    if prefers_primal(kernel, len(X) - masks[0].sum(), X.shape[1]):
        folds = fold_rows(X, labels, masks)
    else:
        folds = fold_gram(kernel.gram(widen(X)), labels, masks)
    right, loss = np.zeros((2, len(Cs)))
    for fold in folds:
        right += count_right(fold, Cs)
        loss += sum_squared_errors(fold, Cs)
    return Cs[np.lexsort([loss, -right])[0]], Cs


def fold_rows(X: Array, labels: Array, masks: Array) -> Iterator[Fold]:
    """Yield the folds in primal form. Each part's moments are gathered once, and merged for each fold."""
    classes, never = labels.max() + 1, ~masks.any(axis=0)
    parts = [_gather(X[part], labels[part], classes) for part in (*masks, never) if part.any()]
    for number, held in enumerate(masks):
        counts, means, sums, scatters = zip(*parts[:number], *parts[number + 1 :], strict=True)
        members = np.array(counts)
        sizes = members.sum(axis=1)
        mean = sizes @ means / sizes.sum()
        shifts = np.array(means) - mean
        values, vectors = _decompose(sum(scatters, (shifts.T * sizes) @ shifts))
        targets = 2 * vectors.T @ sum(sums, members.T @ shifts).T
        offset = 2 * members.sum(axis=0) / sizes.sum() - 1
        yield Fold((X[held] - mean) @ vectors, labels[held], values, targets, offset)


def _gather(X: Array, labels: Array, classes: int) -> tuple[Array, Array, Array, Array]:
    """Return the classes' counts, the rows' mean, and about that mean the classes' sums and the scatter."""
    mean = X.mean(axis=0, dtype=np.float64)
    X = X - mean
    return np.bincount(labels, minlength=classes), mean, sum_classes(X, labels, classes), X.T @ X


def fold_gram(gram: Array, labels: Array, masks: Array) -> Iterator[Fold]:
    """Yield the folds in dual form, from a kernel matrix."""
    classes = labels.max() + 1
    for held in masks:
        inner, outer = gram[np.ix_(~held, ~held)], gram[np.ix_(held, ~held)]
        outer -= inner.mean(axis=0)
        outer -= outer.mean(axis=1, keepdims=True)
        inner = centre(inner)
        values, vectors = _decompose(inner)
        shares = np.bincount(labels[~held], minlength=classes) / len(inner)
        targets = sum_classes(vectors, labels[~held], classes) - np.outer(shares, vectors.sum(axis=0))
        yield Fold(outer @ vectors, labels[held], values, 2 * targets.T, 2 * shares - 1)


def _decompose(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenpairs of a positive semi-definite matrix, less those that are only rounding."""
    values, vectors = np.linalg.eigh(matrix)
    real = values > max(values[-1], 0) * len(values) * np.finfo(float).eps
    return values[real], vectors[:, real]


def count_right(fold: Fold, Cs: Array) -> Array:
    """Count the held-out rows that each of the rising Cs gets right.

    With many classes, all rows are scored at the last C. At another, only those whose scores could have moved
    by half of their margin are scored again, so the count is exact.
    """
    gains = 1 / (fold.values + 1 / Cs[:, None])
    if len(fold.offset) <= FEW_CLASSES:
        scores = fold.rows @ (gains[:, :, None] * fold.targets) + fold.offset
        return (scores.argmax(axis=2) == fold.labels).sum(axis=1)
    lengths = np.linalg.norm(fold.targets, axis=1)
    longest = np.linalg.norm(fold.targets / np.where(lengths > 0, lengths, 1)[:, None], axis=0).max()
    moves = ((gains - gains[-1]) * lengths * longest) ** 2  # for Cauchy and Schwarz's inequality
    total = np.zeros(len(Cs), int)
    for block in cut_blocks(len(fold.rows)):
        rows, labels = fold.rows[block], fold.labels[block]
        scores = (rows * gains[-1]) @ fold.targets + fold.offset
        right = np.tile(scores.argmax(axis=1) == labels, (len(Cs), 1))
        true_scores = scores[np.arange(len(rows)), labels]
        scores[np.arange(len(rows)), labels] = -np.inf
        unsure = np.argwhere(np.abs(true_scores - scores.max(axis=1)) <= 2 * np.sqrt(moves @ (rows**2).T))
        for part in cut_blocks(len(unsure)):
            steps, again = unsure[part].T
            scores = (rows[again] * gains[steps]) @ fold.targets
            scores += fold.offset
            right[steps, again] = scores.argmax(axis=1) == labels[again]
        total += right.sum(axis=1)
    return total


def sum_squared_errors(fold: Fold, Cs: Array) -> Array:
    """Return each C's squared error on labels of -1 and +1, less the offset's, without scoring a row."""
    gains = 1 / (fold.values + 1 / Cs[:, None])
    wanted = 2 * sum_classes(fold.rows, fold.labels, len(fold.offset))
    wanted -= np.outer(1 + fold.offset, fold.rows.sum(axis=0))
    square = fold.rows.T @ fold.rows
    square *= fold.targets @ fold.targets.T
    return np.vecdot(gains @ square, gains) - 2 * gains @ np.vecdot(fold.targets, wanted.T)
