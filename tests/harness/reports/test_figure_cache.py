"""Figures are drawn again unless they would be the same."""

from pathlib import Path

import pytest

CACHE = Path("benchkit-runs/cache/figures.zip")


@pytest.fixture
def drawn(monkeypatch):
    """Stand in for the figures with one that holds its number. This lists them."""
    contents = []

    def encode(findings, helper):
        contents.append(str(len(contents)).encode())
        return {"curves": {"png": contents[-1], "pdf": b"%" + contents[-1]}}

    monkeypatch.setattr("benchkit.reports.folder.encode_figures", encode)
    return contents


def read_figure(results):
    return [(results.folder / f"figures/curves.{suffix}").read_bytes() for suffix in ("png", "pdf")]


@pytest.mark.long
def test_the_same_results_keep_their_figures(compare, drawn):
    first, second = (read_figure(compare("mean,keeper", cache=True)) for _ in range(2))
    assert first == second == [b"0", b"%0"] and len(drawn) == 1


@pytest.mark.long
@pytest.mark.parametrize(
    "change", [{"rename": {"mean": "Ours"}}, {"alpha": 0.1}, {"splits": 3}, {"cache": False}]
)
def test_any_change_draws_them_again(compare, drawn, change):
    compare("mean,keeper", cache=True)
    assert read_figure(compare("mean,keeper", **{"cache": True} | change)) == [b"1", b"%1"]


@pytest.mark.long
def test_a_damaged_cache_is_replaced_and_clearing_deletes_it(compare, cli, drawn):
    compare("mean", cache=True)
    CACHE.write_bytes(CACHE.read_bytes().replace(b"%0", b"%7"))
    assert read_figure(compare("mean", cache=True)) == [b"1", b"%1"]
    cli.run("cache clear --only trials")
    assert not CACHE.exists()
