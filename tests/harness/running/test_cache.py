"""What the trial cache fits again, and how it copes with damage."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchkit import Data

pytestmark = pytest.mark.long

CACHE = Path("benchkit-runs/cache/answers.sqlite")


def fitted(results):
    return results.summary["trials"]["run"]


def test_only_what_is_new_is_fitted(compare):
    assert fitted(compare("mean,keeper", targets=2)) == 16
    assert fitted(compare("keeper,MEAN[noise=0]", targets=2, metrics="macro_f1")) == 0
    assert fitted(compare("mean,keeper,mean[noise=1]", targets=2)) == 8
    assert fitted(compare("mean,keeper", targets=2, splits=3)) == 8
    assert fitted(compare("mean,keeper", targets=2, shots=[2, 5, 9])) == 8
    assert fitted(compare("mean,keeper", targets=3)) == 8
    assert fitted(compare("mean,keeper", targets=2, seed=1)) == 16
    assert fitted(compare("mean,keeper", targets=2, scenario="incremental[source=20]")) == 16
    assert fitted(compare("mean,keeper", targets=2, cache=False)) == 16


@pytest.mark.parametrize("scenario", ["multitask", "novel-task"])
def test_more_shots_of_a_generator_fit_only_what_is_new(scenario, compare):
    options = {"dataset": "synthetic-tree[tasks=8]", "scenario": scenario}
    first = fitted(compare("mean", shots=[5], **options))
    assert fitted(compare("mean", shots=[5, 80], **options)) == first


def test_one_changed_cell_or_scaling_fits_again(compare):
    X, y = np.random.default_rng(0).normal(size=(240, 3)), np.repeat([0, 1, 2], 80)
    changed = X.copy()
    changed[-1, -1] += 1e-12
    runs = [
        fitted(compare("mean", dataset=data))
        for data in (Data(X, y), Data(X.copy(), y), Data(changed, y), Data(X, y, scaling="unit"))
    ]
    assert runs == [12, 0, 12, 12]


@pytest.mark.slow
def test_built_in_methods_stay_cached_in_another_folder(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHKIT_HOME", str(tmp_path / "home"))
    for folder, expected in (("a", 3), ("b", 0)):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        results = compare("multiple,lda,sklearn.svm.SVC", jobs=1, splits=1, targets=1, shots=[2])
        assert fitted(results) == expected


def test_failures_are_tried_again(cli):
    cli.compare("--methods 'faulty[shots=2]'", 1)
    assert cli.compare("--methods 'faulty[shots=2]'", 1)["trials"] == {"run": 8, "cached": 8, "failed": 8}


@pytest.mark.parametrize("damage", ["garbage", "truncated", "entry"])
def test_a_damaged_cache_is_set_aside(damage, cli):
    cli.compare("--methods mean --splits 3")
    expected, path = cli.scores(), CACHE
    if damage == "entry":
        with closing(sqlite3.connect(path)) as connection, connection:
            key, content = connection.execute("SELECT key, content FROM answers").fetchone()
            connection.execute("UPDATE answers SET content = ? WHERE key = ?", (content[:-1] + b"\x07", key))
    else:
        path.write_bytes(b"junk" * 5000 if damage == "garbage" else path.read_bytes()[:9000])
    assert "cache is damaged" in cli.run(cli.toy("--methods mean --splits 3")).stderr
    assert cli.scores() == expected and list(path.parent.glob("damaged-*"))
    assert cli.compare("--methods mean --splits 3")["trials"]["run"] == 0


def test_the_cache_command_shows_and_clears(cli):
    assert "0 trials" in cli.run("cache").stdout and not list(cli.folder.iterdir())
    cli.compare("--methods mean")
    assert "16 trials" in cli.run("cache").stdout
    assert "Cleared 16 trials" in cli.run("cache clear").stdout
    assert cli.compare("--methods mean")["trials"]["cached"] == 0


def test_entries_of_an_earlier_version_are_misses_and_no_damage(compare):
    CACHE.parent.mkdir(parents=True)
    with closing(sqlite3.connect(CACHE)) as connection, connection:
        connection.execute(
            "CREATE TABLE answers"
            " (key BLOB PRIMARY KEY, method TEXT, dataset TEXT, checksum INTEGER, content BLOB)"
        )
        row = (key := bytes(32), "one", "blobs", zlib.crc32(key + b"{}"), b"{}")
        connection.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", row)
    assert [fitted(compare("mean")), fitted(compare("mean"))] == [16, 0]
    assert not list(CACHE.parent.glob("damaged-*"))
