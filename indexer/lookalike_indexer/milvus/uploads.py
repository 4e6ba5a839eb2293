"""Where the readers of a published index find the files of uploads."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from lookalike_core.errors import NotFoundError, UnavailableError
from lookalike_indexer.records import Record
from lookalike_indexer.sources import files, remote
from lookalike_indexer.storage.store import Store


class SharedUploads:
    """Copies in a folder or at a URL. Without such a ``place``, readers must reach the index's own folder."""

    def __init__(self, store: Store, place: str, folder: str) -> None:
        """``folder`` is the publication's own within the place, so that none removes another's files."""
        self._store, self.are_copied = store, bool(place)
        self.root = os.fsencode(f"{place}/{folder}" if place else store.folder / "uploads")

    def location(self, record: Record) -> bytes | None:
        """None for a record that is no kept upload."""
        if not record.kept:
            return None
        own = files.upload_path(self._store.folder, record.content_hash)
        return self.root + os.fsencode(f"/{own.parent.name}/{own.name}")

    def share(self, record: Record) -> None:
        """Copy a published record's file to its location, unless it is there."""
        if self.are_copied and record.location:
            with _filesystem(record.location) as (filesystem, path), suppress(NotFoundError):  # Just deleted.
                if not filesystem.exists(path) or filesystem.size(path) != record.file_bytes:
                    own = files.read_picture(self._store.folder, replace(record, location=None))
                    filesystem.pipe_file(path, own)

    def withdraw(self, record: Record) -> None:
        """Remove the copy of a record that was deleted or replaced, unless another has the same file."""
        if self.are_copied and (location := self.location(record)) and not self._is_kept(record.content_hash):
            with _filesystem(location) as (filesystem, path), suppress(FileNotFoundError):
                filesystem.rm_file(path)

    def sweep(self) -> None:
        """Remove all copies that no record has: those of a dropped edition, or of a run that was killed."""
        if self.are_copied:
            with _filesystem(self.root) as (filesystem, root):
                for path in filesystem.find(root):
                    name = path.rpartition("/")[2]
                    if re.fullmatch("[0-9a-f]{32}", name) and not self._is_kept(bytes.fromhex(name)):
                        filesystem.rm_file(path)

    def _is_kept(self, content_hash: bytes) -> bool:
        with self._store.read() as reader:
            return files.is_kept(reader, content_hash)


@contextmanager
def _filesystem(location: bytes) -> Iterator[tuple[Any, str]]:
    import fsspec

    try:
        yield fsspec.url_to_fs(
            os.fsdecode(location),
            **({"use_listings_cache": False} if remote.is_url(location) else {"auto_mkdir": True}),
        )
    except Exception as error:  # Each store's client has errors of its own.
        raise UnavailableError(f"{os.fsdecode(location)} can't be written: {error}") from error
