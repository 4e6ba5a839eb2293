"""Hands calls straight to a service in this process."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from google.protobuf.message import Message

from lookalike.local.folder import Folder
from lookalike.session import Options, SearchReply, Session
from lookalike_client.arrays import WriteCounts
from lookalike_client.calls import Rpcs
from lookalike_client.cancelling import Cancellation
from lookalike_client.examples import ExampleFields
from lookalike_client.requests import color_and_share
from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_core.threads import is_wanted
from lookalike_indexer.queries import Example, Query
from lookalike_server.messages.searches import query_of
from lookalike_server.service import Service, method_name
from lookalike_vision.geometry import Box
from lookalike_vision.models import Models


class LocalSession(Session):
    """A search becomes a ``Query`` at once. Other calls hand the service their request messages."""

    crosses_network = False

    def __init__(self, folder: Folder | None, models: Path | None = None) -> None:
        super().__init__(_InProcess(folder, None if folder else Models.find(models)))

    @property
    def folder(self) -> Folder | None:
        return cast(_InProcess, self.client).folder

    def obey(self, cancellation: Cancellation) -> None:
        is_wanted.set(lambda: not cancellation.is_cancelled)

    def search(
        self, examples: Sequence[ExampleFields], options: Options, enrichment: Options, *, pixels: bool
    ) -> SearchReply:
        found: SearchReply = self._service.find(query_from(examples, options), enrichment)
        return found

    def search_many(
        self, searches: Sequence[Sequence[ExampleFields]], options: Options, enrichment: Options
    ) -> Sequence[SearchReply | LookalikeError]:
        return search_each(self._service, searches, options, enrichment)

    def upsert_vectors(
        self,
        ids: Sequence[str],
        vectors: Mapping[str, Any],
        metadata: Sequence[Mapping[str, Any] | None] | None,
    ) -> WriteCounts:
        done = self._service.writable.upsert_vectors(ids, vectors, metadata)
        return WriteCounts(done.added, done.updated + done.unchanged, [*done.failed])

    @property
    def _service(self) -> Service:
        client: Any = self._client or self.client
        service: Service = client.service
        return service


def search_each(
    service: Service, searches: Sequence[Sequence[ExampleFields]], options: Options, enrichment: Options
) -> Sequence[SearchReply | LookalikeError]:
    queries, refused = [], {}
    for place, examples in enumerate(searches):
        try:
            queries.append(query_from(examples, options))
        except LookalikeError as error:
            refused[place] = error
    results = service.find_many(queries, enrichment)
    for place, refusal in refused.items():
        results.insert(place, refusal)
    return results


def query_from(examples: Sequence[ExampleFields], options: Options) -> Query:
    if "colors" in options:
        options = options | {"colors": map(color_and_share, options["colors"])}
    made = [Example(**one | {"region": Box(*one["region"])} if "region" in one else one) for one in examples]
    return query_of(made, options)


class _InProcess(Rpcs):
    def __init__(self, folder: Folder | None, models: Models | None) -> None:
        self.folder, self._models = folder, models

    @cached_property
    def service(self) -> Service:
        return Service(self.folder.backend if self.folder else None, self._models)

    def call(self, method: str, request: Message) -> Any:
        if not hasattr(Service, method_name(method)):
            raise InvalidInputError("collections are a server's: a folder is one index")
        return self.service.method(method)(request)

    def stream(self, method: str, request: Any) -> Iterator[Any]:
        yield from self.call(method, request)

    def close(self) -> None:
        """The database closes with the last reference to it."""
        if self.folder:
            self.folder.close()
        vars(self).clear()
