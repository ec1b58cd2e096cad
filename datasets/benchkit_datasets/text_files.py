"""The data set of a folder or a zip of text files, and the reader of a saved model's new texts."""

from __future__ import annotations

import os
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchkit import BadInput, Data, NewRows
from benchkit_datasets.backbones.extraction import index_texts
from benchkit_datasets.common.limits import MAX_TEXT_BYTES, check_count
from benchkit_datasets.common.options import as_tuple, check_new_options
from benchkit_datasets.folders.dataset import Folder, FolderReader, name_in_errors
from benchkit_datasets.folders.files import (
    IMAGE_ENDINGS,
    NEW_OPTIONS,
    Listing,
    Unreadable,
    is_folder,
    list_file,
    list_folder,
    open_entries,
    report_unreadable,
)
from benchkit_datasets.texts.items import survey_texts

if TYPE_CHECKING:
    from benchkit_datasets.tables.reader import TableReader

_ENDINGS = (".txt",)
_COLUMN = "text"
_MOST_IMAGES = 100


class TextReader(FolderReader):
    """Embeds new texts: the .txt files of a folder or a zip in any layout, one such file, or a table."""

    @property
    def inputs(self) -> dict[str, str]:
        return {_COLUMN: "text"}

    @property
    def _table_reader(self) -> TableReader:
        from benchkit_datasets.tables.reader import TableReader  # it loads pandas

        return TableReader([_COLUMN], [0], backbone=self.backbone)

    def read_labelled(self, given: Any, **options: Any) -> NewRows:
        if isinstance(given, Path) and is_folder(given):
            return super().read_labelled(given, **options)
        return self._table_reader.read_labelled(given, **options)

    def read(self, given: Any, **options: Any) -> NewRows:
        if not (isinstance(given, Path) and (is_folder(given) or given.suffix.lower() in _ENDINGS)):
            return self._table_reader.read(given, **options)
        check_new_options(options, NEW_OPTIONS)
        opened = (
            list_folder(given, _ENDINGS, as_tuple(options.get("ignore", ())), None)
            if is_folder(given)
            else nullcontext(list_file(given))
        )
        with name_in_errors(given), opened as listing:
            unreadable = options.get("unreadable", "refuse")
            texts = _read_texts(listing, options.get("encoding"), unreadable, "No label for")
        paths = [listing.files[number].path for number in texts]
        return self._embed(index_texts(list(texts.values()), paths.__getitem__), options, listing)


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
    _reader = TextReader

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

    def _survey(self, path: Path) -> Data:
        with self._list_labelled(path, _ENDINGS, None) as listing:
            backbones = self._resolve_backbones()
            texts = _read_texts(listing, self.encoding, self.unreadable, "Dropped")
        paths, rows = [listing.files[number].path for number in texts], self._make_rows(listing, list(texts))
        return survey_texts(list(texts.values()), paths.__getitem__, rows, backbones, self.duplicates)


def _read_texts(listing: Listing, encoding: str | None, unreadable: str, dropped: str) -> dict[int, str]:
    """Return the text of each readable file, by its number. The listing gets a warning of the others."""
    texts, errors, size = {}, {}, 0
    for number, entry in enumerate(listing.files):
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
    listing.warnings += report_unreadable(errors, listing.files, unreadable, dropped)
    return texts
