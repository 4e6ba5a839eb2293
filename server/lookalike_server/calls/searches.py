"""The RPCs that search."""

from collections.abc import Iterator, Sequence
from contextvars import Context, copy_context
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from lookalike.v1 import collage_pb2, search_pb2
from lookalike_core.errors import ExhaustedError, LookalikeError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.schema.columns import SCENE
from lookalike_server import memory
from lookalike_server.calls.base import Calls
from lookalike_server.calls.batching import Batcher
from lookalike_server.costs import FEW_HITS_OR_CROPS, Cost, cost_of
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.contents import Relater
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.hits import Presenter
from lookalike_server.enrichment.pictures import IndexedPicture
from lookalike_server.messages import parsing, status
from lookalike_vision.features.description import DESCRIPTION


class Found(NamedTuple):
    """A search's result before it becomes a ``SearchResponse``, for which it can stand in this process."""

    query: Query
    hits: Sequence[Hit]
    notices: Sequence[str]
    collage: collage_pb2.Collage = collage_pb2.Collage()

    @property
    def next_page_token(self) -> str:
        rows = [*self.query.after_rows, *(hit.row for hit in self.hits)]
        return parsing.page_token(rows) if len(self.hits) == self.query.k and len(rows) <= limits.HITS else ""


_Answer: TypeAlias = search_pb2.SearchResponse | LookalikeError | None
"""None if a batch's records were so large that each caller must search again, on its own memory account."""


class _Waiting(NamedTuple):
    request: search_pb2.SearchRequest
    presenter: Presenter
    context: Context
    """Holds its caller's deadline and account of memory, for the thread that answers it."""


class SearchCalls(Calls):
    def search(
        self, request: search_pb2.SearchRequest, cost: Cost | None = None
    ) -> search_pb2.SearchResponse:
        """``cost`` is that of ``cost_of``, from a caller that has it already."""
        presenter = self._presenter(request, cost)
        if presenter.cost is Cost.LOOKUP:
            reply: _Answer = self._batcher.run(
                _Waiting(request, presenter, copy_context()), self._answer_together
            )
            if isinstance(reply, LookalikeError):
                raise reply
            if reply is not None:
                return reply
        return self._response(self.find(request), presenter)

    def search_stream(
        self, request: search_pb2.SearchRequest, cost: Cost | None = None
    ) -> Iterator[search_pb2.SearchStreamResponse]:
        presenter, found = self._presenter(request, cost), self.find(request)
        pictures = self._pictures_of(found, presenter)
        for rank, hit in enumerate(presenter.hits(found.hits, pictures)):
            item = search_pb2.SearchStreamResponse(hit=hit)
            if rank == 0:
                item.next_page_token, item.notices[:] = found.next_page_token, found.notices
            yield item
        if collage := presenter.collage(pictures):
            yield search_pb2.SearchStreamResponse(collage=collage)

    def batch_search(self, request: search_pb2.BatchSearchRequest) -> search_pb2.BatchSearchResponse:
        require_between("the number of searches", len(request.searches), 0, limits.BATCH_SEARCHES)
        reply, valid = search_pb2.BatchSearchResponse(), []
        for search in request.searches:
            result = reply.results.add()
            with status.reported_in(result.error):
                valid.append((result, search, self._presenter(search)))
        for (result, _, presenter), found in zip(
            valid, self.find_many([one[1] for one in valid]), strict=True
        ):
            with status.reported_in(result.error):
                if isinstance(found, LookalikeError):
                    raise found
                result.response.CopyFrom(self._response(found, presenter))
        return reply

    def find(self, request: search_pb2.SearchRequest) -> Found:
        """A search's plain hits, with none of the crops and the like that it asks for."""
        return self._found(query := parsing.query(request), self.collection.run(query))

    def find_many(self, requests: Sequence[search_pb2.SearchRequest]) -> list[Found | LookalikeError]:
        """``find`` for each of some searches, or why it failed."""
        require_between("the number of searches", len(requests), 0, limits.BATCH_SEARCHES)
        queries: list[Query | LookalikeError] = []
        for request in requests:
            try:
                queries.append(parsing.query(request))
            except LookalikeError as error:
                queries.append(error)
        found = iter(self._run([one for one in queries if isinstance(one, Query)]))
        return [next(found) if isinstance(one, Query) else one for one in queries]

    def find_queries(self, queries: Sequence[Query]) -> list[Found | LookalikeError]:
        """``find_many`` for parsed searches by ids or vectors. Several threads' short ones are batched."""
        if len(queries) == 1 and not queries[0].exact and queries[0].k <= FEW_HITS_OR_CROPS:
            return [self._query_batcher.run(queries[0], self._run)]
        return self._run(queries)

    @cached_property
    def _query_batcher(self) -> Batcher[Query, Found | LookalikeError]:
        return Batcher(self._batcher.patience, pauses=0)

    def _run(self, queries: Sequence[Query]) -> list[Found | LookalikeError]:
        found: list[Found | LookalikeError] = []
        last: Found | None = None
        for query, hits in zip(queries, self.collection.run_many(queries), strict=True):
            if isinstance(hits, LookalikeError):
                found.append(hits)
            elif last and _same_notices(query, last.query):
                found.append(Found(query, hits, last.notices))
            else:
                found.append(last := self._found(query, hits))
        return found

    def cost_of(self, request: search_pb2.SearchRequest) -> Cost:
        places = request.HasField("crop") or request.HasField("collage")
        return cost_of(request, has_scenes=places and SCENE in self.collection.settings.columns)

    def _answer_together(self, batch: Sequence[_Waiting]) -> list[_Answer]:
        find = partial(self.find_many, [one.request for one in batch])
        try:
            results = memory.uncounted(find) if len(batch) > 1 else find()
        except ExhaustedError:
            if len(batch) == 1:
                raise
            return [None] * len(batch)
        answers: list[_Answer] = []
        for one, found in zip(batch, results, strict=True):
            try:
                if isinstance(found, LookalikeError):
                    raise found
                answers.append(one.context.copy().run(self._response, found, one.presenter))
            except LookalikeError as error:
                answers.append(error)
        return answers

    def _found(self, query: Query, hits: Sequence[Hit]) -> Found:
        notices = self.collection.notices(query.where, query.group_by or "")
        if query.text and not hits and not query.after_rows:
            can_describe = DESCRIPTION.name in self.collection.settings.columns
            first = "" if can_describe else "run `lookalike index --features description`, and then "
            notices += (
                "keywords find only names, folders and metadata. To search by what pictures show,"
                f" {first}give the words as a description, with `--describe`",
            )
        return Found(query, hits, notices)

    def _presenter(self, request: search_pb2.SearchRequest, cost: Cost | None = None) -> Presenter:
        return Presenter(
            Cropper(request.crop, self._cache) if request.HasField("crop") else None,
            self._masker(request.mask) if request.HasField("mask") else None,
            Collager(request.collage, self._pool.map) if request.HasField("collage") else None,
            Relater(request.relations) if request.HasField("relations") else None,
            request.palette,
            self.cost_of(request) if cost is None else cost,
            self._pool,
        )

    def _response(self, found: Found, presenter: Presenter) -> search_pb2.SearchResponse:
        pictures = self._pictures_of(found, presenter)
        token = found.next_page_token
        memory.add_to_reply(len(token))
        return search_pb2.SearchResponse(
            collage=presenter.collage(pictures),
            hits=presenter.hits(found.hits, pictures),
            next_page_token=token,
            notices=found.notices,
        )

    def _pictures_of(self, found: Found, presenter: Presenter) -> Sequence[IndexedPicture]:
        return IndexedPicture.of_hits(found.hits, self.collection) if presenter.needs_subjects else ()


def _same_notices(one: Query, other: Query) -> bool:
    return one.where is other.where and one.group_by == other.group_by and not (one.text or other.text)
