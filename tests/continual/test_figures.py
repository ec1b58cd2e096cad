"""Figures of separate, plain prototypes of each method, on scikit-learn's digits."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from benchkit_continual import methods
from benchkit_incremental.methods import Multiple

STAGES = [[0, 1, 2, 3], [4, 5], [6, 7], [8, 9]]
# Last accuracy, average accuracy and forgetting; then last and harmonic accuracy with 5 shots.
FIGURES = [
    (methods.SimpleCIL(), 89.98, 93.89, 3.52, 82.74, 83.37),
    (methods.TEEN(), 86.19, 91.76, 5.55, 80.96, 80.89),
    (methods.StreamingLDA(), 93.99, 97.24, 2.59, 82.07, 82.26),
    (methods.FeCAM(), 98.11, 99.41, 1.02, 70.04, 66.42),
    (methods.ACIL(width=None), 92.54, 96.30, 2.69, 57.68, 45.54),
    (methods.Herding(per_class=5), 88.08, 93.02, 4.45, 83.52, 84.04),
    (methods.FineTune(), 18.93, 43.60, 99.08, 17.48, 0),
    (methods.FineTune(masked=True), 74.28, 85.03, 5.64, 66.26, 64.67),
    (methods.Joint(C=1.0, balanced=False), 94.88, 97.49, 1.58, 66.59, 61.51),
    (methods.Joint(C=1.0), 94.88, 97.53, 1.85, 84.08, 84.68),
    (Multiple(C=1.0), 82.74, 91.29, 5.91, 75.61, 76.23),
]
PIXELS, DIGITS = load_digits(return_X_y=True)
X, Y, TEST, TRUTH = PIXELS[::2] / 16, DIGITS[::2], PIXELS[1::2] / 16, DIGITS[1::2]
ONE_ROW = 100 / len(TRUTH) + 0.005  # and the figures' rounding


def count_doubtful(method):
    """Rows. L-BFGS stops short of the optimum, in the prototype too, at a place that varies with the CPU."""
    return 3 if isinstance(method, methods.Joint) else 1


def mark_answers(chain, method, shots=None):
    """(stages, test rows): 100 where the model of that stage is right."""
    rank = np.array([np.sum(Y[:row] == Y[row]) for row in range(len(Y))])
    offered = (Y < 4) | (rank < (shots or len(Y)))
    stages = [(X[members], Y[members]) for members in (offered & np.isin(Y, classes) for classes in STAGES)]
    return np.array([100.0 * (model.predict(TEST) == TRUTH) for model, _ in chain(method, stages)])


@pytest.mark.long
@pytest.mark.parametrize("figures", FIGURES, ids=lambda figures: repr(figures[0]))
def test_with_all_rows(chain, figures):
    method, last, average, forgetting = figures[:4]
    right = mark_answers(chain, method)
    by_stage = [marks[max(classes) >= TRUTH].mean() for marks, classes in zip(right, STAGES, strict=True)]
    histories = [right[stage:, np.isin(TRUTH, STAGES[stage])].mean(axis=1) for stage in range(3)]
    assert by_stage[-1] == pytest.approx(last, abs=count_doubtful(method) * ONE_ROW)
    assert np.mean(by_stage) == pytest.approx(average, abs=count_doubtful(method) * ONE_ROW)
    assert np.mean([past.max() - past[-1] for past in histories]) == pytest.approx(
        forgetting, abs=count_doubtful(method) * ONE_ROW
    )


@pytest.mark.long
@pytest.mark.parametrize("figures", FIGURES, ids=lambda figures: repr(figures[0]))
def test_with_five_shots(chain, figures):
    method, *_, last, harmonic = figures
    right = mark_answers(chain, method, shots=5)[-1]
    by_class = [right[digit == TRUTH].mean() for digit in range(10)]
    base, later = np.mean(by_class[:4]), np.mean(by_class[4:])
    assert right.mean() == pytest.approx(last, abs=count_doubtful(method) * ONE_ROW)
    # One row of the rarest later class, which moves a harmonic mean further than it moves the accuracy.
    one_row = count_doubtful(method) * 100 / 6 / np.bincount(TRUTH)[4:].min()
    least, most = (2 * base * moved / (base + moved) for moved in (later - one_row, later + one_row))
    assert least - 0.005 <= harmonic <= most + 0.005


@pytest.mark.parametrize(
    ("method", "shots", "last"),
    [
        (methods.ReplayLSSVM(C=1.0), None, 86.41),
        (methods.ReplayLSSVM(C=1.0), 5, 84.52),
        (methods.FeCAM(alpha=100.0), 5, 83.85),
    ],
)
def test_last_accuracy_of_variants(chain, method, shots, last):
    assert mark_answers(chain, method, shots)[-1].mean() == pytest.approx(
        last, abs=count_doubtful(method) * ONE_ROW
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "weaker", "shots", "lead"),
    [
        (methods.ACIL(), methods.ACIL(width=1000), 5, 2),
        (methods.Joint(), methods.Joint(C=1.0, balanced=False), 5, 10),
    ],
    ids=["acil", "joint"],
)
def test_the_default_is_the_strong_form(chain, method, weaker, shots, lead):
    default, other = (mark_answers(chain, form, shots)[-1].mean() for form in (method, weaker))
    assert default > other + lead


@pytest.mark.long
def test_no_candidate_of_fecam_loses_the_classes_with_few_rows(chain):
    (alphas,) = methods.FeCAM.space.values()
    assert min(mark_answers(chain, methods.FeCAM(alpha), shots=5)[-1].mean() for alpha in alphas) > 69
