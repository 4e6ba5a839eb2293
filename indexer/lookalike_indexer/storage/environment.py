"""Opens an LMDB file under the limits of this machine, and turns LMDB's errors into Lookalike's."""

import errno
import mmap
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path

import lmdb

from lookalike_core.errors import UnavailableError

MOST_TABLES = 128

_ROOM_TO_GROW = 2**38
"""LMDB's map can't grow under readers, so this much more than the file is reserved. It costs no memory or
disk, and 64-bit Linux has the addresses for about 500 of them."""
_LEAST_ROOM = 2**26
_SHARE_OF_ADDRESSES = 8
"""Where addresses are scarce, as under ``ulimit -v``, one database reserves at most an eighth of them."""
_PROBE = """import lmdb, os, sys
database = lmdb.open(os.fsencode(sys.argv[1]), subdir=False, readonly=True, lock=sys.argv[2] == "True",
                     lib_version=0)
database.copyfd(os.open(os.devnull, os.O_WRONLY), compact=True)"""


class DamagedDatabaseError(UnavailableError):
    """LMDB has met a page that is not what it should be."""


class _Errors(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
            raise UnavailableError(
                "the index has outgrown the addresses that this process reserved for it:"
                " open it again, and raise `ulimit -v` if that is set"
            ) from error
        if isinstance(error, lmdb.CorruptedError | lmdb.PageNotFoundError):
            raise DamagedDatabaseError(
                "the index's database is damaged: restore it from a snapshot"
            ) from error
        if isinstance(error, lmdb.Error):
            reason = os.strerror(error.code) if error.code > 0 else error.reason
            raise UnavailableError(f"the index's database failed: {reason}") from error


ERRORS = _Errors()
"""LMDB's errors leave a ``with`` block of this as ``UnavailableError``."""


def is_writable(path: Path) -> bool:
    """Whether this process can change a database and the folder that it lies in."""
    files = [path, path.parent, *([lock] if (lock := _lock_of(path)).exists() else [])]
    return all(os.access(file, os.W_OK) for file in files)


def open_environment(path: Path, *, read_only: bool) -> lmdb.Environment:
    """A read-only one takes part in LMDB's locking only if it may write to the lock file."""
    locking = not read_only or os.access(_lock_of(path), os.W_OK)
    size = path.stat().st_size
    try:
        environment = lmdb.open(
            os.fsencode(path),
            subdir=False,
            readonly=read_only,
            lock=locking,
            map_size=size + _room_to_grow(),
            max_dbs=MOST_TABLES,
            max_readers=1024,
            mode=0o666,
            lib_version=0,
        )
        environment.begin().abort()  # The first read registers this process's id in the lock file.
    except lmdb.Error as error:
        if error.code in (errno.EAGAIN, errno.EACCES) and os.access(path, os.R_OK):
            raise UnavailableError(
                f"{path.parent} is open in another process that also has the id {os.getpid()}, as happens"
                " when two containers share an index: let them share a PID namespace (Docker's --pid,"
                " Kubernetes' shareProcessNamespace), or have one call the other's server"
            ) from error
        raise
    # Touching a mapped page past the file's end kills the process, so another one tries them all.
    # A sound file can be short too, where its last pages were freed before they were ever written.
    if size < (environment.info()["last_pgno"] + 1) * environment.stat()["psize"] and size:
        probe = subprocess.run([sys.executable, "-Pc", _PROBE, path, str(locking)], capture_output=True)
        if probe.returncode:
            raise UnavailableError(f"{path} is cut off: restore it from a snapshot")
    return environment


def _lock_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-lock")


def _room_to_grow() -> int:
    room = _ROOM_TO_GROW
    while room > _LEAST_ROOM and not _can_reserve(room * _SHARE_OF_ADDRESSES):
        room //= 2
    return room


def _can_reserve(size: int) -> bool:
    try:
        if sys.platform == "win32":
            mmap.mmap(-1, size, access=mmap.ACCESS_READ).close()
        else:  # A shared map would count against the machine's memory, which a file's map does not.
            mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ).close()
    except OSError:
        return False
    return True
