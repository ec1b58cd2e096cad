"""A trials.csv that has been through a spreadsheet gives the same verdict, or a refusal."""

import shutil
from pathlib import Path

import pytest

import benchkit
from benchkit.results import table

RELEASED = Path(__file__).parents[2] / "released/fixtures"


@pytest.fixture(params=["format 1", "format 3"])
def folder(request, compare, tmp_path):
    if request.param == "format 1":
        return shutil.copytree(RELEASED / "three-methods", tmp_path / "old")
    return compare("keeper,mean", splits=6, targets=2, cache=False).folder


def read(folder):
    return table.read_table(folder / "trials.csv")


@pytest.mark.long
def test_the_same_verdict(folder):
    before, trials = benchkit.load(folder), read(folder)
    for saved, options in (
        (trials, {"float_format": "%.15g"}),
        (trials, {"float_format": "%.15G", "sep": ";", "decimal": ",", "encoding": "cp1252"}),
        (trials, {"sep": "\t", "encoding": "utf-16"}),
        (trials, {"decimal": ",", "encoding": "utf-8-sig", "quoting": 1}),
        (trials.sort_values("value").iloc[:, ::-1].assign(seen="yes"), {}),
    ):
        saved.to_csv(folder / "trials.csv", index=False, **options)
        after = benchkit.load(folder)
        assert after.verdict == before.verdict
        assert after.tests["p_adjusted"].tolist() == pytest.approx(
            before.tests["p_adjusted"].tolist(), rel=1e-9
        )


@pytest.mark.long
def test_a_refusal(folder):
    trials = read(folder)
    values = trials["value"]
    for saved, options, cause in (
        (trials, {"float_format": "%.9f"}, "fewer digits"),
        (trials, {"float_format": "%.2f"}, "fewer digits"),
        (trials.assign(value=values.map("{:.1%}".format)), {}, "line 2"),
        (
            trials.assign(value=values.map(lambda v: f"{v:,.0f}" if v > 999 else v)),
            {},
            "decimals or thousands",
        ),
        (trials.assign(dataset="01-Feb"), {}, "may have changed the name"),
        (trials[:0], {}, "lost its rows"),
        (trials.assign(target=1), {}, "made two names alike"),
    ):
        saved.to_csv(folder / "trials.csv", index=False, **options)
        with pytest.raises(benchkit.BadInput, match=cause):
            benchkit.load(folder)
