"""The built-in sets, against the facts published with their files."""

import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from benchkit import BadInput, Split
from benchkit.scenarios import benchkit_scenarios
from benchkit_datasets.builtin import domains, public
from benchkit_datasets.builtin.downloads import find
from benchkit_datasets.builtin.public import Caltech256
from benchkit_datasets.plugin import benchkit_datasets


def loaded(dataset):
    if not all(map(find, dataset.files)):
        pytest.skip(f"the files of {dataset.name} are in neither BENCHKIT_DATA nor the download cache")
    return dataset.load()


@pytest.mark.parametrize("direct", [True, False])
def test_digits_is_scikit_learns(direct, monkeypatch):
    if not direct:
        monkeypatch.setattr(public, "find_spec", lambda name: None)
    data, (X, y) = public.Digits().load(), load_digits(return_X_y=True)
    assert np.array_equal(data.X, X) and np.array_equal(data.y, y) and data.scaling == "unit"


@pytest.mark.slow
def test_the_plugin_and_digits_import_nothing_heavy():
    script = (
        "import sys, benchkit_datasets.plugin as plugin; plugin.Digits().load(); "
        "print(*{'sklearn', 'scipy', 'pandas', 'pyarrow', 'pooch', 'h5py', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.long
@pytest.mark.parametrize(
    ("dataset", "rows", "widths", "classes", "repeats"),
    [
        (Caltech256(), 1520, [300, 40, 37, 28], 19, 1),
        (public.Scene15(), 4485 - 18, [20, 59, 40], 15, 0),
        (public.LandUse21(), 2100 - 1, [20, 59, 40], 21, 0),
        (public.Handwritten(), 2000 - 6, [216, 76, 64, 6, 240, 47], 10, 0),
        (public.Caltech10Surf(), 1123 - 1, [800], 10, 0),
        (public.Leaves100(), 1600, [64, 64, 64], 100, 0),
        (public.Isolet(), 1560, [617], 26, 0),
        (public.Landmine(), 14820 - 1, [9], 2, 0),
        (domains.OfficeCaltechSurf(), 2533, [800], 10, 26),
        (domains.OfficeGooglenet(), 1410, [1024], 10, 25),
        (domains.GasDrift(), 6697, [128], 6, 0),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_shapes_repeats_and_groups(dataset, rows, widths, classes, repeats):
    data = loaded(dataset)
    assert data.X.shape == (rows, sum(widths)) and data.X.dtype == np.float64 and np.isfinite(data.X).all()
    assert [view.stop - view.start for view in data.views.values()] == widths
    assert len(set(data.y)) == classes and len(np.unique(data.X, axis=0)) == rows - repeats
    named = set(data.y if data.task is None else data.task)
    assert all(set(members) < named for members in data.groups.values())


@pytest.mark.long
def test_caltech256_has_the_papers_design():
    data = loaded(Caltech256())
    assert set(np.unique(data.y, return_counts=True)[1]) == {80}
    assert [len(set(data.groups[name])) for name in ("related", "mixed", "unrelated")] == [5, 5, 5]
    picked = loaded(Caltech256(views=("lbp", "sift")))
    np.testing.assert_array_equal(picked.X, np.c_[data.X[:, :300], data.X[:, data.views["lbp"]]])
    with pytest.raises(BadInput, match="no view 'surf'"):
        Caltech256(views=("surf",))


def test_isolets_letters_sound_like_their_names():
    data = loaded(public.Isolet())
    means = {letter: data.X[data.y == letter].mean(axis=0) for letter in set(data.y)}
    for letter, twin in ("MN", "FS", "JK"):
        assert sorted(means, key=lambda other: np.linalg.norm(means[letter] - means[other]))[1] == twin


def score_nearest_neighbour(data, source, target):
    """In per cent, with each domain standardised by itself."""
    train, test = (data.take(data.columns["domain"] == name) for name in (source, target))
    return 100 * KNeighborsClassifier(1).fit(scale(train.X), train.y).score(scale(test.X), test.y)


@pytest.mark.slow
def test_office_caltech_gives_the_published_mean_of_the_nearest_neighbour():
    data = loaded(domains.OfficeCaltechSurf())
    sizes = {"amazon": 958, "caltech": 1123, "dslr": 157, "webcam": 295}
    assert data.columns["domain"].tolist() == np.repeat(list(sizes), list(sizes.values())).tolist()
    assert ((data.y == "mug") & (data.columns["domain"] == "dslr")).sum() == 8
    scores = [score_nearest_neighbour(data, *pair) for pair in permutations(sizes, 2)]
    assert np.mean(scores) == pytest.approx(31.37, abs=0.005)  # Long et al. (2013)


@pytest.mark.long
def test_the_batches_of_gas_drift():
    data = loaded(domains.GasDrift())
    batches, sizes = np.unique(data.columns["domain"], return_counts=True)
    assert batches.tolist() == [1, 2, 3, 4, 5, 6, 8, 9]
    assert sizes.tolist() == [445, 1244, 1586, 161, 197, 2300, 294, 470]
    assert np.bincount(data.y[:445]).tolist() == [0, 90, 98, 83, 30, 70, 74]
    assert score_nearest_neighbour(data, 1, 6) == pytest.approx(88.83, abs=0.005)


def test_landmine_is_29_tasks_judged_by_auc():
    data = loaded(public.Landmine())
    assert len(set(data.task)) == 29 and data.y.sum() == 904
    assert all(defaults["metrics"][0] == "auc" for defaults in data.defaults.values())


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["incremental", "multitask", "novel-task"])
@pytest.mark.parametrize(
    "dataset",
    [kind() for kind in benchkit_datasets() if hasattr(kind, "files") and not hasattr(kind, "survey")],
    ids=lambda value: value.name,
)
def test_the_default_designs_fit(dataset, scenario):
    data = loaded(dataset)
    kind = next(kind for kind in benchkit_scenarios() if kind.name == scenario)
    found = dict(data.defaults.get(scenario, {}))
    split = Split(0, 0, found.pop("shots", kind.shots), found.pop("targets", None))
    found.pop("metrics", None)
    if data.task is not None and scenario == "incremental":
        with pytest.raises(BadInput, match="tasks"):
            list(kind(**found).trials(data, split))
    else:
        assert min(len(trial.test.rows) for trial in kind(**found).trials(data, split)) >= 10
