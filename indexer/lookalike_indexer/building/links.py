"""Keeps one set of records for a folder, by whichever path it is reached, and wherever links point later."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter

from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building.destination import Destination
from lookalike_indexer.filters.terms import PAST, has_term
from lookalike_indexer.records import Record, content_hash, metadata, path_text
from lookalike_indexer.sources import files, remote
from lookalike_indexer.sources.walking import File
from lookalike_indexer.storage.layout import LINKED_FOLDERS
from lookalike_indexer.storage.reader import Reader
from lookalike_indexer.writing.changes import Change, Source
from lookalike_indexer.writing.commit import accepted

_COMPARED_FILES = 50
_FOLDER_TERMS = metadata.kind_prefix("folder", metadata.TEXT)


class LinkTargets:
    """Finds ``Record.link_target``. It remembers folders, so it serves one build."""

    def __init__(self) -> None:
        self._real = lru_cache(maxsize=4096)(_real_path)

    def of(self, path: bytes) -> bytes | None:
        folder = path.rpartition(b"/")[0] or b"/"
        return None if (real := self._real(folder)) == folder else real


def resolve_roots(destination: Destination, roots: list[bytes]) -> list[bytes]:
    """The paths to walk: for a link to a folder that is indexed under its real path, that path.

    First, the records that were indexed through a link which now leads elsewhere take their real paths.
    """
    _leave_retargeted_links(destination)
    with destination.store.read() as reader:
        return [
            real
            if (real := _real_path(root)) != root
            and not _has_records(reader, root)
            and _has_records(reader, real)
            else root
            for root in roots
        ]


def repointed(record: Record, path: bytes, link_target: bytes | None = None) -> Change:
    """The change that finds a record's file under another path."""
    return Change(record.id, source=replace(Source.of(record), path=path, link_target=link_target))


class Aliases:
    """Recognises the folders that the index holds under another path, as through a link or a second mount.

    Their records take the new path only if no link lies in it, since a link can be removed or pointed
    elsewhere.
    """

    def __init__(self, destination: Destination) -> None:
        self._destination, self._store = destination, destination.store

    def resolve(self, found: list[File]) -> list[File]:
        """The files under the paths of their records."""
        roots = {file.path.rpartition(b"/")[0]: file.root for file in found}
        with self._store.read() as reader:
            new = [one for one in roots if not has_term(reader, metadata.term("folder", path_text(one)))]
        behind_links = {}
        for folder in new:
            identity = _identity(folder)
            if identity is None or (known := self._known_folders.get(identity, folder)) == folder:
                continue
            if _real_path(folder) != folder:
                behind_links[folder] = known
            else:
                self._repoint(*_differing_starts(known, folder, roots[folder]))
        if not behind_links:
            return found
        return [_below(behind_links.get(os.path.dirname(file.path)), file) for file in found]

    @cached_property
    def _known_folders(self) -> dict[tuple[int, int], bytes]:
        """The index's folders by device and inode. They are looked up only once a new folder turns up."""
        with self._store.read() as reader:
            paths = [record.path for record in _first_records(reader, _FOLDER_TERMS) if record.path]
        return {identity: folder for folder in map(os.path.dirname, paths) if (identity := _identity(folder))}

    def _repoint(self, old: bytes, new: bytes) -> None:
        """Give the records below one path of a folder its other path, unless they are there too."""

        def decide(reader: Reader) -> list[list[Change]]:
            return [
                [repointed(record, path)]
                for _, record in reader.records()
                if record.path and record.path.startswith(old + b"/")
                if not reader.find_files(path := new + record.path.removeprefix(old))
            ]

        self._destination.commit(decide)
        for identity, folder in self._known_folders.items():
            if (folder + b"/").startswith(old + b"/"):
                self._known_folders[identity] = new + folder.removeprefix(old)


def _leave_retargeted_links(destination: Destination) -> None:
    """Move records behind a retargeted link to their real paths, unless its new target has their files."""
    with destination.store.read() as reader:
        stale: list[tuple[tuple[bytes, bytes], int]] = []
        for term, blocks in groupby(
            reader.postings_in(LINKED_FOLDERS, LINKED_FOLDERS + PAST * 2), itemgetter(0)
        ):
            record = reader.record(next(blocks)[1].item(0))
            folder, target = os.path.dirname(record.path or b""), record.link_target or b""
            if folder and _real_path(folder) != target and os.path.isdir(target):
                link = _without_common_end(folder, target)
                stale += [(link, row) for row in reader.rows_in(term, term + PAST).tolist()]
    for _, group in groupby(sorted(stale), itemgetter(0)):
        rows = [row for _, row in group]
        with destination.store.read() as reader:
            sample = [record for _, record in reader.records_of(rows[:: len(rows) // _COMPARED_FILES + 1])]
        if 2 * sum(map(_is_at_its_path, sample)) <= len(sample):
            for outcome in destination.commit(lambda reader: _to_real_paths(reader, rows)):  # noqa: B023
                accepted(outcome)


def _to_real_paths(reader: Reader, rows: Iterable[int]) -> list[list[Change]]:
    """Point records at their real paths. An id that is the linked path follows, and so becomes free."""
    groups = []
    for _, record in reader.records_of(rows):
        if record.path and record.link_target:
            path = os.path.join(record.link_target, os.path.basename(record.path))
            change = repointed(record, path)
            if record.id == path_text(record.path) and reader.find(path_text(path)) is None:
                change.new_id = path_text(path)
            groups.append([change])
    return groups


def _is_at_its_path(record: Record) -> bool:
    try:
        path = record.source_path
        return (
            os.path.getsize(path) == record.file_bytes
            and content_hash(files.read_file(path)) == record.content_hash
        )
    except (OSError, InvalidInputError):
        return False


def _first_records(reader: Reader, prefix: bytes) -> Iterator[Record]:
    """One record for each term that starts so."""
    start = prefix
    while found := next(reader.postings_in(start, prefix + PAST), None):
        yield reader.record(found[1].item(0))
        start = found[0] + PAST


def _has_records(reader: Reader, folder: bytes) -> bool:
    """Whether any file in or below a folder is indexed."""
    term = metadata.term("folder", path_text(folder))
    return has_term(reader, term) or has_term(reader, term[:-1] + b"/")


def _real_path(path: bytes) -> bytes:
    return path if remote.is_url(path) else os.path.realpath(path)


def _without_common_end(one: bytes, other: bytes) -> tuple[bytes, bytes]:
    while (name := os.path.basename(one)) and name == os.path.basename(other):
        one, other = os.path.dirname(one), os.path.dirname(other)
    return one, other


def _identity(folder: bytes) -> tuple[int, int] | None:
    """None for a URL, a missing folder, and a network drive that numbers everything 0."""
    identity = files.file_identity(folder)
    return identity if identity and identity[1] else None


def _differing_starts(known: bytes, named: bytes, root: bytes) -> tuple[bytes, bytes]:
    """Two paths of a folder without their common end, so that its siblings follow, even deleted ones."""
    while named != root:
        (known_parent, known_name), (parent, name) = os.path.split(known), os.path.split(named)
        if known_name != name or _identity(known_parent) != _identity(parent):
            break
        known, named = known_parent, parent
    return known, named


def _below(folder: bytes | None, file: File) -> File:
    if folder is None:
        return file
    return replace(file, path=os.path.join(folder, os.path.basename(file.path)), root=folder)
