"""The server's memory limit: parsing it, and how much of it calls may use."""

import re

from lookalike_core.errors import InvalidInputError
from lookalike_server.memory import MEGABYTE

_RESIDENT_BYTES = 350 * MEGABYTE
"""The code, the everyday models and the threads of one process."""
_SMALLEST_BUDGET = 128 * MEGABYTE
_COUNTED_SHARE = 0.8
"""The rest is for what the allocator keeps back, and for estimates that fall short."""


def budget_within(limit: int, processes: int = 1) -> int:
    """The bytes that each of some processes may give to calls, so that together they stay under ``limit``."""
    return max(_SMALLEST_BUDGET, int(_COUNTED_SHARE * (limit // processes - _RESIDENT_BYTES)))


def parse_size(text: str) -> int:
    """Bytes from a size as Docker and Kubernetes write it, such as ``2g``, ``1.5GB`` or ``512Mi``."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])i?b?", text.strip().lower())):
        raise InvalidInputError(f"{text!r} should be written like 2GB or 512MB")
    return int(float(found[1]) * MEGABYTE * 1024 ** "mgt".index(found[2]))
