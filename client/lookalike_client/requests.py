"""Request messages from paths, bytes and short forms, and paging."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict, Unpack

from lookalike.v1 import values
from lookalike.v1.collage_pb2 import CollageOptions
from lookalike.v1.crop_pb2 import CropOptions
from lookalike.v1.mask_pb2 import MaskOptions
from lookalike.v1.metadata_pb2 import Filter
from lookalike.v1.palette_pb2 import Swatch
from lookalike.v1.picture_pb2 import Size
from lookalike.v1.records_pb2 import ListRequest, UpsertRequest
from lookalike.v1.relations_pb2 import RelationsOptions
from lookalike.v1.search_pb2 import Example, SearchRequest
from lookalike_client.examples import (
    Boxes,
    Like,
    RecordVectors,
    add_example,
    example_fields,
    fill_record_vectors,
)
from lookalike_client.pictures import File, file_bytes
from lookalike_core.errors import InvalidInputError

Where: TypeAlias = str | Filter | None

_PAGE_RECORDS = 1_000


class SearchOptions(TypedDict, total=False):
    """Each is the field of ``SearchRequest`` of that name, but for ``where``, which is its ``filter``."""

    k: int
    page_token: str
    weights: Mapping[str, float]
    max_distance: float | None
    exact: bool
    effort: float | None
    where: Where
    exclude_ids: Iterable[str]
    group_by: str
    exclude_own_group: bool
    collapse_duplicates: bool
    diversity: float | None
    text: str
    boost: str
    typed: str
    relation: str
    palette: int
    each_object: bool
    ocr: bool
    colors: Iterable[str]
    """CSS colours, each with a share if you like: ``["#c0392b=0.7", "navy"]``."""
    crop: CropOptions | Sequence[str] | None
    """Options, or just shapes such as ``["1:1", "320x180"]``."""
    collage: CollageOptions | tuple[int, int] | None
    """Options, or just the width and height."""
    mask: MaskOptions | bool | None
    relations: RelationsOptions | bool | None


def search_request(*examples: Like | Example, **options: Unpack[SearchOptions]) -> SearchRequest:
    """It takes pictures, ``stored(id)``s, dicts of vectors, ``described(...)``s and ``example(...)``s."""
    fields: dict[str, Any] = {**options}
    if colors := fields.pop("colors", None):
        fields["colors"] = [Swatch(color=color, share=share) for color, share in map(color_and_share, colors)]
    if crop := fields.pop("crop", None):
        fields["crop"] = crop_options(crop)
    if collage := fields.pop("collage", None):
        fields["collage"] = collage_options(collage)
    if mask := fields.pop("mask", None):
        fields["mask"] = MaskOptions() if mask is True else mask
    if relations := fields.pop("relations", None):
        fields["relations"] = RelationsOptions() if relations is True else relations
    request = SearchRequest(filter=filter_of(fields.pop("where", None)), **fields)
    for one in examples:
        if isinstance(one, Example):
            request.examples.append(one)
        else:
            add_example(request, example_fields(one))
    return request


def upsert_request(
    file: File | None,
    *,
    id: str = "",
    metadata: Mapping[str, values.Plain] | None = None,
    vectors: RecordVectors | None = None,
    boxes: Boxes | None = None,
    discard_image: bool = False,
) -> UpsertRequest:
    image = b"" if file is None else file_bytes(file)
    request = UpsertRequest(id=id, image=image, discard_image=discard_image)
    values.fill(request.metadata, metadata or {})
    fill_record_vectors(request.vectors, vectors or {}, boxes or {})
    return request


def list_request(where: Where) -> ListRequest:
    """For the first of the pages of all the records that pass a filter."""
    return ListRequest(filter=filter_of(where), page_size=_PAGE_RECORDS)


def pages(send: Callable[[Any], Any], request: Any) -> Iterator[Any]:
    """Each reply of a blocking RPC that pages. It moves ``request`` on from page to page."""
    while True:
        yield (page := send(request))
        if not page.next_page_token:
            return
        request.page_token = page.next_page_token


def filter_of(where: Where) -> Filter | None:
    return Filter(where=where) if isinstance(where, str) else where


def crop_options(crop: CropOptions | Sequence[str]) -> CropOptions:
    if isinstance(crop, CropOptions):
        return crop
    return CropOptions(shapes=map(shape, [crop] if isinstance(crop, str) else crop))


def collage_options(collage: CollageOptions | tuple[int, int]) -> CollageOptions:
    if isinstance(collage, CollageOptions):
        return collage
    return CollageOptions(width=collage[0], height=collage[1])


def color_and_share(text: str) -> tuple[str, float | None]:
    """From ``navy``, ``navy=0.3`` or ``navy=30%``."""
    color, _, share = text.partition("=")
    try:
        return color, float(share.rstrip("%")) / (100 if "%" in share else 1) if share else None
    except ValueError:
        raise InvalidInputError(f"{text!r} is not a colour with a share, such as navy=0.3") from None


def shape(text: str) -> CropOptions.Shape:
    """``16:9`` is a shape, and ``320x180`` an exact size in pixels."""
    try:
        if ":" in text:
            width, height = map(float, text.split(":"))
            if width > 0 and height > 0:
                return CropOptions.Shape(width=width, height=height)
        columns, rows = map(int, text.lower().split("x"))
        return CropOptions.Shape(size=Size(width=columns, height=rows))
    except ValueError:
        raise InvalidInputError(f"{text!r} is not a shape such as 16:9, or a size such as 320x180") from None
