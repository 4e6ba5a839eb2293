"""What a picture file holds beside its pixels, which would be lost with it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lookalike_vision.decoding.formats import opened
from lookalike_vision.embedded import read_tags

_MARKERS = {
    "an embedded video": (b"ftypmp4", b"ftypisom", b"ftypqt  "),
    "a gain map or a depth map": (b"hdrgm:Version", b"GDepth:", b"urn:com:apple:photo:"),
    "named faces": (b"mwg-rs:Name", b"MPReg:PersonDisplayName"),
    "the prompt that made it": (b"Xtparameters\0", b"Xtprompt\0"),
}
"""Parts that the decoder does not read, each with the bytes that give it away."""
_OTHER_XMP_TAGS = {"a copyright": "dc:rights", "a colour label": "xmp:Label", "a place": "photoshop:City"}
"""Those that people write, but that don't become fields."""
_IPTC_COPYRIGHT = 116


class Extra(NamedTuple):
    """Something that a file has beside its picture. Another file makes up for it only with an equal one."""

    name: str
    """A phrase for people, such as "the field rating"."""
    value: str = ""


def extras_in(data: bytes) -> Iterator[Extra]:
    """Those in a file's own bytes."""
    fields = read_tags(data, gps=True)
    # Where a photo was taken is stored only on request, so only the fact that it says so is given.
    if (fields.pop("latitude", None), fields.pop("longitude", None)) != (None, None):
        yield Extra("a position")
    yield from field_extras(fields)
    with opened(data) as file:
        tags, bits = file.tags, file.bits
        yield from (Extra(name, value) for name, tag in _OTHER_XMP_TAGS.items() for value in tags.xmp(tag))
        rights = [tags.exif_text("Copyright"), *tags.iptc(_IPTC_COPYRIGHT)]
        yield from (Extra("a copyright", value) for value in rights if value)
    if bits > 8:
        yield Extra("more than 8 bits of colour")
    yield from (Extra(name) for name, markers in _MARKERS.items() if any(one in data for one in markers))


def field_extras(fields: Mapping[str, object]) -> Iterator[Extra]:
    """One for each value of each field. Cameras write a rating of 0 for a photo that nobody has rated."""
    for name, values in fields.items():
        if (name, values) != ("rating", 0):
            for value in values if isinstance(values, list) else [values]:
                yield Extra(f"the field {name}", str(value))
