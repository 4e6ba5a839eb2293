"""The one way by which calls reach a service, whether that is on a server or in this process."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from lookalike import inputs
from lookalike.v1 import collage_pb2, picture_pb2, search_pb2
from lookalike_client import CallError, Client
from lookalike_client.errors import item_error
from lookalike_core.errors import UnavailableError

if TYPE_CHECKING:
    from lookalike.local.folder import Folder
    from lookalike.results.reports import WriteReport


def require_full_package(purpose: str) -> None:
    if not find_spec("lookalike_indexer"):
        raise UnavailableError(f"{purpose} needs the full package, but only lookalike-client is installed")


def closed_error() -> CallError:
    return UnavailableError(
        "the index is closed: ask for pixels before closing it, or give the call a format"
    )


class Notice(UserWarning):
    """A likely mistake in a call whose result has no ``notices`` of its own, such as an unknown field."""


class SearchReply(Protocol):
    """A ``SearchResponse``, or what stands for one in this process without the cost of making it."""

    @property
    def hits(self) -> Sequence[Any]: ...
    @property
    def collage(self) -> collage_pb2.Collage: ...
    @property
    def next_page_token(self) -> str: ...
    @property
    def notices(self) -> Sequence[str]: ...


class Options:
    """How to search, without what for. Calls with the same arguments share one, so it is never changed."""

    def __init__(self, request: search_pb2.SearchRequest) -> None:
        self.request = request
        self.parsed: Any = None
        """What a service in this process made of the request."""


Plain: TypeAlias = inputs.Stored | inputs.Vectors
"""An example that is an id or vectors, and nothing else."""


class Session:
    """With a server. ``local.session.LocalSession`` is the same without one."""

    crosses_network = True

    def __init__(self, client: Client | None) -> None:
        self._client = client
        self._folder: Folder | None = None

    @property
    def folder(self) -> "Folder | None":
        """None for a server."""
        self._require_open()
        return self._folder

    @property
    def client(self) -> Client:
        return self._require_open()

    def _require_open(self) -> Client:
        if self._client is None:
            raise closed_error()
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = self._folder = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled result keeps its fields, as one does whose index was closed."""
        return Session, (None,)

    def warn(self, notices: Iterable[str]) -> None:
        for notice in notices:
            warnings.warn(notice, Notice, stacklevel=4)  # Past the call and its type check, to their caller.

    def source(self, picture: inputs.Picture) -> picture_pb2.Source:
        return inputs.source_of(picture, compress=self.crosses_network)

    def format(self, word: str | None) -> Any:
        """A ``Format``. Without a word, the cheapest that loses nothing."""
        return inputs.enum("format", word or ("png" if self.crosses_network else "raw"))

    def hit_message(self, hit: Any) -> search_pb2.Hit:
        """One of a ``SearchReply``'s hits in full. Its ``id`` and ``distance`` can be read without this."""
        message: search_pb2.Hit = hit
        return message

    def search(self, request: search_pb2.SearchRequest) -> SearchReply:
        reply: SearchReply = self.client.call("Search", request)
        return reply

    def search_directly(
        self, options: Options, examples: Sequence[Plain]
    ) -> list[SearchReply | CallError] | None:
        """A search by each example, without making requests of them. None where requests are needed."""
        return None

    def search_many(self, requests: Sequence[search_pb2.SearchRequest]) -> list[SearchReply | CallError]:
        results = self.client.batch_search(requests).results
        return [item_error(one.error) if one.HasField("error") else one.response for one in results]

    def upsert_vectors(
        self,
        ids: Sequence[str],
        vectors: Mapping[str, Any],
        metadata: Sequence[Mapping[str, Any] | None] | None,
    ) -> "WriteReport | None":
        """Store whole arrays at once. None where they have to be sent record by record."""
        return None

    def search_with_pixels(self, request: search_pb2.SearchRequest) -> SearchReply:
        """By a stream, since all the pixels together may be too many for one message."""
        reply = search_pb2.SearchResponse()
        for item in self.client.stream("SearchStream", request):
            reply.MergeFrom(
                search_pb2.SearchResponse(next_page_token=item.next_page_token, notices=item.notices)
            )
            (reply.hits.add() if item.HasField("hit") else reply.collage).CopyFrom(
                getattr(item, item.WhichOneof("item"))
            )
        # An empty stream has no message to carry its notices.
        return reply if reply.hits else self.search(request)
