"""The calls that a sync makes on a server."""

from collections.abc import Iterator
from functools import partial

from lookalike.v1.sync_pb2 import ListSourcesRequest
from lookalike_client.calls import Rpcs
from lookalike_client.requests import pages
from lookalike_indexer.records import Record
from lookalike_indexer.syncing.receiving import Batch
from lookalike_server.messages import syncing


class SyncedServer:
    """A ``sending.Server`` that is reached through gRPC."""

    def __init__(self, client: Rpcs) -> None:
        self._client = client

    def records(self) -> Iterator[tuple[Record, bytes]]:
        for page in pages(partial(self._client.call, "ListSources"), ListSourcesRequest()):
            yield from map(syncing.read_record, page.records)

    def apply(self, batch: Batch) -> list[str | None]:
        reply = self._client.call("ApplyChanges", syncing.request_of(batch))
        return [error.message or None for error in reply.errors]
