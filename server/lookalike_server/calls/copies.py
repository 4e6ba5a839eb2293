"""The RPCs that find copies."""

from collections.abc import Iterator

from lookalike.v1 import duplicates_pb2, match_pb2
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_server.calls.base import Calls
from lookalike_server.messages import filters, replies


class CopyCalls(Calls):
    def match(self, request: match_pb2.MatchRequest) -> match_pb2.MatchResponse:
        subject, where = self._picture(request.source), filters.where(request)
        require_between("k", k := request.k or 10, 1, limits.HITS)
        found = self._pool.run(
            lambda one: self.collection.match(one.data(), where=where, k=k + bool(one.id)), subject
        )
        reply = match_pb2.MatchResponse(notices=self.collection.notices(where))
        for one in [one for one in found if one.record.id != subject.id][:k]:
            reply.matches.add(
                record=replies.record(one.record),
                score=one.score,
                box=replies.box(one.box),
                query_box=replies.box(one.query_box),
                mirrored=one.mirrored,
            )
        return reply

    def duplicates(
        self, request: duplicates_pb2.DuplicatesRequest
    ) -> Iterator[duplicates_pb2.DuplicateGroup]:
        for found in self.collection.duplicates(filters.where(request), exact=request.exact):
            group = duplicates_pb2.DuplicateGroup(keep=replies.record(found.keep), reason=found.reason)
            for copy in found.copies:
                group.copies.add(record=replies.record(copy.record), exact=copy.exact, how=copy.how)
            yield group
