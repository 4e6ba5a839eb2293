"""Looks at the files of records that may be copies: which exist now, and what each has beside its picture."""

import os
import stat
import sys
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from typing import NamedTuple

import msgspec

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.copies.companions import Companions, ending
from lookalike_indexer.copies.reading import read_current
from lookalike_indexer.copies.verdicts import Checker
from lookalike_indexer.records import Record, content_hash, path_text
from lookalike_indexer.sources import files, remote
from lookalike_indexer.sources.system_folders import in_managed_library, in_system_folder
from lookalike_indexer.storage.reader import Reader
from lookalike_vision.copies import comparing
from lookalike_vision.copies.contents import Extra, extras_in, field_extras
from lookalike_vision.decoding.formats import opened


class Header(NamedTuple):
    """What a file says about itself. It is cached until the file changes."""

    content_hash: bytes
    file_bytes: int
    taken: datetime | None
    format: str
    lossless: bool
    has_profile: bool
    has_camera: bool
    is_cut_off: bool
    extras: frozenset[Extra]


class Candidate(NamedTuple):
    """One real file, however many records and links lead to it."""

    record: Record
    """With the hash, the size and the capture time that the file has now."""
    signature: bytes
    header: Header
    extras: frozenset[Extra]
    """All that would be lost with it: in the file, beside it and in the index."""


class _Status(NamedTuple):
    identity: Hashable
    """Shared by all paths that lead to the file."""
    is_link: bool
    version: bytes
    """Changes with every write."""


_FILE_MANAGER_TAGS = ("xdg.tags", "xdg.comment", "baloo.rating", "kMDItemUserTags", "kMDItemFinderComment")
"""Parts of the names of the extended attributes that Linux desktops and the Finder write."""

_decode_header = msgspec.msgpack.Decoder(Header).decode


class Inspector:
    """Turns records into ``Candidate``s. Safe to share between threads."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._companions = checker, Companions()

    def candidates(
        self,
        records: Iterable[Record],
        signature: bytes,
        wanted: Container[str],
        in_index: Mapping[str, list[Extra]],
    ) -> list[Candidate]:
        """One for each real file. A record whose file can't be checked is noted in the checker.

        Args:
            records: All that were indexed with one content.
            signature: That content's.
            wanted: The ids to look among. The other records count only for what they add to those files.
            in_index: The ``extras_in_index`` of each record, by its id.
        """
        by_file: dict[Hashable, list[tuple[Record, _Status]]] = {}
        failed: list[tuple[Record, Exception]] = []
        for record in records:
            try:
                status = self._look_up(record)
                by_file.setdefault(status.identity, []).append((record, status))
            except NotFoundError as error:
                failed.append((record, error))
        found = []
        for paths in by_file.values():
            if real := [
                (record, status) for record, status in paths if record.id in wanted and not status.is_link
            ]:
                record, status = min(real, key=lambda one: _is_indirect(one[0])) if real[1:] else real[0]
                try:
                    header = self._header(record, signature, status)
                except (NotFoundError, InvalidInputError) as error:
                    failed.append((record, error))
                    continue
                extras = header.extras.union(
                    *(in_index[one.id] for one, _ in paths),
                    *(self._beside(one.path, one.id, its.is_link) for one, its in paths if one.path),
                )
                now = msgspec.structs.replace(
                    record, content_hash=header.content_hash, file_bytes=header.file_bytes, taken=header.taken
                )
                found.append(Candidate(now, signature, header, extras))
        for record, failure in failed:
            twin = next((one for one in found if one.header.content_hash == record.content_hash), None)
            if record.id not in wanted:
                continue
            if twin and not has_file(record):  # An upload whose file was not kept is known by its hash.
                found.append(
                    twin._replace(record=record, extras=twin.header.extras.union(in_index[record.id]))
                )
            else:
                self._checker.unchecked[record.id] = str(failure)
        return found

    def _look_up(self, record: Record) -> _Status:
        if in_system_folder(record.source_path):
            raise NotFoundError(f"the file of {record.id!r} lies in a bin, a snapshot or a cache")
        try:
            status = _status(record.path or files.location(self._checker.folder, record))
        except OSError as error:
            raise NotFoundError(
                f"the file of {record.id!r} can't be read: {error.strerror or error}"
            ) from error
        # Uploads of the same content share a file, which the index keeps until the last of them is deleted.
        return status if record.path else status._replace(identity=record.id)

    def _header(self, record: Record, signature: bytes, status: _Status) -> Header:
        def read() -> bytes:
            with opened(data := read_current(self._checker.folder, record, signature)) as file:
                info, taken, is_cut_off = file.info(), file.tags.taken(), file.is_cut_off()
            facts = info.format, info.lossless and not info.palette, info.has_profile, bool(info.camera)
            return msgspec.msgpack.encode(
                Header(content_hash(data), len(data), taken, *facts, is_cut_off, frozenset(extras_in(data)))
            )

        key = content_hash(b"\0".join([record.content_hash, record.path or b"", status.version]))
        return _decode_header(self._checker.result(b"header%d" % comparing.VERSION + key, read))

    def _beside(self, path: bytes, id: str, is_link: bool) -> Iterator[Extra]:
        """The extras that the file system holds for a file."""
        if is_link:
            yield Extra("a link that leads to it", id)
        yield from _file_manager_tags(path)
        try:
            for other in self._companions.of(path):
                yield Extra(f"a {ending(other)} file of the same name", self._companion_hash(other))
        except OSError:
            yield Extra("a folder that could not be searched for sidecars", id)

    def _companion_hash(self, path: bytes) -> str:
        """A companion file's hash, or its path if it can't be read, as a long video can't."""
        try:
            key = b"companion" + content_hash(path + b"\0" + _status(path).version)
            return self._checker.result(key, lambda: content_hash(files.read_file(path))).hex()
        except (OSError, InvalidInputError):
            return path_text(path)


def extras_in_index(reader: Reader, row: int, record: Record) -> Iterator[Extra]:
    """What the index would lose with a record. An extra whose value is its id matches no other record's."""
    yield from field_extras(record.given)
    for feature in reader.settings.caller_features:
        if vector := reader.code(feature, row):
            yield Extra(f"the vector {feature}", content_hash(vector).hex())
    name = path_text(os.path.basename(record.source_path))
    if record.product or (reader.has_products and len(reader.rows_of_product(record.id))):
        yield Extra("its place among a product's photos", record.id)
    elif not record.id.endswith(name) and record.id != os.path.splitext(name)[0]:
        yield Extra("an id in a catalogue", record.id)
    if in_managed_library(record.source_path):
        yield Extra("its place in an application's library", record.id)
    if record.synced_path and not record.path:
        yield Extra("a folder on another machine, where sidecars and links can't be seen", record.id)


def _file_manager_tags(path: bytes) -> Iterator[Extra]:
    """The tags in a file's extended attributes. Python reads those only on Linux, and ``xattr`` on macOS."""
    attributes = import_module("xattr") if sys.platform == "darwin" else os
    if hasattr(attributes, "listxattr") and not remote.is_url(path):
        with suppress(OSError):
            for name in attributes.listxattr(path):
                if any(part in name for part in _FILE_MANAGER_TAGS):
                    yield Extra("a file manager's tags", f"{name} {attributes.getxattr(path, name).hex()}")


def has_file(record: Record) -> bool:
    return bool(record.path or record.kept)


def _status(path: bytes) -> _Status:
    if remote.is_url(path):
        listed = remote.look_up(path)
        return _Status(path, False, b"%r %r" % (listed.size, listed.version))
    is_link = stat.S_ISLNK((status := os.lstat(path)).st_mode)
    status = os.stat(path) if is_link else status
    # Some network drives number all of their files 0.
    identity = status.st_dev, status.st_ino or os.path.realpath(path)
    # Tools can set the time of modification back, but not that of the last change.
    version = b"%d %d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _Status(identity, is_link, version)


def _is_indirect(record: Record) -> bool:
    return record.path is not None and os.path.realpath(record.path) != record.path
