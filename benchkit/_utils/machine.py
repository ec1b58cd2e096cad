"""This machine's cores and memory, and child processes that cannot outlive their parent."""

import contextlib
import math
import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def count_cores() -> int:
    """Return the number of cores that this process may use, within any container's CPU quota."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = _read_cgroups("", "cpu.max") + _read_cgroups("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min(limits + [math.ceil(quota / period) for quota, period in quotas if quota > 0])


def measure_memory() -> float:
    """Return the bytes that all processes together may hold, or infinity where the system does not tell."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    caps = _read_cgroups("", "memory.max") + _read_cgroups("memory", "memory.limit_in_bytes")
    return min(limits + [cap for (cap,) in caps])


def _read_cgroups(controller: str, *files: str) -> list[list[int]]:
    """Return the numbers in these files, for this process's control group and each one above it.

    Docker, Kubernetes, SLURM and systemd set their limits there. In cgroup v2, `controller` is empty.
    """
    group = Path()
    with contextlib.suppress(OSError, ValueError):
        for _, controllers, path in (line.split(":", 2) for line in _MEMBERSHIP.read_text().splitlines()):
            if controller in controllers.split(","):
                group = Path(path.lstrip("/"))
    found = []
    for folder in (_CGROUPS / controller / level for level in (group, *group.parents)):
        with contextlib.suppress(OSError, ValueError):  # "max" is no limit
            found.append([int(word) for name in files for word in (folder / name).read_text().split()])
    return list(filter(None, found))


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
