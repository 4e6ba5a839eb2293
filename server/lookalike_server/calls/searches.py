"""Searches: ``find`` and ``find_many``, which a folder's caller uses too, and the RPCs around them."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import Context, copy_context
from functools import partial
from itertools import zip_longest
from operator import attrgetter
from typing import Any, TypeAlias

from lookalike.v1 import search_pb2
from lookalike_core.errors import ExhaustedError, LookalikeError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.queries import Query
from lookalike_indexer.schema.columns import OCR, SCENE
from lookalike_indexer.search.sentence_notices import sentence_notices
from lookalike_indexer.storage.layout import text_prefixes
from lookalike_server import costs, memory
from lookalike_server.calls.base import Calls
from lookalike_server.costs import Enrichment
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.contents import Relater
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.hits import Enricher
from lookalike_server.enrichment.objects import object_queries
from lookalike_server.enrichment.pictures import IndexedPicture
from lookalike_server.found import Found
from lookalike_server.messages import searches, status

_sentence_of = attrgetter("description")
_Encode: TypeAlias = Callable[[Found], Any]
_Waiting: TypeAlias = tuple[Query, Enricher | None, _Encode | None, Context]
"""A search in a batch. The context holds its caller's deadline and memory account."""


class SearchCalls(Calls):
    def search(self, request: search_pb2.SearchRequest) -> search_pb2.SearchResponse:
        query, enrichment = searches.query(request), searches.enrichment(request)
        reply: search_pb2.SearchResponse = self.find(query, enrichment, searches.response)
        return reply

    def search_stream(self, request: search_pb2.SearchRequest) -> Iterator[search_pb2.SearchStreamResponse]:
        enricher = self._enricher(searches.enrichment(request))
        found: Found = self.find(searches.query(request), {})
        pictures = IndexedPicture.of_hits(found.hits, self.collection) if enricher else []
        item = search_pb2.SearchStreamResponse(next_page_token=found.next_page_token, notices=found.notices)
        for hit, additions in zip_longest(found.hits, enricher.additions(pictures) if enricher else ()):
            searches.fill_hit(item.hit, hit, additions)
            yield item
            item = search_pb2.SearchStreamResponse()
        if enricher and (collage := enricher.collage(pictures)):
            yield search_pb2.SearchStreamResponse(collage=collage)
        for one in self._objects(found, enricher) if enricher and enricher.each_object else ():
            yield search_pb2.SearchStreamResponse(object=searches.object_hits(one))

    def batch_search(self, request: search_pb2.BatchSearchRequest) -> search_pb2.BatchSearchResponse:
        require_between("the number of searches", len(request.searches), 0, limits.BATCH_SEARCHES)
        reply, valid = search_pb2.BatchSearchResponse(), []
        for search in request.searches:
            result = reply.results.add()
            with status.reported_in(result.error):
                valid.append((searches.query(search), self._enricher(searches.enrichment(search)), result))
        answers = self.find_many([query for query, _, _ in valid])
        for (_, enricher, result), found in zip(valid, answers, strict=True):
            with status.reported_in(result.error):
                if isinstance(found, LookalikeError):
                    raise found
                result.response.CopyFrom(self._finished(found, enricher, searches.response))
        return reply

    def find(self, query: Query, enrichment: Enrichment, encode: _Encode | None = None) -> Any:
        """A search's ``Found``, or what ``encode`` makes of it.

        Small searches that run no network and read no file are mostly Python. Those of concurrent callers
        are answered as one batch, encoding included, so that their threads don't contend for the GIL.
        """
        enricher = self._enricher(enrichment) if enrichment else None
        alone: object = (enricher and enricher.pool) or query.typed or costs.is_large(query, enrichment)
        for example in query.examples:
            alone = alone or example.image or example.description or example.region
        waiting = query, enricher, encode, copy_context()
        answer = None if alone else self._batcher.run(waiting, self._answers, gather=encode is not None)
        if answer is None:
            [answer] = self._answers([waiting])
        if isinstance(answer, LookalikeError):
            raise answer
        return answer

    def find_many(
        self, queries: Sequence[Query], enrichment: Enrichment | None = None
    ) -> list[Found | LookalikeError]:
        """For each query its hits, or why it failed."""
        collection, last = self.collection, None
        enricher = self._enricher(enrichment) if enrichment else None
        results: list[Any] = collection.run_many(queries)
        for place, query in enumerate(queries):
            if isinstance(hits := results[place], LookalikeError):
                continue
            if (key := (query.where, query.group_by)) != last:  # A batch mostly has one filter.
                last, notices = key, collection.notices(query.where, query.group_by or "")
            advice = [self._keyword_advice()] if query.text and not hits and not query.after_rows else []
            if query.typed or any(map(_sentence_of, query.examples)):
                advice += sentence_notices(query, hits, collection.settings)
            results[place] = Found(query, hits, (*notices, *advice))
            if enricher:
                try:
                    self._finished(results[place], enricher, None)
                except LookalikeError as error:
                    results[place] = error
        return results

    def is_quick(self, search: costs.Search) -> bool:
        """Whether a search belongs in a server's quick lane. It is asked before a message is parsed."""
        asked, enrichment = search if isinstance(search, tuple) else (search, searches.enrichment(search))
        return not (costs.is_large(asked, enrichment) or self._reads_files(enrichment))

    def _answers(self, batch: Sequence[_Waiting]) -> list[Any]:
        """For each search its answer or its error, or None if its caller must search again alone."""
        find = partial(self.find_many, [one[0] for one in batch])
        if batch[1:] and memory.current.get():
            try:
                answers: list[Any] = memory.uncounted(find)
            except ExhaustedError:  # The records are so large that each caller's own account must pay.
                return [None] * len(batch)
        else:
            answers = find()
        for place, (_, enricher, encode, context) in enumerate(batch):
            if (enricher or encode) and isinstance(answers[place], Found):
                try:
                    answers[place] = context.copy().run(self._finished, answers[place], enricher, encode)
                except LookalikeError as error:
                    answers[place] = error
        return answers

    def _finished(self, found: Found, enricher: Enricher | None, encode: _Encode | None) -> Any:
        if enricher:
            pictures = IndexedPicture.of_hits(found.hits, self.collection)
            found.collage, found.additions = enricher.collage(pictures), list(enricher.additions(pictures))
            if enricher.each_object and not found.box:
                found.objects = list(self._objects(found, enricher))
        return encode(found) if encode else found

    def _objects(self, whole: Found, enricher: Enricher) -> Iterator[Found]:
        objects = self._pool.run(partial(object_queries, collection=self.collection), whole.query)
        # Each runs the networks on its own pixels, so they share the cores.
        each = self._pool.map(
            lambda one: self.collection.run(one.query) if one.query else whole.hits, objects
        )
        for (box, kind, _), hits in zip(objects, list(each), strict=True):
            yield self._finished(Found(whole.query, hits, (), box=box, kind=kind), enricher, None)

    def _enricher(self, asked: Enrichment) -> Enricher | None:
        if not asked:
            return None
        return Enricher(
            Cropper(asked["crop"], self._cache) if "crop" in asked else None,
            self._masker(asked["mask"]) if "mask" in asked else None,
            Collager(asked["collage"], self._pool.map) if "collage" in asked else None,
            Relater(asked["relations"]) if "relations" in asked else None,
            asked.get("palette", 0),
            "each_object" in asked,
            "ocr" in asked,
            self._pool if self._reads_files(asked) else None,
        )

    def _reads_files(self, asked: Enrichment) -> bool:
        return bool(asked) and costs.reads_files(asked, has_scenes=SCENE in self.collection.settings.columns)

    def _keyword_advice(self) -> str:
        can_describe = self.collection.settings.text_feature
        first = "" if can_describe else "run `lookalike index --quality best`, and then "
        printed = " and in print" if text_prefixes(self.collection.settings) else ""
        more = "" if printed else f" The feature {OCR} adds those in print."
        return (
            f"keywords find only the words in names, folders and metadata{printed}.{more}"
            " To search by what pictures show,"
            f" {first}give the words as a description, with `--describe`"
        )
