"""What folders of images and of texts share: as data sets, and as a saved model's new items."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, ClassNames, Data, NewRows, Reader
from benchkit._utils.notices import count_noun
from benchkit_datasets.backbones.class_names import embed_saved_names
from benchkit_datasets.backbones.extraction import Items, embed_new
from benchkit_datasets.backbones.resolve import (
    describe_backbone,
    list_modules,
    list_requirements,
    save_backbone,
)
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

    _reader: ClassVar[type[FolderReader]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.ignore, self.levels = as_tuple(self.ignore), _check_levels(self.levels)

    def survey(self) -> Data:
        """List and check the files, without embedding any.

        Returns
        -------
        benchkit.Data
            With `extractors`, and a row per file in the order of their paths.
        """
        if not isinstance(self.source, str | os.PathLike):
            raise BadInput("Give the folder or the zip of your files, as in --dataset photos/.")
        with name_in_errors(self.source):
            return self._survey(Path(os.path.expanduser(self.source)))

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new files to the same features, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `survey`, with one extractor.

        Returns
        -------
        benchkit.Reader
        """
        # For numbered classes, a model answers with their folders' names, which are texts.
        labels = {str(label): str(label) for label in np.unique(data.y)} if data.y.dtype.kind == "i" else {}
        return self._reader(save_backbone(self._resolve_backbones(), data), labels, list(self.levels))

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
            question=layout.question,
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


def _check_levels(given: Any) -> tuple[str, ...]:
    for role in (levels := as_tuple(given)):
        check_choice("levels", role, ROLES)
    return levels


@contextmanager
def name_in_errors(path: object) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


@dataclass
class FolderReader:
    """Embeds a saved model's new files. Saved models store a subclass's name, and the fields as JSON."""

    backbone: dict[str, Any]
    labels: dict[str, Any] = field(default_factory=dict)
    levels: Sequence[str] = ()

    @property
    def extractor(self) -> str:
        return describe_backbone(self.backbone)

    @property
    def requires(self) -> tuple[str, ...]:
        return list_requirements(self.backbone)

    @property
    def modules(self) -> tuple[str, ...]:
        return list_modules(self.backbone)

    def class_names(self, labels: NDArray[Any]) -> ClassNames:
        return embed_saved_names(self.backbone, labels)

    def read(self, given: Any, **options: Any) -> NewRows:
        raise NotImplementedError

    def read_labelled(self, given: Any, **options: Any) -> NewRows:
        """Label each file by its subfolders, as those that the model was fitted on. One class is enough."""
        if not (isinstance(given, Path) and is_folder(given)):
            raise BadInput(
                "Give a folder or a zip with a subfolder per class or, from Python, (items, labels)."
            )
        levels = _check_levels(options.pop("levels", self.levels))
        new = self.read(given, **options)
        files = [tuple(name.split("/")) for name in new.files]
        with name_in_errors(given):
            try:
                layout = read_layout(files, [], levels)
            except NoClasses:
                layout = read_layout(files, [], ["class"])
            if layout.question:
                raise BadInput(layout.question)
        return replace(
            new,
            notes=[*new.notes, *layout.notes],
            labels=list(map(str, layout.labels.tolist())),
            columns={role: values for role, values in layout.columns.items() if role != "domain"},
        )

    def _embed(
        self, items: Items, options: Mapping[str, Any], listing: Listing | None = None, cached: bool = True
    ) -> NewRows:
        """Embed the items, which keep their names, and pass on what their `listing` found."""
        notes, warnings = (listing.notes, listing.warnings) if listing else ([], [])
        X, losses = embed_new(
            items, self.backbone, options.get("backbone"), cached=cached, device=options.get("device")
        )
        return NewRows(X, None, list(map(items.name, range(len(X)))), notes, warnings + losses)
