"""The one service object. Each public method is the RPC of that name: see ``service.proto``."""

import importlib.metadata
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from lookalike.v1 import (
    collage_pb2,
    crop_pb2,
    mask_pb2,
    palette_pb2,
    picture_pb2,
    records_pb2,
    relations_pb2,
    search_pb2,
)
from lookalike_indexer import limits
from lookalike_indexer.building.editing import Upload
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Hit, Query
from lookalike_indexer.schema.columns import CHOICES
from lookalike_server import quotas
from lookalike_server.enrichment import contents, crops
from lookalike_server.enrichment.cache import ResultCache
from lookalike_server.enrichment.collages import Collager
from lookalike_server.enrichment.crops import Cropper
from lookalike_server.enrichment.hits import Presenter
from lookalike_server.enrichment.masks import Masker
from lookalike_server.enrichment.subjects import StoredSubject, Subject
from lookalike_server.messages import parsing, replies, status
from lookalike_server.messages.uploading import ready_batches
from lookalike_vision.encoding import encode
from lookalike_vision.errors import InvalidInputError, LookalikeError
from lookalike_vision.features import FEATURES
from lookalike_vision.limits import require_between
from lookalike_vision.models import Models
from lookalike_vision.threads import PixelPool, SerialRunner


class Service:
    """Without a collection it serves only sent pictures. With one, it uses that index's own models."""

    def __init__(self, collection: Collection | None = None, models: Models | None = None) -> None:
        self._collection = collection
        self._models = models
        self._cache = ResultCache()
        self._pool = PixelPool()
        self._serial = SerialRunner()

    def method(self, rpc: str) -> Callable[[Any], Any]:
        """The method for an RPC's name, such as ``BatchSearch``."""
        found: Callable[[Any], Any] = getattr(self, re.sub(r"\B(?=[A-Z])", "_", rpc).lower())
        return found

    def warm_up(self) -> None:
        """Load the search index, the networks and the layout solver, so that no caller waits for them."""
        image = encode(np.zeros((64, 64, 3), np.uint8), "png")
        sent = picture_pb2.Source(image=image)
        try:
            self.search(search_pb2.SearchRequest(examples=[search_pb2.Example(image=image)]))
            self.mask(mask_pb2.MaskRequest(source=sent))
            canvas = collage_pb2.CollageOptions(width=64, height=64)
            self.collage(collage_pb2.CollageRequest(sources=[sent] * 3, options=canvas))
        except LookalikeError as error:
            logging.getLogger(__name__).warning("%s", error)

    def search(self, request: search_pb2.SearchRequest) -> search_pb2.SearchResponse:
        query, presenter = parsing.query(request), self._presenter(request)

        def answer() -> search_pb2.SearchResponse:
            return self._response(query, presenter, self.collection.run(query), replies.Budget())

        decodes = any(example.image is not None or example.region for example in query.examples)
        return answer() if decodes or query.exact or presenter.needs_subjects else self._serial.run(answer)

    def search_stream(self, request: search_pb2.SearchRequest) -> Iterator[search_pb2.SearchStreamResponse]:
        query, presenter = parsing.query(request), self._presenter(request)
        hits = self.collection.run(query)
        pictures = self._pictures_of(hits, presenter)
        yield from (search_pb2.SearchStreamResponse(hit=hit) for hit in presenter.hits(hits, pictures))
        if collage := presenter.collage(pictures):
            yield search_pb2.SearchStreamResponse(collage=collage)

    def batch_search(self, request: search_pb2.BatchSearchRequest) -> search_pb2.BatchSearchResponse:
        require_between("the number of searches", len(request.searches), 0, limits.BATCH_SEARCHES)
        reply = search_pb2.BatchSearchResponse()
        asked, budget = [], replies.Budget()
        for search in request.searches:
            result = reply.results.add()
            with status.reported_in(result.error):
                asked.append((result, parsing.query(search), self._presenter(search)))
        found = self.collection.run_many([query for _, query, _ in asked])
        for (result, query, presenter), hits in zip(asked, found, strict=True):
            with status.reported_in(result.error):
                if isinstance(hits, LookalikeError):
                    raise hits
                result.response.CopyFrom(self._response(query, presenter, hits, budget))
        return reply

    def crop(self, request: crop_pb2.CropRequest) -> crop_pb2.CropResponse:
        cropper, subject = Cropper(request.options, self._cache), self._subject(request.source)
        reply = crop_pb2.CropResponse()
        self._pool.run(partial(cropper.fill, subject), reply.crops)
        reply.width, reply.height = subject.size
        return reply

    def saliency(self, request: crop_pb2.SaliencyRequest) -> crop_pb2.SaliencyResponse:
        return self._pool.run(
            partial(crops.saliency, request, cache=self._cache), self._subject(request.source)
        )

    def mask(self, request: mask_pb2.MaskRequest) -> mask_pb2.Mask:
        return self._pool.run(self._masker(request.options).mask, self._subject(request.source))

    def collage(self, request: collage_pb2.CollageRequest) -> collage_pb2.Collage:
        count, collager = len(request.sources), Collager(request.options, self._pool.map)
        collager.options.require_room(count)
        if len(request.weights) not in (0, count):
            raise InvalidInputError(
                f"there are {len(request.weights)} weights for {count} pictures: give one each"
            )
        return collager.make(
            [self._subject(source) for source in request.sources], request.weights or [1] * count
        )

    def palette(self, request: palette_pb2.PaletteRequest) -> palette_pb2.Palette:
        return self._pool.run(partial(contents.colors, count=request.count), self._subject(request.source))

    def relations(self, request: relations_pb2.RelationsRequest) -> relations_pb2.Relations:
        return self._pool.run(contents.Relater(request.options).describe, self._subject(request.source))

    def upsert(self, request: records_pb2.UpsertRequest) -> records_pb2.UpsertResponse:
        upload = self._pool.run(self._described, request)
        return records_pb2.UpsertResponse(id=upload.record.id, created=self.collection.upsert([upload])[0])

    def upsert_stream(
        self, requests: Iterable[records_pb2.UpsertRequest]
    ) -> Iterator[records_pb2.UpsertResponse]:
        def attempt(request: records_pb2.UpsertRequest) -> tuple[records_pb2.UpsertResponse, Upload | None]:
            reply, upload = records_pb2.UpsertResponse(id=request.id), None
            with status.reported_in(reply.error):
                upload = self._described(request)
            return reply, upload

        for batch in ready_batches(requests):
            attempts = list(self._pool.map(attempt, batch))
            created = iter(self.collection.upsert([upload for _, upload in attempts if upload]))
            for reply, upload in attempts:
                if upload:
                    reply.id, reply.created = upload.record.id, next(created)
                yield reply

    def update_metadata(self, request: records_pb2.UpdateMetadataRequest) -> records_pb2.Record:
        require_between("the number of fields to remove", len(request.remove), 0, limits.METADATA_BYTES)
        changes = parsing.metadata(request.set)
        return replies.record(self.collection.update_metadata(request.id, changes, remove=request.remove))

    def delete(self, request: records_pb2.DeleteRequest) -> records_pb2.DeleteResponse:
        require_between("the number of ids to delete", len(request.ids), 0, quotas.DELETED_IDS)
        return records_pb2.DeleteResponse(
            deleted=self.collection.delete(*request.ids, where=parsing.where(request))
        )

    def get(self, request: records_pb2.GetRequest) -> records_pb2.GetResponse:
        reply = records_pb2.GetResponse(record=replies.record(self.collection.get(request.id)))
        for name, vector in self.collection.vectors(request.id).items() if request.vectors else ():
            reply.vectors[name].values.extend(vector.tolist())
        return reply

    def list(self, request: records_pb2.ListRequest) -> records_pb2.ListResponse:
        token = request.page_token or "0"
        if not (token.isdecimal() and len(token) <= 10):
            raise InvalidInputError("the page token is not one that List returned")
        page = self.collection.page(
            where=parsing.where(request), start=int(token), size=request.page_size or 100
        )
        return records_pb2.ListResponse(
            records=map(replies.Budget().spend, map(replies.record, page.records)),
            next_page_token=str(page.next_start or ""),
        )

    def count(self, request: records_pb2.CountRequest) -> records_pb2.CountResponse:
        return records_pb2.CountResponse(count=self.collection.count(parsing.where(request)))

    def duplicates(self, request: records_pb2.DuplicatesRequest) -> Iterator[records_pb2.DuplicateGroup]:
        for keep, copies in self.collection.duplicates(parsing.where(request)):
            group = records_pb2.DuplicateGroup(keep=replies.record(keep))
            for record, exact in copies:
                group.copies.add(record=replies.record(record), exact=exact)
            yield group

    def info(self, request: records_pb2.InfoRequest) -> records_pb2.InfoResponse:
        settings = self.collection.settings
        reply = records_pb2.InfoResponse(
            count=self.collection.count(), bins=settings.bins, version=_version()
        )
        for name in filter(settings.columns.__contains__, CHOICES):
            reply.features.add(
                name=name,
                dimensions=FEATURES[name].dimensions(settings.bins) if name in FEATURES else 0,
                default_weight=settings.default_weights.get(name, 0),
                fingerprint=settings.columns[name].fingerprint,
            )
        return reply

    @property
    def collection(self) -> Collection:
        if self._collection is None:
            raise InvalidInputError("stored pictures need an index")
        return self._collection

    @property
    def models(self) -> Models:
        return self._collection.models if self._collection else self._models or Models.find()

    def _presenter(self, request: search_pb2.SearchRequest) -> Presenter:
        return Presenter(
            Cropper(request.crop, self._cache) if request.HasField("crop") else None,
            self._masker(request.mask) if request.HasField("mask") else None,
            Collager(request.collage, self._pool.map) if request.HasField("collage") else None,
            contents.Relater(request.relations) if request.HasField("relations") else None,
            request.palette,
            self._pool,
        )

    def _masker(self, options: mask_pb2.MaskOptions) -> Masker:
        return Masker(
            options, self._subject(options.backdrop) if options.HasField("backdrop") else None, self._cache
        )

    def _response(
        self, query: Query, presenter: Presenter, hits: Sequence[Hit], budget: replies.Budget
    ) -> search_pb2.SearchResponse:
        pictures = self._pictures_of(hits, presenter)
        collage = presenter.collage(pictures)
        rows = [*query.after_rows, *(hit.row for hit in hits)]
        return search_pb2.SearchResponse(
            hits=map(budget.spend, presenter.hits(hits, pictures)),
            collage=collage and budget.spend(collage),
            next_page_token=parsing.page_token(rows)
            if len(hits) == query.k and len(rows) <= limits.HITS
            else "",
        )

    def _pictures_of(self, hits: Sequence[Hit], presenter: Presenter) -> Sequence[Subject]:
        if not presenter.needs_subjects:
            return ()
        models = self.models
        return [StoredSubject(hit.record, self.collection, models) for hit in hits]

    def _subject(self, source: picture_pb2.Source) -> Subject:
        if source.HasField("id"):
            return StoredSubject(self.collection.get(source.id), self.collection, self.models)
        if not source.HasField("image"):
            raise InvalidInputError("the source needs an image or an id")
        return Subject(source.image, self.models)

    def _described(self, request: records_pb2.UpsertRequest) -> Upload:
        metadata = parsing.metadata(request.metadata)
        require_between("the size in bytes of the upload", len(request.image), 0, quotas.UPLOAD_BYTES)
        keep = not request.discard_image
        return self.collection.describe(request.image, id=request.id, metadata=metadata, keep_image=keep)


@cache
def _version() -> str:
    return importlib.metadata.version("lookalike")
