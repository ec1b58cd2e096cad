"""All outputs of one comparison tell the same."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from sklearn.dummy import DummyClassifier

import benchkit
from benchkit.reports import blocks, html


@pytest.fixture(scope="module")
def decided(module_cli):
    methods = "--methods 'mean[noise=2],keeper,mean[noise=2.0]' --metrics accuracy,error"
    line = module_cli.toy(f"{methods} --dataset blobs[count=8] --splits 8 --targets 2 --margin 2")
    printed = module_cli.run(line.replace("--json", "")).stdout
    return printed, benchkit.load(module_cli.folder / "out")


def test_the_terminal_is_one_plain_screen(decided):
    printed, _ = decided
    assert max(len(line) for line in printed.splitlines()) <= 80 and "\x1b" not in printed
    assert len(printed.splitlines()) <= 30


def test_with_several_data_sets_each_cell_has_its_score_and_its_decision(make_scores):
    base, lead = np.full(10, 0.5), np.linspace(0.05, 0.06, 10)
    gaps = {"p": lead, "q": -lead, "r": lead - 0.055, "s": np.tile([0.1, -0.1], 5)}
    scores = pd.concat(make_scores({"a": base, "b": base + gap}, dataset=name) for name, gap in gaps.items())
    lines = [" ".join(line.split()) for line in repr(benchkit.load(scores)).splitlines()]
    assert lines[1] == "method p q r s" and lines[4] == "b 55.5 ▲ 44.5 ▼ 50.0 = 50.0 ?" and len(lines) < 20


def test_the_verdict_the_marks_and_the_figures_agree(decided):
    _, results = decided
    assert results.overall.query("metric == 'accuracy'")["decision"].tolist() == ["worse", "equivalent"]
    assert re.search(
        r"keeper is significantly better than mean\[noise=2\] \(.*\), .*on new rows", results.verdict
    )
    assert "mean[noise=2] and mean[noise=2.0] are equivalent within 2 points" in results.verdict
    assert results.tests.query("metric == 'accuracy'")["better"].dropna().tolist() == ["keeper"] * 2
    texts = {
        name: [text.get_text() for text in figure.findobj(Text)] for name, figure in results.figures().items()
    }
    assert {"better", "equivalent"} <= set(texts["differences"]) and "worse" not in texts["differences"]
    assert any(re.fullmatch(r"(?s)The decisions hold on .*\.", text) for text in texts["differences"])
    assert (results.folder / "details.tex").read_text().count(r"\tiny$\bigtriangleup$") == 2
    assert "<table>" in results._repr_html_() and "equivalent" in results._repr_html_()


def test_every_table_of_tests_has_the_methods_side_and_wilcoxons_p(decided):
    printed, results = decided
    test = results.overall.iloc[0]
    assert test["p"] == 2 / 2**8 != test["p_adjusted"]
    adjusted = f"{test['p_adjusted']:.3g}"
    pages = [(results.folder / name).read_text() for name in ("report.html", "report.md", "details.tex")]
    for page in (printed, *pages):
        assert re.search(
            rf"keeper.*better.*\+{-100 * test.difference:.2f}.*8/0/0.*0\.00781.*{adjusted}", page
        )
        assert "crossed test" in " ".join(page.split()) and "Nadeau" not in page
    tables = [table for table in re.findall("(?s)<table>.*?</table>", pages[0]) if "8/0/0" in table]
    assert len(tables) > 2 and all("Wilcoxon p" in table for table in tables) and "0/0/8" not in pages[0]


def test_the_page_is_whole_and_stands_alone(decided):
    page = (decided[1].folder / "report.html").read_text()
    assert all(text in page for text in ("edge of the grid", "Commonest confusions", "Secondary: "))
    assert not re.search(r"""(src|href)=["'](?!data:)""", page)


def test_another_question_leaves_the_trials_alone_and_is_disclosed(decided, cli):
    trials = (shutil.copytree(decided[1].folder, Path("out")) / "trials.csv").read_bytes()
    disclosure = "changed after the scores were seen"
    assert disclosure not in " ".join(cli.run("report out --reference mean[noise=2]").stdout.split())
    again = json.loads(cli.run("report out --reference KEEPER --metric error --alpha 0.02 --json").stdout)
    assert "by error: keeper is significantly better than" in again["verdict"][0]
    assert again["question"]["margin"] is None  # the metric is not in per cent
    assert "report DIR --reference keeper --metric error" in Path("out/report.md").read_text()
    assert all(
        disclosure in " ".join(Path("out", name).read_text().split()) for name in ("report.md", "design.tex")
    )
    assert "significantly" not in cli.run("report out --test wilcoxon --alpha 0.005").stdout
    assert "crossed" not in Path("out/report.md").read_text() + Path("out/table.tex").read_text()
    assert Path("out/trials.csv").read_bytes() == trials
    assert "--metrics" in cli.run("report out --metric auc", 2).stderr


@pytest.mark.long
def test_the_config_and_the_command_repeat_the_table(cli):
    shutil.copy(cli.toys, "mine.py")
    name = 'Ada\'s "best" \\ é 🙂'
    design = "--plugin mine.py --dataset blobs --methods mean,keeper --set noise=2 --splits 3 --targets 1"
    quick = "--jobs 0 --no-track --no-cache"
    cli.run(f"compare {design} --rename {shlex.quote('mean=' + name)} --spread sd {quick} --out first")
    cli.run(f"{benchkit.load('first').summary['command'].removeprefix('benchkit')} {quick} --out typed")
    assert Path("typed/table.tex").read_text() == Path("first/table.tex").read_text()
    cli.run("report first --reference keeper --alpha 0.2 --rename blobs=Blobs --run-name Mine")
    cli.run(f"compare --config first/study.toml {quick} --out second")
    assert Path("second/table.tex").read_text() == Path("first/table.tex").read_text()
    assert list(benchkit.load("second").table.index) == ["keeper", name]
    assert "<h1>Mine</h1>" in Path("second/report.html").read_text()


def test_the_versions_cover_what_a_method_imports_in_a_worker_also_from_the_cache(shell):
    site = shell.folder / "site"
    (info := site / "odd_library-1.2.3.dist-info").mkdir(parents=True)
    (info / "RECORD").write_text("odd.py,,\n")
    (site / "odd.py").write_text("")
    (shell.folder / "lazy.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Lazy(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        import odd\n"
        "        return super().fit(X, y)\n"
    )
    for fitted in (1, 0):
        line = "--methods lazy.Lazy --scenario holdout --splits 1 --shots 2 --jobs 1"
        summary = shell.compare(line, env={"PYTHONPATH": f"{site}{os.pathsep}{shell.folder}"})
        assert summary["trials"]["run"] == fitted and summary["versions"]["odd-library"] == "1.2.3"


@pytest.mark.long
def test_a_result_that_cannot_be_right_is_named_beside_the_verdict(compare):
    methods = ["keeper", {"guess": DummyClassifier(strategy="uniform"), "same": DummyClassifier()}]
    results = compare(methods, dataset="blobs[count=8]", splits=4, shots=5)
    doubt = results.summary["doubt"]
    assert "guess is no better than chance" in doubt and "same gave one answer for all test rows" in doubt
    assert "keeper" not in doubt and "Check this" in repr(results).partition("Verdict\n")[0][-250:]
    assert compare("keeper,mean").summary["doubt"] is None


def test_scores_are_means_of_split_means(decided):
    _, results = decided
    keys = ["method", "shots", "metric"]
    expected = results.trials.groupby([*keys, "split"])["value"].mean().groupby(level=keys).mean()
    assert np.allclose(results.scores.set_index(keys)["mean"].sort_index(), expected)


def test_a_method_without_scores_has_no_auc_and_keeps_its_accuracy(compare):
    class Plain:
        name, scenarios = "plain", ("multitask",)

        def fit(self, train, memory, seed):
            return self

        def predict(self, X, task):
            return np.ones(len(X))

    results = compare([Plain()], splits=1, shots=2)
    means = results.scores.groupby("metric")["mean"].mean()
    assert results.ok and means["accuracy"] == 0.5 and np.isnan(means["auc"])
    assert any("decision_function" in warning for warning in results.summary["warnings"])


@pytest.mark.long
def test_the_design_says_which_data_set_a_sentence_is_about(compare):
    rng, y = np.random.default_rng(0), np.tile([0, 1, 2], 40)
    X, official = rng.normal(size=(3, 120, 4)), {"part": np.repeat(["train", "test"], 60)}
    sets = {
        "a": benchkit.Data(X[0], y),
        "b": benchkit.Data(X[1], y, columns=official),
        "c": benchkit.Data(X[2], y),
    }
    compare("ncm,lda", dataset=sets, scenario="holdout", shots="all", out="out")
    text = " ".join(Path("out/design.tex").read_text().split())
    assert "On a and c, the test rows are a fifth of each class." in text
    assert "On b, the test rows are the official test part." in text
    assert "On a and c, there were 2 splits" in text and "On b, a trial had one fixed" in text
    assert "these classes (for a and c)" in text and "these training rows (for b)" in text


def test_a_page_shows_a_command_as_code_and_other_backticks_as_text():
    page = html.render([blocks.Points(["`<b>` is swept. Use `compare --tune`."], "warning")], {}, None)
    assert "`&lt;b&gt;` is swept. Use <code>compare --tune</code>." in page
