"""Eigenproblems, each solved at the least size that gives the same result, and Sinkhorn's transport plan."""

import warnings

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

import benchkit
from benchkit._utils.numeric import Array

_FEW = 8  # for over an eighth of the eigenvectors, finding all is as quick
_SINGLE_RANGE = 1e-3  # an eigenvalue of this share of the largest keeps four digits in single precision
_DIGITS = 12  # to which the smaller space holds each eigenvector
_SETTLED, _NEAR = 1e-8, 1e-2  # the share of the mass that is misplaced
_LARGEST_LOG = 50.0  # of a factor; a greater one moves into the costs
_LEAST_LOG = -300.0  # smaller entries could become subnormal, which is slow


def decompose(X: Array, count: int | None = None) -> tuple[Array, Array]:
    """Return the nonzero eigenvalues of X'X, falling, and their eigenvectors as columns: at most `count`."""
    is_wide = len(X) < X.shape[1]
    values, vectors = _decompose_gram(X.T if is_wide else X, count)
    kept = np.flatnonzero(values > max(values[-1], 0) * min(X.shape) * np.finfo(float).eps)[::-1][:count]
    values, vectors = values[kept], vectors[:, kept]
    return values, X.T @ vectors / np.sqrt(values) if is_wide else vectors


def _decompose_gram(X: Array, count: int | None) -> tuple[Array, Array]:
    """Return eigenpairs of X'X, rising: all of them, or at least the last `count`.

    A few of many are found in single precision, in half of the time, unless the least is too small for that.
    """
    size = X.shape[1]
    if count and _FEW * count < size and (largest := max(X.max(), -X.min())):
        single = np.divide(X, largest, out=np.empty_like(X, np.float32), casting="same_kind")
        values, vectors = linalg.eigh(single.T @ single, subset_by_index=(size - count, size - 1))
        if values[0] > _SINGLE_RANGE * values[-1]:
            return values.astype(float) * largest**2, vectors.astype(float)
    return np.linalg.eigh(X.T @ X)


@benchkit.shared  # a domain is in several pairs
def find_principal_axes(X: Array, count: int | None = None) -> tuple[Array, Array]:
    """Return what `decompose` does, for the sample covariance."""
    squares, axes = decompose(X - X.mean(axis=0), count)
    return squares / max(len(X) - 1, 1), axes


def find_leading(diagonal: Array, less: Array, more: Array, count: int) -> Array:
    """Return the leading unit eigenvectors of (diag(diagonal) - less less') a = w (I + more more') a.

    `diagonal` is positive and falling, and `less` and `more` have few columns.
    """
    head, tail = _span_leading(diagonal, np.hstack([less, more]), count)
    less, more = (np.vstack([part[:head], tail.T @ part[head:]]) for part in (less, more))
    left = linalg.block_diag(np.diag(diagonal[:head]), tail.T * diagonal[head:] @ tail) - less @ less.T
    vectors = linalg.eigh(left, np.eye(len(left)) + more @ more.T, driver="gvd")[1][:, ::-1][:, :count]
    vectors /= np.linalg.norm(vectors, axis=0)
    return np.vstack([vectors[:head], tail @ vectors[head:]])


def _span_leading(diagonal: Array, update: Array, count: int) -> tuple[int, Array]:
    """Return a space that holds those eigenvectors: a number of first coordinates, and a basis for the rest.

    Every eigenvector is (diagonal - w)^-1 times a mix of the update's columns, and by interlacing a wanted w
    is at least diagonal[count + rank - 1]. Well below that, 1 / (diagonal - w) is a short Chebyshev series.
    """
    size, rank = update.shape
    heads = np.arange(count + rank, size)
    if len(heads):
        decay = np.arccosh(2 * diagonal[count + rank - 1] / diagonal[heads] - 1)
        terms = np.ceil(_DIGITS * np.log(10) / np.maximum(decay, 1e-6)).astype(int)
        best = np.argmin(heads + rank * terms)
        if (head := int(heads[best])) + rank * terms[best] < size:
            series = np.polynomial.chebyshev.chebvander(
                2 * diagonal[head:] / diagonal[head] - 1, terms[best] - 1
            )
            columns = (series[:, :, None] * update[head:, None, :]).reshape(size - head, -1)
            return head, linalg.qr(columns, mode="economic")[0]
    return size, np.empty((0, 0))


def solve_plan(cost: Array, steps: int) -> Array:
    """Return the plan for exp(-cost), with rows that sum to 1. `cost` is overwritten."""
    # A constant per row or column changes no plan, and these leave an entry of 1 in each.
    cost -= cost.min(axis=1, keepdims=True)
    cost -= cost.min(axis=0)
    (sources, targets), kernel = cost.shape, _exponentiate(cost, np.empty_like(cost))
    b = np.ones(targets)
    for _ in range(steps):
        a = 1 / (sources * (kernel @ b))
        arriving = a @ kernel
        if (misplaced := np.abs(arriving * b - 1 / targets).sum()) < _SETTLED:
            break
        b = 1 / (targets * arriving)
        if max(np.abs(np.log(a)).max(), np.abs(np.log(b)).max()) > _LARGEST_LOG:
            cost -= np.log(a)[:, None]
            cost -= np.log(b)
            kernel, b = _exponentiate(cost, kernel), np.ones(targets)
    if misplaced > _NEAR:
        warnings.warn("The plan has not settled. Raise epsilon or steps.", ConvergenceWarning, stacklevel=2)
    kernel *= b
    kernel /= kernel.sum(axis=1, keepdims=True)
    return kernel


def _exponentiate(cost: Array, out: Array) -> Array:
    return np.exp(np.maximum(np.negative(cost, out=out), _LEAST_LOG, out=out), out=out)
