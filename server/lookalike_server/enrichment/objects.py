"""Splits a search by one picture into a search for each object that the picture shows."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lookalike_core.errors import InvalidInputError
from lookalike_core.limits import require_between
from lookalike_indexer import limits
from lookalike_indexer.backend import Backend
from lookalike_indexer.queries import Example, Query
from lookalike_vision import decoding
from lookalike_vision.detection import MOST_OBJECTS, detect
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box
from lookalike_vision.shrinking import size_of

_DECODED_SIDE = 1_200
"""The picture is halved until it fits. All objects are cut from that, since each decode of a region of a
camera's JPEG would take nearly as long as one of the whole."""
_FILLING = 0.7
"""A picture whose only object spans this share of it is a picture of that object, and is not cut."""


class ObjectQuery(NamedTuple):
    box: Box
    kind: str
    query: Query | None
    """None for the whole of a picture that has no clear object, or shows nothing else."""


def object_queries(query: Query, collection: Backend) -> list[ObjectQuery]:
    """``query`` for each object of its picture, the most prominent first. Its other examples stay.

    Raises:
        InvalidInputError: It has no wanted picture or several, or asks for a later page.
    """
    pictures = [one for one in query.examples if one.weight > 0 and (one.image, one.id) != (None, None)]
    if len(pictures) != 1:
        raise InvalidInputError(f"a search for each object needs one picture, not {len(pictures)}")
    [example] = pictures
    if example.vectors:
        raise InvalidInputError("your own vectors are of the whole picture, so they can't find each object")
    if query.after_rows:
        raise InvalidInputError(
            "a search for each object has no pages: search by an object's box as a region"
        )
    require_between("k in a search for each object", query.k, 1, limits.HITS // MOST_OBJECTS)
    others = [one for one in query.examples if one is not example]
    if query.exclude_own_group:  # It counts for nothing in the ranking, but tells whose group to leave out.
        others.append(replace(example, weight=0))
    if (source := example.image) is None:
        source = collection.read(record := collection.get(example.id or ""))
        query = replace(query, exclude_ids=[*query.exclude_ids, record.product or record.id])
    picture = decoding.preview(source, example.region, _DECODED_SIDE)
    whole = (example.region or Box(0, 0, *picture.size)).inside(decoding.measure(source))
    things = detect(picture.legible().pixels, collection.models.including(["object_finder"])["object_finder"])
    if len(things) == 1 and max(np.subtract(things[0].box[2:], things[0].box[:2])) > _FILLING:
        things = []
    objects, pixels = [], picture.with_alpha()
    for thing in things:
        part = pixels[Box.from_relative(thing.box, size_of(pixels)).slices]
        cut = Example(image=encode(part, "png"), weight=example.weight)
        x, y, width, height = Box.from_relative(thing.box, whole.size)
        box = Box(whole.x + x, whole.y + y, width, height)
        objects.append(ObjectQuery(box, thing.kind, replace(query, examples=[cut, *others])))
    return objects or [ObjectQuery(whole, "whole", None)]
