"""Recognises a folder that the index holds under another path, as through a symbolic link."""

import os
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from lookalike_indexer.filters.terms import PAST, has_term
from lookalike_indexer.records import metadata, path_text
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.walking import File
from lookalike_indexer.storage.store import Store

_FOLDER_TERMS = metadata.kind_prefix("folder", metadata.TEXT)


class Aliases:
    """Keeps one set of records for a folder, by whichever path a build reaches it.

    The records take the path that the user has named, and keep their ids. They don't follow a link that the
    build merely meets on its way, since removing that link would then get them pruned.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def resolve(self, files: list[File]) -> list[File]:
        """The files under the paths of their records, after those have been given the named path."""
        roots = {file.path.rpartition(b"/")[0]: file.root for file in files}
        with self._store.read() as reader:
            new = [one for one in roots if not has_term(reader, metadata.term("folder", path_text(one)))]
        behind_links = {}
        for folder in new:
            identity = _identity(folder)
            if identity is None or (known := self._known_folders.get(identity, folder)) == folder:
                continue
            if _is_behind_link(folder, roots[folder]):
                behind_links[folder] = known
            else:
                self._repoint(*_differing_starts(known, folder, roots[folder]))
        if not behind_links:
            return files
        return [_below(behind_links.get(os.path.dirname(file.path)), file) for file in files]

    @cached_property
    def _known_folders(self) -> dict[tuple[int, int], bytes]:
        """The index's folders by device and inode. They are looked up only once a new folder turns up."""
        return {identity: folder for folder in list(self._folders()) if (identity := _identity(folder))}

    def _folders(self) -> Iterator[bytes]:
        start = _FOLDER_TERMS
        with self._store.read() as reader:
            while found := next(reader.postings_in(start, _FOLDER_TERMS + PAST), None):
                term, rows = found
                if path := reader.record(rows.item(0)).path:  # A term does not keep a path's exact bytes.
                    yield os.path.dirname(path)
                start = term + PAST

    def _repoint(self, old: bytes, new: bytes) -> None:
        """Give the records below one path of a folder its other path, unless they are there too."""
        with self._store.write() as writer:
            paths = {
                row: new + record.path.removeprefix(old)
                for row, record in writer.records()
                if record.path and record.path.startswith(old + b"/")
            }
            for row in [row for row, path in paths.items() if not writer.find_files(path)]:
                writer.rewrite(row, replace(writer.record(row), path=paths[row]))
        for identity, folder in self._known_folders.items():
            if (folder + b"/").startswith(old + b"/"):
                self._known_folders[identity] = new + folder.removeprefix(old)


def _identity(folder: bytes) -> tuple[int, int] | None:
    """None for a URL, a missing folder, and a network drive that numbers everything 0."""
    try:
        status = None if remote.is_url(folder) else os.stat(folder)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status and status.st_ino else None


def _is_behind_link(folder: bytes, root: bytes) -> bool:
    """Whether a link lies between the named root and the folder."""
    return os.path.realpath(folder) != os.path.normpath(
        os.path.join(os.path.realpath(root), os.path.relpath(folder, root))
    )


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
