"""Work that several fits have in common is done once, and each of them is charged its time."""

import functools
import hashlib
import itertools
import pickle
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple, ParamSpec, TypeVar

import cloudpickle

from benchkit.protocols import Rows

P = ParamSpec("P")
R = TypeVar("R")

KEPT_BYTES = 512 * 2**20


class WatchedRows(Rows):
    """Rows that count how often the unlabelled ones are read, by name or by copying all the fields."""

    reads = 0

    def __getattribute__(self, name: str) -> Any:
        if name in ("unlabelled", "__dict__", "__reduce_ex__"):
            self.note_read()
        return super().__getattribute__(name)

    def note_read(self) -> None:
        object.__setattr__(self, "reads", self.reads + 1)


class _ArgumentHasher(pickle.Pickler):
    """Hashes the content of a call's arguments, without that counting as a read of unlabelled rows."""

    def __init__(self, arguments: object) -> None:
        digest = hashlib.sha256()
        super().__init__(SimpleNamespace(write=digest.update), protocol=4)
        self.fast = True  # equal content gives equal bytes, whichever objects are identical
        self.watched: list[WatchedRows] = []
        self._script_objects: list[object] = []
        self.dump(arguments)
        self.key = (digest.digest(), *self._script_objects)

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is WatchedRows:
            self.watched.append(obj)
            return tuple, ([object.__getattribute__(obj, name) for name in Rows.__dataclass_fields__],)
        # A worker cannot look up a script's classes and functions by name, so they count by identity.
        if isinstance(obj, type | FunctionType) and obj.__module__ == "__main__":
            self._script_objects.append(obj)
            return str, ()
        return NotImplemented


class _Result(NamedTuple):
    value: Any
    seconds: float
    size: int
    reads: list[bool]  # for each of the watched rows among the arguments, whether the function read it


class SharedWork:
    """The results of `shared` functions in one worker, least recently used first."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, _Result] = OrderedDict()
        self._identify = functools.cache(_identify_function)
        self._bytes = 0
        self._adjustment = 0.0

    def clock(self) -> float:
        """Return the seconds that would have passed had nothing been shared."""
        return time.perf_counter() + self._adjustment

    @contextmanager
    def activate(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def call(self, function: Callable[..., R], args: tuple[object, ...], kwargs: dict[str, object]) -> R:
        """Return the function's result. If it is known, the caller is charged its time and its reads."""
        with self._off_the_clock():
            arguments = _ArgumentHasher((args, kwargs))
            key = (self._identify(function), arguments.key)
        if result := self._kept.get(key):
            self._kept.move_to_end(key)
            self._adjustment += result.seconds
            for rows in itertools.compress(arguments.watched, result.reads):
                rows.note_read()
            return result.value
        start, before = self.clock(), [rows.reads for rows in arguments.watched]
        value = function(*args, **kwargs)
        seconds = self.clock() - start
        with self._off_the_clock():
            size = _measure_size(value)
            reads = [rows.reads > count for rows, count in zip(arguments.watched, before, strict=True)]
            self._kept[key] = _Result(value, seconds, size, reads)
            self._bytes += size
            while self._bytes > KEPT_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1].size
        return value

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._adjustment -= time.perf_counter() - start


_active: ContextVar[SharedWork | None] = ContextVar("shared_work", default=None)


def _identify_function(function: Callable[..., object]) -> Hashable:
    """Return what names a function. Each method brings a copy of a script's, so there it is the code."""
    if getattr(function, "__module__", None) == "__main__":
        with suppress(Exception):  # in the script's own process, it may refer to anything
            return hashlib.sha256(cloudpickle.dumps(function)).digest()
    return function


def _call_shared(function: Callable[..., R], args: tuple[object, ...], kwargs: dict[str, object]) -> R:
    # Outside the wrapper, since a script's wrapper is pickled with its globals, and a ContextVar cannot be.
    work = _active.get()
    return function(*args, **kwargs) if work is None else work.call(function, args, kwargs)


def _measure_size(value: object) -> int:
    buffers: list[pickle.PickleBuffer] = []  # arrays are measured in place, not copied
    size = len(cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append))
    return size + sum(buffer.raw().nbytes for buffer in buffers)


def shared(function: Callable[P, R]) -> Callable[P, R]:
    """Memoise a pure function on the content of its arguments, while the harness runs it.

    Every caller's `fit_seconds` includes the time of the one real call. Outside the harness the function is
    simply called.

    Parameters
    ----------
    function : callable
        Its arguments and result must be picklable, and callers must not change the result.

    Returns
    -------
    callable
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        return _call_shared(function, args, kwargs)

    return wrapper
