"""Each method of the clients, as the call that it makes. The two clients differ only in how they wait."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar, Unpack

from google.protobuf.message import Message

from lookalike import values
from lookalike.v1 import collage_pb2, crop_pb2, mask_pb2, palette_pb2, records_pb2, relations_pb2, search_pb2
from lookalike_client import requests
from lookalike_client.requests import File, Like, Picture, SearchOptions, Where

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


def duplicates(*, where: Where = None) -> Call[records_pb2.DuplicateGroup]:
    """Each group of copies, with the one to keep."""
    return Call("Duplicates", records_pb2.DuplicatesRequest(filter=requests.filter_of(where)))


def upsert(
    file: File,
    *,
    id: str = "",
    metadata: Mapping[str, values.Plain] | None = None,
    discard_image: bool = False,
) -> Call[records_pb2.UpsertResponse]:
    """Add or replace a picture. Its id is by default its content hash."""
    return Call(
        "Upsert", requests.upsert_request(file, id=id, metadata=metadata, discard_image=discard_image)
    )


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


def info() -> Call[records_pb2.InfoResponse]:
    """The size and features of the collection."""
    return Call("Info", records_pb2.InfoRequest())
