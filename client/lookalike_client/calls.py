"""A method for each RPC, written once for the blocking client, the asyncio client and a folder."""

# mypy: no-warn-return-any

from abc import ABC, abstractmethod
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import AbstractAsyncContextManager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, Unpack, cast, overload

from google.protobuf.message import Message

from lookalike.v1 import (
    collage_pb2,
    collections_pb2,
    crop_pb2,
    duplicates_pb2,
    leaks_pb2,
    mask_pb2,
    match_pb2,
    metadata_pb2,
    ocr_pb2,
    palette_pb2,
    records_pb2,
    relations_pb2,
    search_pb2,
    tag_pb2,
    values,
)
from lookalike_client import requests
from lookalike_client.examples import Boxes, Like, RecordVectors
from lookalike_client.pictures import File, Picture, source
from lookalike_client.requests import SearchOptions, Where, filter_of

_P = ParamSpec("_P")
_Reply = TypeVar("_Reply")
_Blocking = TypeVar("_Blocking", covariant=True)
_Awaited = TypeVar("_Awaited", covariant=True)


class _Method(Protocol[_P, _Blocking, _Awaited]):
    """Tells type checkers that a method returns one type on ``AsyncClient``, and another elsewhere."""

    @overload
    def __get__(self, client: AbstractAsyncContextManager[Any], owner: type) -> Callable[_P, _Awaited]: ...
    @overload
    def __get__(self, client: object, owner: type) -> Callable[_P, _Blocking]: ...


def _unary(
    method: Callable[Concatenate[Any, _P], _Reply],
) -> _Method[_P, _Reply, Coroutine[Any, Any, _Reply]]:
    return cast(Any, method)


def _streaming(
    method: Callable[Concatenate[Any, _P], Iterator[_Reply]],
) -> _Method[_P, Iterator[_Reply], AsyncIterator[_Reply]]:
    return cast(Any, method)


class Rpcs(ABC):
    """Each method makes a request, and returns whatever ``call`` or ``stream`` makes of it."""

    @abstractmethod
    def call(self, method: str, request: Message) -> Any:
        """Send a ready request to the RPC of a name, such as "Search", and return its reply."""

    @abstractmethod
    def stream(self, method: str, request: Any) -> Any:
        """The same for an RPC that streams its replies. If it takes many requests, it has no deadline."""

    @abstractmethod
    def close(self) -> Any: ...

    @_unary
    def search(
        self, /, *examples: Like | search_pb2.Example, **options: Unpack[SearchOptions]
    ) -> search_pb2.SearchResponse:
        """The stored pictures nearest to examples. It takes the arguments of ``search_request``."""
        return self.call("Search", requests.search_request(*examples, **options))

    @_streaming
    def search_stream(
        self, /, *examples: Like | search_pb2.Example, **options: Unpack[SearchOptions]
    ) -> Iterator[search_pb2.SearchStreamResponse]:
        """The same as ``search``: each hit as soon as it is ready, and then the collage."""
        return self.stream("SearchStream", requests.search_request(*examples, **options))

    @_unary
    def batch_search(self, searches: Iterable[search_pb2.SearchRequest]) -> search_pb2.BatchSearchResponse:
        """Many searches, each made by ``search_request``, in one call."""
        return self.call("BatchSearch", search_pb2.BatchSearchRequest(searches=searches))

    @_unary
    def crop(
        self, picture: Picture, options: crop_pb2.CropOptions | Sequence[str] = ()
    ) -> crop_pb2.CropResponse:
        """Crops by full options, or just by shapes such as ``["1:1", "16:9"]``."""
        return self.call(
            "Crop", crop_pb2.CropRequest(source=source(picture), options=requests.crop_options(options))
        )

    @_unary
    def saliency(
        self,
        picture: Picture,
        *,
        format: str | None = None,
        long_side: int = 0,
        overlay: bool = False,
        crop: crop_pb2.CropOptions | Sequence[str] = (),
    ) -> crop_pb2.SaliencyResponse:
        """Where people look. With a format, such as ``"png"``, the map comes as a picture too."""
        request = crop_pb2.SaliencyRequest(
            source=source(picture),
            format=format and f"FORMAT_{format.upper()}",  # type: ignore[arg-type]
            long_side=long_side,
            overlay=overlay,
            crop=requests.crop_options(crop) if crop else None,
        )
        return self.call("Saliency", request)

    @_unary
    def mask(self, picture: Picture, options: mask_pb2.MaskOptions | None = None) -> mask_pb2.Mask:
        """The people in a picture. By default the reply holds their alpha as a PNG."""
        options = options or mask_pb2.MaskOptions(outputs=[mask_pb2.MaskOptions.OUTPUT_ALPHA])
        return self.call("Mask", mask_pb2.MaskRequest(source=source(picture), options=options))

    @_unary
    def collage(
        self,
        pictures: Iterable[Picture],
        options: collage_pb2.CollageOptions | tuple[int, int],
        *,
        weights: Iterable[float] = (),
    ) -> collage_pb2.Collage:
        """A collage by full options, or just by width and height."""
        request = collage_pb2.CollageRequest(
            sources=map(source, pictures), weights=weights, options=requests.collage_options(options)
        )
        return self.call("Collage", request)

    @_unary
    def palette(self, picture: Picture, count: int = 5) -> palette_pb2.Palette:
        """A picture's dominant colours."""
        return self.call("Palette", palette_pb2.PaletteRequest(source=source(picture), count=count))

    @_unary
    def relations(
        self, picture: Picture, options: relations_pb2.RelationsOptions | None = None
    ) -> relations_pb2.Relations:
        """The objects in a picture, and who does what to what."""
        return self.call("Relations", relations_pb2.RelationsRequest(source=source(picture), options=options))

    @_unary
    def ocr(self, picture: Picture) -> ocr_pb2.PictureText:
        """The words that a picture shows."""
        return self.call("Ocr", ocr_pb2.OcrRequest(source=source(picture)))

    @_unary
    def tag(self, picture: Picture, labels: Iterable[str]) -> tag_pb2.TagResponse:
        """How well each of your own labels fits a picture."""
        return self.call("Tag", tag_pb2.TagRequest(source=source(picture), labels=labels))

    @_unary
    def match(self, picture: Picture, *, k: int = 0, where: Where = None) -> match_pb2.MatchResponse:
        """The stored pictures of which this one is an edited copy."""
        filter = filter_of(where)
        return self.call("Match", match_pb2.MatchRequest(source=source(picture), k=k, filter=filter))

    @_streaming
    def duplicates(
        self, *, where: Where = None, exact: bool = False
    ) -> Iterator[duplicates_pb2.DuplicateGroup]:
        """Each group of copies, with the one to keep."""
        return self.stream(
            "Duplicates", duplicates_pb2.DuplicatesRequest(filter=filter_of(where), exact=exact)
        )

    @_streaming
    def leaks(self, first: Where, second: Where, *, one_way: bool = False) -> Iterator[leaks_pb2.Leak]:
        """Each pair of copies or edits with one picture in each of two sets."""
        request = leaks_pb2.LeaksRequest(first=filter_of(first), second=filter_of(second), one_way=one_way)
        return self.stream("Leaks", request)

    @_unary
    def upsert(
        self,
        file: File | None,
        *,
        id: str = "",
        metadata: Mapping[str, values.Plain] | None = None,
        vectors: RecordVectors | None = None,
        boxes: Boxes | None = None,
        discard_image: bool = False,
    ) -> records_pb2.UpsertResponse:
        """Add a record, or change the parts of it that are given. Its id is by default its content hash."""
        request = requests.upsert_request(
            file, id=id, metadata=metadata, vectors=vectors, boxes=boxes, discard_image=discard_image
        )
        return self.call("Upsert", request)

    @_streaming
    def upsert_many(
        self, requests: Iterable[records_pb2.UpsertRequest] | AsyncIterable[records_pb2.UpsertRequest]
    ) -> Iterator[records_pb2.UpsertResponse]:
        """Stream ``upsert_request``s, with no deadline. They are sent as the answers are iterated."""
        return self.stream("UpsertStream", requests)

    @_unary
    def update_metadata(
        self, id: str, set: Mapping[str, values.Plain] | None = None, *, remove: Iterable[str] = ()
    ) -> records_pb2.Record:
        """Add, overwrite or remove fields. The others stay."""
        request = records_pb2.UpdateMetadataRequest(id=id, remove=remove)
        values.fill(request.set, set or {})
        return self.call("UpdateMetadata", request)

    @_unary
    def update(
        self, where: Where, set: Mapping[str, values.Plain] | None = None, *, remove: Iterable[str] = ()
    ) -> records_pb2.UpdateResponse:
        """The same for every record that passes a filter."""
        request = records_pb2.UpdateRequest(filter=filter_of(where), remove=remove)
        values.fill(request.set, set or {})
        return self.call("Update", request)

    @_unary
    def delete(self, *ids: str, where: Where = None) -> records_pb2.DeleteResponse:
        """Remove records by id or by filter."""
        return self.call("Delete", records_pb2.DeleteRequest(ids=ids, filter=filter_of(where)))

    @_unary
    def get(self, id: str, *, vectors: bool = False) -> records_pb2.GetResponse:
        """One record."""
        return self.call("Get", records_pb2.GetRequest(id=id, vectors=vectors))

    @_unary
    def list_page(
        self, *, where: Where = None, page_size: int = 0, page_token: str = ""
    ) -> records_pb2.ListResponse:
        """One page of records."""
        filter = filter_of(where)
        return self.call(
            "List", records_pb2.ListRequest(filter=filter, page_size=page_size, page_token=page_token)
        )

    @_unary
    def count(self, *, where: Where = None) -> records_pb2.CountResponse:
        """How many records match."""
        return self.call("Count", records_pb2.CountRequest(filter=filter_of(where)))

    @_unary
    def facets(self, *fields: str, where: Where = None, limit: int = 0) -> metadata_pb2.FacetsResponse:
        """Each field's commonest values, or its range."""
        return self.call(
            "Facets", metadata_pb2.FacetsRequest(fields=fields, filter=filter_of(where), limit=limit)
        )

    @_unary
    def info(self) -> records_pb2.InfoResponse:
        """The size, features and fields of the collection."""
        return self.call("Info", records_pb2.InfoRequest())

    @_unary
    def add_feature(
        self,
        name: str,
        length: int,
        *,
        distance: str = "cosine",
        weight: float = 0,
        required: bool = True,
        parts: bool = False,
    ) -> records_pb2.InfoResponse:
        """Declare a feature whose vectors you send. ``distance`` is "cosine", "dot" or "euclidean"."""
        kind: Any = f"DISTANCE_{distance.upper()}"
        return self.call(
            "AddFeature",
            records_pb2.AddFeatureRequest(
                name=name,
                length=length,
                distance=kind,
                weight=weight,
                may_be_missing=not required,
                parts=parts,
            ),
        )

    @_unary
    def list_collections(self) -> collections_pb2.ListCollectionsResponse:
        """The collections that the key may use."""
        return self.call("ListCollections", collections_pb2.ListCollectionsRequest())

    @_unary
    def create_collection(self, name: str, *, features: Iterable[str] = ()) -> collections_pb2.Collection:
        """Make an empty collection in the server's folder."""
        return self.call(
            "CreateCollection", collections_pb2.CreateCollectionRequest(name=name, features=features)
        )

    @_unary
    def drop_collection(self, name: str) -> collections_pb2.DropCollectionResponse:
        """Remove a collection from the server's folder, with all that it holds."""
        return self.call("DropCollection", collections_pb2.DropCollectionRequest(name=name))
