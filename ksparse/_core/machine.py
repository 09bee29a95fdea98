"""The cores and the memory that this process may use."""

import os
import subprocess
import sys
from numbers import Integral
from pathlib import Path
from typing import Any

from . import cgroups
from .cgroups import numbers_in
from .exceptions import InputTypeError

_ASSUMED_MEMORY = 8 << 30
_TOO_SMALL_TO_CHECK = 64 << 20


def _usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = min(len(affinity(0)) if affinity else os.cpu_count() or 1, cgroups.cores())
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


def _free_share() -> float:
    """macOS tells only the percentage of its memory that is not spoken for."""
    if sys.platform != "darwin":
        return 1
    command = ["/usr/sbin/sysctl", "-n", "kern.memorystatus_level"]
    return int(subprocess.check_output(command)) / 100


def _system_memory() -> int:
    if kilobytes := numbers_in(Path("/proc/meminfo"), r"MemAvailable:\s*(\d+)"):
        return kilobytes[0] << 10
    try:
        pages = os.sysconf("SC_PHYS_PAGES") * _free_share()
        return int(pages * os.sysconf("SC_PAGE_SIZE"))
    except (AttributeError, ValueError, OSError, subprocess.CalledProcessError):
        return _ASSUMED_MEMORY


def _memory_under_limits() -> list[int]:
    """What is left of control groups' limits and of `ulimit -v` and `-d`, where they are set."""
    virtual, _, _, _, _, data = [*numbers_in(Path("/proc/self/statm")), *[0] * 6][:6]
    page = os.sysconf("SC_PAGE_SIZE") if virtual else 0
    left = cgroups.memory_left()
    for name, used in ("address space", virtual), ("data size", data):
        limits = numbers_in(Path("/proc/self/limits"), rf"Max {name}\s+(\d+)")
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
