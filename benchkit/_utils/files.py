"""Where benchkit writes, how it writes without leaving half a file, and values that JSON can store."""

import errno
import math
import os
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchkit.protocols import BadInput

Json = str | bool | int | float | list[Any] | None


class StorageError(OSError):
    """Results could not be written. The message names the cause and the fix."""


def home() -> Path:
    """Return the folder of the cache, the MLflow store and the results."""
    return Path(os.environ.get("BENCHKIT_HOME") or "benchkit-runs").expanduser()


def cannot_write(path: Path, error: Exception) -> str:
    """Return the message for a failed write."""
    reason = getattr(error, "strerror", None) or str(error)
    full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "full" in reason
    fix = "Free some disk space" if full else "Make it a writable folder on a disk with free space"
    return f"Cannot write to {path}: {reason}. {fix}, or choose another place with BENCHKIT_HOME or --out."


def require_writable(folder: Path) -> None:
    """Create a folder, and reject it unless a byte can be written to it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise BadInput(cannot_write(folder, error)) from error


def write_atomically(path: Path, content: str | Iterable[bytes]) -> None:
    """Write a file so that a reader sees either all of it or the earlier one."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                stream.writelines([content.encode(errors="replace")] if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(cannot_write(path.parent, error)) from error


def to_jsonable(value: object) -> Json:
    """Return a value that JSON holds exactly. Any other object becomes a short text."""
    import numpy as np  # not at the top, since `benchkit --help` imports this module

    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else " ".join(str(value).split())[:200]
