"""The RPCs that write, read and describe records."""

import importlib.metadata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from lookalike.v1 import metadata_pb2, records_pb2
from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.schema.columns import CHOICES
from lookalike_indexer.search.findable import Findable
from lookalike_indexer.writing.commit import accepted
from lookalike_indexer.writing.upserts import Upsert
from lookalike_server import memory, quotas
from lookalike_server.calls.base import Calls
from lookalike_server.messages import filters, parsing, replies, status
from lookalike_server.messages.uploading import ready_batches


class RecordCalls(Calls):
    def upsert(self, request: records_pb2.UpsertRequest) -> records_pb2.UpsertResponse:
        described = self._pool.run(self._described, request)
        [outcome] = self.writable.upsert([described])
        return records_pb2.UpsertResponse(id=described.id, created=accepted(outcome)[described.id] == "added")

    def upsert_stream(
        self, requests: Iterable[records_pb2.UpsertRequest]
    ) -> Iterator[records_pb2.UpsertResponse]:
        def attempt(request: records_pb2.UpsertRequest) -> tuple[records_pb2.UpsertResponse, Upsert | None]:
            reply, described = records_pb2.UpsertResponse(id=request.id), None
            with status.reported_in(reply.error):
                described = self._described(request)
            return reply, described

        def answers(batch: Sequence[records_pb2.UpsertRequest]) -> Sequence[records_pb2.UpsertResponse]:
            # Vectors alone take less time to check than to hand to another thread.
            has_pictures = any(request.image for request in batch)
            attempts = list((self._pool.map if has_pictures else map)(attempt, batch))
            outcomes = iter(self.writable.upsert([described for _, described in attempts if described]))
            for reply, described in attempts:
                if described:
                    with status.reported_in(reply.error):
                        reply.id, reply.created = (
                            described.id,
                            accepted(next(outcomes))[described.id] == "added",
                        )
            return [reply for reply, _ in attempts]

        for batch in ready_batches(requests):
            answered = answers(batch)
            batch.clear()  # The caller may be slow to read, and its pictures are no longer needed.
            yield from answered

    def upsert_vectors(self, request: records_pb2.UpsertVectorsRequest) -> records_pb2.UpsertVectorsResponse:
        rows = parsing.at_most(quotas.UPSERTED_ROWS, "rows", request.rows)
        arrays = parsing.vector_arrays(request.vectors, len(rows))
        done = self.writable.upsert_vectors([row.id for row in rows], arrays, filters.RowMetadata(rows))
        reply = records_pb2.UpsertVectorsResponse(added=done.added, updated=done.updated + done.unchanged)
        for refusal in done.failed:
            reply.failed.add(position=refusal.position, reason=refusal.reason)
        return reply

    def update_metadata(self, request: records_pb2.UpdateMetadataRequest) -> records_pb2.Record:
        require_between("the number of fields to remove", len(request.remove), 0, limits.METADATA_BYTES)
        changes = filters.metadata(request.set)
        return replies.record(self.writable.update_metadata(request.id, changes, remove=request.remove))

    def update(self, request: records_pb2.UpdateRequest) -> records_pb2.UpdateResponse:
        require_between("the number of fields to remove", len(request.remove), 0, limits.METADATA_BYTES)
        if (where := filters.where(request)) is None:
            raise InvalidInputError("an update needs a filter")
        notices = self.collection.notices(where)
        updated = self.writable.update(where, filters.metadata(request.set), remove=request.remove)
        return records_pb2.UpdateResponse(updated=updated, notices=notices)

    def delete(self, request: records_pb2.DeleteRequest) -> records_pb2.DeleteResponse:
        require_between("the number of ids to delete", len(request.ids), 0, quotas.DELETED_IDS)
        where = filters.where(request)
        notices = self.collection.notices(where)
        return records_pb2.DeleteResponse(
            deleted=self.writable.delete(*request.ids, where=where), notices=notices
        )

    def add_feature(self, request: records_pb2.AddFeatureRequest) -> records_pb2.InfoResponse:
        distance = parsing.choice(request.Distance, request.distance) or "cosine"
        self.writable.add_feature(
            request.name,
            request.length,
            distance=distance,
            weight=request.weight,
            required=not request.may_be_missing,
            parts=request.parts,
        )
        return self.info(records_pb2.InfoRequest())

    def get(self, request: records_pb2.GetRequest) -> records_pb2.GetResponse:
        reply = records_pb2.GetResponse(record=replies.record(self.collection.get(request.id)))
        for name, vector in self.collection.vectors(request.id).items() if request.vectors else ():
            reply.vectors[name].values.extend(vector.tolist())
        has_parts = request.vectors and self.collection.settings.with_parts
        for name, parts in self.collection.parts(request.id).items() if has_parts else ():
            for vector, box in zip(parts.vectors, parts.boxes, strict=True):
                reply.vectors[name].parts.add(values=vector.tolist(), box=box and replies.box(box))
        return reply

    def get_vectors(self, request: records_pb2.GetVectorsRequest) -> records_pb2.GetVectorsResponse:
        require_between("the number of ids", len(request.ids), 0, limits.PAGE_RECORDS)
        specs = self.collection.settings.specs
        for name in (features := list(dict.fromkeys(request.features or specs))):
            if name not in specs:
                raise InvalidInputError(f"the index has no feature {name!r}; it has {', '.join(specs)}")
        numbers = len(request.ids) * sum(specs[name].length for name in features)
        require_between("the count of numbers in the vectors", numbers, 0, quotas.FETCHED_NUMBERS)
        memory.add_to_reply(4 * numbers)
        arrays = self.collection.vector_arrays(request.ids, features)
        return records_pb2.GetVectorsResponse(
            vectors={name: array.astype("<f4").tobytes() for name, array in arrays.items()}
        )

    def count(self, request: records_pb2.CountRequest) -> records_pb2.CountResponse:
        where = filters.where(request)
        return records_pb2.CountResponse(
            count=self.collection.count(where), notices=self.collection.notices(where)
        )

    def facets(self, request: metadata_pb2.FacetsRequest) -> metadata_pb2.FacetsResponse:
        require_between("the number of fields", len(request.fields), 1, quotas.FACET_FIELDS)
        where = filters.where(request)
        counted, limit = where, request.limit or None
        if request.text or request.typed or request.relation:
            words = request.text, request.typed, request.relation
            findable = Findable(self.collection.folder, *words, request.with_example)
            counted = findable if where is None else checked_filter(where) & findable
        found = (self.collection.facet(field, where=counted, limit=limit) for field in request.fields)
        notices = (notice for field in request.fields for notice in self.collection.notices(where, field))
        return metadata_pb2.FacetsResponse(facets=map(filters.facet, found), notices=dict.fromkeys(notices))

    def info(self, request: records_pb2.InfoRequest) -> records_pb2.InfoResponse:
        collection = self.collection
        settings = collection.settings
        reply = records_pb2.InfoResponse(
            count=collection.count(),
            bins=settings.bins,
            version=version(),
            published=self.is_published,
            recall=collection.recall(),
            advice=collection.advice(),
            fields=filters.fields(collection.fields()),
        )
        for name, spec in settings.specs.items():
            reply.features.add(
                name=name,
                dimensions=spec.length,
                default_weight=settings.default_weights.get(name, 0),
                fingerprint=settings.columns[name].fingerprint,
                distance=spec.distance,
                own=spec.source == "caller",
                parts=spec.parts,
            )
        for name in CHOICES:
            if name in settings.columns and name not in settings.specs:
                reply.features.add(name=name, fingerprint=settings.columns[name].fingerprint)
        return reply

    def list(self, request: records_pb2.ListRequest) -> records_pb2.ListResponse:
        where = filters.where(request)
        page = self.collection.page(
            where=where, start=page_start(request.page_token), size=request.page_size or 100
        )
        return records_pb2.ListResponse(
            records=(replies.record(one, own_only=request.own_metadata_only) for one in page.records),
            next_page_token=str(page.next_start or ""),
            notices=self.collection.notices(where),
        )

    def _described(self, request: records_pb2.UpsertRequest) -> Upsert:
        image, vectors = request.image, parsing.vectors_or_parts(request.vectors)
        require_between("the size in bytes of the upload", len(image), 0, quotas.UPLOAD_BYTES)
        return self.writable.describe(
            image if image or not vectors else None,
            id=request.id,
            metadata=filters.metadata(request.metadata),
            vectors=vectors,
            keep_image=not request.discard_image,
        )


def page_start(token: str) -> int:
    if token and not (token.isdecimal() and len(token) <= 20):
        raise InvalidInputError("the page token is not one that a listing returned")
    return int(token or 0)


@cache
def version() -> str:
    return importlib.metadata.version("lookalike")
