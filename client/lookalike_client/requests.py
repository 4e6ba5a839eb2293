"""Request messages from paths, bytes and short forms."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypedDict, Unpack

from google.protobuf.internal.containers import MessageMap
from google.protobuf.wrappers_pb2 import BytesValue

from lookalike.v1 import values
from lookalike.v1.collage_pb2 import CollageOptions
from lookalike.v1.crop_pb2 import CropOptions
from lookalike.v1.mask_pb2 import MaskOptions
from lookalike.v1.metadata_pb2 import Filter
from lookalike.v1.palette_pb2 import Swatch
from lookalike.v1.picture_pb2 import Box, Size, Source
from lookalike.v1.records_pb2 import UpsertRequest, Vector
from lookalike.v1.relations_pb2 import RelationsOptions
from lookalike.v1.search_pb2 import Example, SearchRequest

File: TypeAlias = bytes | str | os.PathLike[str]
"""A picture file's bytes, or its path on this machine."""
Picture: TypeAlias = File | Source
"""A file, or ``stored(id)``."""
Vectors: TypeAlias = Mapping[str, Vector | Iterable[float]]
Like: TypeAlias = Picture | Vectors | Example
Where: TypeAlias = str | Filter | None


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
    colors: Iterable[str]
    """CSS colours, each with a share if you like: ``["#c0392b=0.7", "navy"]``."""
    text: str
    relation: str
    palette: int
    relations: RelationsOptions | bool | None
    crop: CropOptions | Sequence[str] | None
    """Options, or just shapes such as ``["1:1", "320x180"]``."""
    mask: MaskOptions | bool | None
    collage: CollageOptions | tuple[int, int] | None
    """Options, or just the width and height."""


def stored(id: str) -> Source:
    """A picture that the server holds."""
    return Source(id=id)


def described(sentence: str) -> Example:
    """A sentence as an example. The index needs the feature "description"."""
    return Example(description=sentence)


def example(like: Like, *, weight: float | None = None, region: Box | None = None) -> Example:
    """An example with a weight (negative for "less like this"), or a part of a picture as one."""
    made = Example(weight=weight, region=region)
    if isinstance(like, Example):
        made.MergeFrom(like)
    elif isinstance(like, Mapping):
        fill_vectors(made.vectors.features, like)
    elif (picture := source(like)).HasField("id"):
        made.id = picture.id
    else:
        made.image = picture.image
    return made


def search_request(*examples: Like, **options: Unpack[SearchOptions]) -> SearchRequest:
    crop, mask, collage = options.get("crop"), options.get("mask"), options.get("collage")
    fields: dict[str, Any] = {
        **options,
        "colors": map(swatch, options.get("colors", ())),
        "relations": RelationsOptions()
        if options.get("relations") is True
        else options.get("relations") or None,
        "crop": crop_options(crop) if crop else None,
        "mask": MaskOptions() if mask is True else mask or None,
        "collage": collage_options(collage) if collage else None,
    }
    return SearchRequest(
        examples=map(example, examples), filter=filter_of(fields.pop("where", None)), **fields
    )


def upsert_request(
    file: File | None,
    *,
    id: str = "",
    metadata: Mapping[str, values.Plain] | None = None,
    vectors: Vectors | None = None,
    discard_image: bool = False,
) -> UpsertRequest:
    image = b"" if file is None else source(file).image
    request = UpsertRequest(id=id, image=image, discard_image=discard_image)
    values.fill(request.metadata, metadata or {})
    fill_vectors(request.vectors, vectors or {})
    return request


def fill_vectors(target: "MessageMap[str, Vector]", vectors: Mapping[str, Any]) -> None:
    for name, vector in vectors.items():
        if not hasattr(vector, "__array__"):
            target[name].values.extend(vector.values if isinstance(vector, Vector) else vector)
            continue
        array = vector.__array__()
        if array.dtype.kind not in "fiub" or array.shape not in ((array.size,), (1, array.size)):
            raise ValueError(
                f"the vector for {name} must be one row of numbers, not {array.dtype} shaped {array.shape}"
            )
        # Packed floats are laid out as bytes are, and protobuf takes those far more quickly than numbers.
        target[name].MergeFromString(BytesValue(value=array.astype("<f4").tobytes()).SerializeToString())


def source(picture: Picture) -> Source:
    if isinstance(picture, Source):
        return picture
    return Source(image=picture if isinstance(picture, bytes) else Path(picture).read_bytes())


def filter_of(where: Where) -> Filter | None:
    return Filter(where=where) if isinstance(where, str) else where


def crop_options(crop: CropOptions | Sequence[str]) -> CropOptions:
    if isinstance(crop, CropOptions):
        return crop
    return CropOptions(shapes=map(shape, [crop] if isinstance(crop, str) else crop))


def collage_options(collage: CollageOptions | tuple[int, int]) -> CollageOptions:
    return (
        collage
        if isinstance(collage, CollageOptions)
        else CollageOptions(width=collage[0], height=collage[1])
    )


def swatch(text: str) -> Swatch:
    color, _, share = text.partition("=")
    try:
        return Swatch(
            color=color, share=float(share.rstrip("%")) / (100 if "%" in share else 1) if share else None
        )
    except ValueError:
        raise ValueError(f"{text!r} is not a colour with a share, such as navy=0.3") from None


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
        raise ValueError(f"{text!r} is not a shape such as 16:9, or a size such as 320x180") from None
