"""What a picture file holds beside its pixels, which would be lost with it."""

import re
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import NamedTuple

from lookalike_vision.decoding.formats import opened
from lookalike_vision.decoding.tags import Tags
from lookalike_vision.decoding.xmp import nested_values
from lookalike_vision.embedded import read_tags

_PARTS = {
    "an embedded video": (rb"(?s)ftyp(?:mp4|isom|qt  ).*",),
    "a gain map or a depth map": (rb"hdrgm:Version", rb"GDepth:", rb"urn:com:apple:photo:[\w:]+"),
    "the prompt that made it": (rb"Xt(?:parameters|prompt|workflow)\0+[^\0]*",),
}
"""Parts that the decoder does not read, each with the patterns that find it in a file's bytes."""
_XMP_NAMES = {"dc:rights": "a copyright", "xmp:Label": "a colour label"}
_XMP_PASSED_OVER = re.compile(
    r"dc:(title|description|creator|subject|format)|xmp:(Rating|CreatorTool|\w+Date)"
    r"|photoshop:(DateCreated|City|State|Country|ColorMode|ICCProfile|LegacyIPTCDigest)"
    r"|(tiff|exif|exifEX|aux|xmpMM):\w+"
)
"""The properties that are compared as fields, and those that only say how a file was shot or saved."""
_IPTC_COPYRIGHT = 116


class Extra(NamedTuple):
    """Something that a file has beside its picture. Another file makes up for it only with an equal one."""

    name: str
    """A phrase for people, such as "the field rating"."""
    value: str = ""


def extras_in(data: bytes) -> Iterator[Extra]:
    """Those in a file's own bytes."""
    fields = read_tags(data, gps=True)
    if "latitude" in fields:
        # Positions are stored only on request. Two bytes tell them apart without giving them away.
        position = " ".join(format(fields.pop(name), ".5f") for name in ("latitude", "longitude"))
        yield Extra("a position", _digest(position.encode(), 2))
    yield from field_extras(fields)
    with opened(data) as file:
        tags, bits = file.tags, file.bits
        yield from (Extra(name, _digest(value.encode())) for name, value in _other_tags(tags) if value)
    if bits > 8:
        yield Extra("more than 8 bits of colour")
    for name, patterns in _PARTS.items():
        yield from (Extra(name, _digest(part)) for pattern in patterns for part in re.findall(pattern, data))


def field_extras(fields: Mapping[str, object]) -> Iterator[Extra]:
    """One for each value of each field. Cameras write a rating of 0 for a photo that nobody has rated."""
    for name, values in fields.items():
        if (name, values) != ("rating", 0):
            for value in values if isinstance(values, list) else [values]:
                yield Extra(f"the field {name}", str(value))


def _other_tags(tags: Tags) -> Iterator[tuple[str, str]]:
    """Those that don't become fields, each as a phrase for people and a value."""
    yield "a copyright", tags.exif_text("Copyright")
    yield "a comment", tags.exif_bytes("UserComment")[8:].strip(b"\0 ").hex()  # 8 bytes name its encoding.
    yield from (("a copyright", value) for value in tags.iptc(_IPTC_COPYRIGHT))
    for tag, value in nested_values(tags.xmp_packet()):
        if tag in _XMP_NAMES:
            yield _XMP_NAMES[tag], value
        elif not _XMP_PASSED_OVER.fullmatch(tag):
            yield "other XMP tags", f"{tag} {value}"


def _digest(value: bytes, size: int = 8) -> str:
    return blake2b(value, digest_size=size).hexdigest()
