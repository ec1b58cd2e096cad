"""The cache folder, and one message for whatever goes wrong while a file is read."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchkit import BadInput


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("benchkit"))


@contextmanager
def explain_errors(source: object) -> Iterator[None]:
    """Turn any error into a `BadInput` that starts with the path. Data in memory keeps its own errors."""
    if not isinstance(source, str | os.PathLike):
        yield
        return
    path = Path(os.path.expanduser(source))
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except MemoryError:
        raise BadInput(f"{path}: Too large for this machine's memory. Save a part of it.") from None
    except PermissionError:
        raise BadInput(f"{path}: You have no permission to read it.") from None
    except Exception as error:  # the formats' libraries raise a dozen kinds
        raise BadInput(f"{path}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:150]}"
    if isinstance(error, BlockingIOError) or re.search("already open|unable to lock", str(error)):
        return "Another program has it open for writing. Close it there, or give a copy."
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return f"The system cannot read it: {os.strerror(error.errno or 0)}."
    # These come as readily from a sound file that uses something rare, such as a password.
    if isinstance(error, RuntimeError | TypeError | AttributeError | KeyError) or "encrypt" in cause.lower():
        return (
            f"It cannot be read ({cause}). If other programs open it, save it as plain CSV, Parquet or NPZ."
        )
    return f"It seems damaged or cut short ({cause}). Save or copy it again."
