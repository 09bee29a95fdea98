"""The limits that Linux's control groups, of version 1 or 2, put on this process.

A batch job's or a service's limit sits on its own group or on any above, and is shared with
every other process there.
"""

import math
import re
from functools import cache
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")

# The limit, what is in use, and the counters of file pages, which are dropped for room.
_MEMORY_FILES = [
    ("memory.max", "memory.current", r"(?m)^(?:in)?active_file (\d+)"),
    (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        r"total_(?:in)?active_file (\d+)",
    ),
]


def found_in(path: Path, pattern: str) -> list[str]:
    """Nothing, on a system that has no such file."""
    try:
        return re.findall(pattern, path.read_text(errors="surrogateescape"))
    except OSError:
        return []


def numbers_in(path: Path, pattern: str = r"-?\d+") -> list[int]:
    return list(map(int, found_in(path, pattern)))


@cache
def _groups(controller: str) -> list[Path]:
    """The folders of this process's group, and of those above it."""
    groups = []
    for top, names in (
        (MOUNT, ""),
        (MOUNT / controller, rf"(?:\w+,)*{controller}(?:,\w+)*"),
    ):
        # A container may see its own group at the top, under its path on the host.
        own = Path(*found_in(MEMBERSHIP, rf"(?m)^\d+:{names}:/(.*)"))
        groups += [top / each for each in (own, *own.parents)]
    return [group for group in groups if group.is_dir()]


@cache
def cores() -> float:
    """The tightest quota of time, in whole cores, or infinity."""
    quotas = (
        numbers_in(group / "cpu.max")
        or numbers_in(group / "cpu.cfs_quota_us")
        + numbers_in(group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return min(
        (math.ceil(q[0] / q[1]) for q in quotas if len(q) == 2 and q[0] > 0),
        default=math.inf,
    )


def memory_left() -> list[int]:
    """Bytes that remain under each limit."""
    return [
        limit
        - sum(numbers_in(group / used))
        + sum(numbers_in(group / "memory.stat", files))
        for group in _groups("memory")
        for name, used, files in _MEMORY_FILES
        for limit in numbers_in(group / name)
    ]
