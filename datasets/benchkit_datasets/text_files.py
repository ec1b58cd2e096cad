"""The data set of a folder or a zip of text files, and the reader of a saved model's new texts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchkit import BadInput, Data, NewRows, Reader
from benchkit_datasets.backbones.extraction import embed_new, index_texts
from benchkit_datasets.backbones.resolve import save_backbone
from benchkit_datasets.backbones.survey import SavedBackbone
from benchkit_datasets.common.limits import MAX_TEXT_BYTES, check_count
from benchkit_datasets.common.options import as_tuple, check_new_options
from benchkit_datasets.folders.dataset import Folder, read_sorted, spell_labels
from benchkit_datasets.folders.files import (
    IMAGE_ENDINGS,
    NEW_OPTIONS,
    Entry,
    Unreadable,
    is_folder,
    list_folder,
    name_file,
    open_entries,
    report_unreadable,
)
from benchkit_datasets.texts.items import survey_texts

_ENDINGS = (".txt",)
_COLUMN = "text"
_MOST_IMAGES = 100


@dataclass
class Texts(Folder):
    """Your own texts: a folder or a zip with a subfolder of .txt files per class, each file one text.

    Parameters
    ----------
    source : path
        The folder or the zip.
    backbone : str or sequence of str, default="sentence-transformers/all-MiniLM-L6-v2"
        A model's name on Hugging Face, its folder, or a plugin. With several, each method runs on each.
    revision, scaling, duplicates, device, template, names, unreadable, ignore, levels
        As for `Pictures`.
    encoding : str, default=None
        Of the files, such as "cp1252". None means UTF-8.
    prompt : str, default=None
        Put before each text. None takes the model's own, if it has one.
    """

    prompt: str | None = field(default=None, kw_only=True)

    name = "text-folder"
    _kind = "text"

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
            True for the `Path` of a folder or a zip whose subfolders hold .txt files, and hardly an image.
        """
        if not (isinstance(source, Path) and is_folder(path := Path(os.path.expanduser(source)))):
            return False
        texts = images = 0
        with suppress(BadInput), open_entries(path) as entries:
            for entry in entries:
                texts += len(entry.parts) > 1 and entry.has_ending(_ENDINGS)
                images += entry.has_ending(IMAGE_ENDINGS)
                if images > _MOST_IMAGES:
                    return False
        return texts > 10 * images  # a folder of images may have a caption beside each

    def make_reader(self, data: Data) -> Reader:
        """Give the way from new texts to the same features, for a saved model.

        Parameters
        ----------
        data : benchkit.Data
            From `survey`, with one extractor.

        Returns
        -------
        benchkit.Reader
        """
        return TextReader(save_backbone(self._resolve_backbones(), data), spell_labels(data))

    def _survey(self, path: Path) -> Data:
        with self._list_labelled(path, _ENDINGS, None) as listing:
            backbones = self._resolve_backbones()
            texts, warnings = _read_texts(listing.files, self.encoding, self.unreadable, "Dropped")
        listing.warnings += warnings
        paths, rows = [listing.files[number].path for number in texts], self._make_rows(listing, list(texts))
        return survey_texts(list(texts.values()), paths.__getitem__, rows, backbones, self.duplicates)


def _read_texts(
    files: Sequence[Entry], encoding: str | None, unreadable: str, dropped: str
) -> tuple[dict[int, str], list[str]]:
    """Return the text of each readable file, by its number, and warnings."""
    texts, errors, size = {}, {}, 0
    for number, entry in enumerate(files):
        assert entry.read
        try:
            text = entry.read().decode(encoding or "utf-8").removeprefix("\ufeff")
            if "\0" in text:
                raise Unreadable("no plain text; if it is UTF-16, give encoding=utf-16-le")
            if not text.strip():
                raise Unreadable("empty")
        except LookupError:
            raise BadInput(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            errors[number] = f"not {encoding or 'UTF-8'}; name the files' encoding, as in encoding=cp1252"
        except Unreadable as error:
            errors[number] = str(error)
        else:
            texts[number], size = text, size + len(text)
            check_count(size, MAX_TEXT_BYTES, "characters", "Give a part of it.")
    return texts, report_unreadable(errors, files, unreadable, dropped)


@dataclass
class TextReader(SavedBackbone):
    """Embeds new texts: the .txt files of a folder or a zip in any layout, one such file, or a table.

    Saved models store this class's name, and its fields as JSON.
    """

    labels: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> dict[str, str]:
        return {_COLUMN: "text"}

    def read_labelled(self, given: Any, **options: Any) -> NewRows:
        if isinstance(given, Path) and is_folder(given):
            return read_sorted(self.read, given, options)
        from benchkit_datasets.tables.reader import TableReader

        return TableReader([_COLUMN], [0], backbone=self.backbone).read_labelled(given, **options)

    def read(self, given: Any, **options: Any) -> NewRows:
        if not (isinstance(given, Path) and (is_folder(given) or given.suffix.lower() in _ENDINGS)):
            from benchkit_datasets.tables.reader import TableReader

            return TableReader([_COLUMN], [0], backbone=self.backbone).read(given, **options)
        check_new_options(options, NEW_OPTIONS)
        settings = options.get("encoding"), options.get("unreadable", "refuse"), "No label for"
        try:
            if is_folder(given):
                with list_folder(given, _ENDINGS, as_tuple(options.get("ignore", ())), None) as listing:
                    files, notes = listing.files, listing.notes
                    texts, warnings = _read_texts(files, *settings)
            else:
                files, notes = [name_file(given)], []
                texts, warnings = _read_texts(files, *settings)
        except BadInput as error:
            raise BadInput(f"{given}: {error}") from None
        paths = [files[number].path for number in texts]
        items = index_texts(list(texts.values()), paths.__getitem__)
        X, more = embed_new(
            items, self.backbone, options.get("backbone"), cached=True, device=options.get("device")
        )
        return NewRows(X, None, paths, notes, warnings + more)
