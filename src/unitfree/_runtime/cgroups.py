"""The CPU and memory limits that Linux control groups (cgroup v1 and v2) impose on this process."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP_FILE = Path("/proc/self/cgroup")
_MOUNT_POINT = Path("/sys/fs/cgroup")


@cache
def read_cpu_limit() -> float:
    """Return the CPU quota as a number of CPUs, or infinity if there is none."""
    limit = math.inf
    for cgroup in _iter_cgroups("cpu"):
        fields = _read_fields(cgroup / "cpu.max", cgroup / "cpu.cfs_quota_us", cgroup / "cpu.cfs_period_us")
        if len(fields) == 2 and fields[0].isdecimal():  # "max" and "-1" mean that there is no limit
            quota, period = map(int, fields)
            limit = min(limit, quota / period)
    return limit


@cache
def read_memory_limit() -> float:
    """Return the memory limit in bytes, or infinity if there is none."""
    limit = math.inf
    for cgroup in _iter_cgroups("memory"):
        fields = _read_fields(cgroup / "memory.max", cgroup / "memory.limit_in_bytes")
        if fields and fields[0].isdecimal():
            limit = min(limit, int(fields[0]))
    return limit


def _iter_cgroups(controller: str) -> Iterator[Path]:
    """Yield the directories of the process's cgroup for `controller` and of its ancestors.

    The limits of all of them apply. Inside a container, only the root may be visible.
    """
    for line in _read_text(_MEMBERSHIP_FILE).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root = _MOUNT_POINT / controller if controllers else _MOUNT_POINT  # v2 has one unified hierarchy
        relative_path = PurePosixPath(path.lstrip("/"))
        for cgroup in (relative_path, *relative_path.parents):
            yield root / cgroup


def _read_fields(*paths: Path) -> list[str]:
    return [field for path in paths for field in _read_text(path).split()]


def _read_text(path: Path) -> str:
    """Return the contents of `path`, or an empty string if it cannot be read."""
    try:
        return path.read_text()
    except OSError:
        return ""
