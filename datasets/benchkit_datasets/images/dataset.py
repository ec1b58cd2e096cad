"""The data set of a folder or a zip of images, and the reader of a saved model's new images."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchkit import BadInput, Data, NewRows
from benchkit_datasets.common.options import as_tuple, check_new_options
from benchkit_datasets.folders.dataset import Folder, FolderReader, name_in_errors
from benchkit_datasets.folders.files import IMAGE_ENDINGS, NEW_OPTIONS, is_folder, list_folder, open_entries
from benchkit_datasets.images.listed import find_listing

_COLUMN = "picture"
_WANTED = "The model takes images: give a folder, a zip, an image, or a list of paths or of files' bytes."


class ImageReader(FolderReader):
    """Embeds new images: a folder or a zip in any layout, single files, or their bytes."""

    @property
    def inputs(self) -> dict[str, str]:
        return {_COLUMN: "bytes"}

    def read(self, given: Any, **options: Any) -> NewRows:
        from benchkit_datasets.images.items import check_images, index_new, is_path

        check_new_options(options, NEW_OPTIONS)
        if isinstance(given, Path) and is_folder(given):
            ignore, encoding = as_tuple(options.get("ignore", ())), options.get("encoding")
            reopen, unreadable = partial(open_entries, given, encoding), options.get("unreadable", "refuse")
            with name_in_errors(given), list_folder(given, IMAGE_ENDINGS, ignore, encoding) as listing:
                checked = check_images(listing.files, reopen, unreadable, "No label for")
            listing.warnings += checked.warnings
            return self._embed(checked.items, options, listing)
        images = _list_given(given)
        try:
            items = index_new(images)
        except BadInput as error:
            raise BadInput(f"{error} {_WANTED}") from None
        new = self._embed(items, options, cached=False)
        return new if all(map(is_path, images)) else replace(new, files=[])


@dataclass
class Pictures(Folder):
    """Your own images: a folder or a zip with a subfolder per class, seen through a pretrained model.

    Above the classes there may be a level of domains, and one of train, val and test.

    Parameters
    ----------
    source : path
        The folder or the zip.
    backbone : str or sequence of str, default="facebook/dinov2-small"
        A model's name on Hugging Face, or its folder. With several, each method runs on each.
    revision : str or sequence of str, default=()
        A commit, branch or tag for each backbone. By default the pinned one, if any, else "main".
    scaling : {"unit", "standard", "none"}, default="unit"
        Fitted in each trial, on its source or training rows.
    duplicates : {"keep", "drop"}, default="keep"
        "keep" holds the copies of a picture on one side of each split, and "drop" keeps the first.
    device : str, default="auto"
        Where the backbone runs: "cpu", "cuda", "cuda:1" or "mps". "auto" takes a GPU if there is one.
    template : str or sequence of str, default="a photo of {}."
        For methods that use class names: the wording round each. Several are averaged.
    names : path or mapping, default=None
        A description for each label, in place of its words: a CSV of two columns, or a JSON object.
    unreadable : {"refuse", "drop"}, default="refuse"
        What to do about files that give no image.
    ignore : sequence of str, default=()
        Files or folders to leave out, by name, path or pattern.
    levels : sequence of {"class", "domain", "subject", "ignore"}, default=()
        What each level of folders holds, besides train, val and test. Two levels of classes are joined.
    encoding : str, default=None
        Of the names in a zip that does not state it, such as "cp932".
    """

    name = "pictures"
    _kind = "picture"
    _reader = ImageReader

    @staticmethod
    def accepts(source: object) -> bool:
        """Tell whether this class can read what was given as a data set.

        Parameters
        ----------
        source : object
            What was given.

        Returns
        -------
        bool
            True for the `Path` of a folder or a zip that holds an image, unless only its metadata.csv has
            the classes.
        """
        if not (isinstance(source, Path) and is_folder(path := Path(os.path.expanduser(source)))):
            return False
        try:
            with open_entries(path) as entries:
                return any(entry.has_ending(IMAGE_ENDINGS) for entry in entries) and not find_listing(path)
        except BadInput:
            return True  # reading it will say why

    def _survey(self, path: Path) -> Data:
        from benchkit_datasets.images.items import check_images, survey_checked

        with self._list_labelled(path, IMAGE_ENDINGS, self.encoding) as listing:
            backbones, reopen = self._resolve_backbones(), partial(open_entries, path, self.encoding)
            checked = check_images(listing.files, reopen, self.unreadable, "Dropped")
        return survey_checked(checked, self._make_rows(listing, checked.numbers), backbones, self.duplicates)


def _list_given(given: Any) -> list[Any]:
    """Return the paths or files' bytes that were passed from Python."""
    if isinstance(given, Path | bytes):
        return [given]
    if hasattr(given, "columns"):
        if _COLUMN not in given.columns:
            raise BadInput(f"The table lacks the column {_COLUMN!r}, with each file's bytes. Add it.")
        # Never paths: a table may be a request to a server, which must not open its own files for it.
        if not all(isinstance(item, bytes | bytearray) for item in given[_COLUMN]):
            raise BadInput(f"The column {_COLUMN!r} must hold each file's bytes, as from Path.read_bytes().")
        given = given[_COLUMN]
    images = list(given) if isinstance(given, list | tuple | np.ndarray) or hasattr(given, "iloc") else []
    if not images or not all(isinstance(item, str | os.PathLike | bytes | bytearray) for item in images):
        raise BadInput(_WANTED)
    return images
