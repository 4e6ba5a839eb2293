"""Each method of the clients, as the call that it makes. The two clients differ only in how they wait."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from google.protobuf.message import Message

from lookalike.v1 import (
    collage_pb2,
    collections_pb2,
    crop_pb2,
    duplicates_pb2,
    mask_pb2,
    match_pb2,
    metadata_pb2,
    palette_pb2,
    records_pb2,
    relations_pb2,
    search_pb2,
    tag_pb2,
    values,
)
from lookalike_client import requests
from lookalike_client.requests import File, Like, Picture, SearchOptions, Vectors, Where

Reply = TypeVar("Reply", bound=Message)
_Method = TypeVar("_Method", bound=Callable[..., object])


@dataclass(frozen=True)
class Call(Generic[Reply]):
    method: str
    request: Message


def documented(method: _Method, build: Callable[..., object]) -> _Method:
    """Give a client's method the name and the help of the function that builds its call."""
    method.__name__, method.__doc__ = build.__name__, build.__doc__
    return method


def search(*examples: Like, **options: Unpack[SearchOptions]) -> Call[search_pb2.SearchResponse]:
    """The stored pictures nearest to paths, bytes, ``stored(id)``s, vectors by feature or ``example``s."""
    return Call("Search", requests.search_request(*examples, **options))


def search_stream(*examples: Like, **options: Unpack[SearchOptions]) -> Call[search_pb2.SearchStreamResponse]:
    """The same as ``search``: each hit as soon as it is ready, and then the collage."""
    return Call("SearchStream", requests.search_request(*examples, **options))


def batch_search(searches: Iterable[search_pb2.SearchRequest]) -> Call[search_pb2.BatchSearchResponse]:
    """Many searches, each made by ``search_request``, in one call."""
    return Call("BatchSearch", search_pb2.BatchSearchRequest(searches=searches))


def crop(picture: Picture, options: crop_pb2.CropOptions | Sequence[str] = ()) -> Call[crop_pb2.CropResponse]:
    """Crops by full options, or just by shapes such as ``["1:1", "16:9"]``."""
    return Call(
        "Crop", crop_pb2.CropRequest(source=requests.source(picture), options=requests.crop_options(options))
    )


def saliency(
    picture: Picture,
    *,
    format: str | None = None,
    long_side: int = 0,
    overlay: bool = False,
    crop: crop_pb2.CropOptions | Sequence[str] = (),
) -> Call[crop_pb2.SaliencyResponse]:
    """Where people look. With a format, such as ``"png"``, the map comes as a picture too."""
    request = crop_pb2.SaliencyRequest(
        source=requests.source(picture),
        format=format and f"FORMAT_{format.upper()}",  # type: ignore[arg-type]
        long_side=long_side,
        overlay=overlay,
        crop=requests.crop_options(crop) if crop else None,
    )
    return Call("Saliency", request)


def mask(picture: Picture, options: mask_pb2.MaskOptions | None = None) -> Call[mask_pb2.Mask]:
    """The people in a picture. By default the reply holds their alpha as a PNG."""
    options = options or mask_pb2.MaskOptions(outputs=[mask_pb2.MaskOptions.OUTPUT_ALPHA])
    return Call("Mask", mask_pb2.MaskRequest(source=requests.source(picture), options=options))


def collage(
    pictures: Iterable[Picture],
    options: collage_pb2.CollageOptions | tuple[int, int],
    *,
    weights: Iterable[float] = (),
) -> Call[collage_pb2.Collage]:
    """A collage by full options, or just by width and height."""
    request = collage_pb2.CollageRequest(
        sources=map(requests.source, pictures), weights=weights, options=requests.collage_options(options)
    )
    return Call("Collage", request)


def palette(picture: Picture, count: int = 5) -> Call[palette_pb2.Palette]:
    """A picture's dominant colours."""
    return Call("Palette", palette_pb2.PaletteRequest(source=requests.source(picture), count=count))


def relations(
    picture: Picture, options: relations_pb2.RelationsOptions | None = None
) -> Call[relations_pb2.Relations]:
    """The objects in a picture, and who does what to what."""
    return Call("Relations", relations_pb2.RelationsRequest(source=requests.source(picture), options=options))


def tag(picture: Picture, labels: Iterable[str]) -> Call[tag_pb2.TagResponse]:
    """How well each of your own labels fits a picture."""
    return Call("Tag", tag_pb2.TagRequest(source=requests.source(picture), labels=labels))


def match(picture: Picture, *, k: int = 0, where: Where = None) -> Call[match_pb2.MatchResponse]:
    """The stored pictures of which this one is an edited copy."""
    filter = requests.filter_of(where)
    return Call("Match", match_pb2.MatchRequest(source=requests.source(picture), k=k, filter=filter))


def duplicates(*, where: Where = None, exact: bool = False) -> Call[duplicates_pb2.DuplicateGroup]:
    """Each group of copies, with the one to keep."""
    return Call("Duplicates", duplicates_pb2.DuplicatesRequest(filter=requests.filter_of(where), exact=exact))


def upsert(
    file: File | None,
    *,
    id: str = "",
    metadata: Mapping[str, values.Plain] | None = None,
    vectors: Vectors | None = None,
    discard_image: bool = False,
) -> Call[records_pb2.UpsertResponse]:
    """Add or replace a picture, or a record of vectors alone. Its id is by default its content hash."""
    request = requests.upsert_request(
        file, id=id, metadata=metadata, vectors=vectors, discard_image=discard_image
    )
    return Call("Upsert", request)


def update_metadata(
    id: str, set: Mapping[str, values.Plain] | None = None, *, remove: Iterable[str] = ()
) -> Call[records_pb2.Record]:
    """Add, overwrite or remove fields. The others stay."""
    request = records_pb2.UpdateMetadataRequest(id=id, remove=remove)
    values.fill(request.set, set or {})
    return Call("UpdateMetadata", request)


def delete(*ids: str, where: Where = None) -> Call[records_pb2.DeleteResponse]:
    """Remove records by id or by filter."""
    return Call("Delete", records_pb2.DeleteRequest(ids=ids, filter=requests.filter_of(where)))


def get(id: str, *, vectors: bool = False) -> Call[records_pb2.GetResponse]:
    """One record."""
    return Call("Get", records_pb2.GetRequest(id=id, vectors=vectors))


def list_page(
    *, where: Where = None, page_size: int = 0, page_token: str = ""
) -> Call[records_pb2.ListResponse]:
    """One page of records."""
    filter = requests.filter_of(where)
    return Call("List", records_pb2.ListRequest(filter=filter, page_size=page_size, page_token=page_token))


def count(*, where: Where = None) -> Call[records_pb2.CountResponse]:
    """How many records match."""
    return Call("Count", records_pb2.CountRequest(filter=requests.filter_of(where)))


def facets(*fields: str, where: Where = None, limit: int = 0) -> Call[metadata_pb2.FacetsResponse]:
    """Each field's commonest values, or its range."""
    return Call(
        "Facets", metadata_pb2.FacetsRequest(fields=fields, filter=requests.filter_of(where), limit=limit)
    )


def info() -> Call[records_pb2.InfoResponse]:
    """The size, features and fields of the collection."""
    return Call("Info", records_pb2.InfoRequest())


def add_feature(
    name: str, length: int, *, distance: str = "cosine", weight: float = 0, required: bool = True
) -> Call[records_pb2.InfoResponse]:
    """Declare a feature whose vectors you send. ``distance`` is "cosine", "dot" or "euclidean"."""
    kind: Any = f"DISTANCE_{distance.upper()}"
    return Call(
        "AddFeature",
        records_pb2.AddFeatureRequest(
            name=name, length=length, distance=kind, weight=weight, may_be_missing=not required
        ),
    )


def list_collections() -> Call[collections_pb2.ListCollectionsResponse]:
    """The collections that the key may use."""
    return Call("ListCollections", collections_pb2.ListCollectionsRequest())


def create_collection(name: str, *, features: Iterable[str] = ()) -> Call[collections_pb2.Collection]:
    """Make an empty collection in the server's folder."""
    return Call("CreateCollection", collections_pb2.CreateCollectionRequest(name=name, features=features))


def drop_collection(name: str) -> Call[collections_pb2.DropCollectionResponse]:
    """Remove a collection from the server's folder, with all that it holds."""
    return Call("DropCollection", collections_pb2.DropCollectionRequest(name=name))
