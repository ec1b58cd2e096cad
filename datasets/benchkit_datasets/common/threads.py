"""Reading and decoding on other cores."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
_MOST_THREADS = 8


@contextmanager
def map_ahead(function: Callable[[T], U], items: Iterable[T], ahead: int = 4) -> Iterator[Iterator[U]]:
    """Map on threads, in order. Only a few results are made ahead, so memory does not grow."""
    threads = min(_MOST_THREADS, os.cpu_count() or 1)
    pool = ThreadPoolExecutor(threads)

    def collect() -> Iterator[U]:
        futures = (pool.submit(function, item) for item in items)
        waiting = deque(itertools.islice(futures, ahead + threads))
        while waiting:
            waiting.extend(itertools.islice(futures, 1))
            yield waiting.popleft().result()

    try:
        yield collect()
    finally:
        pool.shutdown(cancel_futures=True)
