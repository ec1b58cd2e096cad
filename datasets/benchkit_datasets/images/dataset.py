"""The data set of a folder or a zip of images, and the reader of a saved model's new images."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchkit import BadInput, Data, NewRows, Reader
from benchkit._utils.notices import join_words
from benchkit_datasets.backbones.extraction import embed_new
from benchkit_datasets.backbones.resolve import (
    Backbone,
    describe_backbone,
    list_requirements,
    resolve_backbones,
    save_backbone,
)
from benchkit_datasets.backbones.survey import WithBackbone
from benchkit_datasets.common.options import as_tuple, check_choice, check_new_options
from benchkit_datasets.images.files import (
    is_image,
    list_folder,
    open_entries,
)
from benchkit_datasets.images.layout import read_layout

_COLUMN = "picture"
_WANTED = "The model takes images: give a folder, a zip, an image, or a list of paths or of files' bytes."
_OPTION_TYPES: dict[str, Any] = {
    **dict.fromkeys(("unreadable", "encoding", "device"), str),
    "backbone": str | os.PathLike,
    "ignore": str | int | list | tuple,
}


@dataclass
class Pictures(WithBackbone):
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
    unreadable : {"refuse", "drop"}, default="refuse"
        What to do about files that give no image.
    ignore : sequence of str, default=()
        Files or folders to leave out, by name, path or pattern.
    encoding : str, default=None
        Of the names in a zip that does not state it, such as "cp932".
    """

    source: Path | None = None
    _: KW_ONLY
    unreadable: Literal["refuse", "drop"] = "refuse"
    ignore: tuple[str, ...] = ()
    encoding: str | None = None

    name = "pictures"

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
            True for the `Path` of a folder or a zip that holds an image.
        """
        if not isinstance(source, Path):
            return False
        path = Path(os.path.expanduser(source))
        if not (os.path.isdir(path) or (path.suffix.lower() == ".zip" and os.path.isfile(path))):
            return False
        try:
            with open_entries(path) as entries:
                return any(map(is_image, entries))
        except BadInput:
            return True  # reading it will say why

    def survey(self) -> Data:
        """List and check the images, without a model.

        Returns
        -------
        benchkit.Data
            With `extractors`, and a row per image in the order of their paths.
        """
        if not isinstance(self.source, str | os.PathLike):
            raise BadInput("Give the folder or the zip of your images, as in --dataset photos/.")
        try:
            return self._survey(Path(os.path.expanduser(self.source)))
        except BadInput as error:
            raise BadInput(f"{self.source}: {error}") from None

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new images to the same features, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `survey`, with one extractor.

        Returns
        -------
        benchkit.Reader
        """

        return ImageReader(save_backbone(self._resolve_backbones(), data))

    def _resolve_backbones(self) -> dict[str, Backbone]:
        return resolve_backbones("picture", self.backbone, self.revision, None, self.device)

    def _survey(self, path: Path) -> Data:
        from benchkit_datasets.images.items import index_folder, survey_checked

        with list_folder(path, as_tuple(self.ignore), self.encoding) as (files, folders, notes):
            read_layout([entry.parts for entry in files], folders)  # fails early, before any file is read
            backbones = self._resolve_backbones()
            checked = index_folder(path, self.encoding, files, self.unreadable, "Dropped")
        numbers = checked.numbers
        layout = read_layout([files[number].parts for number in numbers], folders)
        rows = Data(
            np.empty((len(numbers), 0)),
            np.array(layout.labels),
            scaling=self.scaling,
            notes=_describe_columns(layout.columns) + notes,
            warnings=layout.warnings,
            columns={role: np.array(values) for role, values in layout.columns.items()},
            row_numbers=np.array(numbers),
        )
        return survey_checked(checked, rows, backbones, self.duplicates)


def _describe_columns(columns: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"The folders give each image's {role}: "
        f"{join_words((f'{name} ({n:,})' for name, n in sorted(Counter(values).items())), most=12)}."
        for role, values in columns.items()
    ]


@dataclass
class ImageReader:
    """Embeds new images: a folder or a zip in any layout, single files, or their bytes.

    Saved models store this class's name, and its field as JSON.
    """

    backbone: dict[str, Any]

    @property
    def inputs(self) -> dict[str, str]:
        return {_COLUMN: "bytes"}

    @property
    def extractor(self) -> str:
        return describe_backbone(self.backbone)

    @property
    def requires(self) -> tuple[str, ...]:
        return list_requirements(self.backbone)

    def read(self, given: Any, **options: Any) -> NewRows:
        from benchkit_datasets.images.items import index_folder, index_images, is_path

        check_new_options(options, _OPTION_TYPES)
        check_choice("unreadable", unreadable := options.get("unreadable", "refuse"), ("refuse", "drop"))
        is_folder = isinstance(given, Path) and (os.path.isdir(given) or given.suffix.lower() == ".zip")
        if is_folder:
            encoding = options.get("encoding")
            try:
                with list_folder(given, as_tuple(options.get("ignore", ())), encoding) as (files, _, notes):
                    items, _, _, warnings, _ = index_folder(
                        given, encoding, files, unreadable, "No label for"
                    )
            except BadInput as error:
                raise BadInput(f"{given}: {error}") from None
        else:
            images, notes, warnings = _list_given(given), [], []
            try:
                items = index_images(images)
            except BadInput as error:
                raise BadInput(f"{error} {_WANTED}") from None
        are_files = is_folder or all(map(is_path, images))
        names = list(map(items.name, range(len(items.digests)))) if are_files else []
        X, more = embed_new(
            items, self.backbone, options.get("backbone"), cached=is_folder, device=options.get("device")
        )
        return NewRows(X, None, names, notes, warnings + more)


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
