"""The limits of a container or a cluster's job, on a made-up tree of control groups."""

import pytest

from benchkit._utils import machine

V1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "1000"}, 2, 1000),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        (
            "0::/slurm/job/step",
            {
                "slurm/job/memory.max": "500",
                "slurm/job/step/memory.max": "max",
                "slurm/other/memory.max": "1",
            },
            64,
            500,
        ),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "400000 100000"}, 1, None),
        (V1, {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3, None),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64, None),
        (V1, {"memory/docker/a/memory.limit_in_bytes": "700"}, 64, 700),
    ],
)
def test_the_tightest_limit_above_this_process_holds(membership, files, cores, memory, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    unlimited = machine.measure_memory()
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (machine.count_cores(), machine.measure_memory()) == (cores, memory or unlimited)
