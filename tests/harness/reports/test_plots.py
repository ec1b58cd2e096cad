import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.text import Text

import benchkit
from benchkit.reports.plots.style import fold_apart


def test_the_users_matplotlib_settings_change_no_figure(make_scores, figures):
    scores = make_scores({"a": [0.5, 0.6]})
    plain = benchkit.report(scores, out="plain")
    with mpl.rc_context({"savefig.transparent": True, "text.color": "white"}):
        styled = benchkit.report(scores, out="styled")
    assert len({(results.folder / "figures/curves.png").read_bytes() for results in (plain, styled)}) == 1


def get_colours(results):
    legend = results.figures()["curves"].legends[0]
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {text.get_text(): (line.get_color(), line.get_marker()) for text, line in pairs}


@pytest.mark.long
@pytest.mark.parametrize("out", [None, "out"])
def test_methods_keep_their_colours_when_one_is_added_or_another_leads(out, compare):
    before = get_colours(compare("mean,keeper", targets=1, out=out))
    results = compare("ncm,mean,keeper", targets=1, out=out)
    after = get_colours(results)
    assert before.items() < after.items() and len(set(after.values())) == 3
    assert get_colours(benchkit.load(results.folder, reference="keeper")) == after


@pytest.mark.long
def test_a_swept_parameter_is_a_column_and_an_axis(compare):
    results = compare("keeper,mean[noise=[4,0.5,1]]", dataset="blobs[count=[3,4]]", targets=1)
    scores = results.scores.query("metric == 'accuracy'")
    assert scores.query("method == 'keeper'")["noise"].isna().all()
    means = 100 * scores.pivot_table("mean", "noise", "count")
    figures = results.figures()
    axes = figures["sweep-noise-2"].axes[0]
    assert axes.get_xlabel() == "noise" and [tick.get_text() for tick in axes.get_xticklabels()] == [
        "0.5",
        "1",
        "4",
    ]
    assert list(axes.lines[0].get_ydata()) == pytest.approx(means[4].tolist())
    by_count = figures["sweep-data-count"].axes[0].containers[1][0]
    assert list(by_count.get_ydata()) == pytest.approx(means.loc[4].tolist())


@pytest.mark.slow
def test_a_back_end_that_is_not_installed_does_no_harm(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "inline-of-some-notebook")
    done = subprocess.run([sys.executable, "-c", "import benchkit.reports.plots"], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_long_names_stay_apart_when_they_are_cut():
    rng = np.random.default_rng(0)
    for _ in range(50):
        names = {"x" * 60 + "".join(rng.choice(["x", "y"], 40, p=[0.95, 0.05])) + "x" * 60 for _ in range(6)}
        assert len(set(fold_apart(list(names), 20))) == len(names)


@pytest.mark.parametrize(("shots", "limits"), [([2, 5], "get_ylim"), ([2], "get_xlim")])
def test_wide_intervals_do_not_stretch_an_axis_beyond_the_possible(shots, limits, make_study):
    results = benchkit.load(make_study(["a"], ["p"], shots, splits=2), alpha=0.001)
    low, high = getattr(results.figures()["curves"].axes[0], limits)()
    assert results.scores["ci_high"][0] > 1.5 and low > -10 and high < 110


@pytest.mark.long
def test_figures_are_legible_in_one_column_of_a_page(make_study):
    methods = [f"{'sklearn.linear_model.LogisticRegression' * 2}[C={number}]" for number in range(3)]
    methods += [f"Method {number}" for number in range(9)]
    figures = benchkit.load(make_study(methods[::-1], list("uv"), [1, 5])).figures()
    for figure in (figures[name] for name in ("differences", "curves-1", "ranks-5")):
        width, height = figure.get_size_inches()
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) * 3.3 / width > 6
        assert height * 3.3 / width < 9.2
    assert len({label.get_text() for label in figures["ranks-5"].axes[0].get_yticklabels()}) == 12
