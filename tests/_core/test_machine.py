import math

import pytest

from ksparse._core import cgroups, machine

MB = 10**6
VERSION_2 = {
    "membership": "0::/batch/job/step\n",
    "memory.max": "max",
    "batch/job/memory.max": 1000 * MB,
    "batch/job/memory.current": 700 * MB,  # With the job's other steps.
    "batch/job/memory.stat": f"anon 5\nactive_file {50 * MB}\ninactive_file {150 * MB}\n",
    "batch/job/step/memory.max": "max",
    "batch/job/step/cpu.max": "max 100000",
    "batch/cpu.max": "250000 100000",
}
VERSION_1 = {
    "membership": "5:cpuset:/other\n4:cpu,cpuacct:/job\n3:memory:/job/step\n0::/\n",
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/job/step/memory.limit_in_bytes": 1000 * MB,
    "memory/job/step/memory.usage_in_bytes": 700 * MB,
    "memory/job/step/memory.stat": f"inactive_file 7\ntotal_inactive_file {200 * MB}\n",
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
    "cpu/job/cpu.cfs_quota_us": 300000,
    "cpu/job/cpu.cfs_period_us": 100000,
}
CONTAINER = {
    "membership": "0::/a/path/on/the/host\n",
    "memory.max": 600 * MB,
    "memory.current": 100 * MB,
    "cpu.max": "300000 100000",
}


@pytest.fixture
def mount(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_groups", cgroups._groups.__wrapped__)
    monkeypatch.setattr(cgroups, "cores", cgroups.cores.__wrapped__)
    return tmp_path


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1, CONTAINER])
def test_limits_on_the_own_group_or_above(files, mount):
    for name, text in files.items():
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(str(text))
    assert (machine.available_memory(), cgroups.cores()) == (500 * MB, 3)


def test_no_control_groups(mount):
    assert (cgroups.memory_left(), cgroups.cores()) == ([], math.inf)


def test_macos_counts_only_its_free_memory(monkeypatch):
    sizes = {"SC_PHYS_PAGES": 1000, "SC_PAGE_SIZE": 4096}
    monkeypatch.setattr(machine, "numbers_in", lambda *_: [])
    monkeypatch.setattr(machine.os, "sysconf", sizes.get)
    monkeypatch.setattr(machine.sys, "platform", "darwin")
    monkeypatch.setattr(machine.subprocess, "check_output", lambda _: b"25\n")
    assert machine.available_memory() == 250 * 4096
