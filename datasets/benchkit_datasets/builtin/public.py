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
from benchkit_datasets.builtin import citations
from benchkit_datasets.builtin.downloads import Remote, fetch, on_github
from benchkit_datasets.builtin.views import UNIT_VIEWS, HasViews, join_views, normalise_rows
from benchkit_datasets.common.rows import find_first_copies


@dataclass
class Digits:
    """Handwritten digits of 8 x 8 pixels: 10 classes, 1,797 rows. Needs no download."""

    name = "digits"
    default_for = ("incremental", "holdout", "continual", "episodes")
    citation = citations.DIGITS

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
CALTECH_HASHES = {
    "6class_rel": "7cd342f24426d660e26d065ea9e41f817f7a13b970e6178644319dadcebfa6b8",
    "10class_mix": "3a7b24b2f934479dbf8c07c07bfad6534c03192040b99abf1967d129df273465",
    "6class_unrel": "47f97c0b411085d901cbdcb1f54be9f02c3c3045048a8ea7458f0b940c558945",
}
CALTECH_COMMIT = "ebeac00698341ff23eeeda21c5a4e9bcb2ec14c1"


@dataclass
class Caltech256(HasViews):
    """Caltech-256 objects: 19 classes of 80 images, with SIFT, PHOG, LBP and region covariance."""

    name = "caltech256"
    aliases = ("caltech-256",)
    citation = citations.CALTECH256
    files = tuple(
        on_github("n-patricia/cvpr14", CALTECH_COMMIT, f"H_L2L_KT/data/{stem}/{stem}.mat", sha256)
        for stem, sha256 in CALTECH_HASHES.items()
    )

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


COMPLETER = "XLearning-SCU/2021-CVPR-Completer", "ad37110046234341dab63b0ed0c862680a69e27a"
MULTI_VIEW = "ChuanbinZhang/Multi-view-datasets", "03ead31e6538322e4e0701c3c28a01595c1a015d"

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
    citation = citations.SCENE15
    files = (
        on_github(
            *COMPLETER,
            "data/Scene-15.mat",
            "ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f",
        ),
    )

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
    citation = citations.LANDUSE21
    files = (
        on_github(
            *COMPLETER,
            "data/LandUse-21.mat",
            "6441fc42e84a83729e5a6436f4c1544dcc3fe115558458495b165677a732b67f",
        ),
    )

    views: tuple[str, ...] = NUMBERED_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        return _drop_repeats(_number_views(saved), _numbers(saved["Y"]), self.views, notes=[UNIT_VIEWS])


@dataclass
class Handwritten(HasViews):
    """UCI Multiple Features: 10 digits of 200 rows, with six descriptors."""

    name = "handwritten"
    citation = citations.HANDWRITTEN
    files = (
        on_github(
            *MULTI_VIEW, "Handwritten.mat", "6092a69891afa22785bffd5a4348f52d49a764aa5d40751ec2c4dc0f6ed48a44"
        ),
    )

    views: tuple[str, ...] = HANDWRITTEN_VIEWS

    def load(self) -> Data:
        saved = _read(self.files)
        blocks = dict(zip(HANDWRITTEN_VIEWS, saved["X"].ravel(), strict=True))
        return _drop_repeats(blocks, _numbers(saved["y"]) - 1, self.views, scaling="standard")


@dataclass
class Caltech10Surf:
    """The Caltech part of Office-Caltech10: 10 classes of 85 to 151 images, as 800 SURF words."""

    name = "caltech10-surf"
    citation = citations.CALTECH10_SURF
    files = (
        on_github(
            "jindongwang/transferlearning",
            "73cb050b7e8b969b9d0ebb04a9377aa033043eb2",
            "code/BDA/data/Caltech10_SURF_L10.mat",
            "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5",
        ),
    )

    def load(self) -> Data:
        saved = _read(self.files)
        return _drop_repeats({"surf": saved["fts"]}, _numbers(saved["labels"]), ["surf"], scaling="unit")


@dataclass
class Leaves100(HasViews):
    """Leaves of 100 plant species, 16 each, with margin, shape and texture descriptors."""

    name = "leaves100"
    aliases = ("100leaves",)
    citation = citations.LEAVES100
    files = (
        on_github(
            *MULTI_VIEW, "100Leaves.mat", "4af6d9f6588a720df763580d273dc08014476ac5f64570b0bada8b63b9952f45"
        ),
    )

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
    citation = citations.ISOLET
    files = (
        on_github(
            "jundongl/scikit-feature",
            "48cffad4e88ff4b9d2f1c7baffb314d1b3303792",
            "skfeature/data/Isolet.mat",
            "ea73c69b1342a7def8199458e53a70307a83d557eceb2579863dda57c3ccd2b1",
        ),
    )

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
    citation = citations.LANDMINE
    files = (
        on_github(
            "daizhongxiang/Federated_Bayesian_Optimization",
            "30a4548606f2ae9bc62c6bf0eb4110177aa3876a",
            "LandmineData.mat",
            "2163ab20a80e33a8b65593c48cf283c540599dcb291105e63fa4af2ce24c2bea",
        ),
    )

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
