"""Reading CSV files as spreadsheets and other programs save them, and keeping their cells text."""

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import charset_normalizer

from benchkit.protocols import BadInput

Line = tuple[int, list[str]]  # its number, and its cells
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # lines
# A spreadsheet runs a cell that starts like a formula; an apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_WHOLE_NUMBER = re.compile(r"-\d+")


def guard_text(text: str) -> str:
    """Return a cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _WHOLE_NUMBER.fullmatch(text) else text


def unguard_text(text: str) -> str:
    """Undo `guard_text`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_sheet(
    path: Path, is_heading: Callable[[str], bool], trim: bool = True
) -> tuple[str, Iterator[Line]]:
    """Return the delimiter, and the non-blank lines from the header on: that with the most headings."""
    text = _read_text(path)

    def split(text: str, delimiter: str) -> Iterator[Line]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=trim)
        try:
            yield from ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        except csv.Error as error:
            raise BadInput(f"{path} is damaged near line {reader.line_num}: {error}.") from error

    candidates = [
        (sum(map(is_heading, cells)) if len(cells) > 1 else 0, -place, len(cells), delimiter)
        for delimiter in _DELIMITERS
        for place, (_, cells) in enumerate(itertools.islice(split(text[:65536], delimiter), _HEADER_WITHIN))
    ]
    if not candidates:
        raise BadInput(f"{path} is empty.")
    _, place, _, delimiter = max(candidates, key=lambda candidate: candidate[:3])
    return delimiter, itertools.islice(split(text, delimiter), -place, None)


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    # Valid UTF-8 is UTF-8, however odd the names in it look.
    text = str(min(readings, key=lambda reading: reading.encoding == "cp1252", default="\0"))
    if "\0" in text.partition("\n")[0]:
        raise BadInput(f"{path} is not text that benchkit can read. Save it as CSV, in UTF-8.")
    return text.removeprefix("\ufeff")
