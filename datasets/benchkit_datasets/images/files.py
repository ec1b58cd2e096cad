"""Lists and reads the files of a folder or of a zip, through one interface."""

import os
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from benchkit import BadInput
from benchkit._utils.notices import count_noun, join_words

ENDINGS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif")
_UNSUPPORTED = (".heic", ".heif")  # but they are images, and must not be lost in silence
MAX_FILES = 2_000_000
MAX_FILE_BYTES = 500 * 10**6
# Images are packed already, so a zip shrinks them little.
MAX_COMPRESSION = 200


Parts = tuple[str, ...]


class Unreadable(Exception):
    """Why one file gives no image."""


@dataclass(frozen=True)
class Entry:
    parts: Parts  # of its path below the top
    read: Callable[[], bytes] | None  # None for a folder
    is_guessed: bool = False  # whether the encoding of its name is

    @property
    def path(self) -> str:
        return "/".join(self.parts)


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
    path: Path, ignore: Sequence[str], encoding: str | None
) -> Iterator[tuple[list[Entry], list[Parts], list[str]]]:
    """Yield the images in the order of their paths, all folders, and notes."""
    with open_entries(path, encoding) as found:
        entries = [entry for entry in found if not _is_ignored(entry, ignore)]
        images = sorted(filter(is_image, entries), key=lambda entry: entry.path)
        if not images:
            raise BadInput(f"It has no file that ends in {join_words(ENDINGS, 'or')}.")
        others = [entry.path for entry in entries if entry.read and not is_image(entry)]
        endings = Counter(os.path.splitext(path)[1].lower() or "no ending" for path in others)
        kinds = join_words((f"{ending}: {count:,}" for ending, count in endings.most_common()), most=5)
        notes = [f"Skipped {count_noun(len(others), 'file')} of other kinds ({kinds})."] if others else []
        yield images, [entry.parts for entry in entries if not entry.read], notes


def is_image(entry: Entry) -> bool:
    return entry.read is not None and entry.parts[-1].lower().endswith(ENDINGS + _UNSUPPORTED)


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
        raise BadInput(f"Cannot open it: {error.strerror}. Give a folder or a zip of images.") from None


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
