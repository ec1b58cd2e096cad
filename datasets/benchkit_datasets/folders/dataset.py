"""What the data sets of a folder of images and of a folder of texts share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from benchkit import BadInput, Data, NewRows
from benchkit._utils.notices import count_noun
from benchkit_datasets.backbones.survey import WithBackbone
from benchkit_datasets.common.options import as_tuple, check_choice
from benchkit_datasets.folders.files import Listing, is_folder, list_folder
from benchkit_datasets.folders.layout import ROLES, NoClasses, find_unlabelled, read_layout


@dataclass
class Folder(WithBackbone):
    """A folder or a zip with a subfolder per class."""

    source: Path | None = None
    _: KW_ONLY
    unreadable: Literal["refuse", "drop"] = "refuse"
    ignore: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    encoding: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ignore, self.levels = as_tuple(self.ignore), as_tuple(self.levels)
        for role in self.levels:
            check_choice("levels", role, ROLES)

    def survey(self) -> Data:
        """List and check the files, without embedding any.

        Returns
        -------
        benchkit.Data
            With `extractors`, and a row per file in the order of their paths.
        """
        if not isinstance(self.source, str | os.PathLike):
            raise BadInput("Give the folder or the zip of your files, as in --dataset photos/.")
        try:
            return self._survey(Path(os.path.expanduser(self.source)))
        except BadInput as error:
            raise BadInput(f"{self.source}: {error}") from None

    def _survey(self, path: Path) -> Data:
        raise NotImplementedError

    @contextmanager
    def _list_labelled(self, path: Path, endings: Sequence[str], encoding: str | None) -> Iterator[Listing]:
        """Yield the files that have a class. A layout that cannot be read fails before any file is read."""
        with list_folder(path, endings, self.ignore, encoding) as listing:
            for top in find_unlabelled([entry.parts for entry in listing.files]):
                kept = [entry for entry in listing.files if entry.parts[: len(top)] != top]
                count = count_noun(len(listing.files) - len(kept), "file")
                listing.warnings.append(f"Left out {'/'.join(top)}, with {count} in no class of train.")
                listing.files = kept
                listing.folders = [parts for parts in listing.folders if parts[: len(top)] != top]
            try:
                read_layout([entry.parts for entry in listing.files], listing.folders, self.levels)
            except NoClasses as error:
                raise BadInput(f"{error}{_advise_tables(path, listing.tables)}") from None
            if listing.tables:
                listing.warnings.append(
                    f"The classes are the folders' names, and {listing.tables[0]} is not read."
                    + _advise_tables(path, listing.tables)
                )
            yield listing

    def _make_rows(self, listing: Listing, numbers: Sequence[int]) -> Data:
        """Return all but the features of these files."""
        layout = read_layout(
            [listing.files[number].parts for number in numbers], listing.folders, self.levels
        )
        return Data(
            np.empty((len(numbers), 0)),
            layout.labels,
            scaling=self.scaling,
            notes=layout.notes + listing.notes,
            warnings=listing.warnings + layout.warnings,
            columns=layout.columns,
            row_numbers=np.array(numbers),
        )


def _advise_tables(path: Path, tables: Sequence[str]) -> str:
    if not tables:
        return ""
    by_folder = {os.path.basename(os.path.dirname(table)): path / table for table in tables}
    dataset = str(by_folder.get("train", path / tables[0]))
    if {"train", "test"} <= by_folder.keys():
        dataset += f"[test={by_folder['test']}]"
    return f" To take the labels from a table, give --dataset '{dataset}'."


def read_sorted(read: Callable[..., NewRows], given: Any, options: dict[str, Any]) -> NewRows:
    """Read a folder with a saved model's `read`, and label each file by its subfolder. One is enough."""
    if not (isinstance(given, Path) and is_folder(given)):
        raise BadInput("Give a folder or a zip with a subfolder per class or, from Python, (items, labels).")
    levels = as_tuple(options.pop("levels", ()))
    new = read(given, **options)
    files = [tuple(name.split("/")) for name in new.files]
    try:
        layout = read_layout(files, [], levels)
    except NoClasses as error:
        folders = {parts[-2:-1] for parts in files}
        if len(folders) > 1 or folders == {()}:
            raise BadInput(f"{given}: {error}") from None
        return replace(new, labels=[parts[-2] for parts in files])
    return replace(
        new,
        notes=[*new.notes, *layout.notes],
        labels=list(map(str, layout.labels.tolist())),
        columns={role: values for role, values in layout.columns.items() if role != "domain"},
    )


def spell_labels(data: Data) -> dict[str, Any]:
    """Return what a saved model answers for numbered classes: their folders' names, which are texts."""
    return {str(label): str(label) for label in np.unique(data.y)} if data.y.dtype.kind == "i" else {}
