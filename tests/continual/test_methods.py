"""What every method promises in a chain of stages, whatever its maths."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from benchkit import BadInput
from benchkit_continual import methods
from benchkit_continual.plugin import benchkit_methods
from benchkit_incremental import plugin as incremental
from benchkit_incremental.methods import LDA, NCM, BalancedRidge, Multiple, RanPAC

pytestmark = pytest.mark.filterwarnings("error")

CLASSES = [
    cls for cls in [*benchkit_methods(), *incremental.benchkit_methods()] if "continual" in cls.scenarios
]
SETTINGS = {
    "acil": {"width": 100},
    "ranpac": {"width": 100},
    "herding": {"budget": 30},
    "finetune": {"masked": True, "steps": 100},
}
every_method = pytest.mark.parametrize(
    "method", [cls(**SETTINGS.get(cls.name, {})) for cls in CLASSES], ids=lambda method: method.name
)


def score_last(chain, method, stages, test):
    *_, (model, _) = chain(method, stages)
    assert np.isfinite(model.decision_function(test[0])).all()
    return model.score(*test)


@every_method
@pytest.mark.parametrize("base", [1, 12])
def test_one_shot_learns_the_new_classes(chain, draw, method, base):
    stages = [draw([1, 3, 4], base, gap=6), draw([0, 5], 1, gap=6), draw([2], 1, gap=6)]
    assert score_last(chain, method, stages, draw(range(6), gap=6)) > 0.6  # the base classes are half


@every_method
@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e5, lambda X: np.c_[np.full((len(X), 20), 0.1), X].astype("f4")],
    ids=["huge", "constant columns in single precision"],
)
def test_awkward_features(chain, draw, method, change):
    *stages, test = [(change(X), y) for X, y in (draw(c, gap=4) for c in ([0, 1, 2], [3, 4], range(5)))]
    assert score_last(chain, method, stages, test) > 0.75


@every_method
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_rows_that_are_all_alike(chain, stages, method, value):
    stages = [(np.full_like(X, value), y) for X, y in stages]
    assert score_last(chain, method, stages, stages[0]) < 0.7


@pytest.mark.long
@every_method
def test_labels_are_only_names(chain, stages, method):
    names, X = ["a", "a much longer name", "b", "c", "cc", "d", "e", "ee"], stages[0][0]
    *_, (named, _) = chain(method, [(X, np.array([names[label] for label in y])) for X, y in stages])
    *_, (numbered, _) = chain(method, stages)
    assert named.predict(X).tolist() == [names[label] for label in numbered.predict(X)]


@pytest.mark.long
@every_method
def test_only_joint_keeps_more_for_more_rows(chain, draw, method):
    def measure(count):
        *_, (_, memory) = chain(method, [draw([0, 1, 2], count), draw([3, 4], count)])
        return len(memory)

    assert (measure(60) > 1.02 * measure(20)) == (method.name == "joint")


@pytest.mark.parametrize("method", [methods.ACIL(width=20), RanPAC(width=20)], ids=["acil", "ranpac"])
def test_a_random_layer_follows_the_seed_and_is_not_kept(chain, stages, method):
    (first, memory), (later, _) = chain(method, stages[:2], seed=1)
    ((other, _),) = chain(method, stages[:1], seed=2)
    np.testing.assert_array_equal(first.layer_, later.layer_)
    assert not np.allclose(first.layer_, other.layer_)
    assert first.layer_.tobytes() not in memory


def test_joints_default_penalty_follows_the_scale_of_the_features(chain, draw):
    X, y = draw(range(3))
    ((plain, _),), ((small, _),) = (chain(methods.Joint(), [(X * scale, y)]) for scale in (1, 0.1))
    np.testing.assert_allclose(small.decision_function(X / 10), plain.decision_function(X), atol=0.1)


def test_single_precision_rows_are_kept_at_their_size(chain, draw):
    X, y = draw([0, 1], 500)
    ((_, memory),) = chain(methods.Joint(), [(X.astype("f4"), y)])
    assert X.size * 4 < len(memory) < X.size * 5


@pytest.fixture
def domains(draw):
    """Three stages of the same classes, each shifted and stretched in a way of its own."""
    drawn = [draw(range(4), count, gap=2) for count in (12, 3, 7)]
    return [(X * (1 + number / 4) + number / 2, y) for number, (X, y) in enumerate(drawn)]


@pytest.mark.parametrize(
    "method",
    [
        methods.SimpleCIL(),
        methods.TEEN(),
        methods.FeCAM(),
        methods.ACIL(width=30),
        methods.Herding(budget=100),
        methods.ReplayLSSVM(C=1.0, per_class=22),
        methods.Joint(),
        LDA(),
        BalancedRidge(),
    ],
    ids=lambda method: method.name,
)
def test_more_rows_of_known_classes_give_the_model_of_a_refit_on_all_rows(chain, domains, method):
    X, y = map(np.concatenate, zip(*domains, strict=True))
    *_, (staged, _) = chain(method, domains)
    ((refitted, _),) = chain(method, [(X, y)])
    np.testing.assert_allclose(staged.decision_function(X), refitted.decision_function(X), atol=1e-8)


def test_with_more_rows_of_known_classes_ncm_keeps_its_first_centre(chain, domains):
    X, y = map(np.concatenate, zip(*domains, strict=True))
    *_, (model, _) = chain(NCM(), domains)
    expected = NearestCentroid().fit(normalize(X - domains[0][0].mean(axis=0)), y)
    np.testing.assert_allclose(model.means_, expected.centroids_)


@pytest.mark.parametrize("width", [30, 150, 400], ids=["sums", "a factor at first", "a factor throughout"])
def test_with_more_rows_of_known_classes_ranpac_is_ridge_on_its_first_layer(chain, domains, width):
    X, y = map(np.concatenate, zip(*domains, strict=True))
    *_, (model, _) = chain(RanPAC(C=2.0, width=width, balanced=False), domains)
    features = np.maximum((X - domains[0][0].mean(axis=0)) @ model.layer_, 0)
    expected = RidgeClassifier(alpha=0.5).fit(features, y).decision_function(features)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-8)


@every_method
def test_a_later_domain_is_learnt_and_the_first_is_kept(chain, draw, method):
    """The second domain's classes lie in other features than the first's, so the first says nothing of it."""

    def place(rows, side):
        return np.roll(np.c_[rows[0], np.zeros_like(rows[0])], 10 * side, axis=1), rows[1]

    stages, tests = ([place(draw(range(4), 20, gap=3), side) for side in (0, 1)] for _ in range(2))
    (before, _), (after, _) = chain(method, stages)
    assert before.score(*tests[1]) < 0.6 and min(after.score(*test) for test in tests) > 0.9


@pytest.mark.parametrize(
    ("method", "advice"), [("multiple[kernel=rbf]", "use kernel=linear"), ("multiple[C=loo]", "leave C out")]
)
def test_what_multiple_cannot_chain_is_refused_before_any_fitting(cli, method, advice):
    line = f"compare --methods 'lda,{method}' --scenario continual --splits 1 --jobs 0 --no-track --out out"
    assert advice in " ".join(cli.run(line, status=2).stderr.split())
    assert not (cli.folder / "out").exists()


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        (methods.TEEN, "alpha", 1.5),
        (methods.FeCAM, "alpha", 0.0),
        (methods.ACIL, "width", 0),
        (methods.Herding, "per_class", 0),
        (Multiple, "per_class", 0),
    ],
)
def test_a_value_out_of_range_is_refused_before_fitting(method, name, value):
    with pytest.raises(BadInput, match=f"{name} is {value}; give"):
        method(**{name: value})
