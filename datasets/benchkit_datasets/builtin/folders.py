"""The papers' full data sets, read from a folder that the user has."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from benchkit import BadInput, Data, check_ranges
from benchkit_datasets.builtin.citations import cite
from benchkit_datasets.builtin.views import UNIT_VIEWS, check_views, join_views, normalise_rows
from benchkit_datasets.common import limits
from benchkit_datasets.common.files import explain_errors

DEPTH = 4
FEWER = "Take fewer rows with per_class=, or fewer views with views=."

PerClass = Annotated[int, Ge(1)]


@dataclass
class FolderWithViews:
    folder: Path | None = None
    views: tuple[str, ...] = ()
    per_class: PerClass | None = None

    def __post_init__(self) -> None:
        check_ranges(self)


def open_folder(folder: Path | None, name: str, holding: str) -> Path:
    if folder is None:
        raise BadInput(
            f"{name} is not downloaded for you. Give the folder that holds {holding}: "
            f"--dataset '{name}[folder=PATH]'."
        )
    path = Path(os.path.expanduser(folder))
    if not path.is_dir():
        raise BadInput(f"{path} is not a folder. Give the folder that holds {holding}, unpacked.")
    return path


def search(folder: Path, *patterns: str) -> list[Path]:
    """Return the matching files and folders, a few levels down, without the hidden ones that macOS leaves."""
    found = []
    for root, folders, files in os.walk(folder, followlinks=True):
        hits = [n for n in folders + files if n[0] != "." and any(fnmatch(n, p) for p in patterns)]
        found += [Path(root, name) for name in hits]
        deeper = len(Path(root).relative_to(folder).parts) < DEPTH
        folders[:] = [n for n in folders if deeper and n[0] != "." and n not in hits and n != "JPEGImages"]
    return sorted(found)


def check_finite(values: NDArray[Any]) -> None:
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(np.atleast_2d(values)))[0] + 1
        raise BadInput(f"Row {row}, column {column} is not a finite number. Get the file again.")


def keep_present(groups: Mapping[str, Sequence[str]], classes: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Return the groups, cut down to the classes that the folder has."""
    known = set(classes)
    kept = {group: tuple(name for name in names if name in known) for group, names in groups.items()}
    return {group: names for group, names in kept.items() if names}


def _make_data(X: NDArray[Any], y: NDArray[Any], folder: Path, *notes: str, **fields: Any) -> Data:
    found = f"Found {len(X):,} images of {len(np.unique(y)):,} classes in {folder}: "
    return Data(X, y, notes=[f"{found}{', '.join(fields['views'])}.", *notes], **fields)


def _limit_targets(classes: Sized) -> dict[str, dict[str, Any]]:
    return {"incremental": {"targets": 20}} if len(classes) > 20 else {}


AWA_CLASSES = (
    *("antelope", "grizzly+bear", "killer+whale", "beaver", "dalmatian", "persian+cat", "horse"),
    *("german+shepherd", "blue+whale", "siamese+cat", "skunk", "mole", "tiger", "hippopotamus", "leopard"),
    *("moose", "spider+monkey", "humpback+whale", "elephant", "gorilla", "ox", "fox", "sheep", "seal"),
    *("chimpanzee", "hamster", "squirrel", "rhinoceros", "rabbit", "bat", "giraffe", "wolf", "chihuahua"),
    *("rat", "weasel", "otter", "buffalo", "zebra", "giant+panda", "deer", "bobcat", "pig", "lion", "mouse"),
    *("polar+bear", "collie", "walrus", "raccoon", "cow", "dolphin"),
)
# From the data set's own attributes, "quadrapedal" and "swims".
SEA_ANIMALS = ("killer+whale", "blue+whale", "humpback+whale", "seal", "walrus", "dolphin")
AQUATIC = (*SEA_ANIMALS, "beaver", "hippopotamus", "otter", "polar+bear")
AWA_QUADRUPEDS = tuple(name for name in AWA_CLASSES if name not in (*SEA_ANIMALS, "bat"))
# The paper does not list its classes, so these are taken at even steps through the lists.
LAND_ANIMALS = tuple(name for name in AWA_QUADRUPEDS if name not in AQUATIC)
AWA_GROUPS = {
    "quadrupeds": AWA_QUADRUPEDS,
    "aquatic": AQUATIC,
    "related": LAND_ANIMALS[::2],
    "mixed": (*LAND_ANIMALS[::4], *AQUATIC),
    "unrelated": tuple(AWA_CLASSES[place * 5 // 2] for place in range(20)),
}
AWA_FILES = "the Features folder of AwA, AwA2-features.txt, or res101.mat"

Loaded = tuple[NDArray[Any], list[str], dict[str, slice]]  # features, each row's class, views


@dataclass
class Awa(FolderWithViews):
    """Animals with Attributes (AwA, AwA2 or xlsa17), from your own folder: 50 classes."""

    name = "awa"
    citation = cite("lampert2009learning", "xian2019zeroshot")

    def load(self) -> Data:
        folder = open_folder(self.folder, self.name, AWA_FILES)
        found = search(folder, "*-hist", "decaf", "AwA2-features.txt", "res101.mat")
        descriptors = [path for path in found if path.is_dir()]
        # The xlsa17 archive has a res101.mat for other data sets too.
        files = [path for path in found if path.is_file() and path.parent.name not in ("APY", "CUB", "SUN")]
        places = sorted({path.parent for path in descriptors + files})
        if not places:
            raise BadInput(f"{folder} does not hold {AWA_FILES}. Unpack the features there.")
        if len(places) > 1:
            raise BadInput(
                f"{folder} holds several copies. Give one: {', '.join(f'folder={p}' for p in places)}."
            )
        X, names, views = self._from_descriptors(descriptors) if descriptors else self._from_resnet(files[0])
        groups = keep_present(AWA_GROUPS, names)
        return _make_data(X, np.array(names), places[0], UNIT_VIEWS, views=views, groups=groups)

    def _from_descriptors(self, paths: list[Path]) -> Loaded:
        folders = {path.name.removesuffix("-hist"): path for path in paths}
        wanted = [view.removesuffix("-hist") for view in self.views]
        wanted = wanted or [view for view in folders if view != "decaf"] or ["decaf"]
        check_views(wanted, list(folders))
        folders = {view: path for view, path in folders.items() if view in wanted}
        images = _list_images(list(folders.values()), self.per_class)

        views, width = {}, 0
        for view, path in folders.items():
            with explain_errors(path / images[0]):
                views[view] = slice(width, width := width + len(_read_vector(path / images[0])))
        limits.check_shape(len(images), width, FEWER)
        X = np.empty((len(images), width))
        for view, path in folders.items():
            for row, image in zip(X[:, views[view]], images, strict=True):
                with explain_errors(path / image):
                    if len(values := _read_vector(path / image)) != len(row):
                        raise BadInput(f"It has {len(values):,} numbers, and {images[0]} has {len(row):,}.")
                    row[:] = normalise_rows(values[None])[0]
        return X, [image.parent.name for image in images], views

    def _from_resnet(self, path: Path) -> Loaded:
        check_views(self.views or ["resnet101"], ["resnet101"])
        with explain_errors(path):
            X, names = _read_xlsa17(path) if path.suffix == ".mat" else _read_awa2(path)
            if len(X) != len(names):
                raise BadInput(
                    f"It has {len(X):,} rows, but there are {len(names):,} labels. Get both again."
                )
            check_finite(X)
        if self.per_class is not None:
            y = np.array(names)
            rows = np.sort(
                np.concatenate([np.flatnonzero(y == name)[: self.per_class] for name in set(names)])
            )
            X, names = X[rows], y[rows].tolist()
        return np.ascontiguousarray(normalise_rows(X)), names, {"resnet101": slice(0, X.shape[1])}


def _list_images(folders: list[Path], per_class: int | None) -> list[Path]:
    """List each image as class/file, its name under every descriptor."""
    listed = [{file.relative_to(top) for file in top.glob("[!.]*/[!.]*.txt")} for top in folders]
    everything = set().union(*listed)
    for top, images in zip(folders, listed, strict=True):
        if not images or images != everything:
            lacks = min(everything - images, default="CLASS/IMAGE.txt")
            raise BadInput(f"{top} lacks {lacks}. Unpack that descriptor again, or leave it out with views=.")
    by_class: dict[Path, list[Path]] = {}
    for image in sorted(everything):
        by_class.setdefault(image.parent, []).append(image)
    return [image for images in by_class.values() for image in images[:per_class]]


def _read_vector(path: Path) -> NDArray[np.floating]:
    limits.check_count(
        path.stat().st_size, limits.MAX_LINE_LENGTH, "bytes for one image", "Get the file again."
    )
    values = np.array(path.read_bytes().split(), dtype=np.float64)
    if not len(values):
        raise BadInput("It is empty. Get the file again.")
    check_finite(values)
    return values


def _read_awa2(path: Path) -> tuple[NDArray[Any], list[str]]:
    from benchkit_datasets.tables.formats.delimited import read_delimited
    from benchkit_datasets.tables.formats.text import scan
    from benchkit_datasets.tables.options import ReadOptions

    files, labels = path.with_name("AwA2-filenames.txt"), path.with_name("AwA2-labels.txt")
    listed = next(
        (above / "classes.txt" for above in path.parents[:3] if (above / "classes.txt").is_file()), None
    )
    if files.is_file():
        names = [_class_of(file) for file in files.read_text("utf-8-sig").split()]
    elif labels.is_file():
        words = listed.read_text("utf-8-sig").split() if listed else []
        known = dict(zip(map(int, words[::2]), words[1::2], strict=True)) or dict(enumerate(AWA_CLASSES, 1))
        names = [known[int(label)] for label in labels.read_text("utf-8-sig").split()]
    else:
        raise BadInput(f"Put {labels.name} or {files.name} beside it.")
    return read_delimited(
        scan(path), ReadOptions(delimiter="space", header=False, decimal="point")
    ).numbers, names


def _read_xlsa17(path: Path) -> tuple[NDArray[Any], list[str]]:
    from benchkit_datasets.tables.formats.matlab import read_matlab

    saved = read_matlab(path)
    if not {"features", "labels"} <= set(saved):
        raise BadInput("It lacks `features` or `labels`, so it is not xlsa17's res101.mat.")
    numbers = saved["labels"].ravel().astype(int).tolist()
    # AWA1 and AWA2 need not number their classes alike, so the names come from the files.
    if (splits := path.with_name("att_splits.mat")).is_file():
        known = dict(enumerate(map(str, read_matlab(splits)["allclasses_names"].ravel()), 1))
        names = [known[number] for number in numbers]
    else:
        names = [_class_of(str(file)) for file in np.ravel(saved.get("image_files", []))]
        if not names or not set(names) <= set(AWA_CLASSES):
            raise BadInput("Put att_splits.mat beside it: that has the names of the classes.")
    return saved["features"].T, names


def _class_of(file: str) -> str:
    return PureWindowsPath(file).name.rpartition("_")[0]  # splits at either kind of slash


# The paper does not list its classes, and the data set's taxonomy has no quadrupeds: these are our choice.
CALTECH_QUADRUPEDS = (
    *("bear", "camel", "dog", "elephant-101", "elk", "giraffe", "goat", "greyhound", "horse"),
    *("leopards-101", "llama-101", "porcupine", "raccoon", "skunk", "zebra"),
)
CALTECH_VEHICLES = (
    *("bulldozer", "car-side-101", "car-tire", "fire-truck", "motorbikes-101", "school-bus", "segway"),
    *("snowmobile", "covered-wagon", "skateboard", "mountain-bike", "touring-bike", "tricycle"),
)
CALTECH_GROUPS = {
    "related": ("bear", "camel", "dog", "horse", "zebra"),
    "mixed": ("dog", "horse", "zebra", "fire-truck", "motorbikes-101"),
    "unrelated": ("bonsai-101", "cowboy-hat", "harp", "microwave", "snake"),
    "quadrupeds": CALTECH_QUADRUPEDS,
    "vehicles": CALTECH_VEHICLES,
}
CALTECH_FILES = "a file such as 056.dog.mat per class, in a subfolder per descriptor"


@dataclass
class Caltech256Full(FolderWithViews):
    """All 256 classes of Caltech-256, from your own folder of feature files."""

    name = "caltech256-full"
    citation = cite("griffin2007caltech", "gehler2009feature")

    def load(self) -> Data:
        folder = open_folder(self.folder, self.name, CALTECH_FILES)
        files: dict[str, dict[str, Path]] = {}
        for path in search(folder, "[0-9][0-9][0-9].*.mat"):
            if (name := path.stem.partition(".")[2]) != "clutter":  # background, not a class
                view = "-".join(path.parent.relative_to(folder).parts) or "features"
                files.setdefault(view, {})[name] = path
        if not files:
            raise BadInput(f"{folder} does not hold {CALTECH_FILES}. Images alone cannot be read.")
        check_views(self.views or list(files), list(files))
        files = {view: paths for view, paths in files.items() if view in (self.views or files)}
        names = sorted({name for paths in files.values() for name in paths})

        blocks, sizes, values = {}, dict[str, int](), 0
        for view, paths in files.items():
            parts: list[NDArray[Any]] = []
            for name in names:
                if name not in paths:
                    raise BadInput(
                        f"The view {view} has no file for {name}. Add it, or choose others with views=."
                    )
                with explain_errors(paths[name]):
                    X = _read_caltech_features(paths[name])
                    if sizes.setdefault(name, len(X)) != len(X):
                        raise BadInput(f"It has {len(X)} rows, but {sizes[name]} under another descriptor.")
                    if parts and X.shape[1] != parts[0].shape[1]:
                        raise BadInput(
                            f"It has {X.shape[1]} columns, but {names[0]} has {parts[0].shape[1]}."
                        )
                parts.append(normalise_rows(X[: self.per_class]))
                limits.check_values(values := values + parts[-1].size, FEWER)
            blocks[view] = np.vstack(parts)
        X, views = join_views(blocks)
        y, groups = np.repeat(names, [len(part) for part in parts]), keep_present(CALTECH_GROUPS, names)
        return _make_data(
            X, y, folder, UNIT_VIEWS, views=views, groups=groups, defaults=_limit_targets(names)
        )


def _read_caltech_features(path: Path) -> NDArray[np.floating]:
    from benchkit_datasets.tables.formats.matlab import read_matlab

    X = read_matlab(path).get("feature")
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise BadInput("It needs a matrix called `feature`, with a row per image.")
    check_finite(X)
    return X


WORDS = 1000
# The 31 known classes of Zweig and Weinshall's appendix.
PRETRAINED = (
    *("quail", "partridge", "hare", "angora rabbit", "wood rabbit", "indri", "madagascar cat", "orangutan"),
    *("chimpanzee", "gorilla", "fire engine", "garbage truck", "pickup truck", "trailer truck"),
    *("police wagon", "recreational vehicle", "half track", "snowmobile", "tractor", "tricycle"),
    *("fiddler crab", "king crab", "silver salmon", "rainbow trout", "striper", "airliner", "warplane"),
    *("lifeboat", "catamaran", "boathouse", "church building"),
)
ILSVRC_FILES = "a file such as n01484850.sbow.mat per class"


@dataclass
class Ilsvrc2010:
    """ILSVRC2010 as 1,000 SIFT words with tf-idf, from your own folder: up to 1,000 classes."""

    name = "ilsvrc2010"
    citation = cite("russakovsky2015imagenet")

    folder: Path | None = None
    per_class: PerClass = 200

    def __post_init__(self) -> None:
        check_ranges(self)

    def load(self) -> Data:
        folder = open_folder(self.folder, self.name, ILSVRC_FILES)
        found = search(folder, "n[0-9]*.sbow.mat", "meta.mat")
        files = {path.name.partition(".")[0]: path for path in found if path.name != "meta.mat"}
        if not files:
            raise BadInput(f"{folder} does not hold {ILSVRC_FILES}. Unpack the training features there.")
        meta = next((path for path in found if path.name == "meta.mat"), None)
        synonyms = _read_synonyms(meta) if meta else {}
        names = _unique_names({wnid: synonyms.get(wnid, [wnid])[0] for wnid in sorted(files)})

        parts: list[NDArray[Any]] = []
        for wnid in names:
            with explain_errors(files[wnid]):
                parts.append(_count_words(files[wnid], self.per_class))
            expected = sum(map(len, parts)) * len(files) // len(parts)  # to refuse before most are read
            limits.check_shape(expected, WORDS, "Take fewer rows with per_class=.")
        known = tuple(
            name
            for wnid, name in names.items()
            if {word.lower() for word in synonyms.get(wnid, ())} & {*PRETRAINED}
        )
        notes = [f"Each class has at most per_class={self.per_class} images."]
        if meta is None:
            notes.append("Classes are named by WordNet id. For words, add the devkit's meta.mat.")
        return _make_data(
            np.concatenate(parts),
            np.repeat(list(names.values()), [len(part) for part in parts]),
            folder,
            *notes,
            views={"sift": slice(0, WORDS)},
            groups={"pretrained": known} if known else {},
            scaling="tfidf",
            defaults=_limit_targets(names),
        )


def _read_structs(path: Path, key: str) -> NDArray[Any]:
    from benchkit_datasets.tables.formats.matlab import load_version5

    saved = load_version5(path, squeeze_me=True, struct_as_record=False, variable_names=[key])
    if key not in saved:
        raise BadInput(f"It has no `{key}`, so it is not a file of ILSVRC2010.")
    return np.atleast_1d(saved[key])


def _read_synonyms(path: Path) -> dict[str, list[str]]:
    with explain_errors(path):
        return {str(node.WNID): str(node.words).split(", ") for node in _read_structs(path, "synsets")}


def _unique_names(names: dict[str, str]) -> dict[str, str]:
    """Tell apart the classes that share a word, as the bird and the machine share crane."""
    uses = Counter(names.values())
    return {wnid: name if uses[name] == 1 else f"{name}-{wnid}" for wnid, name in names.items()}


def _count_words(path: Path, most: int) -> NDArray[np.floating]:
    """Return the word counts, (images, WORDS). The file lists each image's words, numbered from 0."""
    images = _read_structs(path, "image_sbow")[:most]
    limits.check_shape(len(images), WORDS)
    counts = np.empty((len(images), WORDS), dtype=np.float32)  # exact for counts, at half the size
    for number, image in enumerate(images):
        words = np.atleast_1d(image.sbow.word).ravel()
        if not np.isin(words, np.arange(WORDS)).all():
            raise BadInput(f"Image {number + 1} has a word outside 0 to {WORDS - 1}.")
        counts[number] = np.bincount(words.astype(np.intp), minlength=WORDS)
    return counts
