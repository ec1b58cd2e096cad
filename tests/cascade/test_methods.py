import pickle
from dataclasses import replace

import numpy as np
import pytest

from benchkit import Rows
from benchkit_cascade import methods, plugin

pytestmark = pytest.mark.filterwarnings("error")

JOINT = [
    method(solver=solver)
    for method in plugin.benchkit_methods()
    if "multitask" in method.scenarios
    for solver in ("batch", "online")
]
NEW_TASK = [method() for method in plugin.benchkit_methods() if "novel-task" in method.scenarios]
DISTORTIONS = {
    "plain": lambda X: X,
    "constant columns": lambda X: np.column_stack([X, np.zeros(len(X)), np.full(len(X), 7.0)]),
    "huge": lambda X: X * 1e20,
    "tiny": lambda X: X * 1e-20,
    "far from zero": lambda X: X + 1e6,
    "mixed scales": lambda X: X * [1000, 1000, 1000, 1, 1, 0.001],
}


def name(method):
    return f"{method.name}-{getattr(method, 'solver', '')}"


def blobs(labels, shots, seed, distort, tasks=0):
    """Classes that lie far apart. With several shots, the last row of each class repeats its first."""
    noise = 0.1 * np.random.default_rng(seed).standard_normal((max(tasks, 1), len(labels), shots, 6))
    noise[:, :, -1] = noise[:, :, 0]
    X = distort((noise + 4 * np.eye(len(labels), 6)[:, None] - 1).reshape(-1, 6))
    X.flags.writeable = False
    task = np.repeat(np.arange(tasks), len(labels) * shots) if tasks else None
    return Rows(X, np.tile(np.repeat(labels, shots), max(tasks, 1)), {"all": slice(0, X.shape[1])}, task)


def pair_up():
    """Half of JOINT for each distortion, so that any two of method, solver, distortion and shape meet."""
    shapes = [([3, 10, 42], 1, 0), (["b", "a"], 4, 0), ([-1, 1], 3, 3)]
    for d, (title, distort) in enumerate(DISTORTIONS.items()):
        for m, solvers in enumerate(zip(JOINT[::2], JOINT[1::2], strict=True)):
            method, shape = solvers[(m + d) % 2], (m + d) % 3
            yield pytest.param(method, distort, *shapes[shape], id=f"{name(method)}-{title}-{shape}")


@pytest.mark.long
@pytest.mark.parametrize(("method", "distort", "labels", "shots", "tasks"), list(pair_up()))
def test_joint_methods_cope_with_awkward_rows(method, distort, labels, shots, tasks):
    model = method.fit(blobs(labels, shots, 0, distort, tasks), None, 2**40)
    test = blobs(labels, 5, 1, distort, tasks)
    assert np.mean(model.predict(test.X, test.task) == test.y) > 0.85


@pytest.mark.long
@pytest.mark.parametrize("method", NEW_TASK, ids=name)
@pytest.mark.parametrize("distort", DISTORTIONS.values(), ids=DISTORTIONS)
def test_transfer_methods_cope_with_one_weighted_positive(method, distort):
    source, rows, test = (blobs([-1, 1], 20, seed, distort, tasks) for seed, tasks in enumerate([3, 0, 0]))
    memory = pickle.loads(pickle.dumps(method.pretrain(source, 0))) if hasattr(method, "pretrain") else None
    train = replace(rows, X=rows.X[:21], y=rows.y[:21], weight=np.array([0.525] * 20 + [10.5]))
    assert np.array_equal(method.fit(train, memory, 0).predict(test.X), test.y)


@pytest.mark.parametrize("method", JOINT + NEW_TASK, ids=name)
def test_rows_that_are_all_alike_give_finite_scores(method):
    rows = blobs([-1, 1], 3, 0, np.ones_like)
    memory = (
        method.pretrain(blobs([-1, 1], 3, 0, np.ones_like, 2), 0) if hasattr(method, "pretrain") else None
    )
    assert np.isfinite(method.fit(rows, memory, 0).decision_function(rows.X)).all()


@pytest.mark.long
@pytest.mark.parametrize("method", [methods.KTBatchH(variance=0.5), methods.KTOnH()], ids=name)
def test_the_memory_holds_no_source_rows(method):
    sizes = [
        len(pickle.dumps(method.pretrain(blobs([-1, 1], shots, 0, np.array, 3), 0))) for shots in (5, 100)
    ]
    assert sizes[1] < 1.2 * sizes[0]


def test_bad_parameters_are_refused_before_any_fitting():
    with pytest.raises(ValueError, match="variance"):
        methods.KTBatchH(variance=0)
    with pytest.raises(ValueError, match="one lambda and one phi for each level"):
        methods.HCascade(levels=3, lambdas=(0, 1))
