"""A text file, perhaps compressed: its encoding and its size, found in one pass that keeps nothing."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from benchkit import BadInput
from benchkit_datasets.common import limits

UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
# By rank. The library's own ranking is made for prose: in a table it takes the € of cp1252 for Latin-1.
ENCODINGS = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "latin_1": 2, "utf_16_le": 3, "utf_16_be": 3}
CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")
PIECE = 1 << 20


@dataclass
class TextFile:
    path: Path
    encoding: str
    lines: int = 0
    size: int = 0

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        with _open(self.path, self.encoding) as (_, file):
            yield file


@contextmanager
def _open(path: Path, encoding: str, newline: str | None = None) -> Iterator[tuple[Any, TextIO]]:
    with path.open("rb") as raw:
        start = raw.peek(8)
        stream = next((unpack(raw) for magic, unpack in UNPACKERS.items() if start.startswith(magic)), raw)
        try:
            with io.TextIOWrapper(
                stream, "utf-8-sig" if encoding == "utf_8" else encoding, None, newline
            ) as file:
                yield raw, file
        except UnicodeError:
            raise BadInput(
                f"It is not valid {encoding} text. Save it as UTF-8, or name its encoding=."
            ) from None


def scan(path: Path, encoding: str | None = None) -> TextFile:
    limits.check_count(path.stat().st_size, limits.MAX_UNPACKED_BYTES, "bytes")
    is_utf8 = encoding is not None and codecs.lookup(encoding).name == "utf-8"
    found = None if is_utf8 else encoding
    lines = size = unfinished = values = 0
    separator = first = ""
    # Latin-1 hands the bytes over as they are.
    with _open(path, found or "latin-1", newline="") as (raw, file):
        while piece := file.read(PIECE):
            first = first or piece
            if not (found or piece.isascii()):
                found = _find_encoding(piece.encode("latin-1"))
            size += len(piece)
            if "\r" in piece:
                piece = piece.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
            separator = separator or max(",;\t|", key=piece.count)
            values += piece.count(separator)
            ends = piece.count("\n")
            lines += ends
            unfinished = len(piece) - piece.rfind("\n") - 1 + (0 if ends else unfinished)
            limits.check_streamed(size, raw.tell())
            limits.check_count(values, limits.MAX_VALUES, "values")
            limits.check_count(lines, limits.MAX_ROWS + 1, "lines")
            limits.check_count(unfinished, limits.MAX_LINE_LENGTH, "characters in one line")
    found = found or _find_encoding(first[:4096].encode("latin-1"))
    found = "utf_8" if is_utf8 and not found.startswith("utf") else found
    return TextFile(path, found, lines + bool(unfinished), size)


def _find_encoding(sample: bytes) -> str:
    if len(sample) == PIECE:  # it may end inside a character
        sample = sample[: next((n for n in range(PIECE, 0, -4) if sample[n - 2 : n].isascii()), PIECE)]
    readings = charset_normalizer.from_bytes(
        sample, cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    texts = [reading.encoding for reading in readings if _is_text(str(reading)[:4096])]
    if not texts:
        raise BadInput(
            "It is not in a format that can be read. Save it as CSV, Parquet, xlsx, NPZ or MAT; "
            "only text may be compressed, with gzip, bzip2 or xz."
        )
    return min(texts, key=ENCODINGS.__getitem__)


def _is_text(start: str) -> bool:
    return len(CONTROL.findall(start)) <= len(start) / 20 and (not start or min(start) < "\x80")
