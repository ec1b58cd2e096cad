"""`benchkit reproduce long-jda`, and the published figures."""

import re

import pytest

from benchkit_datasets.builtin.domains import OfficeCaltechSurf
from benchkit_datasets.builtin.downloads import find
from benchkit_domains.experiments import LONG_JDA

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(find, OfficeCaltechSurf.files)), reason="the data is not on this machine"),
]
# From the table of Jindong Wang's transferlearning repository, in the order of the paper's pairs.
TCA = [45.62, 39.32, 45.86, 42.03, 40.00, 35.67, 31.52, 30.48, 91.08, 32.95, 32.78, 87.46]


def test_all_twelve_pairs_are_as_published(compare):
    results = compare(
        "source-only,jda,tca", dataset="office-caltech-surf", scenario="domains[design=full,standardise=each]"
    )
    ours = results.trials.query("metric == 'accuracy' and target != ''").set_index(["method", "target"])[
        "value"
    ]
    figures = [figure for figure in LONG_JDA.published if figure.method in ("source-only", "jda")]
    assert len(figures) == 26
    for figure in figures:
        value = ours[figure.method, figure.target] if figure.target else ours[figure.method].mean()
        assert value == pytest.approx(figure.value, abs=5.1e-5), figure
    assert [100 * ours["tca", figure.target] for figure in figures[:12]] == pytest.approx(TCA, abs=5.1e-3)


def test_the_quick_form_shows_its_pairs_and_not_the_papers_mean(cli):
    output = cli.run("reproduce long-jda --quick --jobs 0 --no-track").stdout
    assert re.search(r"jda†, webcam → dslr +0 +89.17 +89.17", output)
    assert "46.31" not in output
