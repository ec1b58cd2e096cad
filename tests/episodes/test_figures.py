"""Figures from a separate prototype, on the digits divided by 16, with base classes 0 to 4 and one shot."""

from functools import partial

import numpy as np
import pytest

import benchkit
from benchkit_episodes import methods
from benchkit_incremental.methods import NCM


@pytest.mark.parametrize(
    "method, right",
    [
        (methods.ProtoNet, 45),
        (methods.SimpleShot, 43),
        (NCM, 43),
        (methods.Logistic, 42),
        (partial(methods.BDCSPN, centre=True), 43),
        (methods.PTMAP, 47),
    ],
)
def test_the_fixed_episode(method, right, digits, run_episode):
    """Each novel class's first row is its support, and the next 15 are queries."""
    X, y = digits
    rows = np.array([np.flatnonzero(y == label)[:16] for label in range(5, 10)])
    support, queries = rows[:, 0], rows[:, 1:].ravel()
    model = run_episode(method(), (X[y < 5], y[y < 5]), (X[support], y[support]))
    assert np.count_nonzero(model.predict(X[queries]) == y[queries]) == right


def test_by_default_bd_cspn_centres_nothing(digits, run_episode):
    X, y = digits
    support, queries = (X[5:10], y[5:10]), X[y >= 5][:50]
    first, second = (run_episode(methods.BDCSPN(), (X[y == c], y[y == c]), support) for c in (0, 1))
    np.testing.assert_array_equal(first.decision_function(queries), second.decision_function(queries))


@pytest.fixture
def measure(digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = digits
    data = benchkit.Data(X, y, columns={"part": np.where(y < 5, "train", "test")})

    def run(names, scenario):
        results = benchkit.compare(names, data, scenario=scenario, shots=1, splits=2, jobs=0, track=False)
        return 100 * results.scores.query("metric == 'accuracy'").set_index("method")["mean"]

    return run


@pytest.mark.slow
def test_pt_map_leads_on_equal_shares_and_comes_last_on_uneven_ones(measure):
    names = "protonet,simpleshot,logistic,bd-cspn[centre=true],pt-map"
    equal, uneven = (
        measure(names, f"episodes[episodes=150,balance={how}]") for how in ("equal", "dirichlet")
    )
    # Each side's figure is over 300 episodes of its own, and good to about 1.3.
    assert equal.tolist() == pytest.approx([72.2, 72.9, 70.5, 78.3, 82.0], abs=2.5)
    assert uneven.tolist() == pytest.approx([72.3, 73.3, 70.7, 75.6, 60.9], abs=2.5)
    assert equal.idxmax() == uneven.idxmin() == "pt-map"


@pytest.mark.slow
def test_calibration(measure):
    # The prototype's is good to 1.7 over 100 episodes, so these 50 differ by up to 3.
    assert measure("calibration", "episodes[episodes=25]").item() == pytest.approx(69.3, abs=3)
