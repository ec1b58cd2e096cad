"""Figures from separate prototypes and from MTEB, on stored embeddings, in per cent.

The training rows are each class's first ones, so nothing is random.
"""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import benchkit
from benchkit_probes import methods, plugin

FILES = {
    "banking77": "banking77.all-MiniLM-L6-v2",
    "clinc150": "clinc150.all-MiniLM-L6-v2",
    "eurosat": "eurosat-small.siglip-base",
    "caltech": "caltech101-small.dinov2-small",
    "resnet": "eurosat-small.resnet-18",
}
METHODS = {
    "zero-shot": methods.ZeroShot(),
    "named-mean": methods.NamedMean(),
    "named-probe": methods.NamedProbe(),
    "gda": methods.GDA(),
    "lp++": methods.LPPlusPlus(),
    "knn": methods.KNN(),
    **{f"probe[C={C}]": methods.Probe(C) for C in (1, 10, 30, 100, 1000)},
}
WITH_NAMES = {  # by shots, on banking77, clinc150 and eurosat
    "zero-shot": {0: (62.24, 68.38, 46.00)},
    "named-mean": {1: (68.34, 78.56, 66.33), 4: (77.89, 81.11, 78.33), 16: (82.37, 88.40, 81.33)},
    "named-probe": {1: (69.74, 79.27, 70.33), 4: (81.27, 82.53, 83.00), 16: (87.82, 90.04, 90.33)},
    "gda": {4: (79.35, 76.56, 82.67), 16: (78.05, 83.00, 90.67)},
    "lp++": {1: (61.23, 69.24, 65.67), 4: (71.66, 76.24, 82.67), 16: (None, None, 90.67)},
}
AT_8_SHOTS = {  # on banking77, clinc150, caltech and resnet
    "probe[C=1]": (79.74, 83.16, 94.82, 82.00),
    "probe[C=10]": (84.22, 83.31, 95.78, 83.00),
    "probe[C=30]": (84.32, 83.42, 96.02, 83.33),
    "probe[C=100]": (83.99, 83.31, 96.02, 83.00),
    "probe[C=1000]": (83.90, 83.07, 96.14, 84.00),
    "knn": (81.33, 79.38, 94.94, 79.00),
}
FIGURES = [
    (name, method, shots, figure)
    for method, by_shots in WITH_NAMES.items()
    for shots, figures in by_shots.items()
    for name, figure in zip(("banking77", "clinc150", "eurosat"), figures, strict=True)
    if figure
] + [
    (name, method, 8, figure)
    for method, figures in AT_8_SHOTS.items()
    for name, figure in zip(("banking77", "clinc150", "caltech", "resnet"), figures, strict=True)
]


def find_file(stem):
    if not (path := Path(os.environ.get("BENCHKIT_DATA", ""), "features", f"{stem}.npz")).exists():
        pytest.skip(f"{path.name} is not in BENCHKIT_DATA")
    return path


@functools.cache
def load(name):
    """Return unit rows, their labels, their parts, and the class names if there are any."""
    stored = np.load(find_file(FILES[name]))
    y, vectors = stored["y"], stored.get("class_vectors")
    if name in ("banking77", "clinc150"):
        vectors = np.load(find_file("class-names.all-MiniLM-L6-v2"))[f"{name}_class_vectors"]
    # Caltech101 has 40 rows of each class in turn, of which the last 10 are tested.
    part = stored.get("split", np.where(np.arange(len(y)) % 40 < 30, "train", "test"))
    names = None if vectors is None else benchkit.ClassNames(np.unique(y), normalize(vectors.astype("f4")))
    return normalize(stored["X"].astype("f4")), y, part, names


def mark(case):
    is_quick = case[0] in ("eurosat", "resnet") or (case[0] == "banking77" and case[2] < 4)
    return pytest.param(*case, marks=() if is_quick else pytest.mark.full)


@pytest.mark.parametrize("name, method, shots, figure", list(map(mark, FIGURES)))
def test_first_rows(name, method, shots, figure):
    X, y, part, names = load(name)
    first = np.concatenate(
        [np.flatnonzero((y == label) & (part == "train"))[:shots] for label in np.unique(y)]
    )
    model = METHODS[method].fit(benchkit.Rows(X[first], y[first], {}, class_names=names), None, 0)
    is_right = model.predict(X[part == "test"]) == y[part == "test"]
    allowed = max(200 / len(is_right), 0.3 if "probe" in method or method == "lp++" else 0)
    assert 100 * is_right.mean() == pytest.approx(figure, abs=allowed + 0.005)


@pytest.mark.long
@pytest.mark.parametrize("splits", [3, pytest.param(10, marks=pytest.mark.full)])
def test_mtebs_result_on_banking77(compare, splits):
    X, y, part, _ = load("banking77")
    data = benchkit.Data(X, y, columns={"part": part})
    results = compare("probe[C=1]", dataset=data, scenario="mteb", shots=8, splits=splits)
    scores = 100 * results.trials.query("metric == 'accuracy'").sort_values("split")["value"].to_numpy()
    assert scores[:3] == pytest.approx([79.805, 80.162, 81.299], abs=0.3)  # its solver stops earlier
    if splits == 10:
        assert scores.mean() == pytest.approx(100 * plugin.MTEB_BANKING77.published[0].value, abs=0.05)
