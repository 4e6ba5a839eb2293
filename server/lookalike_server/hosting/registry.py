"""The collections that one server offers, by name."""

import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lookalike.v1 import collections_pb2
from lookalike_core.errors import (
    AlreadyExistsError,
    ForbiddenError,
    InvalidInputError,
    LookalikeError,
    NotFoundError,
    UnavailableError,
)
from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus.address import Address, is_address
from lookalike_server.calls.base import Resources
from lookalike_server.hosting.access import NAME, Grant
from lookalike_server.hosting.monitoring import logger
from lookalike_server.service import Service
from lookalike_vision.features import DEFAULT_FEATURES

_CREATED = "created"
"""A file in a collection's folder that holds when it was made, so that the first stays the first."""
_SCRATCH = ".lookalike-"
_ABANDONED_SECONDS = 3_600


class Registry:
    """Those that were named at the start, and then those in a folder, which other processes may change."""

    def __init__(
        self, named: Mapping[str, Service], folder: Path | None = None, resources: Resources | None = None
    ) -> None:
        self._named, self._folder, self._resources = dict(named), folder, resources or Resources()
        self._opened: dict[str, Service] = {}
        self._listing: tuple[int, list[str]] = -1, []
        self._lock = threading.Lock()
        self.is_ready = True
        """Whether every collection could answer at the last ``check``."""

    def find(self, name: str | None, grant: Grant) -> tuple[str, Service]:
        """A collection's name and service. One that the key may not use is told as one that isn't there."""
        if not name and not (name := next(filter(grant.allows, self.names()), None)):
            raise NotFoundError("the server has no collection for this caller: create one")
        if grant.allows(name) and (service := self._named.get(name) or self._kept(name)):
            return name, service
        raise NotFoundError(f"there is no collection {name!r}")

    def names(self) -> list[str]:
        """The oldest first. A look at them also closes those that another process has dropped."""
        if self._folder and (changed := self._folder.stat().st_mtime_ns) != self._listing[0]:
            kept = [path for path in self._folder.iterdir() if self._is_kept(path.name)]
            with self._lock:
                self._listing = changed, [path.name for path in sorted(kept, key=_age)]
                for name in [name for name, one in self._opened.items() if not one.writable.is_in_place]:
                    self._opened.pop(name).collection.close()
        return [*self._named, *self._listing[1]]

    def check(self) -> None:
        """Ask each named collection whether it can answer, and log when that changes."""
        try:
            for service in self._named.values():
                service.collection.check()
        except LookalikeError as error:
            if self.is_ready:
                logger.warning("not ready: %s", error)
            self.is_ready = False
        else:
            if not self.is_ready:
                logger.info("ready again")
            self.is_ready = True

    def record_count(self) -> int:
        return sum(one.count for one in self.list_collections(None, Grant(may_write=False)).collections)

    def list_collections(self, _: object, grant: Grant) -> collections_pb2.ListCollectionsResponse:
        reply = collections_pb2.ListCollectionsResponse()
        for name in filter(grant.allows, self.names()):
            if service := self._named.get(name) or self._kept(name):
                reply.collections.add(name=name, count=service.collection.count())
        return reply

    def create_collection(
        self, request: collections_pb2.CreateCollectionRequest, grant: Grant
    ) -> collections_pb2.Collection:
        """It is made under a hidden name and then renamed, so that no caller ever meets half of it."""
        name, folder = checked_name(request.name), self._require_folder()
        if not grant.allows(name):
            raise ForbiddenError("this API key may only create the collections that it is limited to")
        taken = AlreadyExistsError(f"there is a collection {name!r} already")
        if name in self._named or os.path.lexists(folder / name):
            raise taken
        with tempfile.TemporaryDirectory(dir=folder, prefix=_SCRATCH) as scratch:
            made = Collection.create(
                Path(scratch, name), features=request.features or DEFAULT_FEATURES
            ).folder
            (made / _CREATED).write_text(str(time.time_ns()))
            try:
                made.rename(folder / name)
            except OSError:
                raise taken from None
        self._listing = -1, []
        return collections_pb2.Collection(name=name)

    def drop_collection(
        self, request: collections_pb2.DropCollectionRequest, grant: Grant
    ) -> collections_pb2.DropCollectionResponse:
        name = checked_name(request.name)
        self.find(name, grant)
        if name in self._named:
            raise InvalidInputError(f"{name!r} was named when the server started, so it can't be dropped")
        folder = self._require_folder()
        with tempfile.TemporaryDirectory(dir=folder, prefix=_SCRATCH, ignore_cleanup_errors=True) as scratch:
            try:
                (folder / name).rename(Path(scratch, name))
            except FileNotFoundError:
                raise NotFoundError(f"there is no collection {name!r}") from None
        self._listing = -1, []
        self.names()
        return collections_pb2.DropCollectionResponse()

    def sweep(self) -> None:
        """Remove what a process left that was killed while it created or dropped a collection."""
        for scratch in self._folder.glob(f"{_SCRATCH}*") if self._folder else ():
            with suppress(FileNotFoundError):  # Its process has just finished with it.
                if time.time() - scratch.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(scratch, ignore_errors=True)

    def _is_kept(self, name: str) -> bool:
        is_name = name not in self._named and NAME.fullmatch(name)
        return bool(self._folder and is_name and Collection.exists(self._folder / name))

    def _kept(self, name: str) -> Service | None:
        if (service := self._opened.get(name)) and service.writable.is_in_place:
            return service
        if not self._is_kept(name):
            return None
        with self._lock:
            if (service := self._opened.get(name)) is None or not service.writable.is_in_place:
                if service:
                    service.collection.close()
                service = self._opened[name] = Service(
                    Collection(self._require_folder() / name), resources=self._resources
                )
        return service

    def _require_folder(self) -> Path:
        if self._folder is None:
            raise UnavailableError(
                "this server has no folder to keep collections in: start it with --collections"
            )
        return self._folder


def checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise InvalidInputError(
            f"{name!r} can't name a collection: use up to 64 lower-case letters, digits, '-', '_' and '.',"
            " with a letter or a digit at each end"
        )
    return name


def named_indexes(given: Iterable[str | os.PathLike[str]]) -> dict[str, str]:
    """Indexes by name, from ``NAME=DIR`` or from ``DIR``, which goes by its stem.

    A Milvus address can take the place of ``DIR``, and goes by its last part.
    """
    named: dict[str, str] = {}
    for one in map(str, given):
        name, sign, place = one.partition("=")
        if not sign or os.path.exists(one) or os.path.dirname(name):  # noqa: PTH110, PTH120
            last = Address.parse(one).name if is_address(one) else Path(one).resolve().stem
            stem = re.sub(r"[^a-z0-9_.-]+", "-", last.lower())
            name, place = stem[:64].strip("_.-") or "default", one
        if checked_name(name) in named:
            raise InvalidInputError(f"two indexes would be named {name!r}: write one as NAME={place}")
        named[name] = os.path.expanduser(place)  # noqa: PTH111 - a shell leaves it after "NAME="
    return named


def _age(folder: Path) -> tuple[int, str]:
    """An index that the operator put there counts as older than any that a caller made."""
    try:
        return int((folder / _CREATED).read_text()), folder.name
    except (OSError, ValueError):
        return 0, folder.name
