"""Noticing which files Python code reads, lists or looks for. What compiled code opens goes unnoticed."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

# Reading a file's content, listing a folder, asking whether a path exists, and creating or overwriting one.
Access = Literal["file", "folder", "exists", "write"]
Listener = Callable[[Access, str], None]

_EVENTS: dict[str, Access] = {
    "open": "file",
    "sqlite3.connect": "file",
    "ctypes.dlopen": "file",
    "os.listdir": "folder",
    "os.scandir": "folder",
    "os.mkdir": "write",
}
_listeners: list[Listener] = []
_thread = threading.local()


@contextmanager
def watch_files(listener: Listener) -> Iterator[None]:
    """Call `listener` just before each access inside the block, from any thread, with the path as given."""
    _install_audit_hook()
    stat = os.stat

    # Python raises no audit event for this, which is behind `exists` and `is_file`.
    def watched_stat(path: Any, **options: Any) -> os.stat_result:
        _notify("exists", path)
        return stat(path, **options)

    _listeners.append(listener)
    os.stat = watched_stat
    try:
        yield
    finally:
        os.stat = stat
        _listeners.remove(listener)


@functools.cache
def _install_audit_hook() -> None:
    sys.addaudithook(_audit)  # once, since it cannot be removed


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _listeners:
        return
    access, path = _EVENTS[event], arguments[0]
    if event == "open" and arguments[2] & (os.O_TRUNC | os.O_EXCL):
        access = "write"
    elif event == "open" and arguments[2] & os.O_WRONLY:
        return  # appending reads nothing, and keeps the old content for a later reader
    _notify(access, "." if path is None and access == "folder" else path)


def _notify(access: Access, path: object) -> None:
    if not isinstance(path, str | bytes | os.PathLike) or getattr(_thread, "is_busy", False):
        return
    _thread.is_busy = True  # the listeners look at files too
    try:
        for listener in _listeners:
            listener(access, os.fsdecode(path))
    finally:
        _thread.is_busy = False
