from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from matplotlib.text import Text

import benchkit
from benchkit.reports import plots
from benchkit.reports.breakdowns import abbreviate_targets, list_breakdowns
from benchkit.reports.findings import Findings
from benchkit.reports.paper_table import make_frame
from benchkit.results.summary import parse_summary


def test_many_pairs_are_cut_to_their_initials():
    pairs = [
        f"{source} → {target}" for source, target in permutations(["art", "real world", "clip-art_2"], 2)
    ]
    headers, legend = abbreviate_targets(pairs)
    assert list(headers.values()) == ["A→R", "A→C", "R→A", "R→C", "C→A", "C→R"]
    assert legend == "A: art, C: clip-art_2, R: real world."


@pytest.mark.parametrize(
    "targets",
    [
        ["blur", "fog", "noise", "snow"],
        ["motion blur", "dense fog", "shot-noise", "wet snow"],
        ["art → web", "web → art"],
        ["art → amazon", "amazon → art", "art → web", "web → art"],
        ["1 → 2", "2 → 1", "1 → 3", "3 → 1"],
    ],
)
def test_other_targets_keep_their_names(targets):
    assert abbreviate_targets(targets) == (dict(zip(targets, targets, strict=True)), "")


@pytest.mark.long
def test_stages_are_columns_by_their_classes_or_else_by_their_number(compare):
    y = np.tile(np.arange(4), 30)
    data = benchkit.Data(np.random.default_rng(0).normal(size=(120, 4)) + y[:, None], y)
    results = compare("ncm,lda", dataset=data, scenario="continual[base=2,increment=1]", shots="all")
    stages = results.stages.pivot_table("accuracy", "method", "classes").loc[["ncm", "lda"]]
    assert list(results.table["Classes so far"]) == ["2", "3", "4"]
    assert np.allclose(results.table["Classes so far"], 100 * stages)
    assert "untested" not in set(results.standings["Classes so far"].to_numpy().flat)

    run, question, analysis = parse_summary(results.summary, results.trials)
    same_classes = replace(analysis, stages=[replace(stage, classes=4) for stage in analysis.stages])
    findings = Findings(run, question, same_classes)
    assert list_breakdowns(findings, findings.datasets[0])[0].header == ["method", "0", "1", "2", "memory"]
    assert np.allclose(make_frame(findings, "value")["Stage"], 100 * stages)
    with plots.use_style():
        figure = plots.list_figures(findings)["stages-all"]()
    assert list(figure.axes[0].lines[0].get_xdata()) == [0, 1, 2]
    assert "classes so far" not in {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.long
def test_pairs_of_domains_are_columns_and_harm_is_marked(compare):
    rng, y = np.random.default_rng(0), np.tile([0, 1, 2], 60)
    columns = {"domain": np.repeat(["lab", "web", "field"], 60)}
    data = benchkit.Data(rng.normal(size=(180, 4)) @ rng.normal(size=(4, 4)) + y[:, None], y, columns=columns)
    results = compare("source-only,coral", dataset=data, scenario="domains", shots=0)
    means = results.trials.query("metric == 'accuracy'").pivot_table("value", "method", "target", sort=False)
    assert list(results.table) == ["F→L", "F→W", "L→F", "L→W", "W→F", "W→L", "Mean", "Rank"]
    assert np.allclose(results.table.iloc[:, :6], 100 * means)
    assert "untested" not in set(results.standings.iloc[:, :7].to_numpy().flat)
    findings = Findings(*parse_summary(results.summary, results.trials))
    (table,) = list_breakdowns(findings, findings.datasets[0])
    is_harmed = (means.loc["coral"] < means.loc["source-only"] - 1e-9).tolist()
    assert [bool(cell.mark) for cell in table.cells[1][1:7]] == is_harmed and any(is_harmed)
