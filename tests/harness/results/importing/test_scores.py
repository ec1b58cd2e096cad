"""Scores from any program give the whole report, or a message that names the cause."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

import benchkit
from benchkit import BadInput

OURS = [0.912, 0.887, 0.934, 0.905, 0.921, 0.899, 0.940, 0.915]
THEIRS = [0.901, 0.889, 0.911, 0.890, 0.902, 0.892, 0.913, 0.910]
WIDE = pd.DataFrame({"seed": range(8), "ours": OURS, "theirs": THEIRS})
LONG = WIDE.melt("seed", var_name="method").assign(metric="accuracy")
TEXT = LONG.to_csv(index=False, lineterminator="\n")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(content, brackets="", **options):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        Path("scores.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return benchkit.load(f"scores.csv{brackets}", **options)

    return call


def in_per_cent(values, sign=""):
    return [f"{100 * value:.1f}{sign}" for value in values]


@pytest.mark.long
def test_the_test_is_wilcoxons_on_the_paired_scores(load):
    results = load(LONG)
    (test,) = results.summary["overall"]
    assert test["p"] == test["p_adjusted"] == wilcoxon(OURS, THEIRS, method="exact").pvalue == 4 / 2**8
    assert test["difference"] == pytest.approx(np.mean(OURS) - np.mean(THEIRS))
    assert (test["a"], test["decision"], test["wins"], test["n"]) == ("ours", "better", 7, 8)
    assert "pairing is unverified" in " ".join(repr(results).split()) and results.folder is None


FORMS = {
    "wide": WIDE,
    "wide, as pandas writes its index": WIDE.drop(columns="seed").to_csv(),
    "wide, with a last row of means": WIDE.to_csv(index=False) + "Mean,0.914,0.901\n",
    "wide, in per cent": WIDE.assign(ours=in_per_cent(OURS), theirs=in_per_cent(THEIRS)),
    "a column per metric": LONG.drop(columns="metric").rename(columns={"value": "Accuracy"}),
    "per cent": LONG.assign(value=in_per_cent(LONG["value"])),
    "per cent signs": LONG.assign(value=in_per_cent(LONG["value"], " %")),
    "per cent in the name": LONG.assign(value=in_per_cent(LONG["value"]), metric="accuracy (%)"),
    "other headings": LONG.rename(columns={"seed": "Fold", "method": " Model", "value": "SCORE"}),
    "named splits": LONG.assign(seed=[f"fold_{seed}" for seed in LONG["seed"]]),
    "seeds and folds": LONG.assign(seed=LONG["seed"] // 4, fold=LONG["seed"] % 4),
    "a split called test": LONG.assign(split="test"),
    "another order": pd.concat([LONG[:8], LONG[:7:-1]]),
    "a column to pass over": LONG.assign(host="gpu-1"),
    "wide, with settings and summaries": WIDE.assign(epochs=100, lr=0.1, Average=0.9, ours_std=0.01),
    "longer headings": LONG.rename(columns={"method": "classifier_name"}),
    "a metric among settings": LONG.drop(columns="metric")
    .rename(columns={"value": "accuracy"})
    .assign(run_id=[f"{n}f" for n in range(16)], dropout=0.5),
    "MLflow's export": LONG.set_axis(
        ["params.seed", "params.model", "metrics.accuracy", "tags.x"], axis=1
    ).assign(status="FINISHED", **{"params.depth": 3}),
    "W&B's export": LONG.set_axis(["seed", "model", "accuracy", "Notes"], axis=1).assign(
        State="finished", Runtime=12
    ),
    "a column per split": LONG.pivot(index="method", columns="seed", values="value").reset_index(),
    "decimal commas": LONG.to_csv(index=False, sep=";", decimal=","),
    "UTF-16 with tabs": LONG.to_csv(index=False, sep="\t").encode("utf-16"),
    "a title and blank lines": f"\ufeffResults of May\n\n{TEXT}\n,,,\n",
    "two files end to end": LONG[:8].to_csv(index=False) + LONG[8:].to_csv(index=False),
}


@pytest.mark.long
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(form, load):
    # A column of folds would bring another test.
    found, clean = load(FORMS[form], metric="accuracy", test="wilcoxon"), load(LONG, test="wilcoxon")
    assert found.verdict == clean.verdict
    pd.testing.assert_frame_equal(found.overall, clean.overall, rtol=1e-12)


@pytest.mark.parametrize("frame", [LONG, WIDE, WIDE.set_index("seed"), WIDE.drop(columns="seed")])
def test_a_dataframe_is_read_as_its_file(frame, load):
    assert benchkit.load(frame, metric="accuracy").summary["overall"] == load(LONG).summary["overall"]


@pytest.mark.parametrize(
    "content",
    [
        "| **Method** | A | B |\n|:--|--:|---|\n| a_b | 71.2 | _6.5_ |\n| **c** | **80.1** ± 0.2 | - |\n",
        "Method | A | B\n--- | --- | ---\na_b | 71.2 ± 0.4 | 6.5\nc | __80.1 ± 0.2__ | -\n",
        "Method,A,B\na_b,71.2 ± 0.4,6.5\nc,**80.1 ± 0.2**,-\n",
    ],
)
@pytest.mark.filterwarnings("ignore:Some scores have no partner")
def test_a_table_from_markdown_is_read_as_the_clean_one(content, load):
    clean, pasted = (
        load(text, metric="accuracy") for text in ("Method,A,B\na_b,71.2,6.5\nc,80.1,\n", content)
    )
    pd.testing.assert_frame_equal(pasted.scores, clean.scores)
    assert "±" in " ".join(pasted.summary["notes"]) and "±" not in " ".join(clean.summary["notes"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT + "3,ours,0.5,accuracy\n", "line 18: it repeats line 5: both give ours in split 3"),
        (pd.concat([LONG.assign(rate=1), LONG.assign(rate=2)]), r"repeats line 2.*method=\[method,rate\]"),
        (LONG.assign(seed=range(16)), "ours and theirs have no split in common"),
        (LONG.assign(metric="perplexity"), "'perplexity': is higher better"),
        (TEXT.replace("0.901", "90.1"), "0.912 in line 2 and 90.1 in line 10.*mixed"),
        (TEXT.replace("0.901", "-1"), "line 10: accuracy is -1"),
        (TEXT.replace("0.901", "0.901 ± 0.01"), "line 10: the score .* is not a plain number"),
        (TEXT.replace("0.901", "inf"), "line 10: the score 'inf'"),
        (TEXT.replace("0.901", "0,901"), "line 10: it has 5 cells"),
        (TEXT.replace("0.901", '"0,901"'), "line 10: the comma"),
        (TEXT.replace("0,theirs", ",theirs"), "line 10: it has no seed"),
        (LONG.assign(seed=["train", "test"] * 8), "a part of the data, not a repetition"),
        (LONG.assign(status="fertig"), "line 2: it has a score, and the status 'fertig'"),
        (LONG.assign(shots="few"), "the shots are 'few'"),
        (LONG.drop(columns="seed"), "no column called split, seed or fold"),
        (LONG.drop(columns="method"), "no column called method"),
        (LONG.assign(score=1), "'value' and 'score' mean the same"),
        (WIDE.rename(columns={"ours": "accuracy"}), "'accuracy' is a metric"),
        (LONG[:0], "no scores"),
        ("\\begin{tabular}{lcc}\nMethod & A & B \\\\\n", "it is a LaTeX table"),
        ("Method & A & B \\\\ \\hline\nOurs & 80.1 & 69.9 \\\\\n", "it is a LaTeX table"),
        ("", "is empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xff\x81", "Save it as CSV"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named(content, message, load):
    with pytest.raises(BadInput, match=message):
        load(content)


@pytest.mark.parametrize(
    "content", [LONG.drop(index=9), TEXT.replace("0.889", ""), TEXT.replace("0.889", "NaN")]
)
def test_an_unpaired_split_drops_out_and_is_counted(content, load):
    with pytest.warns(UserWarning, match="of 8 splits, theirs lacks 1"):
        results = load(content)
    (test,) = results.summary["overall"]
    assert (test["n"], test["dropped"], test["p"]) == (7, 1, 2 / 2**7) and "1 of 8 splits" in results.verdict


def test_names_that_look_alike_are_one(load):
    names = ["caf\u00e9 net", "cafe\u0301 net", "caf\u00e9\u00a0net", "caf\u00e9  net"] * 2 + ["theirs"] * 8
    assert load(LONG.assign(method=names)).overall["n"].tolist() == [8]


def test_the_direction(load):
    def decide(content, **options):
        return load(content, **options).overall["decision"].tolist()

    assert decide(LONG.assign(metric="loss"), better="lower") == ["worse"]
    assert decide(WIDE, better="lower") == ["worse"]
    losses = LONG.drop(columns="metric").rename(columns={"value": "loss"})
    assert load(losses, better="lower").overall["metric"].tolist() == ["loss"]
    with pytest.raises(BadInput, match="whether higher is better"):
        decide(WIDE)
    three = pd.concat([LONG, LONG.assign(metric="loss"), LONG.assign(metric="bleu")])
    assert decide(three, better={"loss": "lower", "BLEU": "higher"}) == ["better", "worse", "better"]
    for better, message in (("lower", "against what --better says"), ("up", "takes"), ("los=lower", "'los'")):
        with pytest.raises(BadInput, match=message):
            load(LONG, better=better)


def test_a_change_in_accuracy_may_be_negative(load):
    change = LONG.assign(metric="backward_transfer", value=(LONG["value"] - 0.9555).round(4))
    found = [load(table).scores["mean"] for table in (change, change.assign(value=100 * change["value"]))]
    assert found[0].tolist() == pytest.approx([np.mean(OURS) - 0.9555, np.mean(THEIRS) - 0.9555])
    assert found[1].tolist() == pytest.approx(found[0].tolist())


def test_data_sets_and_shots(load):
    frames = [
        LONG.assign(dataset=name, shots=f"{shots}-shot", value=LONG["value"] - lag * (LONG.index < 8))
        for name, lag in (("birds", 0), ("cars", 0.1))
        for shots in (10, 5)
    ]
    results = load(pd.concat(frames))
    assert results.overall[["dataset", "decision"]].to_numpy().tolist() == [
        ["birds", "better"],
        ["cars", "worse"],
    ]
    assert results.tests["shots"].tolist() == [5, 10, 5, 10] and len(results.summary["across"]) == 2


def test_one_score_per_data_set_is_tested_over_the_sets(load):
    results = load(WIDE.rename(columns={"seed": "dataset"}), metric="accuracy")
    assert results.summary["across"][0]["tests"][0]["p"] == 4 / 2**8
    assert "ours is significantly better than theirs" in results.verdict


BY_SET = WIDE.assign(seed=[f"set {n}" for n in range(8)]).rename(columns={"seed": "dataset"})
SUMMARIES = pd.DataFrame({"dataset": ["Average", "Avg. rank", "Wins", "W/T/L"], "ours": 1.1, "theirs": 1.9})
STACKED = BY_SET.melt("dataset", var_name="model", value_name="accuracy")
PUBLISHED = {
    "summary rows": (pd.concat([BY_SET, SUMMARIES]), {}),
    "methods in rows": (
        BY_SET.set_index("dataset").T.assign(Mean=0.9).rename_axis("model").reset_index(),
        {},
    ),
    "a paper's cells": (BY_SET.assign(ours=[f"{value} ± 0.01" for value in OURS]), {}),
    "other headings": (
        STACKED.set_axis(["task", "net", "top"], axis=1),
        {"dataset": "task", "method": "net", "value": "top"},
    ),
    "a count": (BY_SET.assign(shots_used=range(8)), {"ignore": "shots_used"}),
    "an unnamed first column": (BY_SET.rename(columns={"dataset": "Unnamed: 0"}), {"dataset": 1}),
}


@pytest.mark.parametrize("form", PUBLISHED)
def test_a_published_table_is_read_from_a_file_and_from_a_frame(form, load):
    table, options = PUBLISHED[form]
    expected = load(BY_SET, metric="accuracy").summary["across"]
    brackets = f"[{','.join(f'{key}={value}' for key, value in options.items())}]"
    assert load(table, brackets, metric="accuracy").summary["across"] == expected
    assert benchkit.load((table, options), metric="accuracy").summary["across"] == expected


@pytest.mark.parametrize(
    ("table", "methods"),
    [
        (BY_SET.assign(shots_used=range(8)), ["ours", "theirs"]),
        (BY_SET.rename(columns={"dataset": "Task"}), ["ours", "theirs"]),
        (STACKED.assign(model="net", weights=STACKED["model"]), ["net ours", "net theirs"]),
        (LONG.rename(columns={"method": "net"}), ["ours", "theirs"]),
    ],
)
def test_the_first_advice_works(table, methods, load):
    with pytest.raises(BadInput) as refusal:
        load(table, metric="accuracy")
    advised = re.search(r"'(scores\.csv\[.*?\])'", str(refusal.value))[1]
    assert benchkit.load(advised, metric="accuracy").summary["options"]["methods"] == methods


def test_a_file_per_method(load):
    for name, values in (("ours", OURS), ("theirs", THEIRS)):
        rows = pd.DataFrame([values, values], index=["birds", "cars"]).rename_axis("folds:")
        rows.to_csv(f"{name}_accuracy.csv")
    overall = benchkit.load("ours_accuracy.csv", "theirs_accuracy.csv").overall
    assert overall[["dataset", "a", "b", "p"]].values.tolist() == [
        [name, "ours", "theirs", 4 / 2**8] for name in ("birds", "cars")
    ]


def test_units_that_look_mixed_are_asked_about(load):
    mixed = WIDE.assign(theirs=in_per_cent(THEIRS))
    with pytest.raises(BadInput, match="ours looks like fractions"):
        load(mixed, better="higher")
    assert load(mixed, "[keep=ours]", better="higher").overall["decision"][0] == "worse"


def test_two_files_pair_by_their_splits(load):
    whole = load(LONG)
    LONG[:7:-1].to_csv("theirs.csv", index=False)
    LONG[:8].to_csv("scores.csv", index=False)
    assert benchkit.load("scores.csv", "theirs.csv").summary["overall"] == whole.summary["overall"]


@pytest.mark.long
def test_a_table_of_trials_without_its_folder_is_a_file_of_scores(compare, load):
    results = compare("keeper,mean,faulty[shots=5]", targets=2)
    alone = load((results.folder / "trials.csv").read_bytes()).summary
    assert [(one["method"], one["trials"]) for one in alone["failures"]] == [("faulty[shots=5]", 4)]
    assert alone["overall"][0]["difference"] == pytest.approx(results.overall["difference"][0])


def test_the_command_writes_the_whole_report(cli):
    LONG.replace("ours", "=ours<b>").to_csv("scores.csv", index=False)
    summary = json.loads(cli.run("report scores.csv --out . --json").stdout)
    assert benchkit.load(".").summary == summary and cli.rows(".")[0]["method"] == "'=ours<b>"
    for name in ("report.html", "report.md", "design.tex"):
        text = " ".join(Path(name).read_text().split())
        assert "pairing is unverified" in text and "ours<b>" not in text
    LONG.assign(metric="loss").to_csv("losses.csv", index=False)
    assert "is higher better?" in cli.run("report losses.csv", 2).stderr
