"""Options from flags, from Python and from config files."""

import numpy as np
import pandas as pd
import pytest

from benchkit import BadInput
from benchkit.planning.options import gather_options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": "5,x"}, "--shots.*'x'"),
        ({"shots": []}, "--shots"),
        ({"shots": range(1, 10**12)}, "--shots.*100,000"),
        ({"splits": 0}, "--splits.*auto"),
        ({"splits": 10**9}, "--splits.*100,?000"),
        ({"jobs": 10**6}, "--jobs.*1,?024"),
        ({"seed": True}, "--seed"),
        ({"alpha": 5}, "--alpha.*below 1"),
        ({"margin": np.inf}, "--margin"),
        ({"margin": "9" * 400}, "--margin"),
        ({"pairs": "some"}, "reference or all"),
        ({"timeout": 0}, "above 0"),
        ({"split": 3}, "'splits'"),
        ({"set": "kernel"}, "key=value"),
        ({"set": "C=" + "(" * 5000}, "20 deep"),
        ({"run_name": "two\nlines"}, "one line"),
        ({"config": "absent.toml"}, "Cannot read the config"),
    ],
)
def test_a_bad_option_is_named_with_what_it_takes(options, message):
    with pytest.raises(BadInput, match=message):
        gather_options(options)


def test_numbers_may_be_text_but_a_name_stays_text():
    options = gather_options({"shots": "ALL, 5,2", "jobs": "0", "run_name": "None", "experiment": "7"})
    assert (options.shots, options.jobs, options.run_name, options.experiment) == (
        (2, 5, "all"),
        0,
        "None",
        "7",
    )


def test_features_with_labels_are_one_data_set():
    X, y = np.ones((4, 3)), np.arange(4)
    frame = pd.DataFrame(X).assign(label=y)
    for given, count in (([X, y], 1), (((X, y), (X, y)), 2), ([frame, frame], 2)):
        assert len(gather_options({"dataset": given}).dataset) == count


def test_config_files(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "rows.csv").touch()
    text = 'methods = ["a", "b[k=1]"]\ndataset = "rows.csv[label=y]"\n'
    text += 'plugin = "p.py"\nshots = [5, 2]\nsplits = "3"\n'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (folder / "run.toml").write_text(
            text + "no-track = true\n[set]\nkernel = 'rbf'\n", encoding, newline="\r\n"
        )
        options = gather_options({"config": folder / "run.toml", "splits": 7, "set": {"C": 1}})
        assert (options.methods, options.shots, options.splits, options.track) == (
            ("a", "b[k=1]"),
            (2, 5),
            7,
            False,
        )
        assert options.set == {"kernel": "rbf", "C": 1}
        assert (options.dataset, options.plugin) == ((f"{folder}/rows.csv[label=y]",), (folder / "p.py",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods = a", "not TOML"),
        ("shot = 5", "Did you mean 'shots'"),
        ("seed = 1.5", "whole"),
        ("shots = " + "[" * 5000, "not TOML"),
        ("#" * 10_000_001, "10 MB"),
    ],
    ids=["syntax", "name", "value", "depth", "size"],
)
def test_bad_config_files(text, message, tmp_path):
    (tmp_path / "run.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        gather_options({"config": tmp_path / "run.toml"})


def test_folders_are_found_beside_a_config_but_hide_no_registered_name(tmp_path):
    for name in ("photos", "held", "digits"):
        (tmp_path / name).mkdir()
    (tmp_path / "run.toml").write_text('dataset = ["photos/", "photos[test=held]", "digits", "elsewhere/"]')
    assert gather_options({"config": tmp_path / "run.toml"}).dataset == (
        f"{tmp_path}/photos/",
        f"{tmp_path}/photos[test={tmp_path / 'held'}]",
        "digits",
        "elsewhere/",
    )
