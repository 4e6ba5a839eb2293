"""Keeps glibc's allocator from holding on to what large calls have freed. Other systems need no help."""

import ctypes
import platform

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_arenas() -> None:
    """Threads otherwise get arenas of their own, and what one has freed is of no use to another."""
    if _libc:
        _libc.mallopt(_M_ARENA_MAX, 2)


def release_freed() -> None:
    """Give freed pages back to the system."""
    if _libc:
        _libc.malloc_trim(0)
