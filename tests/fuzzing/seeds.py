"""Valid inputs for the fuzzers to start from, which between them use all that each parser knows."""

import json
from datetime import UTC, datetime

import imagecodecs
import numpy as np

from tests.fixtures.card import profile_of, saved
from tests.fixtures.tags import EVERYTHING, MANAGERS, PACKET, SMALL, bag, box, exif, iptc, xmp

SHOP = [
    {"brand": "acme", "price": 19.99, "size": [38, 40], "taken": datetime(2024, 6, 30, tzinfo=UTC)},
    {"brand": "Zoë's", "price": 1000, "in stock": True, "latitude": 48.86, "longitude": 2.35},
    {"tags": ["red", "sale"], "folder": "/old/2020", "latitude": -33.5, "longitude": 179.9},
    {},
]
QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d\uff02'


def filters():
    texts = (
        "(brand = acme, zeta or price < 20) and not folder ^= /old",
        "in stock == yes and brand <> 'Zoë''s' or brand \u2260 \u201cZoë\u2019s\u201d",
        "taken >= 2024-06 and taken \u2264 2024-06-30T17:05:09+02:00 or taken = 9999/12/31, 0001",
        "price = 19,99 or size = 38,40 or price > 1.234.567 or price < 1.000 or price >= \u22121e-9",
        "near(48.86, 2.35, 5 km) or within(-40, 170, -30, -170) or near(90, -180, 99999mi)",
        'tags = "red", sale and price <= 1,234.5',
        "brand: acme",
    )
    return [text.encode() for text in texts]


def keyword_searches():
    texts = (
        'cats -dog "new york" hol* -t-shirt 007\nA cat in NewYork on holiday 7',
        '\u201cMündung café\u201d \u2212"ﬁsh ½" scarves\nmundung CAFÉ scarf İß',
        '"서울 여행" 서울에서 東京 ไทย\n서울에서 여행을 東京 ไทย',
        "كتاب שלום हिन्दी quarterly\nالكِتاب שָׁלוֹם हिन्दी quarter1yreport",  # noqa: RUF001
    )
    return [text.encode() for text in texts]


def jpeg_files():
    kinds = ({}, {"subsampling": 0}, {"restart_marker_blocks": 1}, {"comment": b"\xff\xd9\xff\xda"})
    files = [saved(SMALL, "JPEG", progressive=True, **kind) for kind in kinds]
    files += [saved(SMALL[..., 0], "JPEG", progressive=True), saved(SMALL, "JPEG", exif=exif(Orientation=6))]
    return files + [file[:-4] for file in files]


def jxl_files():
    def encoded(pixels, **options):
        return bytes(imagecodecs.jpegxl_encode(pixels, effort=1, numthreads=1, **options))

    with_alpha = np.dstack([SMALL, SMALL[..., 0]])
    kinds = (SMALL[..., 0], with_alpha, np.uint16(SMALL), np.float32(SMALL / 255), np.stack([SMALL, ~SMALL]))
    lossy, start = encoded(SMALL, distance=1), box(b"JXL ", b"\r\n\x87\n") + box(b"ftyp", b"jxl \0\0\0\0jxl ")
    tags = box(b"Exif", bytes(4), exif(Make="A")[6:]) + box(
        b"brob", b"xml ", imagecodecs.brotli_encode(PACKET)
    )
    return [
        *(encoded(pixels, lossless=True) for pixels in kinds),
        lossy,
        encoded(np.moveaxis(SMALL, 2, 0).copy(), lossless=True, planar=True, photometric="gray"),
        start + tags + box(b"jxlp", bytes(4), lossy[:5]) + box(b"jxlp", b"\x80\0\0\1", lossy[5:]),
        bytes(imagecodecs.jpegxl_encode_jpeg(saved(SMALL, "JPEG", icc_profile=profile_of("p3")))),
    ]


def iptc_blocks():
    texts = (5, "Crête".encode("cp1252")), (25, "鷺".encode()), (25, b"heron"), (80, b"Studio"), (90, b"Oslo")
    block = iptc(*texts, (55, b"20240630"), (60, b"170509-0500"), (62, b"2024"), (63, b"12"))
    extended = b"\x1c\x02\x78\x80\x04" + (3).to_bytes(4) + b"fog"
    return [block, extended + block, b"8BIM\4\4\x08IPTC-NAA\0" + len(block).to_bytes(4) + block]


def xmp_packets():
    place = (
        'exif:GPSLatitude="33,30.6S" exif:GPSLongitude="70,45,0W" exif:DateTimeOriginal="2024-06-30T17:05"'
    )
    managed = bag("lr:hierarchicalSubject", "Places|Norway") + bag(
        "ext:LocationShown", "<ext:City>Oslo</ext:City>"
    )
    managed += "<mwg:Regions>" + bag("mwg:RegionList", '<rdf:Description mwg:Name="Ann"/>') + "</mwg:Regions>"
    camera = 'xmlns:t="http://ns.adobe.com/tiff/1.0/" t:Make="Canon Inc" t:Model="R5"'
    return [
        xmp(EVERYTHING, f'xap:Rating="4" {place} {camera}'),
        xmp(managed + bag("dc:subject", "<rdf:value>heron</rdf:value>"), MANAGERS),
        b'<?xml version="1.0" encoding="latin-1"?><!DOCTYPE x [<!ATTLIST a b CDATA "c">]>' + xmp("<a/>"),
        PACKET.decode().encode("utf-16"),
    ]


def takeout_sidecars():
    said = {"photoTakenTime": {"timestamp": "1087300800"}, "description": "Fog é", "favorited": True}
    said |= {"people": [{"name": "Ann"}], "geoData": {"latitude": 60.4, "longitude": 5.3}}
    names = "a.jpg", "a-edited(1).jpg", "é" + "long " * 8 + "-bearb(12).HEIC", "long " * 12 + ".jpg"
    return [f"{name}\n{json.dumps(said | {'title': name})}".encode() for name in names]
