"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from benchkit._utils.notices import escape_controls, format_duration, say

T = TypeVar("T")
_FIRST_LOG_SECONDS, _LOG_SECONDS = 5, 15
_BURST_SECONDS, _MIN_BURSTS = 1, 4


class Progress:
    """Counts finished items and estimates the time left."""

    def __init__(self, total: int, title: str, bar: Any = None) -> None:
        self._total, self._title, self._bar = total, title, bar
        self._task = bar.add_task(escape_controls(title), total=total, left="") if bar else None
        self._done = self._computed = 0
        # Items come in batches, so the pace is measured from the start of one burst to that of another.
        self._bursts: list[tuple[float, int]] = []  # the time, and the items computed before
        self._next_log = time.monotonic() + _FIRST_LOG_SECONDS

    def advance(self, computed: bool = True) -> None:
        """Count one item. One that was not `computed`, such as a cache hit, is left out of the estimate."""
        now = time.monotonic()
        self._done += 1
        if computed:
            if not self._bursts or now >= self._bursts[-1][0] + _BURST_SECONDS:
                self._bursts.append((now, self._computed))
            self._computed += 1
        if self._bar:
            self._bar.update(self._task, completed=self._done, left=self._describe_time_left())
        elif now > self._next_log and (left := self._describe_time_left()):
            self._next_log = now + _LOG_SECONDS
            say(f"{self._title}: {self._done:,} of {self._total:,} done; {left}.")

    def _describe_time_left(self) -> str:
        if len(self._bursts) < _MIN_BURSTS or self._done >= self._total:
            return ""
        # Only the later half counts: the start-up, and slow items that came first, say little of the rest.
        (start, before), (end, after) = self._bursts[(len(self._bursts) - 1) // 2], self._bursts[-1]
        seconds = (end - start) / (after - before) * (self._total - self._done)
        return f"about {format_duration(seconds)} left"


@contextmanager
def progress(total: int, title: str, live: bool = True) -> Iterator[Progress]:
    """Show the progress of `total` items. Without `live` there is no bar, which would disturb a debugger."""
    if not (live and sys.stderr.isatty()):
        yield Progress(total, title)
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        "{task.fields[left]}",
        console=rich.console.Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    ) as bar:
        yield Progress(total, title, bar)


def track(items: Iterable[T], total: int, title: str) -> Iterator[T]:
    """Yield the items while showing the progress through them."""
    with progress(total, title) as counter:
        for item in items:
            yield item
            counter.advance()
