"""What a picture file says about itself, as metadata fields: from EXIF, IPTC, XMP and sidecars."""

import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from lookalike_core.errors import UnreadablePictureError
from lookalike_vision.decoding.formats import opened
from lookalike_vision.decoding.tags import DAMAGED_TAGS, Tags, clean

Fields: TypeAlias = dict[str, str | float | datetime | list[str]]

_TEXT_BYTES, _CAPTION_BYTES, _KEYWORD_BYTES = 1_000, 16_000, 16_000
"""Longer texts are cut, and further keywords dropped, so that a file's tags always fit in its record."""
_PLACEHOLDER = re.compile(r"(?i)[a-z ]{0,20}digital camera|sony dsc|default|unknown|dcim[\\/].*|-+")
"""What cameras write where their owner wrote nothing."""
_IPTC_TITLE, _IPTC_KEYWORDS, _IPTC_CREATOR, _IPTC_HEADLINE, _IPTC_CAPTION = 5, 25, 80, 105, 120
_PLACES = {
    "sublocation": ("Iptc4xmpCore:Location", "Sublocation", 92),
    "city": ("photoshop:City", "City", 90),
    "state": ("photoshop:State", "ProvinceState", 95),
    "country": ("photoshop:Country", "CountryName", 101),
}
"""For each field its XMP property, its name in IPTC's structures for locations, and its IPTC dataset."""
_TREES = {
    "lr:hierarchicalSubject": "|",
    "digiKam:TagsList": "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "mediapro:CatalogSets": "|",
}
"""The properties that hold keywords with their parents, and what separates those."""
_INTERNAL_TREES = "darktable/", "_Digikam_Internal_Tags_/"
_PEOPLE = (
    *("Iptc4xmpExt:PersonInImage", "mwg-rs:Regions/Name"),
    *("MP:RegionInfo/PersonDisplayName", "acdsee-rs:Regions/Name"),
)
_WIDEST_TIME_ZONE = timedelta(hours=14)


def read_tags(data: bytes, *, gps: bool = False) -> Fields:
    """The fields in a picture file's own tags. No pixel is decoded, and damage raises nothing.

    Args:
        data: The file's bytes.
        gps: Also give ``latitude`` and ``longitude``, in degrees north and east.

    Returns:
        Those that the file has of ``title``, ``caption``, ``creator``, ``camera``, ``lens``,
        ``sublocation``, ``city``, ``state`` and ``country`` (text), ``tags``, ``people`` and ``tag_paths``
        (lists, the last with items such as ``Places/Norway/Bergen``), ``rating`` (-1 for rejected, or 0 to
        5) and ``taken`` (the camera's clock, marked as UTC). XMP wins over IPTC, and IPTC over EXIF, but
        ``tags`` has the keywords of all three.
    """
    try:
        with opened(data) as file:
            tags = file.tags
    except UnreadablePictureError:
        return {}
    return _fields(tags, gps)


def read_sidecar(data: bytes, *, gps: bool = False) -> Fields:
    """Like ``read_tags``, for the bytes of an ``.xmp`` file."""
    return _fields(Tags(xmp=data), gps)


def read_takeout(data: bytes, own: Fields, *, title_start: str = "", gps: bool = False) -> Fields:
    """Like ``read_tags``, for a ``.json`` file of Google Takeout. Any other JSON has no fields.

    Args:
        own: The picture's own fields. Takeout gives times in true UTC, so the camera's clock stays unless
            the two differ by more than a time zone can.
        title_start: The file has no fields unless the name that it gives its picture starts so. Only letters
            and digits count, since Takeout replaces some other characters in names.
    """
    try:
        said = json.loads(data)
        stamp = said["photoTakenTime"]["timestamp"]
        if title_start and not _letters(said["title"]).startswith(_letters(title_start)):
            return {}
    except (*DAMAGED_TAGS, RecursionError):
        return {}
    fields: Fields = {}
    with suppress(*DAMAGED_TAGS):
        taken, clock = datetime.fromtimestamp(int(stamp), UTC), own.get("taken")
        if int(stamp) and not (isinstance(clock, datetime) and abs(taken - clock) <= _WIDEST_TIME_ZONE):
            fields["taken"] = taken
    with suppress(*DAMAGED_TAGS):
        fields["caption"] = _first([clean(said["description"])], _CAPTION_BYTES)
    with suppress(*DAMAGED_TAGS):
        fields["people"] = _keywords(clean(one["name"]) for one in said["people"])
    with suppress(*DAMAGED_TAGS):
        place = said["geoData"]
        fields |= _position(float(place["latitude"]), float(place["longitude"])) if gps else {}
    fields["favorite"] = said.get("favorited") is True
    return {name: value for name, value in fields.items() if value or isinstance(value, float)}


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name).casefold()))


def _fields(tags: Tags, gps: bool) -> Fields:
    xmp, iptc, exif = tags.xmp, tags.iptc, tags.exif_text
    titles = [*xmp("dc:title"), *iptc(_IPTC_TITLE), exif("XPTitle")]
    captions = [*xmp("dc:description"), *iptc(_IPTC_CAPTION), exif("ImageDescription"), exif("XPComment")]
    creators = ["; ".join(names) for names in (xmp("dc:creator"), iptc(_IPTC_CREATOR))]
    paths = (path.replace(separator, "/") for name, separator in _TREES.items() for path in xmp(name))
    found = {
        "title": _first([*titles, *xmp("photoshop:Headline"), *iptc(_IPTC_HEADLINE)]),
        "caption": _first(captions, _CAPTION_BYTES),
        "creator": _first([*creators, exif("Artist"), exif("XPAuthor")]),
        "camera": _first([tags.camera()]),
        "lens": _first([*xmp("exifEX:LensModel"), *xmp("aux:Lens"), exif("LensModel")]),
        "tags": _keywords([*xmp("dc:subject"), *iptc(_IPTC_KEYWORDS), *exif("XPKeywords").split(";")]),
        "tag_paths": _keywords(path for path in paths if not path.startswith(_INTERNAL_TREES)),
        "people": _keywords(person for name in _PEOPLE for person in xmp(name)),
        **{field: _first(_places(tags, *names)) for field, names in _PLACES.items()},
        "rating": _rating([*xmp("xmp:Rating"), tags.exif_value("Rating")]),
        "taken": tags.taken(),
    }
    fields: Fields = {name: value for name, value in found.items() if value or value == 0}
    if gps:
        with suppress(*DAMAGED_TAGS):
            fields |= _position(_degrees(tags, "GPSLatitude"), _degrees(tags, "GPSLongitude"))
    return fields


def _places(tags: Tags, name: str, in_structures: str, dataset: int) -> list[str]:
    shown, created = (f"Iptc4xmpExt:Location{one}/{in_structures}" for one in ("Shown", "Created"))
    return [*tags.xmp(name), *tags.xmp(shown), *tags.xmp(created), *tags.iptc(dataset)]


def _first(texts: Iterable[str], most_bytes: int = _TEXT_BYTES) -> str:
    text = next((text for text in texts if text and not _PLACEHOLDER.fullmatch(text)), "")
    return unicodedata.normalize("NFC", text[:most_bytes]).encode()[:most_bytes].decode(errors="ignore")


def _keywords(texts: Iterable[str]) -> list[str]:
    """In order, and each only once whatever its letter case."""
    kept: dict[str, str] = {}
    room = _KEYWORD_BYTES
    for text in texts:
        keyword = unicodedata.normalize("NFC", text[:_TEXT_BYTES].strip())
        if keyword and keyword.casefold() not in kept:
            if (room := room - len(keyword.encode()) - 3) < 0:
                break
            kept[keyword.casefold()] = keyword
    return list(kept.values())


def _rating(values: Iterable[str | float | None]) -> float | None:
    for value in values:
        with suppress(ValueError, TypeError):
            if value is not None and -1 <= (stars := float(value)) <= 5:
                return int(stars) if stars.is_integer() else stars
    return None


def _position(latitude: float, longitude: float) -> Fields:
    """Both coordinates, or neither. A receiver that has no fix writes zeros."""
    is_place = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return {"latitude": latitude, "longitude": longitude} if is_place else {}


def _degrees(tags: Tags, name: str) -> float:
    if written := tags.xmp(f"exif:{name}"):  # As in 51,30.44N or 51,30,26N.
        parts, side = written[0].upper().rstrip("NSEW").split(","), written[0][-1]
    else:
        parts, side = tags.exif_value(name), tags.exif_text(f"{name}Ref")
    degrees = sum(float(part) / 60.0**place for place, part in enumerate(parts[:3]))
    return round(-degrees if side.upper().startswith(("S", "W")) else degrees, 7)
