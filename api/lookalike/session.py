"""How the calls of a ``Database`` reach a service, on a server or in this process."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, Protocol, TypeAlias

from lookalike import inputs
from lookalike.v1 import collage_pb2, picture_pb2, search_pb2
from lookalike_client import cancelling, pictures, search_request
from lookalike_client.arrays import WriteCounts, upsert_arrays
from lookalike_client.calls import Rpcs
from lookalike_client.errors import item_error
from lookalike_client.examples import ExampleFields, add_example
from lookalike_core.errors import LookalikeError, UnavailableError


def require_full_package(purpose: str) -> None:
    if not find_spec("lookalike_indexer"):
        raise UnavailableError(f"{purpose} needs the full package, but only lookalike-client is installed")


class Notice(UserWarning):
    """A likely mistake in a call whose result has no ``notices`` of its own, such as an unknown field."""


Options: TypeAlias = dict[str, Any]
"""Keyword arguments of ``lookalike_client.search_request``. Those left out keep their defaults."""


class SearchReply(Protocol):
    """The service's ``Found``, or from a server its ``SearchResponse``. Their hits have the same fields."""

    @property
    def hits(self) -> Sequence[Any]: ...
    @property
    def collage(self) -> collage_pb2.Collage | None: ...
    @property
    def next_page_token(self) -> str: ...
    @property
    def notices(self) -> Sequence[str]: ...
    @property
    def objects(self) -> Sequence[Any]: ...


class Session:
    """A session with a server. ``local.session.LocalSession`` is one with a folder, or with no index."""

    crosses_network = True

    def __init__(self, client: Rpcs | None) -> None:
        self._client = client

    @property
    def client(self) -> Rpcs:
        if self._client is None:
            raise UnavailableError(
                "the index is closed: ask for pixels before closing it, or give the call a format"
            )
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as a closed session, so that results can be pickled with their fields."""
        return Session, (None,)

    def warn(self, notices: Iterable[str]) -> None:
        for notice in notices:
            warnings.warn(notice, Notice, stacklevel=4)  # Past the call and its type check, to their caller.

    def source(self, picture: pictures.Picture) -> picture_pb2.Source:
        return pictures.source(picture, compress=self.crosses_network)

    def format(self, word: str | None) -> Any:
        """The ``Format`` for a word such as "jpeg". By default the quickest lossless one."""
        return inputs.enum("format", word or ("png" if self.crosses_network else "raw"))

    def obey(self, cancellation: cancelling.Cancellation) -> None:
        """Let ``cancellation`` end the calls that are made in the current context."""
        cancelling.current.set(cancellation)

    def search(
        self, examples: Sequence[ExampleFields], options: Options, enrichment: Options, *, pixels: bool
    ) -> SearchReply:
        """With ``pixels`` the hits are streamed, since together they may be too large for one message."""
        request = search_request(**options, **enrichment)
        for example in examples:
            add_example(request, example)
        reply = search_pb2.SearchResponse()
        for item in self.client.stream("SearchStream", request) if pixels else ():
            reply.next_page_token += item.next_page_token
            reply.notices.extend(item.notices)
            if item.HasField("hit"):
                reply.hits.append(item.hit)
            elif item.HasField("object"):
                reply.objects.append(item.object)
            else:
                reply.collage.CopyFrom(item.collage)
        # An empty stream has no message to carry its notices.
        return reply if reply.hits else self.client.call("Search", request)

    def search_many(
        self, searches: Sequence[Sequence[ExampleFields]], options: Options, enrichment: Options
    ) -> Sequence[SearchReply | LookalikeError]:
        """A search by each list of examples."""
        shared, batch = search_request(**options, **enrichment), search_pb2.BatchSearchRequest()
        for examples in searches:
            (request := batch.searches.add()).CopyFrom(shared)
            for example in examples:
                add_example(request, example.copy())
        results = self.client.call("BatchSearch", batch).results
        return [item_error(one.error) if one.HasField("error") else one.response for one in results]

    def upsert_vectors(
        self,
        ids: Sequence[str],
        vectors: Mapping[str, Any],
        metadata: Sequence[Mapping[str, Any] | None] | None,
    ) -> WriteCounts | None:
        """Store whole arrays at once. None if the vectors are no such arrays, and must go one by one."""
        return upsert_arrays(self.client, ids, vectors, metadata)
