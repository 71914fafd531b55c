"""What this machine can spare."""

import ctypes
import os
import platform
from pathlib import Path

from dracula.core.errors import InputError

_LARGE_BLOCK = 30 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def core_count() -> int:
    """The cores that this process may use, which under a batch system are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory() -> float:
    """Bytes that a job can still allocate."""
    import psutil

    available = float(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(available, float(limit)) if limit.isdigit() else available


def require_memory(needed: float, job: str, advice: str) -> None:
    """Refuse a job that needs more bytes than there are."""
    if needed > 2e8 and needed > (available := available_memory()):
        raise InputError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free. {advice}"
        )


def keep_freed_memory() -> None:
    """Once glibc has seen one large block freed, it keeps such memory, and stops paging in each array's anew."""
    bytes(_LARGE_BLOCK)


def release_memory() -> None:
    """Hand freed memory back to the system, so that one step's peak does not add to the next's. Only glibc keeps it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
