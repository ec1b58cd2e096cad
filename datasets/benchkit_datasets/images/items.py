"""Checks image files, and makes the items that a backbone reads."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit._utils.progress import track
from benchkit_datasets.backbones.extraction import Items
from benchkit_datasets.backbones.resolve import VERSIONS
from benchkit_datasets.backbones.store import FeatureStore, Stored
from benchkit_datasets.common.threads import map_ahead
from benchkit_datasets.images.decoding import BRIGHT, DARK, decode_image, decode_strictly
from benchkit_datasets.images.files import Entry, Unreadable, is_image, open_entries, read_file

_MOST_NAMED = 1000  # unreadable files, for each cause

OpenBytes = Callable[[], AbstractContextManager[Callable[[int], bytes]]]


def index_folder(
    path: Path, files: Sequence[Entry], unreadable: str, dropped: str
) -> tuple[Items, list[int], list[str]]:
    """Return the readable images among a folder's files, their places in `files`, and warnings.

    `dropped` starts the warning about the files that `unreadable="drop"` leaves out.
    """
    digests, errors, warnings = _check_files(files)
    if errors:
        found = _describe_errors(errors, files)
        if unreadable != "drop" or not digests:
            hint = ", or give unreadable=drop" if digests else ""
            raise BadInput(f"Cannot read {found}\nFix or remove them{hint}.")
        warnings.append(f"{dropped} {found}")
    paths, contents = [files[number].path for number in digests], list(digests.values())
    return (
        _make_items(contents, paths.__getitem__, partial(_reopen, path, paths, contents)),
        list(digests),
        warnings,
    )


def index_images(images: Sequence[Any]) -> Items:
    """Make the items of paths or files' bytes. Nothing is written to the cache."""

    def name(number: int) -> str:
        return os.fspath(images[number]) if is_path(images[number]) else f"image {number + 1}"

    def read(number: int) -> bytes:
        image = images[number]
        return read_file(os.path.expanduser(image)) if is_path(image) else bytes(image)

    digests = []
    with decode_strictly():
        for number in range(len(images)):
            try:
                decode_image(content := read(number), side=1)
            except Unreadable as error:
                raise BadInput(f"Cannot read {name(number)}: {error}.") from None
            digests.append(hashlib.sha256(content).digest())
    return _make_items(digests, name, lambda: nullcontext(read))


def is_path(image: object) -> bool:
    return isinstance(image, str | os.PathLike)


def _make_items(digests: Sequence[bytes], name: Callable[[int], str], open_bytes: OpenBytes) -> Items:
    @contextmanager
    def open_images() -> Iterator[Callable[[int, int], Any]]:
        with open_bytes() as read, decode_strictly():
            yield lambda number, side: decode_image(read(number), side)[0]

    return Items(digests, name, open_images)


def _read(entry: Entry) -> tuple[bytes, bytes]:
    assert entry.read
    content = entry.read()
    return hashlib.sha256(content).digest(), content


def _check_files(files: Sequence[Entry]) -> tuple[dict[int, bytes], dict[int, str], list[str]]:
    """Return the digests of the readable files and the errors of the rest, by number, and warnings.

    A file is decoded only the first time that it is seen.
    """
    digests, errors, notes = {}, {}, Counter[str]()

    def list_new() -> Iterator[tuple[int, bytes]]:
        for number, entry in enumerate(track(files, len(files), "Checking the images")):
            try:
                digests[number], content = _read(entry)
            except Unreadable as error:
                errors[number] = str(error)
                continue
            if known := cache.get(digests[number]):
                notes[known.note] += 1
            else:
                yield number, content

    def decode(new: tuple[int, bytes]) -> tuple[int, str]:
        try:
            return new[0], decode_image(new[1], side=1)[1]
        except Unreadable as error:
            errors[new[0]] = str(error)
            return new[0], ""

    def list_readable(decoded: Iterator[tuple[int, str]]) -> Iterator[tuple[bytes, Stored]]:
        for number, note in decoded:
            if number not in errors:
                notes[note] += 1
                yield digests[number], Stored(note=note)

    with (
        FeatureStore().open(("sound", VERSIONS["picture"])) as cache,
        decode_strictly(),
        map_ahead(decode, list_new()) as decoded,
    ):
        cache.put_all(list_readable(decoded))
    dark = (
        f"The images with 16 bits ({notes[DARK]:,}) use under a sixteenth of their range, as from a 12-bit "
        "camera, so the model sees them nearly black. Stretch their values."
    )
    readable = {number: digest for number, digest in digests.items() if number not in errors}
    return readable, errors, [dark] if notes[DARK] and not notes[BRIGHT] else []


@contextmanager
def _reopen(path: Path, paths: Sequence[str], digests: Sequence[bytes]) -> Iterator[Callable[[int], bytes]]:
    with open_entries(path) as entries:
        by_path = defaultdict(list)  # two names may differ only in how an accent is stored
        for entry in filter(is_image, entries):
            by_path[entry.path].append(entry)

        def read(number: int) -> bytes:
            for digest, content in map(_read, by_path[paths[number]]):
                if digest == digests[number]:
                    return content
            raise BadInput(f"{paths[number]} changed while the images were embedded. Run this again.")

        yield read


def _describe_errors(errors: Mapping[int, str], files: Sequence[Entry]) -> str:
    by_cause = defaultdict(list)
    for number, cause in sorted(errors.items()):
        by_cause[cause].append(files[number].path)
    lines = "".join(
        f"\n  {join_words(paths, most=_MOST_NAMED)}: {cause}." for cause, paths in by_cause.items()
    )
    return f"{len(errors):,} of {count_noun(len(files), 'file')}:{lines}"
