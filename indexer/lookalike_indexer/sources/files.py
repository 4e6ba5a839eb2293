"""Pictures' bytes: read from where they are, and kept in the index folder for uploads."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lookalike_core import limits
from lookalike_core.errors import InvalidInputError, NotFoundError, UnavailableError
from lookalike_indexer.records import Record, content_hash
from lookalike_indexer.records.metadata import Metadata
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.sidecars import title_start
from lookalike_indexer.sources.walking import File
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.storage.store import Store
from lookalike_vision.embedded import read_sidecar, read_tags, read_takeout


def absolute(path: str | bytes | os.PathLike[str]) -> bytes:
    """A path or URL as records hold it."""
    encoded = os.fsencode(path)
    return remote.checked_url(encoded) if remote.is_url(encoded) else os.path.abspath(encoded)


def read_file(path: bytes, listed_size: int = 0) -> bytes:
    """The bytes of a file or URL. For a URL, ``listed_size`` is checked against the size limit."""
    status = None if remote.is_url(path) else os.stat(path)
    limits.require_between(
        "the file's size in bytes", status.st_size if status else listed_size, 0, limits.FILE_BYTES
    )
    if status is None:
        return remote.download(path)
    if not stat.S_ISREG(status.st_mode):
        raise InvalidInputError("not a regular file")
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def embedded_fields(file: File, data: bytes) -> Metadata:
    """The fields of a picture's bytes, under those of its sidecars. The position is among them."""
    fields = read_tags(data, gps=True)
    for path in file.sidecars:
        try:
            beside = read_file(path)
        except OSError as error:
            raise OSError(f"its sidecar can't be read: {error.strerror or error}") from error
        if path.lower().endswith(b".xmp"):
            fields |= read_sidecar(beside, gps=True)
        else:
            fields |= read_takeout(beside, fields, title_start=title_start(file.path, path), gps=True)
    return dict(fields)


def is_gone(path: bytes) -> bool:
    """Whether nothing is found at a path. ``presence`` tells whether a record may be dropped for that."""
    try:
        remote.look_up(path) if remote.is_url(path) else os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def file_identity(path: bytes) -> tuple[int, int] | None:
    """Its device and inode. None for a URL and for a path that can't be looked up."""
    try:
        status = None if remote.is_url(path) else os.stat(path)
    except OSError:
        return None
    return status and (status.st_dev, status.st_ino)


def location(folder: Path, record: Record) -> bytes:
    if not record.has_picture:
        raise NotFoundError(f"{record.id!r} has no picture: it was stored as vectors alone")
    if not record.path and not record.kept:
        raise NotFoundError(f"the file of {record.id!r} was not kept when it was uploaded")
    if record.path and not (record.kept and is_gone(record.path)):  # A file can be indexed and uploaded too.
        return record.path
    return record.location or os.fsencode(upload_path(folder, record.content_hash))


def read_picture(folder: Path, record: Record) -> bytes:
    """The very bytes that the record describes."""
    try:
        data = read_file(location(folder, record))
    except (OSError, InvalidInputError) as error:
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise NotFoundError(f"the file of {record.id!r} can't be read: {reason}") from error
    if content_hash(data) != record.content_hash:
        raise NotFoundError(f"the file of {record.id!r} has changed since it was indexed: index it again")
    return data


def keep_upload(folder: Path, digest: bytes, data: bytes) -> None:
    """Store an uploaded file. Call it in the write that adds its record, or ``drop_uploads`` may take it."""
    ensure_file(upload_path(folder, digest), data)


def drop_uploads(store: Store, digests: Iterable[bytes]) -> None:
    """Remove the uploaded files of these hashes that no record has, unless a snapshot needs them."""
    if digests := set(digests):
        with suppress(TimeoutError), store.write() as writer, removal_lock(store.folder, wait=False):
            for digest in digests:
                if not is_kept(writer, digest):
                    upload_path(store.folder, digest).unlink(missing_ok=True)


def sweep_uploads(store: Store) -> None:
    """Remove the uploaded files that no record has, as are left after a snapshot or a kill."""
    for shelf in store.folder.glob("uploads/*"):
        with store.read() as reader:
            digests = (bytes.fromhex(path.name) for path in shelf.glob("[0-9a-f]" * 32))
            unused = [digest for digest in digests if not is_kept(reader, digest)]
        drop_uploads(store, unused)
        if scratch := list(shelf.glob(".*")):
            with store.write():  # Whoever is still writing one holds this lock.
                for folder in scratch:
                    shutil.rmtree(folder, ignore_errors=True)


def removal_lock(folder: Path, *, wait: bool = True) -> AbstractContextManager[object]:
    """Held to remove files from an index folder, and by a snapshot to keep them there."""
    from filelock import FileLock

    return FileLock(folder / "removal.lock", blocking=wait)


def ensure_file(path: Path, data: bytes) -> None:
    """Write it unless it is there and whole."""
    if not path.exists() or path.read_bytes() != data:
        write_durably(path, data)


def write_durably(path: Path, data: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which after a crash is either absent or whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            with (Path(scratch) / path.name).open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        flush_to_disk(path.parent)
    except OSError as error:
        raise UnavailableError(f"{path.name} can't be written: {error.strerror or error}") from error


def flush_to_disk(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on disk. Windows can't open a folder for that."""
    if not path.is_dir() or hasattr(os, "O_DIRECTORY"):
        handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def is_kept(reader: Reader, digest: bytes) -> bool:
    """Whether any record needs the uploaded file with this hash."""
    return any(reader.record(row).kept for row in reader.rows_with_content(digest).tolist())


def upload_path(folder: Path, digest: bytes) -> Path:
    return folder / "uploads" / digest.hex()[:2] / digest.hex()
