"""A results folder changes whole or not at all, and no work of the user's is lost."""

import errno
import itertools
import json
import shutil
from pathlib import Path

import pytest

import benchkit
from benchkit._utils import folders
from benchkit._utils.files import StorageError

RELEASED = Path(__file__).parents[2] / "released/fixtures/two-datasets"
STUDY = Path("study")


def read_all(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and folders.STATE not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(autouse=True)
def one_figure(monkeypatch):
    """Stand in for the figures with a file that is named after the reference."""

    def encode(findings, helper):
        return {"cost" if findings.reference == "a" else "curves": {"png": findings.run.id.encode()}}

    monkeypatch.setattr("benchkit.reports.folder.encode_figures", encode)


@pytest.fixture
def other(make_scores):
    """Write a comparison to the study's folder, and return the scores of another."""
    benchkit.report(make_scores({"a": [0.5, 0.6], "b": [0.7, 0.8]}), out=STUDY)
    return make_scores({"x": [0.9, 0.8], "y": [0.1, 0.3]})


def test_drawing_again_keeps_edits_and_a_users_figure(other, capfd):
    table = (STUDY / "table.tex").read_text()
    mine = {"table.tex": f"{table}% mine", "figures/cost-2024.png": "mine", "figures/curves.png": "mine"}
    for name, text in mine.items():
        (STUDY / name).write_text(text)
    for _ in range(2):
        benchkit.report(STUDY, reference="b")
        assert {name: (STUDY / name).read_text() for name in mine} == mine
        said = capfd.readouterr().err
        assert "table.new.tex" in said and "replaces" not in said
    assert table != (STUDY / "table.new.tex").read_text() and not (STUDY / "figures/cost.png").exists()
    (STUDY / "table.tex").unlink()
    benchkit.report(STUDY)
    assert [path.name for path in STUDY.glob("table*")] == ["table.tex"]


def test_another_comparison_is_announced_and_moves_edits_aside(other, capfd):
    for name in ("report.md", "notes.txt"):
        (STUDY / name).write_text("mine")
    edited = (STUDY / "trials.csv").read_text() + "\n"
    (STUDY / "trials.csv").write_text(edited)
    benchkit.report(STUDY)  # which must not make the edited table pass for benchkit's
    benchkit.report(other, out=STUDY)
    said = capfd.readouterr().err
    assert "replaces the comparison in study: a and b" in said and "earlier-1" in said
    benchkit.report(other, out="clean")
    assert read_all(STUDY / "earlier-1") == {"report.md": b"mine", "trials.csv": edited.encode()}
    kept = {"notes.txt", "earlier-1/report.md", "earlier-1/trials.csv"}
    assert set(read_all(STUDY)) == set(read_all(Path("clean"))) | kept


def test_compare_says_before_fitting_that_it_replaces_a_comparison(other, compare, capfd):
    compare("mean", out=STUDY)
    said = capfd.readouterr().err
    assert said.index("replaces the comparison") < said.index("Running") and "edited" not in said


def test_a_released_folder_has_no_hashes_so_nothing_in_it_is_lost():
    shutil.copytree(RELEASED, STUDY)
    (STUDY / "figures").mkdir(exist_ok=True)
    for name in ("table.tex", "figures/cost-2.png", "figures/cost-2024.png"):
        (STUDY / name).write_text(name)
    before = read_all(STUDY)
    benchkit.report(STUDY)
    after = read_all(STUDY)
    assert all(
        content in (after.get(name), after.get(f"earlier-1/{name}")) for name, content in before.items()
    )
    assert "figures/cost-2024.png" in after and "figures/cost-2.png" not in after
    assert b"tabular" in after["table.tex"]
    benchkit.report(STUDY, alpha=0.1)
    assert set(read_all(STUDY)) == set(after)


@pytest.mark.parametrize(
    ("place", "error", "raised"),
    [
        ("benchkit.reports.folder.encode_figures", KeyboardInterrupt(), KeyboardInterrupt),
        ("benchkit.reports.markdown.render", OSError(errno.ENOSPC, "No space left"), StorageError),
    ],
)
def test_a_failed_rerun_changes_nothing(place, error, raised, other, compare, monkeypatch):
    def fail(*arguments):
        raise error

    before = read_all(STUDY)
    monkeypatch.setattr(place, fail)
    with pytest.raises(raised):
        compare("mean", out=STUDY)
    assert read_all(STUDY) == before


def test_an_interruption_or_a_kill_at_any_move_leaves_the_earlier_comparison(other, monkeypatch):
    (STUDY / "report.md").write_text("mine")
    before, move = read_all(STUDY), shutil.move
    for stop in itertools.count():
        calls, killed = itertools.count(), Path(f"killed-{stop}")

        def interrupt(source, target, stop=stop, calls=calls, killed=killed):
            move(source, target)
            if next(calls) == stop:
                shutil.copytree(STUDY, killed)  # what kill -9 would leave
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(shutil, "move", interrupt)
            try:
                with folders.replace_files(STUDY, essential=before) as draft:
                    for name in ("summary.json", "report.md"):
                        (draft / name).write_text("new")
            except KeyboardInterrupt:
                pass
            else:
                break
        visible = [content for name, content in read_all(killed).items() if "earlier" not in name]
        assert b"new" not in visible or set(visible) == {b"new"}
        assert benchkit.load(killed).summary["options"]["methods"] == ["a", "b"]
        assert read_all(STUDY) == read_all(killed) == before
        assert folders.read_hashes(STUDY) == folders.read_hashes(killed) != {}
    assert stop > len(before)
    assert read_all(STUDY) == {"summary.json": b"new", "report.md": b"new", "earlier-1/report.md": b"mine"}


def test_a_folders_own_lists_reach_nothing_outside_it(other):
    outside, state = Path(shutil.copy(STUDY / "table.tex", "paper.tex")), STUDY / folders.STATE
    hashes = folders.read_hashes(STUDY)
    (state / "files.json").write_text(json.dumps(hashes | {"../paper.tex": hashes["table.tex"]}))
    (state / "work").mkdir()
    (state / "work/moves.json").write_text(json.dumps([["taken.tex", "../paper.tex"]]))
    benchkit.report(other, out=STUDY)
    assert outside.exists()
