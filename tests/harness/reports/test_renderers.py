"""The four renderers: users' names stay text, and tables fit their page."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text

import benchkit
from benchkit.reports import latex
from benchkit.reports.blocks import BETTER, Cell, Table
from benchkit.reports.terminal import render_table

NAMES = ["<script>alert(1)</script>", "a_b & 50%", "[bold]", "$x^$", "=1+1", "_a|b*c*\\"]
NASTY = f"""
import numpy as np, benchkit
from toys import Mean

NAMES = {NAMES!r}

def data_set(name):
    def load(self):
        y = np.repeat(NAMES, 70)
        return benchkit.Data(np.random.default_rng(len(name)).normal(size=(len(y), 3)), y)
    return type("Set", (), dict(name=name, load=load))

@benchkit.hookimpl
def benchkit_methods():
    return [type("Named", (Mean,), dict(name=name, __module__=__name__)) for name in NAMES]

@benchkit.hookimpl
def benchkit_datasets():
    return [data_set(name) for name in NAMES]
"""


@pytest.fixture(scope="module")
def nasty(module_cli, make_store, drawing):
    cli = module_cli
    (cli.folder / "nasty.py").write_text(NASTY)
    make_store(cli.folder / "benchkit-runs")
    words = ["compare", "--plugin", str(cli.toys), "--plugin", "nasty.py", "--methods", ",".join(NAMES)]
    words += [word for name in NAMES[::3] for word in ("--dataset", name)]
    words += ["--splits", "2", "--shots", "5", "--targets", "6", "--jobs", "0", "--out", "out"]
    with drawing():
        cli.printed = cli.run(words).stdout
    return cli


def compile_paper(folder, packages, more="", layout="onecolumn"):
    """Run pdflatex on the parts for a manuscript, and return its log."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    body = "".join(rf"\input{{out/{name}.tex}}\clearpage" for name in ("design", "table", "details"))
    paper = rf"\documentclass[{layout}]{{article}}\usepackage{{{packages}}}"
    paper += rf"\begin{{document}}{body}{more}\end{{document}}"
    Path(folder, "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def text_of(page):
    assert "<script" not in page and "<em>" not in page
    return html.unescape(re.sub(r"<[^>]*>", "\n", page)).splitlines()


@pytest.mark.slow
def test_names_stay_text_in_the_terminal_html_and_markdown(nasty):
    page = text_of((nasty.folder / "out/report.html").read_text())
    rendered = text_of(MarkdownIt().enable("table").render((nasty.folder / "out/report.md").read_text()))
    for name in NAMES:
        assert name in page and name in rendered and f"\n{name} " in nasty.printed


@pytest.mark.slow
def test_names_stay_text_in_a_spreadsheet_and_are_read_back(nasty, drawing):
    assert not [
        cell for row in nasty.rows() for cell in row.values() if cell.startswith(("=", "+", "-", "@"))
    ]
    results = benchkit.load(nasty.folder / "out")
    assert set(results.trials["method"]) == set(results.trials["target"]) == set(NAMES)
    with drawing():
        nasty.run("report out --out again")
    for name in ("summary.json", "trials.csv", "report.html", "report.md", "table.tex"):
        assert (nasty.folder / "again" / name).read_bytes() == (nasty.folder / "out" / name).read_bytes()


@pytest.mark.slow
def test_names_stay_text_in_plots_and_mlflow(nasty):
    from mlflow import MlflowClient

    figures = benchkit.load(nasty.folder / "out").figures()
    for name in ("curves-1", "ranks-5"):
        texts = [text for text in figures[name].findobj(Text) if text.get_text() in NAMES]
        assert {text.get_text() for text in texts} == set(NAMES) and not any(
            text.get_parse_math() for text in texts
        )
    runs = MlflowClient(f"sqlite:///{nasty.folder}/benchkit-runs/mlflow.db").search_runs(["1"])
    assert {run.data.params.get("method") for run in runs} == {None, *NAMES}
    note = next(run.data.tags["mlflow.note.content"] for run in runs if "method" not in run.data.params)
    assert NAMES[0] in " ".join(text_of(MarkdownIt().render(note)))


@pytest.mark.slow
def test_names_stay_text_in_latex(nasty):
    assert "Output written" in compile_paper(
        nasty.folder, "booktabs,graphicx", r"\includegraphics{out/figures/curves-1.pdf}"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "dataset", "shots", "panels"),
    [
        ("Method {}", "Scenes-{}", [5], 1),
        ("Method {}", "Scenes-{}", [1, 5, 10, 20], None),
        (
            "sklearn.neighbors.KNeighborsClassifier[n_neighbors={}]",
            "/data/MY_OWN_MEASUREMENTS_OF_WEEK_{}.csv",
            [5],
            None,
        ),
    ],
)
def test_twelve_methods_on_six_data_sets_fit_the_page(method, dataset, shots, panels, make_study):
    names = [[text.format(number) for number in range(count)] for text, count in ((method, 12), (dataset, 6))]
    benchkit.report(make_study(*names, shots), out="out")
    log = compile_paper(".", "booktabs")  # without graphicx, so that nothing shrinks
    assert not re.search("Overfull|too large", log), log
    table = Path("out/table.tex").read_text()
    assert table.count(r"_{\pm") == 12 * 6 * len(shots) and panels in (None, table.count("toprule"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("datasets", "kind"), [(["digits"], "table"), (["digits", "EuroSAT", "Scenes"], "table*")]
)
def test_in_two_columns_a_table_fills_one_or_both_under_a_short_caption(datasets, kind, make_study):
    benchkit.report(
        make_study([f"Method {n}" for n in range(8)], datasets, [1, 5]), test_share=0.2, out="out"
    )
    assert "Overfull" not in compile_paper(".", "booktabs", layout="twocolumn")
    table = Path("out/table.tex").read_text()
    assert rf"\begin{{{kind}}}" in table and table.count("toprule") == 1 and "textit" not in table
    assert len(re.search(r"\\caption.*", table)[0]) < 220  # two lines of the full width


def test_a_data_set_is_never_split_between_panels(make_study):
    benchkit.report(make_study(["a", "b"], list("pqr"), range(1, 11), splits=2), out="out")
    assert re.findall(r"multicolumn\{(\d+)\}\{c\}\{\w", Path("out/table.tex").read_text()) == ["10"] * 3


def test_a_name_is_never_taken_for_a_score_with_marks():
    table = Table(
        "", ["method", "best"], [["a", "b ±1*"], ["b", Cell("2.0", 2.0, "0.5", 3, BETTER, is_bold=True)]]
    )
    text = latex.render_tables([table])
    assert r"b $\pm$1{*}" in text and r"(n=3) \textbf{2.0}$_{\pm0.5}$\rlap" in text


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("multiple vs multiple[C=0.001]", ["multiple vs", "multiple[C=0.001]"]),
        ("lda vs sklearn.svm.SVC[C=100,gamma=0.001]", ["lda vs sklearn.svm.SVC[", "C=100,gamma=0.001]"]),
        ("x" * 30, ["x" * 24, "x" * 6]),
    ],
)
def test_a_name_in_a_narrow_table_is_broken_only_if_no_line_holds_it(name, lines):
    table = Table("", ("pair", "y" * 70), [(name, "")])
    assert render_table(table).splitlines()[2:] == lines
