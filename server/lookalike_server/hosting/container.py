"""How much memory this process may use."""

import re
from pathlib import Path

import psutil

from lookalike_server.memory import MEGABYTE
from lookalike_vision.errors import InvalidInputError

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_RESIDENT_BYTES = 350 * MEGABYTE
"""The code, the everyday models and the threads of one process."""
_SMALLEST_BUDGET = 128 * MEGABYTE
_COUNTED_SHARE = 0.8
"""The rest is for what the allocator keeps back, and for estimates that fall short."""


def memory_limit() -> int:
    """The least of the machine's memory and the limits of this process's control groups, in bytes."""
    found: list[int] = [psutil.virtual_memory().total]
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        # Version 2 has one tree with no controller's name, and version 1 a tree for each.
        if not controllers or "memory" in controllers.split(","):
            root, group = _CGROUPS / controllers, Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                file = root / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                if file.exists() and (text := file.read_text().strip()).isdecimal():
                    found.append(int(text))
    return min(found)


def budget_within(limit: int, processes: int = 1) -> int:
    """The bytes that each of some processes may give to calls, so that together they stay under ``limit``."""
    return max(_SMALLEST_BUDGET, int(_COUNTED_SHARE * (limit // processes - _RESIDENT_BYTES)))


def parse_size(text: str) -> int:
    """Bytes from a size as Docker and Kubernetes write it, such as ``2g``, ``1.5GB`` or ``512Mi``."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])i?b?", text.strip().lower())):
        raise InvalidInputError(f"{text!r} should be written like 2GB or 512MB")
    return int(float(found[1]) * MEGABYTE * 1024 ** "mgt".index(found[2]))
