import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import benchkit
from benchkit.results.names import name_entries

RELEASED = Path(__file__).parents[2] / "released/fixtures"


@pytest.mark.parametrize(
    "expected",
    [
        {"/home/me/data.csv": "data.csv", "digits": "digits", "~/my photos/": "my photos"},
        {"/x/a/data.csv": "a/data.csv", "/x/b/data.csv": "b/data.csv", "/x/b/more.csv": "more.csv"},
        {"/x/digits": "x/digits", "digits[classes=[1,2]]": "digits[classes=[1,2]]"},
        {"/x/a.csv[test=/x/b.csv,skip=1]": "a.csv[test=b.csv,skip=1]", "/x/a.csv": "a.csv"},
        {"/x/run [1], k=2/a.csv": "a.csv", r"C:\Users\me\b.csv": "b.csv"},
        {'t.csv[labels="/x, y/l.csv"]': 't.csv[labels="l.csv"]'},
        {"t.csv[backbone=[/m/one,org/two]]": "t.csv[backbone=[one,org/two]]"},
        {"mine[weights=/x/w.npy]": "mine[weights=w.npy]", "Net(path='/x/n.pt')": "Net(path='n.pt')"},
        {"CIFAR-10/100": "CIFAR-10/100", "ours w/o memory": "ours w/o memory", "m[r=1/2.5]": "m[r=1/2.5]"},
        {"ViT-B/16": "ViT-B/16", "ViT-L/sklearn.svm.SVC": "ViT-L/sklearn.svm.SVC"},
        {"./a.csv": "./a.csv", "a.csv": "a.csv"},
        {"photos/": "photos", "data/more/": "more"},
    ],
)
def test_paths_are_cut_short_and_nothing_else(expected):
    assert name_entries(dict.fromkeys(expected, ()), {}) == expected


def test_a_folder_is_known_for_a_path_by_its_reader():
    assert name_entries({"photos/birds/": ["photos/birds"]}, {}) == {"photos/birds/": "birds"}


def test_no_two_entries_share_a_shortened_name():
    rng = np.random.default_rng(0)
    for _ in range(300):
        labels = {
            rng.choice(["", "/", "./"]) + "/".join(rng.choice(["a", "b", "a.csv"], rng.integers(1, 4)))
            for _ in range(6)
        }
        assert len(set(name_entries(dict.fromkeys(labels, ()), {}).values())) == len(labels)


def write_data(path, seed):
    path.parent.mkdir(parents=True)
    y = np.tile([0, 1, 2], 20)
    X = np.random.default_rng(seed).normal(size=(60, 3)) + y[:, None]
    pd.DataFrame(X, columns=list("uvw")).assign(label=y).to_csv(path, index=False)
    return str(path)


@pytest.mark.long
def test_no_path_is_shown_and_the_keys_stay(compare, tmp_path):
    paths = [write_data(tmp_path / "private" / name / "data.csv", seed) for seed, name in enumerate("ab")]
    design = {"dataset": paths, "scenario": "holdout", "shots": [2, 4], "out": "out"}
    results = compare("ncm,lda", **design, rename={"lda": "Ours", "b/data.csv": "Second"})
    assert results.names == {
        "methods": {"ncm": "ncm", "lda": "Ours"},
        "datasets": dict(zip(paths, ["a/data.csv", "Second"], strict=True)),
    }
    texts = [
        Path("out", name).read_text().partition("Provenance")[0]
        for name in ("report.md", "table.tex", "details.tex", "design.tex")
    ]
    texts.append(
        " ".join(text.get_text() for figure in results.figures().values() for text in figure.findobj(Text))
    )
    for text in (*texts, repr(results), results._repr_html_()):
        assert "a/data.csv" in text and "Second" in text and "Ours" in text
        assert not re.search(r"private|\blda\b", text)
    for table in (results.scores, results.trials):
        assert set(table["dataset"]) == set(paths) and set(table["method"]) == {"ncm", "lda"}
    assert paths[1] in Path("out/report.html").read_text().partition("Provenance")[2]


def test_a_folder_of_format_1_is_renamed_and_keeps_its_names(cli):
    shutil.copytree(RELEASED / "two-datasets", "old")
    before, trials = benchkit.load("old"), Path("old/trials.csv").read_bytes()
    after = json.loads(cli.run("report old --rename 'LDA=LDA (k=1)' --rename flowers.csv=Iris --json").stdout)
    assert after["question"]["names"] == {"lda": "LDA (k=1)", "flowers.csv": "Iris"}
    assert all(after[key] == before.summary[key] for key in ("scores", "tests", "across", "options"))
    assert Path("old/trials.csv").read_bytes() == trials
    again = benchkit.load("old", rename={"Iris": ""}, reference="LDA (k=1)")
    assert again.verdict == before.verdict.replace("lda", "LDA (k=1)")


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({"lda": "ncm"}, "lda and ncm would both be shown as 'ncm'"),
        ({"digits": "Set", "flowers.csv": "Set "}, "would both be shown"),
        ({"ldda": "Ours"}, "no method or data set 'ldda' to rename. Did you mean 'lda'"),
        (["lda[k=1]"], "takes LABEL=NAME"),
        ({"flowers": {"csv": "Iris"}}, "put both in quotes"),
    ],
)
def test_a_bad_name_is_rejected(rename, message):
    with pytest.raises(benchkit.BadInput, match=message):
        benchkit.load(RELEASED / "two-datasets", rename=rename)


def test_two_methods_may_swap_their_names():
    before = benchkit.load(RELEASED / "two-datasets").table
    after = benchkit.load(RELEASED / "two-datasets", rename={"lda": "ncm", "ncm": "lda"}).table
    assert after.loc["ncm"].tolist() == before.loc["lda"].tolist()


@pytest.mark.long
def test_a_config_names_files_beside_it_and_may_name_more_than_runs(compare, tmp_path, capsys):
    write_data(tmp_path / "study/tables/data.csv", 0)
    config = tmp_path / "study/study.toml"
    config.write_text(
        'dataset = "tables/data.csv"\n[rename]\n"tables/data.csv" = "Mine"\nlda = "L"\nncm = "N"\n'
    )
    results = compare("ncm", dataset=None, config=config, scenario="holdout", rename={"ncm": "Means"})
    assert [list(names.values()) for names in results.names.values()] == [["Means"], ["Mine"]]
    assert "no method or data set 'lda'" in capsys.readouterr().err


def test_a_clash_is_found_before_any_fit(compare):
    with pytest.raises(benchkit.BadInput, match="would both be shown"):
        compare("mean,keeper", rename={"mean": "keeper"})
    assert not Path("benchkit-runs").exists()


@pytest.mark.long
def test_a_merge_keeps_the_names_of_all_its_parts(compare):
    first, second = compare("mean", rename={"mean": "Ours"}), compare("keeper", rename={"keeper": "Ours"})
    with pytest.raises(benchkit.BadInput, match="would both be shown"):
        benchkit.load(first, second)
    assert list(benchkit.load(first, second, rename={"mean": "Theirs"}).table.index) == ["Theirs", "Ours"]
