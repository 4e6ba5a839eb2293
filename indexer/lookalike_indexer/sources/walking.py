"""Finds the picture files below the paths that a user names, each with its sidecars."""

import os
import stat
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import NamedTuple, TypeVar

import msgspec

from lookalike_indexer.records import path_text
from lookalike_indexer.sources import remote
from lookalike_indexer.sources.excluding import Exclusions
from lookalike_indexer.sources.scope import Scope
from lookalike_indexer.sources.sidecars import Sidecars, is_sidecar, names_for
from lookalike_indexer.sources.system_folders import is_hidden, is_system_folder
from lookalike_indexer.storage.layout import DATABASE
from lookalike_vision.decoding import EXTENSIONS

_EXTENSIONS = frozenset(extension[1:].encode() for extension in EXTENSIONS)
_SHORT_ENDINGS = {b"." + case for one in _EXTENSIONS if len(one) == 3 for case in (one, one.upper())}
SORTED_AT_ONCE = 10_000
_LOOK_UPS_AT_ONCE = 8
_TAGS_VERSION = 2
"""Part of every stamp. Raising it makes the next build read the embedded fields of every file again."""
_In = TypeVar("_In")
_Out = TypeVar("_Out")


class File(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A picture file as it was listed."""

    path: bytes
    size: int
    modified_ns: int
    root: bytes
    """The named folder that it was found under, or its own folder if it was named itself."""
    stamp: int = 0
    """Differs once the file or a sidecar has changed. It is 0 where the store can't tell."""
    device: int = 0
    inode: int = 0
    sidecars: tuple[bytes, ...] = ()

    @property
    def depth(self) -> int:
        """How many folders lie between the root and the file."""
        return self.path.count(b"/", len(self.root) + 1)


class Failure(NamedTuple):
    path: str
    reason: str

    @classmethod
    def of(cls, path: bytes, error: Exception) -> "Failure":
        return cls(path_text(path), getattr(error, "strerror", None) or str(error) or type(error).__name__)


@dataclass
class PassedOver:
    """What a walk left out, apart from hidden and system entries."""

    extensions: Counter[str] = field(default_factory=Counter)
    """The files that are no pictures, by their extension in lower case, such as ``".mp4"``."""
    excluded: int = 0
    """The files and folders that a pattern left out."""


def walk(
    paths: Iterable[bytes],
    exclude: Sequence[str] = (),
    passed_over: PassedOver | None = None,
    scope: Scope | None = None,
) -> Iterator[File | Failure]:
    """List the pictures in files, folders and URLs, without reading any.

    Each folder is entered once. Links are followed last, so that a file goes by its real path if it can.
    Below a named folder, hidden entries, system folders and other indexes are passed over, and so are files
    without a picture's extension. A named file is taken whatever its name.

    With a ``scope``, it lists only the folders in that and on the way to it.
    """
    return _Walk(exclude, passed_over or PassedOver(), scope).run(paths)


def named_file(path: bytes) -> File | Failure | None:
    """A single file or object, or None for a URL that turns out to be a folder.

    Its sidecars are found by trying names, which saves listing its folder. A web server is asked only for the
    URL that was named.
    """
    root, name = os.path.split(path)
    kinds = [[os.path.join(root, one) for one in names] for names in names_for(name)]
    if not remote.is_url(path):
        cases = ((case for one in paths for case in (one, one.replace(b".xmp", b".XMP"))) for paths in kinds)
        beside = (next(filter(os.path.isfile, paths), None) for paths in cases)
        return _local_file(path, root, tuple(filter(None, beside)))
    try:
        if (listed := remote.look_up(path)).is_folder:
            return None
        objects = () if remote.is_http(path) else map(_first_object, kinds)
        return _remote_file(listed, root, [one for one in objects if one])
    except OSError as error:
        return Failure.of(path, error)


def _first_object(urls: Iterable[bytes]) -> remote.Listed | None:
    for url in urls:
        with suppress(FileNotFoundError, PermissionError):  # A bucket that hides its listing says 403.
            if not (listed := remote.look_up(url)).is_folder:
                return listed
    return None


class _Walk:
    def __init__(self, exclude: Sequence[str], passed_over: PassedOver, scope: Scope | None) -> None:
        self._patterns, self._passed_over, self._scope = exclude, passed_over, scope
        self._exclusions: dict[bytes, Exclusions] = {}
        self._folders: deque[tuple[bytes, bytes]] = deque()
        """The local folders that are still to be entered, each with its root."""
        self._named_files: dict[bytes, None] = {}
        """The files that were named directly, and have not been met in a named folder."""

    def run(self, paths: Iterable[bytes]) -> Iterator[File | Failure]:
        urls = []
        for path in filter(self._is_in_reach, dict.fromkeys(paths)):
            if remote.is_url(path):
                urls.append(path)
            elif os.path.isdir(path):
                self._folders.append((path, path))
            else:
                self._named_files[path] = None
        for url, found in zip(urls, _in_threads(named_file, urls), strict=True):
            if found is None:
                yield from self._remote_folder(url, url, ())
            elif not self._is_excluded(url, b""):
                yield found
        entered: set[tuple[int, int]] = set()
        while self._folders:
            folder, root = self._folders.popleft()
            try:
                status = os.stat(folder)
                is_index = os.path.exists(os.path.join(folder, os.fsencode(DATABASE)))
                if (status.st_dev, status.st_ino) not in entered and not is_index:
                    entered.add((status.st_dev, status.st_ino))
                    yield from self._local_folder(folder, root)
            except OSError as error:
                yield Failure.of(folder, error)
        wanted = (path for path in self._named_files if not self._is_excluded(path, b""))
        yield from filter(None, map(named_file, wanted))

    def _local_folder(self, folder: bytes, root: bytes) -> Iterator[File | Failure]:
        below: list[tuple[bytes, bytes]] = []
        sidecars = None
        with os.scandir(folder) as listing:
            wanted = self._scope.entries_of(folder, listing) if self._scope else listing
            while entries := sorted(islice(wanted, SORTED_AT_ONCE), key=attrgetter("name")):
                if sidecars is None:
                    is_whole = wanted is listing and len(entries) < SORTED_AT_ONCE
                    names = (entry.name for entry in entries) if is_whole else os.listdir(folder)
                    sidecars = Sidecars(os.path.join(folder, name) for name in filter(is_sidecar, names))
                is_plain = not (self._patterns or self._named_files or sidecars.paths)
                for entry in entries:
                    path, name = entry.path, entry.name
                    is_usual = is_plain and name[-4:] in _SHORT_ENDINGS and name[:1] != b"."
                    if is_usual and entry.is_file(follow_symlinks=False):
                        yield _local_file(path, root, ())  # Nearly every entry ends here.
                        continue
                    name = name.lower()
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                    if is_hidden(name) or (is_folder and is_system_folder(path)):
                        continue
                    if self._patterns and self._is_excluded(path, root, is_folder=is_folder):
                        continue
                    if not is_folder:
                        if self._is_picture(name):
                            self._named_files.pop(path, None)
                            yield _local_file(path, root, sidecars.of(name))
                    elif not entry.is_symlink():
                        below.append((path, root))
                    elif not _holds(path, root):
                        self._folders.append((path, root))
        self._count_unused(sidecars)
        self._folders.extendleft(reversed(below))

    def _remote_folder(self, url: bytes, root: bytes, above: Collection[bytes]) -> Iterator[File | Failure]:
        """``above`` holds the names that the parent lists."""
        try:
            entries = remote.listing(url)
        except OSError as error:
            yield Failure.of(url, error)
            return
        names = [entry.url[len(url) + 1 :].lower() for entry in entries]
        if names == above and any(entry.size is None for entry in entries):
            yield Failure.of(url, OSError("the server answers with the page of the folder above"))
            return
        pictures, folders = [], []
        listed = {entry.url: entry for entry in entries if not entry.is_folder}
        sidecars = Sidecars(listed)
        for name, entry in zip(names, entries, strict=True):
            if is_hidden(name) or (entry.is_folder and is_system_folder(entry.url)):
                continue
            if not self._is_in_reach(entry.url):
                continue
            if self._is_excluded(entry.url, root, is_folder=entry.is_folder):
                continue
            if entry.is_folder:
                folders.append(entry.url)
            elif self._is_picture(name):
                pictures.append((entry, [listed[one] for one in sidecars.of(name)]))
        self._count_unused(sidecars)
        yield from _remote_files(pictures, root)
        for folder in folders:
            yield from self._remote_folder(folder, root, names)

    def _is_in_reach(self, path: bytes) -> bool:
        return self._scope is None or self._scope.reaches(path)

    def _is_picture(self, name: bytes) -> bool:
        """Judges by the extension, and counts other files than sidecars in ``PassedOver``."""
        _, dot, extension = name.rpartition(b".")
        if dot and extension in _EXTENSIONS:
            return True
        if not is_sidecar(name):
            self._passed_over.extensions[path_text(dot + extension) if dot else ""] += 1
        return False

    def _is_excluded(self, path: bytes, root: bytes, *, is_folder: bool = False) -> bool:
        if root not in self._exclusions:
            self._exclusions[root] = Exclusions(self._patterns, root)
        excluded = self._exclusions[root].cover(path, is_folder=is_folder)
        self._passed_over.excluded += excluded
        return excluded

    def _count_unused(self, sidecars: Sidecars | None) -> None:
        unused = sidecars.unused if sidecars and not self._scope else ()
        self._passed_over.extensions.update(path_text(os.path.splitext(one)[1]).lower() for one in unused)


def _holds(link: bytes, root: bytes) -> bool:
    """Whether a link leads to a folder above the root, and so would bring in the root's siblings."""
    return os.path.realpath(root).startswith(os.path.join(os.path.realpath(link), b""))


def _local_file(path: bytes, root: bytes, sidecars: tuple[bytes, ...]) -> File | Failure:
    try:
        status = os.stat(path)
    except OSError as error:
        return Failure.of(path, error)
    # The change time moves with every write, also where an editor puts the modification time back.
    size, modified_ns = status.st_size, status.st_mtime_ns
    stamp = hash((_TAGS_VERSION, size, modified_ns, status.st_ctime_ns))
    for sidecar in sidecars:
        try:
            beside = os.stat(sidecar)
        except OSError as error:
            return Failure.of(sidecar, error)
        if not stat.S_ISREG(beside.st_mode):
            sidecars = tuple(one for one in sidecars if one != sidecar)
        stamp = hash((stamp, beside.st_size, beside.st_mtime_ns, beside.st_ctime_ns))
    return File(path, size, modified_ns, root, stamp, status.st_dev, status.st_ino, sidecars)


def _remote_files(
    pictures: list[tuple[remote.Listed, list[remote.Listed]]], root: bytes
) -> Iterator[File | Failure]:
    """A web page lists only names, so its files are looked up, several at once."""

    def look_up(picture: remote.Listed, sidecars: list[remote.Listed]) -> File | Failure:
        try:
            return _remote_file(
                remote.look_up(picture.url), root, [remote.look_up(one.url) for one in sidecars]
            )
        except OSError as error:
            return Failure.of(picture.url, error)

    if all(picture.size is not None for picture, _ in pictures):
        yield from (_remote_file(picture, root, sidecars) for picture, sidecars in pictures)
    else:
        yield from _in_threads(lambda pair: look_up(*pair), pictures)


def _in_threads(look_up: Callable[[_In], _Out], items: Sequence[_In]) -> Iterator[_Out]:
    """``map`` on a few threads, since each look-up waits for a server."""
    with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE, "look-up") as pool:
        for start in range(0, len(items), step := 8 * _LOOK_UPS_AT_ONCE):
            yield from pool.map(look_up, items[start : start + step])


def _remote_file(listed: remote.Listed, root: bytes, sidecars: list[remote.Listed]) -> File:
    parts = [listed, *sidecars]
    known = all(part.version for part in parts)
    stamp = hash((_TAGS_VERSION, *((part.size or 0, part.version) for part in parts))) if known else 0
    return File(
        listed.url, listed.size or 0, listed.version, root, stamp, sidecars=tuple(one.url for one in sidecars)
    )
