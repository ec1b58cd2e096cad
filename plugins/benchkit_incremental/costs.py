"""The peak memory of a trial, estimated from its size. Counts are of numbers in double precision."""

from benchkit import Cost, Size

BLOCK_ROWS = 2048  # a pass over many rows holds so many at a time

FEWER_CLASSES = "Take fewer classes with --classes."
FEWER_FEATURES = "Reduce the features first, for example with a PCA."


def bound_memory(size: Size, *phases: float, advice: str) -> Cost:
    """Return the cost of holding the trial's rows and the largest of its phases."""
    rows = (size.source + size.train + size.unlabelled + size.test) * size.features
    return Cost(memory=8.0 * (rows + max(phases)), advice=advice)


def count_scoring(size: Size, kernel: str = "linear", kept: float = 0) -> float:
    """Count what predicting holds, with hyperplanes or with kernels around the `kept` rows."""
    inputs = size.features if kernel == "linear" else kept
    return 3 * min(size.test, BLOCK_ROWS) * (inputs + size.classes) + 3 * inputs * size.classes


def count_lssvm(size: Size, rows: float, C: float | None, kernel: str = "linear") -> float:
    """Count what fitting an `LSSVM` holds. Without a C, that includes its cross-validation."""
    features, classes = size.features, size.classes
    if kernel == "linear" and features < rows:
        blocks = 3 * min(rows, BLOCK_ROWS) * (features + classes) + 6 * features * classes
        return blocks + (3 * features**2 if C else 14 * features**2 + rows * features / 2)
    return rows * ((2.5 if C else 5.5) * rows + 4 * classes + 2 * features)


def count_transfer(size: Size, rows: float, kernel: str = "linear") -> float:
    """Count what the leave-one-out terms and the solver of beta hold."""
    rank = min(rows, size.features) if kernel == "linear" else rows
    return rows * (3 * rank + 9 * size.classes + 2 * size.features)


def count_hinge(size: Size, rows: float, C: float | None) -> float:
    """Count what fitting a `HingeSVM` holds. Without a C, that includes its cross-validation."""
    return rows * (2.5 * rows + (3 if C else 53) * size.classes)


def count_softmax(size: Size, rows: float) -> float:
    """Count what `fit_softmax` holds."""
    return rows * (2 * size.classes + 4 * size.features) + 30 * size.classes * size.features


def count_gram(rows: float, width: int) -> float:
    """Count what solving with the Gram matrix of so many rows holds. With few, it is kept as a factor."""
    return rows * (4 * width + rows) if 2 * rows < width else 4 * width**2


def advise_kernel(kernel: str, C: float | None) -> str:
    """Say how to make an LS-SVM smaller."""
    fixed = "" if C else " A fixed C, as in [C=100], halves the memory."
    if kernel == "linear":
        return FEWER_FEATURES + fixed
    return (
        f"Use kernel=linear, which needs no matrix of rows by rows, or ranpac for a nonlinear model.{fixed}"
    )


def advise_width(width: int) -> str:
    """Say how to make a model on random features smaller."""
    return f"It holds matrices of up to width by width. Lower the width, as in [width={max(width // 4, 1)}]."
