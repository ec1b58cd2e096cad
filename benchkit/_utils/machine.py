"""This machine's cores and memory, and child processes that cannot outlive their parent."""

import contextlib
import math
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def measure_memory() -> float:
    """Return the bytes that all processes together may hold, or infinity where the system does not tell."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(Path(path).read_text()))
    return min(limits)


def measure_process_memory() -> float:
    """Return the bytes that one process may hold, which `ulimit -v` may set lower."""
    if os.name != "posix":
        return measure_memory()
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(measure_memory(), math.inf if limit == resource.RLIM_INFINITY else limit)


class Guarded:
    """A process in a group of its own, which ends with all that it started when we end, even by kill -9."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        # The guard waits for the end of its input, which only our death or `end` can bring.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r line; kill -s KILL -- "-$0"', str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def end(self) -> None:
        """Kill the process and all that it started, and wait for it."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self.process.wait()
