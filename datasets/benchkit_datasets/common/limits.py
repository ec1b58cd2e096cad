"""How large data may be. Each check runs before the memory is taken."""

from functools import cache

from benchkit import BadInput
from benchkit._utils.machine import measure_memory

MAX_ROWS = 10_000_000
MAX_COLUMNS = 500_000
MAX_VALUES = 500_000_000
MAX_SHEET_VALUES = 50_000_000
MAX_UNPACKED_BYTES = 12 * 10**9
MAX_TEXT_BYTES = 500 * 10**6
MAX_LINE_LENGTH = 20 * 10**6
# Tables of real features shrink some 3 to 50 times.
MAX_COMPRESSION = 200
HARMLESS_BYTES = 200 * 10**6
# A reader holds up to three float64 copies at its peak.
BYTES_PER_VALUE = 24

SMALLER = "Save a part of it: fewer rows, or fewer features."

memory_bytes = cache(measure_memory)


def check_count(count: int, limit: float, what: str, hint: str = SMALLER) -> None:
    if count > limit:
        raise BadInput(f"Too large: it has at least {count:,} {what}, and the limit is {limit:,.0f}. {hint}")


def check_values(count: int, hint: str = SMALLER) -> None:
    check_count(count, MAX_VALUES, "values", hint)
    if count * BYTES_PER_VALUE > HARMLESS_BYTES:
        memory = memory_bytes()
        check_count(count, memory / BYTES_PER_VALUE, f"values for {memory / 1e9:.1f} GB of memory", hint)


def check_shape(rows: int, columns: int, hint: str = SMALLER) -> None:
    check_count(rows, MAX_ROWS, "rows", hint)
    check_count(columns, MAX_COLUMNS, "columns", hint)
    check_values(rows * columns, hint)


def check_text(size: int) -> None:
    hint = "Remove the columns of text or, if they hold vectors, save it as Parquet."
    check_count(size, min(MAX_TEXT_BYTES, memory_bytes() / 4), "bytes of text", hint)


def check_held(size: int) -> None:
    """Check the size of a file that is unpacked into memory."""
    check_count(size, min(MAX_VALUES * 8, memory_bytes() / 3), "bytes when unpacked")


def check_streamed(size: int, packed: int) -> None:
    """Check the size of a file that is unpacked piece by piece, which costs time, if not memory."""
    check_count(size, MAX_UNPACKED_BYTES, "bytes when unpacked")
    if size > max(HARMLESS_BYTES, MAX_COMPRESSION * packed):
        raise BadInput(
            f"Too large: it unpacks to over {size // 10**6:,} MB, over {MAX_COMPRESSION} times its size. "
            "If it is real data, save it as NPZ or as plain CSV."
        )
