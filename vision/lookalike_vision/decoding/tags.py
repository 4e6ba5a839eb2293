"""The EXIF, IPTC and XMP blocks of one file, as clean text. A damaged block or tag reads as a missing one."""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from PIL import ExifTags, Image

from lookalike_vision.decoding.xmp import read_xmp
from lookalike_vision.lazy import LazyProperty

DAMAGED_TAGS = (
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    OSError,
    struct.error,
    Warning,
)
"""What Pillow raises on damaged tags. It raises its warnings too, where the host program asks for that."""
LONGEST_BLOCK = 2**24
"""A block of tags with more bytes is ignored."""
IPTC_RESOURCE = 0x0404
"""The number of the IPTC block among Photoshop's resources."""

_DATE = re.compile(r"(\d{4})(?:\D?(\d\d?)(?:\D?(\d\d?)(?:[T :]+(\d\d?)[:.-]?(\d\d?)(?:[:.-]?(\d\d?))?)?)?)?")
_CONTROL_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufeff]")


class Tags:
    def __init__(
        self,
        exif: Image.Exif | None = None,
        xmp: bytes | None = None,
        iptc: bytes | None = None,
        *,
        camera_directory: Mapping[int, Any] | None = None,
        gps_directory: Mapping[int, Any] | None = None,
    ) -> None:
        """The two directories are for a format that keeps them apart from ``exif``."""
        self.exif = Image.Exif() if exif is None else exif
        self._xmp_block, self._iptc_block = xmp or b"", iptc or b""
        self._directories = {ExifTags.IFD.Exif: camera_directory, ExifTags.IFD.GPSInfo: gps_directory}

    def exif_value(self, name: str) -> Any:
        """A tag by its name in Pillow's ``ExifTags``, or None."""
        in_gps = name.startswith("GPS")
        number = ExifTags.GPS[name] if in_gps else ExifTags.Base[name]
        with suppress(*DAMAGED_TAGS):
            if not in_gps and number in self.exif:
                return self.exif[number]
            return self._directory(ExifTags.IFD.GPSInfo if in_gps else ExifTags.IFD.Exif).get(number)
        return None

    def exif_bytes(self, name: str) -> bytes:
        """A tag's bytes, whichever of TIFF's types its writer chose for them."""
        match value := self.exif_value(name):
            case str():
                return value.encode("latin-1", "replace")  # This undoes Pillow's decoding.
            case bytes():
                return value
            case (bytes() as only,):
                return only
            case (int(), *_):  # Photoshop declares its IPTC block as 32-bit numbers.
                with suppress(struct.error):
                    return struct.pack(
                        f"{self.exif.endian}{len(value)}{'I' if max(value) > 255 else 'B'}", *value
                    )
        return b""

    def exif_text(self, name: str) -> str:
        data = self.exif_bytes(name)
        if name.startswith("XP"):  # The tags that Windows Explorer writes.
            return clean(data.decode("utf-16-le", "ignore").partition("\0")[0])
        return _decoded(data.partition(b"\0")[0])

    def xmp(self, name: str) -> list[str]:
        """The values of a property such as ``dc:subject``, without blank ones."""
        return [text for value in self._xmp.get(name, ()) if (text := clean(value))]

    def xmp_packet(self) -> bytes:
        packet = self._xmp_block or self.exif_bytes("XMLPacket")
        return packet if len(packet) <= LONGEST_BLOCK else b""

    def iptc(self, number: int) -> list[str]:
        """The values of a dataset in IPTC's application record, without blank ones."""
        return [text for value in self._iptc.get(number, ()) if (text := _decoded(value))]

    def camera(self) -> str:
        """The make and the model, as in ``Canon EOS R5``, or empty."""
        make, model = ((*self.xmp(f"tiff:{name}"), self.exif_text(name))[0] for name in ("Make", "Model"))
        names_its_make = model and make and make.split()[0].lower() in model.lower()
        return model if names_its_make else f"{make} {model}".strip()

    def taken(self) -> datetime | None:
        """What the camera's clock showed, marked as UTC: the first of the capture dates that is a date."""
        for text in self._capture_dates():
            if found := _DATE.match(text):
                year, month, day = (int(part or 1) for part in found.groups()[:3])
                hour, minute, second = (int(part or 0) for part in found.groups()[3:])
                with suppress(ValueError):  # The zeros of a camera whose clock was never set.
                    return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        return None

    def _iptc_moment(self, *, day: int, time: int) -> str:
        """From the datasets with these numbers, of which IPTC allows one each. Empty without a day."""
        days = self.iptc(day)
        return " ".join([days[0], *self.iptc(time)[:1]]) if days else ""

    def _capture_dates(self) -> Iterator[str]:
        """The best first. The date of the last edit is not one of them."""
        yield self.exif_text("DateTimeOriginal")
        yield from self.xmp("exif:DateTimeOriginal") + self.xmp("photoshop:DateCreated")
        yield self._iptc_moment(day=55, time=60)
        yield self.exif_text("DateTimeDigitized")
        yield from self.xmp("exif:DateTimeDigitized") + self.xmp("xmp:CreateDate")
        yield self._iptc_moment(day=62, time=63)
        clock = ""
        with suppress(*DAMAGED_TAGS):
            clock = ":".join(f"{int(part):02}" for part in self.exif_value("GPSTimeStamp"))
        yield f"{self.exif_text('GPSDateStamp')} {clock}"

    def _directory(self, kind: ExifTags.IFD) -> Mapping[int, Any]:
        if (directory := self._directories[kind]) is None:
            self._directories[kind] = {}  # A damaged one is tried only once.
            directory = self._directories[kind] = self.exif.get_ifd(kind)
        return directory

    @LazyProperty
    def _xmp(self) -> dict[str, list[str]]:
        return read_xmp(packet) if (packet := self.xmp_packet()) else {}

    @LazyProperty
    def _iptc(self) -> dict[int, list[bytes]]:
        block = self._iptc_block or self.exif_bytes("IPTCNAA")
        block = (block or iptc_in_resources(self.exif_bytes("ImageResources")))[:LONGEST_BLOCK]
        datasets: dict[int, list[bytes]] = {}
        place = 0
        while block[place : place + 1] == b"\x1c" and place + 5 <= len(block):
            record, number, length = struct.unpack_from(">BBH", block, place + 1)
            place += 5
            if length & 0x8000:  # An extended length: the other bits tell how many bytes hold it.
                place, start = place + (length & 0x7FFF), place
                length = int.from_bytes(block[start:place])
            place += length
            if record == 2:
                datasets.setdefault(number, []).append(block[place - length : place])
        return datasets


def read_tiff_tags(data: bytes) -> Tags:
    """The tags of a TIFF's first picture. It also takes the RAW formats that change TIFF's signature."""
    exif = Image.Exif()
    exif.endian = "<" if data.startswith(b"II") else ">"
    exif.bigtiff = b"+" in data[2:4]
    [offset] = struct.unpack_from(exif.endian + ("8xQ" if exif.bigtiff else "4xI"), data)
    exif.load_from_fp(io.BytesIO(data), offset)
    return Tags(exif)


def iptc_in_resources(resources: bytes) -> bytes:
    """The IPTC block among Photoshop's resources. A bare IPTC block comes back as it is."""
    if found := re.search(rb"8BIM\x04\x04(?:\0\0|\x08IPTC-NAA\0)(....)", resources, re.DOTALL):
        return resources[found.end() : found.end() + int.from_bytes(found[1])]
    return resources if resources.startswith(b"\x1c") else b""


def _decoded(data: bytes) -> str:
    """EXIF and IPTC text is UTF-8, or Windows-1252 from older programs, and seldom says which."""
    try:
        return clean(data.decode())
    except UnicodeDecodeError:
        return clean(data.decode("cp1252", "ignore"))


def clean(text: str) -> str:
    """Without control characters, halves of surrogate pairs, and the spaces around it."""
    return _CONTROL_CHARACTERS.sub("", text).strip()
