"""The RPCs that find copies."""

from collections.abc import Iterator

from lookalike.v1 import duplicates_pb2, leaks_pb2, match_pb2
from lookalike_indexer.copies.leaks import Leak
from lookalike_indexer.copies.reading import unchecked_notices
from lookalike_server.calls.base import Calls
from lookalike_server.messages import filters, replies


class CopyCalls(Calls):
    def match(self, request: match_pb2.MatchRequest) -> match_pb2.MatchResponse:
        picture, where, k = self._picture(request.source), filters.where(request), request.k or 10
        matches, unchecked = self._pool.run(
            lambda one: self.collection.match(one.data(), where=where, k=k, own_id=one.id), picture
        )
        notices = [*self.collection.notices(where), *unchecked_notices(unchecked)]
        reply = match_pb2.MatchResponse(notices=notices, unchecked=unchecked)
        for record, location in matches:
            match = reply.matches.add(
                record=replies.record(record),
                score=location.score,
                box=replies.box(location.box),
                query_box=replies.box(location.query_box),
                mirrored=location.mirrored,
            )
            for box, query_box in location.differences:
                match.differences.add(box=replies.box(box), query_box=replies.box(query_box))
        return reply

    def duplicates(
        self, request: duplicates_pb2.DuplicatesRequest
    ) -> Iterator[duplicates_pb2.DuplicateGroup]:
        groups, unchecked = self.collection.duplicates(filters.where(request), exact=request.exact)
        for found in groups:
            group = duplicates_pb2.DuplicateGroup(keep=replies.record(found.keep), reason=found.reason)
            for listed, copies in ((group.copies, found.copies), (group.also_keep, found.also_keep)):
                for copy in copies:
                    listed.add(
                        record=replies.record(copy.record), exact=copy.exact, how=copy.how, has=copy.has
                    )
            yield group
        if notices := unchecked_notices(unchecked):
            yield duplicates_pb2.DuplicateGroup(reason=notices[0], unchecked=unchecked, notices=notices)

    def leaks(self, request: leaks_pb2.LeaksRequest) -> Iterator[leaks_pb2.Leak]:
        first, second = filters.where(request, "first"), filters.where(request, "second")
        for found in self.collection.leaks(first, second, one_way=request.one_way):
            if isinstance(found, Leak):
                yield leaks_pb2.Leak(
                    first=replies.record(found.first),
                    second=replies.record(found.second),
                    score=found.score,
                    exact=found.first.content_hash == found.second.content_hash,
                )
            else:
                yield leaks_pb2.Leak(unchecked=found, notices=unchecked_notices(found))
