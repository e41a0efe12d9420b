"""Rejects a result that would not fit in memory, before it is allocated."""

import os

from .cgroups import read_memory_limit


def get_max_result_bytes() -> float:
    """Return the size limit of one result: 75% of the physical memory or of the container's limit."""
    if not hasattr(os, "sysconf"):
        return float("inf")  # Windows does not overcommit, so the allocation itself fails
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return 0.75 * min(physical_bytes, read_memory_limit())


def check_memory(byte_count: float, description: str, remedy: str) -> None:
    """Raise a MemoryError that gives `description` and `remedy` if `byte_count` exceeds the size limit."""
    if byte_count > 2**24 and byte_count > (limit := get_max_result_bytes()):
        raise MemoryError(
            f"{description} would take {byte_count / 2**30:,.1f} GiB, "
            f"and the limit is {limit / 2**30:,.1f} GiB. {remedy}"
        )
