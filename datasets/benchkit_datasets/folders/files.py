"""Lists and reads the files of a folder or of a zip, through one interface."""

import os
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words
from benchkit_datasets.common.options import check_choice

# The last two are not supported, but they are images, and must not be lost in silence.
IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif"),
    *(".heic", ".heif"),
)
TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # as Hugging Face lists a folder's images
# For the new files of a saved model.
NEW_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("unreadable", "encoding", "device"), str),
    "backbone": str | os.PathLike,
    "ignore": str | int | list | tuple,
}
_NOTICES = ("readme.txt", "license.txt", "licence.txt")
_MOST_NAMED = 1000  # unreadable files, for each cause
MAX_FILES = 2_000_000
MAX_FILE_BYTES = 500 * 10**6
# Images are packed already, so a zip shrinks them little.
MAX_COMPRESSION = 200


Parts = tuple[str, ...]


class Unreadable(Exception):
    """Why one file gives no image or text."""


@dataclass(frozen=True)
class Entry:
    parts: Parts  # of its path below the top
    read: Callable[[], bytes] | None  # None for a folder
    is_guessed: bool = False  # whether the encoding of its name is

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    def has_ending(self, endings: Sequence[str]) -> bool:
        if self.read is None:
            return False
        return (name := self.parts[-1].lower()).endswith(tuple(endings)) and name not in _NOTICES


@dataclass
class Listing:
    files: list[Entry]  # of the wanted kind, in the order of their paths
    folders: list[Parts]
    tables: list[str]  # the paths of those that may list the files
    notes: list[str]
    warnings: list[str]


def is_folder(path: Path) -> bool:
    """Tell whether it is a folder, or a zip that may hold one."""
    return os.path.isdir(path) or (path.suffix.lower() == ".zip" and os.path.isfile(path))


def list_file(path: Path) -> Listing:
    return Listing([Entry((str(path),), partial(read_file, os.path.expanduser(path)))], [], [], [], [])


@contextmanager
def open_entries(path: Path, encoding: str | None = None) -> Iterator[Iterator[Entry]]:
    """Yield the entries that are not hidden, in no particular order."""
    if path.is_dir():
        yield _limit(_walk(path))
    else:
        with _open_zip(path) as archive:
            yield _limit(_list_members(archive, encoding))


@contextmanager
def list_folder(
    path: Path, endings: Sequence[str], ignore: Sequence[str], encoding: str | None
) -> Iterator[Listing]:
    """Yield the files with these endings, which can be read until the block ends."""
    with open_entries(path, encoding) as found:
        entries = [entry for entry in found if not _is_ignored(entry, ignore)]
        files = sorted(
            (entry for entry in entries if entry.has_ending(endings)), key=lambda entry: entry.path
        )
        if not files:
            raise BadInput(f"It has no file that ends in {join_words(endings, 'or', most=6)}.")
        others = [entry for entry in entries if entry.read and not entry.has_ending(endings)]
        counts = Counter(os.path.splitext(entry.path)[1].lower() or "no ending" for entry in others)
        kinds = join_words((f"{ending}: {count:,}" for ending, count in counts.most_common()), most=5)
        notes = [f"Skipped {count_noun(len(others), 'file')} of other kinds ({kinds})."] if others else []
        warnings = []
        if guessed := next((entry.path for entry in files if entry.is_guessed), None):
            warnings.append(
                f"The zip does not say how its names are encoded, so one is read as {guessed}. If that is "
                "wrong, unpack it where it was made or, for images, give encoding=cp866 for Russian, cp932 "
                "for Japanese, or the like."
            )
        tables = sorted(entry.path for entry in others if entry.parts[-1] in TABLES and path.is_dir())
        yield Listing(files, [entry.parts for entry in entries if not entry.read], tables, notes, warnings)


def report_unreadable(
    errors: Mapping[int, str], files: Sequence[Entry], unreadable: str, dropped: str
) -> list[str]:
    """Reject the files with errors or, if told to drop them, return a warning that starts with `dropped`."""
    check_choice("unreadable", unreadable, ("refuse", "drop"))
    if not errors:
        return []
    by_cause = defaultdict(list)
    for number, cause in sorted(errors.items()):
        by_cause[cause].append(files[number].path)
    found = f"{len(errors):,} of {count_noun(len(files), 'file')}:"
    found += "".join(
        f"\n  {join_words(paths, most=_MOST_NAMED)}: {cause}." for cause, paths in by_cause.items()
    )
    if len(errors) == len(files):
        raise BadInput(f"Cannot read {found}\nFix or remove them.")
    if unreadable != "drop":
        raise BadInput(f"Cannot read {found}\nFix or remove them, or give unreadable=drop.")
    return [f"{dropped} {found}"]


def _is_ignored(entry: Entry, patterns: Sequence[str]) -> bool:
    path, names = f"/{entry.path}/", (pattern.strip("/") for pattern in patterns)
    return any(f"/{name}/" in path or fnmatchcase(path, f"*/{name}/*") for name in names)


def _limit(entries: Iterator[Entry]) -> Iterator[Entry]:
    for number, entry in enumerate(entries):
        _check_count(number + 1)
        yield entry


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise BadInput(f"Too large: it has over {MAX_FILES:,} files. Give a part of it.")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _spell(name: str) -> str:
    """Normalise a name: macOS stores an accent apart from its letter, and Linux allows any bytes."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def _walk(top: Path) -> Iterator[Entry]:
    waiting: deque[tuple[str, tuple[str, ...]]] = deque([(str(top), ())])
    visited = set()
    while waiting:
        folder, parts = waiting.popleft()
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        try:
            found = sorted(os.scandir(folder), key=lambda child: child.name)
        except OSError as error:
            raise BadInput(f"Cannot list {folder}: {error.strerror}.") from None
        yield Entry(parts, None)
        for child in found:
            if _is_hidden(child.name):
                continue
            child_parts = (*parts, _spell(child.name))
            if not os.path.isdir(child.path):
                yield Entry(child_parts, partial(read_file, child.path))
            elif child.is_symlink():  # last, so that a folder goes by its own name and not by a link's
                waiting.append((child.path, child_parts))
            else:
                waiting.appendleft((child.path, child_parts))


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"over the limit of {MAX_FILE_BYTES // 10**6} MB")


def read_file(path: str) -> bytes:
    try:
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            raise Unreadable("not a regular file")
        _check_size(facts.st_size)
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unreadable(str(error.strerror).lower()) from None


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        _check_count(_count_members(path))
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise BadInput("It is no folder, and no sound zip. If it was cut short, copy it again.") from None
    except OSError as error:
        raise BadInput(f"Cannot open it: {error.strerror}. Give a folder or a zip.") from None


def _count_members(path: Path) -> int:
    """Return the count in a large zip's end record, else 0. `zipfile` would first list all members."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2**17))
        tail = file.read()
    start = tail.rfind(b"PK\5\6") - 76  # the 64-bit record and its locator come before the plain record
    is_large = start >= 0 and tail.startswith(b"PK\6\6", start)
    return int.from_bytes(tail[start + 32 : start + 40], "little") if is_large else 0


def _decode_name(member: zipfile.ZipInfo, encoding: str | None) -> str | None:
    """Return a member's name, or None if its encoding is not known."""
    if member.flag_bits & 0x800:  # UTF-8
        return member.orig_filename
    raw, extra = member.orig_filename.encode("cp437"), member.extra
    while len(extra) >= 4:  # a second name in UTF-8, which Python reads only from 3.12 on
        field, size = struct.unpack_from("<HH", extra)
        if field == 0x7075 and extra[4:9] == struct.pack("<BL", 1, zlib.crc32(raw)):
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    try:
        return raw.decode(encoding or "utf-8")  # macOS writes UTF-8 without saying so
    except (UnicodeDecodeError, LookupError):
        if encoding:
            raise BadInput(f"Its names are not in an encoding {encoding!r}. Give another.") from None
        return None


def _list_members(archive: zipfile.ZipFile, encoding: str | None) -> Iterator[Entry]:
    members = archive.infolist()
    size = sum(member.file_size for member in members)
    if size > max(MAX_FILE_BYTES, MAX_COMPRESSION * os.path.getsize(str(archive.filename))):
        raise BadInput(
            f"Too large: it unpacks to {size // 10**6:,} MB, over {MAX_COMPRESSION} times its size. "
            "If it is real data, unpack it and give the folder."
        )
    for member in members:
        decoded = _decode_name(member, encoding)
        name = _spell(decoded or member.orig_filename)
        if decoded or "/" not in name:  # else a backslash may be half of a Japanese letter
            name = name.replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if parts and not any(map(_is_hidden, parts)):
            read = None if name.endswith("/") else partial(_read_member, archive, member)
            yield Entry(parts, read, is_guessed=decoded is None)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    _check_size(member.file_size)
    if member.flag_bits & 1:
        raise Unreadable("locked by a password; unpack the zip first")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size + 1)  # with no size, all is unpacked before it is measured
    except NotImplementedError:
        raise Unreadable("packed in a way that Python cannot read; unpack the zip first") from None
    except Exception:  # each way of packing has errors of its own
        raise Unreadable("damaged in the zip") from None
