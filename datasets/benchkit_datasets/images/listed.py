"""Images that a table lists by their paths, or holds as bytes. Pillow is imported only to read them."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchkit import BadInput, Data
from benchkit._utils.notices import join_words
from benchkit_datasets.backbones.extraction import Items
from benchkit_datasets.backbones.resolve import Backbone
from benchkit_datasets.folders.files import IMAGE_ENDINGS, TABLES, Entry, list_folder, read_file
from benchkit_datasets.folders.layout import NoClasses, read_layout

_SAMPLE = 100


def locate_images(cells: Sequence[Any], listing: Path | None) -> list[str | bytes]:
    """Return each cell's bytes or whole path. Relative paths start from one folder near the `listing`."""
    images = list(map(_unwrap, cells))
    for image in images:
        if not isinstance(image, str | bytes):
            raise BadInput(
                f"{str(image)[:50]} is no path of an image, nor its bytes. Name another column in image=."
            )
    if not (paths := [image for image in images if isinstance(image, str)]):
        return images
    paths = paths[:: len(paths) // _SAMPLE + 1]
    starts = [Path.cwd()]
    if listing is not None:
        beside = Path(os.path.abspath(os.path.expanduser(listing))).parent
        inner = [beside / name for name in (listing.name.partition(".")[0], "images")]
        starts = list(dict.fromkeys([beside, *inner, beside.parent, *starts]))
    counts = [sum(os.path.isfile(_join(start, path)) for path in paths) for start in starts]
    if not any(counts):
        cure = "Download them, and list their paths" if "://" in paths[0] else "Put the table beside them"
        raise BadInput(f"The images, such as {paths[0]}, are not in {join_words(starts, 'or')}. {cure}.")
    start = starts[counts.index(max(counts))]
    return [image if isinstance(image, bytes) else _join(start, image) for image in images]


def _unwrap(cell: Any) -> Any:
    if isinstance(cell, Mapping):  # as Hugging Face's data sets hold an image
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, str | os.PathLike):
        return os.fspath(cell).strip()
    return bytes(cell) if isinstance(cell, bytearray) else cell


def _join(start: Path, path: str) -> str:
    return os.path.join(start, os.path.expanduser(path.replace("\\", "/")))  # a list may be from Windows


def survey_images(
    images: Sequence[str | Path | bytes],
    name: Callable[[int], str],
    rows: Data,
    backbones: Mapping[str, Backbone],
    duplicates: str,
    unreadable: str = "refuse",
) -> Data:
    """Return the survey of images, given by their paths or bytes. `rows` has all but X for each."""
    from benchkit_datasets.images.items import check_images, survey_checked

    files = [
        Entry((name(number),), partial(bytes, image))
        if isinstance(image, bytes)
        else Entry((f"{name(number)} ({os.path.basename(image)})",), partial(read_file, os.fspath(image)))
        for number, image in enumerate(images)
    ]
    checked = check_images(files, lambda: nullcontext(files), unreadable, "Dropped")
    if len(checked.numbers) < len(files):
        rows = replace(rows, X=np.empty((len(files), 0))).take(np.array(checked.numbers))
    return survey_checked(checked, rows, backbones, duplicates)


def index_images(images: Sequence[Any]) -> Items:
    """Make the items of a saved model's new images, given by their paths or bytes."""
    from benchkit_datasets.images.items import index_new

    return index_new(images)


def find_listing(folder: Path) -> Path | None:
    """Return a folder's metadata.csv or its kin, unless the images lie in a subfolder per class."""
    table = next((folder / name for name in TABLES if os.path.isfile(folder / name)), None)
    if table is None:
        return None
    try:
        with list_folder(folder, IMAGE_ENDINGS, (), None) as listing:
            read_layout([entry.parts for entry in listing.files], listing.folders)
    except NoClasses:
        return table
    except BadInput:
        pass  # reading the folder will say why
    return None
