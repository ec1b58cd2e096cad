"""Public data sets of feature vectors: the digits, and those that come as MATLAB files."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import Data
from benchkit_datasets.builtin.citations import cite
from benchkit_datasets.builtin.downloads import Remote, fetch, list_files
from benchkit_datasets.builtin.views import UNIT_VIEWS, HasViews, join_views, normalise_rows
from benchkit_datasets.common.rows import find_first_copies


@dataclass
class Digits:
    """Handwritten digits of 8 x 8 pixels: 10 classes, 1,797 rows. Needs no download."""

    name = "digits"
    default_for = ("incremental", "holdout", "continual", "episodes")
    citation = cite("alpaydin1998digits")

    def load(self) -> Data:
        # Importing scikit-learn takes a second, so read its file directly while it stays in this place.
        package = find_spec("sklearn")
        path = Path(package.origin or "" if package else "").parent / "datasets" / "data" / "digits.csv.gz"
        if path.is_file():
            table = np.loadtxt(path, delimiter=",")
            X, y = table[:, :-1], table[:, -1]
        else:
            from sklearn.datasets import load_digits

            X, y = load_digits(return_X_y=True)
        return Data(
            np.ascontiguousarray(X), y.astype(np.int64), views={"pixels": slice(0, 64)}, scaling="unit"
        )


CALTECH_VIEWS = ("sift", "phog", "lbp", "regcov")
VEHICLES = ("bulldozer", "fire-truck", "motorbikes-101", "school-bus", "snowmobile", "car-side-101")
QUADRUPEDS = ("dog", "horse", "zebra")
CALTECH_GROUPS = {
    "related": VEHICLES[:5],
    "mixed": (*QUADRUPEDS, "fire-truck", "motorbikes-101"),
    "unrelated": ("bonsai-101", "cowboy-hat", "harp", "microwave", "snake"),
    "vehicles": VEHICLES,
    "quadrupeds": QUADRUPEDS,
    "animals": (*QUADRUPEDS, "dolphin-101", "goose", "snake"),
}


@dataclass
class Caltech256(HasViews):
    """Caltech-256 objects: 19 classes of 80 images, with SIFT, PHOG, LBP and region covariance."""

    name = "caltech256"
    aliases = ("caltech-256",)
    citation = cite("griffin2007caltech", "gehler2009feature", "patricia2014learning")
    files = list_files(name)

    views: tuple[str, ...] = CALTECH_VIEWS

    def load(self) -> Data:
        from scipy.io import loadmat

        classes: dict[str, dict[str, np.ndarray]] = {}
        for path in fetch(*self.files):
            saved = loadmat(path)
            for folder, blocks, signs in zip(saved["names"][0], saved["p"], saved["t"], strict=True):
                # Rows marked -1 are background images. Three classes are in two files with partly the
                # same images, so only the first file counts: else test rows would be trained on.
                images = {view: blocks[v][signs[v].ravel() == 1] for v, view in enumerate(CALTECH_VIEWS)}
                classes.setdefault(str(folder[0]).partition(".")[2], images)
        names = sorted(classes)
        X, views = join_views(
            {
                v: normalise_rows(np.vstack([classes[name][v] for name in names]))
                for v in CALTECH_VIEWS
                if v in self.views
            }
        )
        y = np.repeat(names, [len(classes[name]["sift"]) for name in names])
        notes = [
            UNIT_VIEWS,
            "One bulldozer occurs twice, and counts twice, since the design needs all 80 rows.",
        ]
        return Data(X, y, views=views, groups=CALTECH_GROUPS, notes=notes, copies="independent")


NUMBERED_VIEWS = ("view0", "view1", "view2")
HANDWRITTEN_VIEWS = ("fac", "fou", "kar", "mor", "pix", "zer")
LEAF_VIEWS = ("margin", "shape", "texture")

SCENES = (
    *("suburb", "coast", "forest", "highway", "inside-city", "mountain", "open-country", "street"),
    *("tall-building", "office", "bedroom", "industrial", "kitchen", "living-room", "store"),
)
SCENE_GROUPS = {
    "natural": ("coast", "forest", "mountain", "open-country"),
    "man-made": ("suburb", "highway", "inside-city", "street", "tall-building", "industrial"),
    "indoor": ("office", "bedroom", "kitchen", "living-room", "store"),
}


def _read(files: Sequence[Remote]) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(fetch(*files)[0])


def _drop_repeats(
    blocks: Mapping[str, NDArray[Any]],
    y: NDArray[Any],
    wanted: Sequence[str],
    task: NDArray[Any] | None = None,
    **rest: Any,
) -> Data:
    """Keep only each row's first copy, since a duplicate could leak from training into the test."""
    keep = find_first_copies(join_views(blocks)[0]) == np.arange(len(y))
    X, views = join_views({name: block[keep] for name, block in blocks.items() if name in wanted})
    return Data(X, y[keep], views=views, task=None if task is None else task[keep], **rest)


def _number_views(saved: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    return dict(zip(NUMBERED_VIEWS, map(normalise_rows, saved["X"].ravel()), strict=True))


def _numbers(labels: NDArray[Any]) -> NDArray[Any]:
    return labels.ravel().astype(np.int64)


@dataclass
class Scene15(HasViews):
    """Indoor and outdoor scenes: 15 classes of over 200 images, with three descriptors."""

    name = "scene15"
    aliases = ("scene-15",)
    citation = cite("lazebnik2006beyond", "dai2013ensemble")
    files = list_files(name)

    views: tuple[str, ...] = NUMBERED_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        y = np.array(SCENES)[_numbers(saved["Y"]) - 1]
        return _drop_repeats(_number_views(saved), y, self.views, groups=SCENE_GROUPS, notes=[UNIT_VIEWS])


@dataclass
class LandUse21(HasViews):
    """UC Merced aerial images: 21 classes of 100, with three descriptors."""

    name = "landuse21"
    aliases = ("landuse-21",)
    citation = cite("yang2010bag")
    files = list_files(name)

    views: tuple[str, ...] = NUMBERED_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        return _drop_repeats(_number_views(saved), _numbers(saved["Y"]), self.views, notes=[UNIT_VIEWS])


@dataclass
class Handwritten(HasViews):
    """UCI Multiple Features: 10 digits of 200 rows, with six descriptors."""

    name = "handwritten"
    citation = cite("breukelen1998handwritten")
    files = list_files(name)

    views: tuple[str, ...] = HANDWRITTEN_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        blocks = dict(zip(HANDWRITTEN_VIEWS, saved["X"].ravel(), strict=True))
        return _drop_repeats(blocks, _numbers(saved["y"]) - 1, self.views, scaling="standard")


@dataclass
class Caltech10Surf:
    """The Caltech part of Office-Caltech10: 10 classes of 85 to 151 images, as 800 SURF words."""

    name = "caltech10-surf"
    citation = cite("griffin2007caltech", "gong2012geodesic")
    files = list_files(name)

    def load(self) -> Data:
        saved = _read(self.files)
        return _drop_repeats({"surf": saved["fts"]}, _numbers(saved["labels"]), ["surf"], scaling="unit")


@dataclass
class Leaves100(HasViews):
    """Leaves of 100 plant species, 16 each, with margin, shape and texture descriptors."""

    name = "leaves100"
    aliases = ("100leaves",)
    citation = cite("mallah2013plant")
    files = list_files(name)

    views: tuple[str, ...] = LEAF_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        blocks = dict(zip(LEAF_VIEWS, saved["X"].ravel(), strict=True))
        defaults: dict[str, dict[str, Any]] = {
            "incremental": {"source": 6, "test": 5, "shots": (1, 2, 5), "targets": 10},
            "multitask": {"shots": (2, 5, 10)},
            "novel-task": {"shots": (1, 2, 5)},
        }
        return _drop_repeats(blocks, _numbers(saved["y"]), self.views, scaling="standard", defaults=defaults)


@dataclass
class Isolet:
    """Spoken letters: 26 classes of 60 recordings, with 617 features."""

    name = "isolet"
    citation = cite("fanty1990spoken")
    files = list_files(name)

    def load(self) -> Data:
        saved = _read(self.files)
        y = np.array(list(string.ascii_uppercase))[_numbers(saved["Y"]) - 1]
        groups = {"e-set": tuple("BCDEGPTVZ"), "eh-set": tuple("FLMNSX")}
        defaults: dict[str, dict[str, Any]] = {
            "incremental": {"source": 20, "test": 20},
            "multitask": {"shots": (10, 20, 40)},
        }
        return _drop_repeats({"sound": saved["X"]}, y, ["sound"], groups=groups, defaults=defaults)


@dataclass
class Landmine:
    """Radar readings of 29 minefields: 29 binary tasks with 9 features and few positives."""

    name = "landmine"
    citation = cite("xue2007multitask")
    files = list_files(name)

    def load(self) -> Data:
        saved = _read(self.files)
        fields = saved["feature"].ravel()
        blocks = {"radar": np.vstack(fields)}
        y = _numbers(np.vstack(saved["label"].ravel()))
        task = np.repeat(np.arange(1, len(fields) + 1), [len(field) for field in fields])
        groups = {"foliated": tuple(range(1, 16)), "bare": tuple(range(16, 30))}
        # Plain accuracy says little where 94% of the rows are negative.
        metrics = ("auc", "balanced_accuracy")
        defaults = {
            "multitask": {"shots": (2, 5, 10), "metrics": metrics},
            "novel-task": {"shots": (1, 2, 5), "metrics": metrics},
        }
        return _drop_repeats(blocks, y, ["radar"], task, groups=groups, scaling="standard", defaults=defaults)
