"""The collections that one server offers, by name."""

import math
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lookalike.v1 import collections_pb2
from lookalike_core import threads
from lookalike_core.errors import (
    AlreadyExistsError,
    ForbiddenError,
    InvalidInputError,
    LookalikeError,
    NotFoundError,
    UnavailableError,
    UnreachableError,
)
from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus.address import Address, is_address
from lookalike_indexer.opening import open_backend
from lookalike_server.calls.base import Resources
from lookalike_server.hosting.access import NAME, Grant
from lookalike_server.hosting.collection_folder import CollectionFolder
from lookalike_server.hosting.monitoring import log_internal_error, logger
from lookalike_server.messages import parsing, status
from lookalike_server.service import Service
from lookalike_vision.features import DEFAULT_FEATURES, QUALITIES

_READ_ALL = Grant(may_write=False)
_CHECK_SECONDS = 5.0
"""How long one collection may take to say that it can answer."""


class Registry:
    """The collections that were named at the start, and then those in a folder.

    A fault of one collection fails only the calls to that one. It also has a method for each RPC that manages
    collections, which takes the request and the caller's grant.
    """

    def __init__(
        self,
        named: Mapping[str, Service | Path | Address],
        folder: Path | None = None,
        resources: Resources | None = None,
        models: Path | None = None,
    ) -> None:
        """Paths and addresses are opened on use. ``models`` are those of the published indexes."""
        self._named, self._resources, self._models = dict(named), resources or Resources(), models
        self._folder = CollectionFolder(folder) if folder else None
        self.is_shared = bool(folder) or len(named) > 1
        """Whether it may hold several collections, so that one must not bring the others down."""
        self._opened: dict[str, tuple[Path, Service]] = {}
        self._opening: dict[str, threading.Lock] = {}
        """A lock for each name, so that one which is slow to open holds up no other."""
        self._failing: set[str] = set()
        self.is_ready = True
        """False if no collection could answer at the last ``check``."""

    def find(self, name: str | None, grant: Grant) -> tuple[str, Service]:
        """A collection's name and service. One that the key may not use is reported as missing."""
        if not (chosen := name or self.default(grant)):
            raise NotFoundError("the server has no collection for this caller: create one")
        if grant.allows(chosen) and (service := self._service(chosen)):
            return chosen, service
        if name:
            raise NotFoundError(f"there is no collection {name!r}")
        raise NotFoundError(
            f"the default collection {chosen!r} is gone, and no other takes its place: name a collection"
        )

    def default(self, grant: Grant) -> str | None:
        """The collection of a call that names none. It stays the same, even once it has been dropped."""
        if not any(self._ever_offered(grant)):
            self.names()
        return next(self._ever_offered(grant), None)

    def offers_several(self, grant: Grant) -> bool:
        """Whether a key can use more than one collection, counting dropped ones."""
        if len(grant.collections or ()) != 1 and len(set(self._ever_offered(grant))) < 2:
            self.names()
        return len(set(self._ever_offered(grant))) > 1

    def names(self) -> list[str]:
        """The collections that are there now, oldest first."""
        return list(dict.fromkeys([*self._named, *(self._folder.names() if self._folder else ())]))

    def check(self, *, strict: bool = False) -> None:
        """Ask each named collection whether it can answer, and log when that changes.

        With ``strict``, wait for the answer, and raise any fault that won't pass by itself.
        """
        for name in self._named:
            before = threads.deadline.set(math.inf if strict else time.monotonic() + _CHECK_SECONDS)
            try:
                with _naming_faults(name):
                    self.find(name, _READ_ALL)[1].collection.check()
            except LookalikeError as error:
                if strict and not isinstance(error, UnreachableError):
                    raise
                if name not in self._failing:
                    logger.warning("not ready: %s", error)
                self._failing.add(name)
            else:
                if name in self._failing:
                    logger.info("ready again", extra={"collection": name})
                self._failing.discard(name)
            finally:
                threads.deadline.reset(before)
        self.is_ready = bool(self._folder) or len(self._failing) < len(self._named)

    def tidy(self) -> None:
        """Close the collections that another process has dropped, and remove what a killed one left."""
        for name in list(self._opened):
            if not self._open_service(name):
                self._close(name)
        if self._folder:
            self._folder.sweep()

    def warm_up(self) -> None:
        """Load what the default collection's first call would wait for."""
        try:
            if (name := self.default(_READ_ALL)) and name not in self._failing:
                with _naming_faults(name):
                    self.find(name, _READ_ALL)[1].warm_up()
        except LookalikeError as error:
            logger.warning("%s", error)

    def record_count(self) -> int:
        """Of the collections that can answer."""
        answering = Grant(may_write=False, collections=frozenset(self.names()) - self._failing)
        return sum(one.count for one in self.list_collections(None, answering).collections)

    def list_collections(self, _: object, grant: Grant) -> collections_pb2.ListCollectionsResponse:
        reply = collections_pb2.ListCollectionsResponse()
        names, default = self.names(), self.default(grant)
        for name in filter(grant.allows, names):
            listed = reply.collections.add(name=name, is_default=name == default)
            with status.reported_in(listed.error), _naming_faults(name):
                listed.count = self.find(name, grant)[1].collection.count()
        return reply

    def create_collection(
        self, request: collections_pb2.CreateCollectionRequest, grant: Grant
    ) -> collections_pb2.Collection:
        name, folder = checked_name(request.name), self._require_folder()
        if not grant.allows(name):
            raise ForbiddenError("this API key may only create the collections that it is limited to")
        if name in self._named:
            raise AlreadyExistsError(f"there is a collection {name!r} already")
        folder.names()  # Those that are there already take their places first.
        features = *QUALITIES.get(parsing.choice(request.Quality, request.quality), ()), *request.features
        folder.create(name, features or DEFAULT_FEATURES)
        return collections_pb2.Collection(name=name, is_default=name == self.default(grant))

    def drop_collection(
        self, request: collections_pb2.DropCollectionRequest, grant: Grant
    ) -> collections_pb2.DropCollectionResponse:
        name = checked_name(request.name)
        # Listing them also records the default, before it goes.
        if not (grant.allows(name) and name in self.names()):
            raise NotFoundError(f"there is no collection {name!r}")
        if name in self._named:
            raise InvalidInputError(f"{name!r} was named when the server started, so it can't be dropped")
        self._close(name)  # Windows can't rename a folder that has an open file.
        self._require_folder().drop(name)
        self._close(name)
        return collections_pb2.DropCollectionResponse()

    def _ever_offered(self, grant: Grant) -> Iterator[str]:
        yield from filter(grant.allows, self._named)
        yield from filter(grant.allows, self._folder.order if self._folder else ())

    def _service(self, name: str) -> Service | None:
        """An index that has been replaced on disk, as by its snapshot, is opened again."""
        if isinstance(found := self._open_service(name) or self._named.get(name), Service):
            return found
        if isinstance(found, Address):
            return self._connect(name, found)
        if found is None:
            if not (self._folder and self._folder.has(name)):
                return None
            found = self._folder.path / name
        with self._opening.setdefault(name, threading.Lock()), _naming_faults(name):
            if (service := self._open_service(name)) is None:
                self._close(name)
                service = Service(Collection(found, probe=self.is_shared), resources=self._resources)
                self._opened[name] = found, service
        return service

    def _connect(self, name: str, address: Address) -> Service:
        """It takes no lock, so that each caller's own deadline bounds its wait for a Milvus that is down."""
        with _naming_faults(name):
            backend = open_backend(str(address), self._models)
        if isinstance(service := self._named[name], Service):  # Another caller was quicker.
            backend.close()
        else:
            service = self._named[name] = Service(backend, resources=self._resources)
        return service

    def _open_service(self, name: str) -> Service | None:
        """None unless the index that was opened under this name still lies at the name's path."""
        opened = self._opened.get(name)
        return opened[1] if opened and opened[1].writable.store.is_at(opened[0]) else None

    def _close(self, name: str) -> None:
        if opened := self._opened.pop(name, None):
            opened[1].collection.close()

    def _require_folder(self) -> CollectionFolder:
        if self._folder is None:
            raise UnavailableError(
                "this server has no folder to keep collections in: start it with --collections"
            )
        return self._folder


def name_collection_in(error: LookalikeError, name: str) -> None:
    """Make an error say which collection it is about."""
    if name and not str(error).startswith(prefix := f"collection {name!r}: "):
        error.args = (f"{prefix}{error}",)


@contextmanager
def _naming_faults(name: str) -> Iterator[None]:
    """For opening or checking a collection. Whatever its damaged files raise is an error that names it."""
    try:
        yield
    except LookalikeError as error:
        name_collection_in(error, name)
        raise
    except Exception as error:
        log_internal_error(error)
        reason = getattr(error, "strerror", None) or "it is damaged: restore it from a snapshot"
        raise UnavailableError(f"collection {name!r}: {reason}") from error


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
