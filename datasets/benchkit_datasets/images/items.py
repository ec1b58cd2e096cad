"""Checks image files, and makes the items that a backbone reads."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from benchkit import BadInput, Data
from benchkit._utils.progress import track
from benchkit_datasets.backbones.extraction import LIMIT_SHARE, Items
from benchkit_datasets.backbones.resolve import VERSION, Backbone
from benchkit_datasets.backbones.store import FeatureStore, Stored
from benchkit_datasets.backbones.survey import make_survey
from benchkit_datasets.common.threads import map_ahead
from benchkit_datasets.folders.files import Entry, Unreadable, read_file, report_unreadable
from benchkit_datasets.images.copies import DECODED_SIDE, MOST_VERSIONS, find_copies, make_signature
from benchkit_datasets.images.decoding import BRIGHT, DARK, decode_image, decode_strictly

OpenFiles = Callable[[], AbstractContextManager[Iterable[Entry]]]
OpenBytes = Callable[[], AbstractContextManager[Callable[[int], bytes]]]


class Checked(NamedTuple):
    """The readable ones among some files."""

    items: Items
    numbers: list[int]  # their places among the files
    signatures: list[Stored]
    warnings: list[str]
    limits: list[str]


def check_images(files: Sequence[Entry], reopen: OpenFiles, unreadable: str, dropped: str) -> Checked:
    """Check files, which `reopen` yields again. `dropped` starts the warning about those left out."""
    readable, errors = _check_files(files)
    warnings, limits = report_unreadable(errors, files, unreadable, dropped), []
    numbers = sorted(readable)
    paths = [files[number].path for number in numbers]
    digests = [readable[number][0] for number in numbers]
    signatures = [readable[number][1] for number in numbers]
    depths = Counter(signature.note for signature in signatures)
    if depths[DARK] and not depths[BRIGHT]:
        warnings.append(
            f"The images with 16 bits ({depths[DARK]:,}) use under a sixteenth of their range, as from a "
            "12-bit camera, so the model sees almost no contrast. Stretch their values."
        )
        if depths[DARK] >= LIMIT_SHARE * len(numbers):
            limits.append(f"{depths[DARK]:,} of {len(numbers):,} images have almost no contrast in 16 bits")
    items = _make_items(digests, paths.__getitem__, partial(_reopen, reopen, paths, digests))
    return Checked(items, numbers, signatures, warnings, limits)


def survey_checked(checked: Checked, rows: Data, backbones: Mapping[str, Backbone], duplicates: str) -> Data:
    """Return the survey of readable images. `rows` has all but X for each."""
    copies, alike = find_copies(checked.signatures)
    warnings, limits = [*checked.warnings, *rows.warnings], [*checked.limits, *rows.limits]
    if alike:
        warnings.append(
            f"{alike:,} images look nearly the same, in groups of over {MOST_VERSIONS}, which are not taken "
            "for copies. If a group shows one scene, as a film's frames do, keep one of it."
        )
        if alike >= LIMIT_SHARE * len(copies):
            limits.append(f"{alike:,} near-duplicate images may lie on both sides of a split")
    rows = replace(rows, warnings=warnings, limits=limits)
    return make_survey(checked.items, checked.items.digests, copies, rows, backbones, duplicates)


def index_new(images: Sequence[Any]) -> Items:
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
    def open_images(side: int, version: int) -> Iterator[Callable[[int], Any]]:
        with open_bytes() as read, decode_strictly():
            yield lambda number: decode_image(read(number), side, version)[0]

    return Items(digests, name, open_images)


def _read(entry: Entry) -> tuple[bytes, bytes]:
    assert entry.read
    content = entry.read()
    return hashlib.sha256(content).digest(), content


def _check_files(files: Sequence[Entry]) -> tuple[dict[int, tuple[bytes, Stored]], dict[int, str]]:
    """Return the digest and the signature of each readable file, and the errors of the rest, by number.

    A file is decoded only the first time that it is seen.
    """
    readable, errors = {}, {}

    def list_new() -> Iterator[tuple[int, bytes, bytes]]:
        for number, entry in enumerate(track(files, len(files), "Checking the images")):
            try:
                digest, content = _read(entry)
            except Unreadable as error:
                errors[number] = str(error)
                continue
            if signature := cache.get(digest):
                readable[number] = digest, signature
            else:
                yield number, digest, content

    def decode(new: tuple[int, bytes, bytes]) -> tuple[bytes, Stored] | None:
        number, digest, content = new
        try:
            readable[number] = digest, make_signature(*decode_image(content, DECODED_SIDE))
        except Unreadable as error:
            errors[number] = str(error)
        return readable.get(number)

    with (
        FeatureStore().open(("signature", VERSION)) as cache,
        decode_strictly(),
        map_ahead(decode, list_new()) as decoded,
    ):
        cache.put_all(filter(None, decoded))
    return readable, errors


@contextmanager
def _reopen(
    reopen: OpenFiles, paths: Sequence[str], digests: Sequence[bytes]
) -> Iterator[Callable[[int], bytes]]:
    with reopen() as entries:
        by_path = defaultdict(list)  # two names may differ only in how an accent is stored
        for entry in entries:
            if entry.read:
                by_path[entry.path].append(entry)

        def read(number: int) -> bytes:
            with suppress(Unreadable):
                for digest, content in map(_read, by_path[paths[number]]):
                    if digest == digests[number]:
                        return content
            raise BadInput(f"{paths[number]} changed while the images were embedded. Run this again.")

        yield read
