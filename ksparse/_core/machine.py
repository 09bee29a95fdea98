"""The cores and the memory that this process may use."""

import math
import os
import re
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any

from .exceptions import InputTypeError

_CGROUP = Path("/sys/fs/cgroup")
_ASSUMED_MEMORY = 8 << 30
_TOO_SMALL_TO_CHECK = 64 << 20


def _numbers(path: Path, pattern: str = r"-?\d+") -> list[int]:
    try:
        return [int(found) for found in re.findall(pattern, path.read_text())]
    except OSError:
        return []


@cache
def _container_cores() -> float:
    limit = _numbers(_CGROUP / "cpu.max") or (
        _numbers(_CGROUP / "cpu/cpu.cfs_quota_us")
        + _numbers(_CGROUP / "cpu/cpu.cfs_period_us")
    )
    return (
        math.ceil(limit[0] / limit[1]) if len(limit) == 2 and limit[0] > 0 else math.inf
    )


def _usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = min(
        len(affinity(0)) if affinity else os.cpu_count() or 1, _container_cores()
    )
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        cores = min(cores, int(requested))
    return int(cores)


def thread_count(n_jobs: Any) -> int:
    """Threads for `n_jobs`: None or -1 is every core, -2 all but one, and so on."""
    if n_jobs is None:
        return _usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputTypeError(
            f"n_jobs must be None or a non-zero integer, got {n_jobs!r}"
        )
    wanted = int(n_jobs)
    return wanted if wanted > 0 else max(1, _usable_cores() + 1 + wanted)


def _system_memory() -> int:
    if kilobytes := _numbers(Path("/proc/meminfo"), r"MemAvailable:\s*(\d+)"):
        return kilobytes[0] << 10
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):
        return _ASSUMED_MEMORY


def _memory_under_limits() -> list[int]:
    """What is left of a container's limit and of `ulimit -v` and `-d`, where they are set."""
    container = _numbers(_CGROUP / "memory.max") or _numbers(
        _CGROUP / "memory/memory.limit_in_bytes"
    )
    virtual, resident, of_files, _, _, data = [
        *_numbers(Path("/proc/self/statm")),
        *[0] * 6,
    ][:6]
    page = os.sysconf("SC_PAGE_SIZE") if virtual else 0
    # The pages of a memory map are dropped when room is needed.
    left = [limit - (resident - of_files) * page for limit in container]
    for name, used in ("address space", virtual), ("data size", data):
        limits = _numbers(Path("/proc/self/limits"), rf"Max {name}\s+(\d+)")
        left += [limit - used * page for limit in limits]
    return left


def available_memory() -> int:
    """Bytes that can be allocated now without swapping."""
    return max(0, min([_system_memory(), *_memory_under_limits()]))


def memory_budget(wanted: int) -> int:
    """Bytes for a cache that could use `wanted`: at most half of the free memory.

    The limit is a power of two, so that it seldom changes between two fits.
    """
    if wanted <= _TOO_SMALL_TO_CHECK:
        return wanted
    return min(wanted, 1 << max(0, available_memory().bit_length() - 2))


def require_memory(n_bytes: float, what: str, advice: str) -> None:
    """Refuse at once a job that the system would otherwise kill midway."""
    if n_bytes > _TOO_SMALL_TO_CHECK and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:.3g} GB and {available / 1e9:.3g} GB are "
            f"free: {advice}"
        )
