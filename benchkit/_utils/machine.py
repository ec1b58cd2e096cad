"""This machine's cores and memory, and the settings that suit a worker on it."""

import contextlib
import math
import os
from pathlib import Path

# A process reads these when it starts, so a fork cannot be given them later.
WORKER_SETTINGS = {
    "PYTHONHASHSEED": "0",  # sets of text then have one order on every worker
    # Else glibc hands every freed matrix back to the system, and the next fit faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}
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
