"""The methods and the experiments, through the harness."""

from pathlib import Path

import numpy as np
import pytest

import benchkit
from benchkit_cascade import plugin

pytestmark = pytest.mark.slow

EXPERIMENTS = {experiment.name: experiment for experiment in plugin.benchkit_experiments()}


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(**options):
        results = benchkit.compare(**options, jobs=0, track=False)
        assert results.ok
        assert not [warning for warning in results.summary["warnings"] if "warned" in warning]
        return results

    return run


def accuracies(results):
    return results.scores.query("metric == 'accuracy'").pivot(index="method", columns="shots", values="mean")


def test_table_5_has_not_regressed(compare):
    """A regression test, and no check of the paper: two defaults were chosen knowing these figures."""
    means = accuracies(compare(methods="h-cascade,l1reg,l12reg,noreg", shots=[20], splits=2))[20]
    published = {"h-cascade": 0.954, "l1reg": 0.925, "l12reg": 0.915, "noreg": 0.729}
    assert list(means.sort_values(ascending=False).index) == list(published)
    assert means.to_dict() == pytest.approx(published, abs=0.02)
    assert means["h-cascade"] - means["l1reg"] > 0.015


def test_hierarchical_transfer_beats_no_transfer(compare):
    methods = "kt-batch-h,nokt-batch,kt-on-h[source_epochs=3],nokt-on-noreg"
    means = accuracies(compare(methods=methods, shots=[1, 10], splits=1, targets=4))
    assert (means.loc["kt-batch-h"] > means.loc["nokt-batch"] + 0.03).all()
    assert (means.loc["kt-on-h[source_epochs=3]"] > means.loc["nokt-on-noreg"] + 0.03).all()


def test_the_joint_methods_run_in_incremental(compare):
    results = compare(methods="H,l1reg,l12reg,noreg", scenario="incremental", shots=[10], splits=1, targets=2)
    assert (accuracies(results)[10] > 0.8).all()


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "zweig-clinc150"])  # test_topics.py
def test_the_quick_version_runs_and_its_plot_shows_the_scores(compare, name):
    experiment = EXPERIMENTS[name]
    results = compare(config=experiment.config, **experiment.quick | {"splits": 1})
    if experiment.name == "zweig-figure5":
        images = [image for axes in experiment.plot(results).axes for image in axes.images]
        assert [image.get_array().shape for image in images] == [(31, 16)] * 5
    elif experiment.plot:
        drawn = np.concatenate(
            [line.get_ydata() for axes in experiment.plot(results).axes for line in axes.lines]
        )
        assert sorted(drawn) == sorted(results.scores.query("metric == 'accuracy'")["mean"])


@pytest.mark.parametrize("name", [name for name, experiment in EXPERIMENTS.items() if experiment.published])
def test_published_figures_name_what_the_full_version_runs(compare, name):
    experiment = EXPERIMENTS[name]
    scores = compare(config=experiment.config, splits=1, shots=[1], scenario="multitask[test=1]").scores
    ran = set(zip(scores.dataset, scores.method, strict=True))
    assert {(figure.dataset, figure.method) for figure in experiment.published} <= ran


def test_a_choice_of_no_penalty_is_not_reported_as_a_grid_too_short(compare):
    results = compare(methods="h-cascade,noreg", dataset="digits", scenario="multitask", shots=[3], splits=3)
    assert accuracies(results)[3]["h-cascade"] > accuracies(results)[3]["noreg"] - 0.02
    report = next(Path().rglob("report.md")).read_text()
    assert "phi_share" in report
    assert "edge of the grid" not in report
