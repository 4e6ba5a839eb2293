"""Tunes Python's garbage collector, and glibc's allocator where it is used."""

import ctypes
import gc
import platform

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_arenas() -> None:
    """Threads otherwise get arenas of their own, and what one has freed is of no use to another."""
    if _libc:
        _libc.mallopt(_M_ARENA_MAX, 2)


def freeze_loaded() -> None:
    """Have the garbage collector pass over all that is loaded. It would add 3 ms to a reply of 1,000 hits."""
    gc.collect()
    gc.freeze()


def release_freed() -> None:
    """Give freed pages back to the system."""
    if _libc:
        _libc.malloc_trim(0)
