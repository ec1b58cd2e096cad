"""The hyperparameters, each declared once. Both an estimator and its method inherit them.

See `benchkit_incremental.parameters` for why they stand apart.
"""

from dataclasses import dataclass, field
from typing import Any

import benchkit
from benchkit import Count, Positive

SHORT_NAMES = {
    "1nn": "sklearn.neighbors.KNeighborsClassifier(n_neighbors=1)",
    "cosine-1nn": "sklearn.neighbors.KNeighborsClassifier(n_neighbors=1, metric='cosine')",
    "logistic": "sklearn.linear_model.LogisticRegression(max_iter=1000)",
    "ridge": "sklearn.linear_model.RidgeClassifier",
    "linear-svm": "sklearn.svm.SVC(kernel='linear')",
    "rbf-svm": "sklearn.svm.SVC",
}


def validate_classifier(classifier: Any) -> None:
    """Refuse a bad `classifier=`. A short name passes without importing scikit-learn."""
    if not (isinstance(classifier, str) and classifier.lower() in SHORT_NAMES):
        make_classifier(classifier, None)


def make_classifier(classifier: Any, seed: int | None) -> Any:
    """Build the unfitted classifier that `classifier=` names."""
    if isinstance(classifier, str):
        classifier = SHORT_NAMES.get(classifier.lower(), classifier)
    if not ("." in classifier if isinstance(classifier, str) else hasattr(classifier, "get_params")):
        raise benchkit.BadInput(
            f"there is no classifier called '{classifier}'. Choose from {', '.join(SHORT_NAMES)}, "
            "or give an import path, such as sklearn.svm.SVC(C=10)."
        )
    return benchkit.build_classifier(classifier, seed)


@dataclass(eq=False, repr=False)
class Classifier:
    classifier: Any = "1nn"  # a short name, an import path, or a scikit-learn classifier


@dataclass(eq=False, repr=False)
class Standardising:
    centre: bool = field(default=True, kw_only=True)
    scale: bool = field(default=True, kw_only=True)


@dataclass(eq=False, repr=False)
class CORAL(Standardising, Classifier):
    ridge: Positive = 1.0


@dataclass(eq=False, repr=False)
class SubspaceAlignment(Standardising, Classifier):
    dimensions: Count = 80


@dataclass(eq=False, repr=False)
class TCA(Classifier):
    dimensions: Count = 30
    ridge: Positive = 1.0


@dataclass(eq=False, repr=False)
class JDA(TCA):
    dimensions: Count = 100
    rounds: Count = 10


@dataclass(eq=False, repr=False)
class Transport(Classifier):
    epsilon: Positive = 0.1
    steps: Count = 1000
