"""Files of features for the same items, which are compared as backbones are."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchkit import BadInput, ClassNames, Data, Reader
from benchkit_datasets.backbones.survey import join_features, join_pairs
from benchkit_datasets.common.options import as_tuple
from benchkit_datasets.common.rows import find_first_copies
from benchkit_datasets.tables.file import File
from benchkit_datasets.tables.options import ReadOptions

_ID_KEYS = ("path", "paths", "file", "files", "id", "ids")


@dataclass(eq=False)
class FeatureFiles(ReadOptions):
    """Several files of features for the same items in the same order. Each method runs on each, paired.

    It takes the options of `File`, which apply to every file.

    Parameters
    ----------
    files : sequence of path
        Two or more.
    """

    files: tuple[str, ...] = field(default=(), kw_only=True)

    name = "feature-files"

    def load(self) -> Data:
        """Read the files.

        Returns
        -------
        benchkit.Data
            With a view per file.
        """
        return join_features(self.survey())

    def survey(self) -> Data:
        """Read the files, and check that they hold the same items.

        Returns
        -------
        benchkit.Data
            With an extractor per file.
        """
        first = next(iter(self._loaded.values()))
        numbers = np.arange(len(first.y))
        pairs = np.concatenate(
            [np.column_stack([numbers, find_first_copies(data.X)]) for data in self._loaded.values()]
        )
        copies = join_pairs(len(numbers), pairs)
        return Data(
            numbers[:, None].astype(np.float64),
            first.y,
            task=first.task,
            scaling=first.scaling,
            notes=["The rows of the files are paired by their places."],
            columns={**first.columns, **({} if np.array_equal(copies, numbers) else {"copy": copies})},
            row_numbers=first.row_numbers,
            extractors={name: partial(_extract, name, data) for name, data in self._loaded.items()},
            class_names=self._get_class_names,
        )

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new files to the features of one of these, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `survey`, with one extractor.

        Returns
        -------
        benchkit.Reader
        """
        return File().make_reader(self._loaded[next(iter(data.extractors))])

    @cached_property
    def _loaded(self) -> dict[str, Data]:
        paths = [Path(os.path.expanduser(path)) for path in as_tuple(self.files)]
        if len(set(paths)) < max(2, len(paths)) or self.source is not None:
            raise BadInput(
                "Name two or more different files, as in feature-files[files=[dino.npz,resnet.npz]]."
            )
        for option in ("test", "text", "image"):
            if getattr(self, option, None) is not None:
                raise BadInput(f"{option}= does not apply to several files of features. Leave it out.")
        options = {option.name: getattr(self, option.name) for option in fields(ReadOptions)}
        loaded = [replace(File(**options), source=path).load() for path in paths]
        facts = [_list_facts(data, path) for data, path in zip(loaded, paths, strict=True)]
        for path, other in zip(paths[1:], facts[1:], strict=True):
            for what in facts[0] | other:
                is_optional = what in _ID_KEYS and not (what in facts[0] and what in other)
                if not is_optional and facts[0].get(what) != other.get(what):
                    raise BadInput(
                        f"{paths[0]} and {path} differ in their {what!r}, so their rows cannot be paired. "
                        "Save the same items in the same order, or give each file a --dataset of its own."
                    )
        return dict(zip(_shorten(paths), loaded, strict=True))

    def _get_class_names(self, labels: NDArray[Any], extractor: str) -> ClassNames:
        names = self._loaded[extractor].class_names if extractor else None
        if not isinstance(names, ClassNames):
            raise BadInput(f"The file of {extractor or 'each backbone'} needs the key class_vectors. Add it.")
        return names


def _list_facts(data: Data, path: Path) -> dict[str, Any]:
    """Return all that identifies a file's items."""
    facts = {"number of rows": len(data.y), "label": data.y, "task": data.task, **data.columns}
    if path.suffix.lower() == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            for key in _ID_KEYS:
                try:
                    facts[key] = arrays[key]
                except (KeyError, ValueError):  # absent, or pickled
                    continue
    return {what: np.asarray(values).tolist() for what, values in facts.items()}


def _shorten(paths: Sequence[Path]) -> list[str]:
    """Return the shortest names that tell the files apart, such as dino for pets.dino.npz."""
    stems = [path.stem for path in paths]
    choices = [stem.rpartition(".")[2] for stem in stems], stems, [path.parent.name for path in paths]
    return next((names for names in choices if len(set(names) - {""}) == len(paths)), list(map(str, paths)))


def _extract(name: str, loaded: Data, rows: Data) -> Data:
    return replace(
        rows,
        X=loaded.X[rows.X[:, 0].astype(np.int64)],
        views={},
        missing=loaded.missing,
        notes=[f"{name}: {note}" for note in loaded.notes],
        warnings=[f"{name}: {warning}" for warning in loaded.warnings],
        limits=loaded.limits,
        extractors={},
    )
