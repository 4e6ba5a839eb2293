"""Pictures' bytes: read from where they are, and kept in the index folder for uploads."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from lookalike_indexer import remote
from lookalike_indexer.describing import content_hash
from lookalike_indexer.records import Record
from lookalike_indexer.store import Store
from lookalike_vision import limits
from lookalike_vision.errors import InvalidInputError, NotFoundError, UnavailableError


def absolute(path: str | bytes | os.PathLike[str]) -> bytes:
    """A path or URL as records hold it."""
    encoded = os.fsencode(path)
    return remote.checked_url(encoded) if remote.is_url(encoded) else os.path.abspath(encoded)


def read_file(path: bytes, listed_size: int = 0) -> bytes:
    """An object's size is taken from its listing, which saves a request."""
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


def is_gone(path: bytes) -> bool:
    """True only where the file surely isn't there, not where it merely can't be reached."""
    try:
        remote.look_up(path) if remote.is_url(path) else os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def location(folder: Path, record: Record) -> bytes:
    if not record.path and not record.kept:
        raise NotFoundError(f"the file of {record.id!r} was not kept when it was uploaded")
    return record.path or os.fsencode(_upload_path(folder, record.content_hash))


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
    """Call it inside the write that adds the record, so that ``drop_uploads`` can't come between."""
    if not (path := _upload_path(folder, digest)).exists():
        write_durably(path, data)


def drop_uploads(store: Store, deleted: Iterable[Record]) -> None:
    """Remove the files of deleted uploads, unless another record has the same content."""
    if digests := {record.content_hash for record in deleted if record.kept}:
        with removal_lock(store.folder), store.write() as writer:
            for digest in digests:
                if not any(writer.record(row).kept for row in writer.rows_with_content(digest).tolist()):
                    _upload_path(store.folder, digest).unlink(missing_ok=True)


def removal_lock(folder: Path) -> AbstractContextManager[object]:
    """Held to remove files from an index folder, and by a snapshot to keep them there."""
    from filelock import FileLock

    return FileLock(folder / "removal.lock")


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
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise UnavailableError(f"{path.name} can't be written: {error.strerror or error}") from error


def _upload_path(folder: Path, digest: bytes) -> Path:
    return folder / "uploads" / digest.hex()[:2] / digest.hex()
