"""Opens an LMDB file safely, and turns LMDB's errors into Lookalike's."""

import errno
import mmap
import os
import subprocess
import sys
import time
import weakref
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path

import lmdb

from lookalike_core.errors import UnavailableError

MOST_TABLES = 128

_MOST_READERS = 1024
_LOCK_FILE_BYTES = 64 * (_MOST_READERS + 2)
"""A header, and a 64-byte slot for each reader."""
_HEADROOM = 2**38
"""How much larger than the data the memory map is, since it can't be resized while there are readers. It
costs no memory or disk, and 64-bit Linux has the address space for about 500 such maps."""
_WINDOWS_HEADROOM = 2**34
"""Smaller, because Windows makes the (sparse) file as long as its map."""
_LEAST_HEADROOM = 2**26
_ADDRESS_SPACE_SHARE = 8
"""Where address space is scarce, as under ``ulimit -v``, one database maps at most an eighth of it."""
_CLOSING_SECONDS = 10
_PROBE_SECONDS = 2
_READ_EVERY_PAGE = f"""import contextlib, lmdb, os, sys, threading
path, locking, seconds = os.fsencode(sys.argv[1]), sys.argv[2] == "True", float(sys.argv[3])
database = lmdb.open(path, subdir=False, readonly=True, lock=locking, max_dbs={MOST_TABLES}, lib_version=0)
if seconds:
    (timer := threading.Timer(seconds, os._exit, [0])).daemon = True
    timer.start()
with contextlib.suppress(lmdb.MapResizedError):
    database.copyfd(os.open(os.devnull, os.O_WRONLY), compact=True)
    with database.begin() as transaction:
        for name, _ in transaction.cursor() if seconds else ():
            sum(1 for _ in transaction.cursor(database.open_db(name, transaction, create=False)))"""
"""It reads the pages of every tree. Given seconds, it goes on to the values, and stops after that time."""
_DAMAGED = "the index's database is damaged: restore it from a snapshot"


class DamagedDatabaseError(UnavailableError):
    """The file is cut off, has a corrupt page, or is not an LMDB database."""


class FullDiskError(UnavailableError):
    """A commit found no room, and changed nothing."""


class _Errors(AbstractContextManager[None]):
    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, lmdb.MapFullError | lmdb.MapResizedError):
            raise UnavailableError(
                "the index has outgrown the addresses that this process reserved for it:"
                " open it again, and raise `ulimit -v` if that is set"
            ) from error
        if isinstance(error, lmdb.CorruptedError | lmdb.PageNotFoundError | lmdb.InvalidError):
            raise DamagedDatabaseError(_DAMAGED) from error
        if isinstance(error, lmdb.Error):
            reason = os.strerror(error.code) if error.code > 0 else str(error)
            if error.code == errno.EIO:  # LMDB reports a partial write in this way too.
                reason += ". Is the disk full?"
            is_full = error.code in (errno.ENOSPC, errno.EDQUOT, errno.EIO)
            raise (FullDiskError if is_full else UnavailableError)(
                f"the index's database failed: {reason}"
            ) from error


ERRORS = _Errors()
"""A context manager that raises LMDB's errors as ``UnavailableError``."""


def is_writable(path: Path) -> bool:
    """Whether this process can change a database and the folder that it lies in."""
    files = [path, path.parent, *([lock] if (lock := _lock_file(path)).exists() else [])]
    return all(os.access(file, os.W_OK) for file in files)


def open_environment(path: Path, *, read_only: bool, probe: bool = False) -> lmdb.Environment:
    """Open the database. A read-only one takes part in LMDB's locking only if it may write the lock file.

    ``probe`` looks for damage first, at the cost of starting a process. It takes an empty file for damaged.
    """
    locking = not read_only or os.access(_lock_file(path), os.W_OK)
    if locking:
        _allocate_lock_file(_lock_file(path))
    status = path.stat()
    if probe and not status.st_size:
        raise DamagedDatabaseError(_DAMAGED)
    try:
        environment = _open_once_closed(
            path,
            readonly=read_only,
            lock=locking,
            map_size=windows_map_size(path) if sys.platform == "win32" else status.st_size + _headroom(),
        )
        environment.begin().abort()  # The first read registers this process's id in the lock file.
    except lmdb.Error as error:
        if error.code in (errno.EAGAIN, errno.EACCES) and os.access(path, os.R_OK):
            raise UnavailableError(
                f"{path.parent} is open in another process that also has the id {os.getpid()}, as happens"
                " when two containers share an index: let them share a PID namespace (Docker's --pid,"
                " Kubernetes' shareProcessNamespace), or have one call the other's server"
            ) from error
        if error.code in (errno.ENOSPC, errno.EDQUOT) and not status.st_size:
            os.truncate(path, 0)  # Half of a new header would later read as a damaged database.
        raise
    # A sound file can be short too, where its last pages were freed before they were ever written.
    is_short = 0 < status.st_size < _used_bytes(environment)
    seconds = 0 if is_short else _PROBE_SECONDS
    file_state = status.st_ino, status.st_size, status.st_mtime_ns
    if (is_short or probe) and _has_unreadable_page(path, locking, seconds, file_state):
        environment.close()
        raise DamagedDatabaseError(f"{path} is cut off: restore it from a snapshot" if is_short else _DAMAGED)
    return environment


def _open_once_closed(path: Path, *, readonly: bool, lock: bool, map_size: int) -> lmdb.Environment:
    """Open the database, after any other thread has finished closing files with the same inode numbers.

    py-lmdb refuses a file whose inode it has on its list of open ones, and strikes an inode off only some
    time after closing it. By then a deleted index's inode may belong to a new one.
    """
    deadline = time.monotonic() + _CLOSING_SECONDS
    while True:
        try:
            environment = lmdb.open(
                os.fsencode(path),
                subdir=False,
                readonly=readonly,
                lock=lock,
                map_size=map_size,
                max_dbs=MOST_TABLES,
                max_readers=_MOST_READERS,
                mode=0o666,
                lib_version=0,
            )
            break
        except lmdb.Error as error:
            if "already open" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
    if not lock and sys.platform == "linux":
        # The lock file is on that list even if it is not used. Holding it keeps its inode from being reused.
        with suppress(FileNotFoundError):
            weakref.finalize(environment, os.close, os.open(_lock_file(path), os.O_PATH))
    return environment


def windows_map_size(path: Path) -> int:
    """The map's size on Windows, where LMDB makes the file that long.

    It is the file's present length until half of the headroom is used up, so opening it again adds nothing.
    """
    size, used = path.stat().st_size, 0
    if size:
        with lmdb.open(os.fsencode(path), subdir=False, readonly=True, lock=False, lib_version=0) as header:
            used = _used_bytes(header)
    return size if size - used >= _WINDOWS_HEADROOM // 2 else used + _WINDOWS_HEADROOM


def _lock_file(path: Path) -> Path:
    return path.with_name(f"{path.name}-lock")


def _allocate_lock_file(lock: Path) -> None:
    """Give it real disk blocks. LMDB leaves it sparse, and on a full disk a write to its map is a SIGBUS."""
    if sys.platform != "linux":
        return
    try:
        if lock.exists() and 512 * lock.stat().st_blocks >= _LOCK_FILE_BYTES:
            return
        with lock.open("ab") as file:
            os.posix_fallocate(file.fileno(), 0, _LOCK_FILE_BYTES)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise UnavailableError(f"the index in {lock.parent} can't be opened: {error.strerror}") from error


def _used_bytes(environment: lmdb.Environment) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


@lru_cache
def _has_unreadable_page(path: Path, locking: bool, seconds: int, file_state: object) -> bool:
    """Have another process read the pages, since a corrupt or missing one can kill its reader.

    That is slow, so the answer is kept for as long as ``file_state`` stays the same.
    """
    command = [sys.executable, "-Pc", _READ_EVERY_PAGE, str(path), str(locking), str(seconds)]
    return subprocess.run(command, capture_output=True).returncode != 0


def _headroom() -> int:
    size = _HEADROOM
    while size > _LEAST_HEADROOM and not _can_map(size * _ADDRESS_SPACE_SHARE):
        size //= 2
    return size


def _can_map(size: int) -> bool:
    try:  # A shared map would count against the machine's memory, which a file's map does not.
        mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ).close()
    except OSError:
        return False
    return True
