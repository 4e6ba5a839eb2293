"""The RPCs by which a sync brings the collection up to date with another machine's folders."""

from lookalike.v1 import sync_pb2
from lookalike_indexer import limits
from lookalike_indexer.writing.commit import accepted
from lookalike_server import memory
from lookalike_server.calls.base import Calls
from lookalike_server.calls.records import page_start
from lookalike_server.messages import status, syncing


class SyncCalls(Calls):
    def list_sources(self, request: sync_pb2.ListSourcesRequest) -> sync_pb2.ListSourcesResponse:
        page = self.writable.page(start=page_start(request.page_token), size=limits.PAGE_RECORDS)
        reply = sync_pb2.ListSourcesResponse(next_page_token=str(page.next_start or ""))
        for record, signature in zip(page.records, self.writable.signatures(page.records), strict=True):
            syncing.write_record(reply.records.add(), record, signature)
        memory.add_to_reply(reply.ByteSize())
        return reply

    def apply_changes(self, request: sync_pb2.ApplyChangesRequest) -> sync_pb2.ApplyChangesResponse:
        reply = sync_pb2.ApplyChangesResponse()
        for outcome in self.writable.receive(syncing.batch_of(request), self._pool.map):
            with status.reported_in(reply.errors.add()):
                accepted(outcome)
        return reply
