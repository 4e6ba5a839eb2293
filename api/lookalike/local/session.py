"""Hands requests straight to a service in this process, and fails as a server would."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from lookalike.inputs import Stored
from lookalike.local.folder import Folder
from lookalike.local.reports import write_report
from lookalike.results.reports import WriteReport
from lookalike.session import Options, Plain, SearchReply, Session
from lookalike.v1 import search_pb2
from lookalike_client import CallError, Client
from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_indexer import limits
from lookalike_indexer.queries import Example, Hit
from lookalike_server import quotas
from lookalike_server.messages import parsing, replies
from lookalike_server.service import Service, method_name
from lookalike_vision.models import Models

_ENRICHMENT = ("crop", "mask", "collage", "relations")


class LocalSession(Session):
    """Plain searches skip the messages: a hit becomes one only when more than its id is asked for."""

    crosses_network = False

    def __init__(self, folder: Folder | None, models: Path | None = None) -> None:
        super().__init__(_InProcess(folder, None if folder else Models.find(models)))
        self._folder = folder

    def hit_message(self, hit: Any) -> search_pb2.Hit:
        return replies.hit(hit) if isinstance(hit, Hit) else hit

    def search(self, request: search_pb2.SearchRequest) -> SearchReply:
        if request.palette or any(map(request.HasField, _ENRICHMENT)):  # type: ignore[arg-type]
            return super().search(request)
        return self._service.find(request)

    def search_many(self, requests: Sequence[search_pb2.SearchRequest]) -> list[SearchReply | CallError]:
        return list(self._service.find_many(requests))

    def search_directly(
        self, options: Options, examples: Sequence[Plain]
    ) -> list[SearchReply | CallError] | None:
        """What a request might refuse or convert is left to a request, so that both ways agree."""
        if not (examples and all(map(_needs_no_request, examples))):
            return None
        if options.parsed is None:
            request = search_pb2.SearchRequest(examples=[search_pb2.Example(id="")])
            request.MergeFrom(options.request)
            try:
                options.parsed = parsing.query(request)
            except LookalikeError:
                return None
        parsed = options.parsed
        queries = [
            replace(
                parsed, examples=(Example(id=one.id) if isinstance(one, Stored) else Example(vectors=one),)
            )
            for one in examples
        ]
        return list(self._service.find_queries(queries))

    def upsert_vectors(
        self,
        ids: Sequence[str],
        vectors: Mapping[str, Any],
        metadata: Sequence[Mapping[str, Any] | None] | None,
    ) -> WriteReport:
        return write_report(self._service.writable.upsert_vectors(ids, vectors, metadata))

    @property
    def _service(self) -> Service:
        client: Any = self._client or self.client
        service: Service = client.service
        return service


def _needs_no_request(example: Plain) -> bool:
    if isinstance(example, Stored):
        return example.id.isascii()
    size = 0
    for name, vector in example.items():
        if not (
            name.isascii() and type(vector) is np.ndarray and vector.ndim == 1 and vector.dtype.kind == "f"
        ):
            return False
        size += vector.size
    return 0 < 4 * size <= quotas.VECTOR_BYTES and len(example) <= limits.EXAMPLES


class _InProcess(Client):
    def __init__(self, folder: Folder | None, models: Models | None) -> None:
        self.timeout = None
        self._folder, self._models = folder, models

    @cached_property
    def service(self) -> Service:
        return Service(self._folder.backend if self._folder else None, self._models)

    def close(self) -> None:
        """The database closes with the last reference to it."""
        if self._folder:
            self._folder.close()
        vars(self).clear()

    @contextmanager
    def _rpc(self, method: str, timeout: float | None) -> Iterator[Callable[[Any], Any]]:
        if not hasattr(Service, method_name(method)):
            raise InvalidInputError("collections are a server's: a folder is one index")
        yield self.service.method(method)
