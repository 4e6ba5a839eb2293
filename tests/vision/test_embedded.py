import json
from datetime import UTC, datetime
from uuid import UUID

import imagecodecs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import PngImagePlugin

from lookalike_vision.decoding import preview
from lookalike_vision.decoding.raw import read_cr3_tags
from lookalike_vision.embedded import read_sidecar, read_tags, read_takeout
from tests.fixtures.card import saved
from tests.fixtures.tags import MANAGERS, PACKET, SMALL, bag, box, exif, iptc, jpeg, xmp

FIELDS = {"title": "Estuary", "caption": "Low tide & fog", "creator": "Studio Å; Agency"}
FIELDS |= {"tags": ["heron", "鷺"], "rating": 4}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "JXL"])
def test_each_format_gives_its_xmp_and_exif(format):
    block = exif(Make="Canon", Model="Canon EOS R5")
    if format == "JXL":
        data = box(b"JXL ", b"\r\n\x87\n") + box(b"Exif", bytes(4), block[6:]) + box(b"xml ", PACKET)
        data += box(b"jxlc", imagecodecs.jpegxl_encode(SMALL, effort=1))
    elif format == "TIFF":
        data = saved(SMALL, format, tiffinfo={700: PACKET, 271: "Canon", 272: "EOS R5"})
    else:
        info = PngImagePlugin.PngInfo()
        info.add_itxt("XML:com.adobe.xmp", PACKET.decode(), zip=True)
        data = saved(SMALL, format, xmp=PACKET, exif=block, pnginfo=info)
    assert read_tags(data) == FIELDS | {"camera": "Canon EOS R5"}


@pytest.mark.parametrize(
    "data",
    [
        PACKET,
        b"\xef\xbb\xbf" + PACKET.replace(b"\n", b"\r\n"),
        b'\n<?xml version="1.0"?>' + PACKET + bytes(9),
        PACKET.decode().encode("utf-16"),
        PACKET.decode().replace("Å", "A\u030a").encode(),
    ],
    ids=["plain", "windows", "padded", "utf-16", "decomposed"],
)
def test_a_sidecar_reads_the_same_however_it_was_saved(data):
    assert read_sidecar(data) == FIELDS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_xmp_wins_over_iptc_and_exif_but_keywords_add_up(encoding):
    older = exif(
        ImageDescription="Café".encode(encoding), XPKeywords="HERON; fog\0".encode("utf-16-le"), Rating=2
    )
    datasets = iptc((5, "Crête".encode(encoding)), (25, b"pelican"), (25, b"Heron"))
    assert read_tags(jpeg(datasets, exif=older)) == {
        "title": "Crête",
        "caption": "Café",
        "tags": ["pelican", "Heron", "fog"],
        "rating": 2,
    }
    assert read_tags(jpeg(datasets, exif=older, xmp=PACKET)) == FIELDS | {
        "tags": ["heron", "鷺", "pelican", "fog"]
    }


def test_an_iptc_dataset_with_an_extended_length_hides_no_keyword():
    extended = b"\x1c\x02\x78\x80\x04" + (33_000).to_bytes(4) + b"a" * 33_000
    tags = read_tags(jpeg(extended + iptc((25, b"heron"))))
    assert (tags["tags"], set(tags["caption"])) == (["heron"], {"a"})


@pytest.mark.parametrize(
    "item",
    [
        '<rdf:li rdf:parseType="Resource"><rdf:value>heron</rdf:value><dc:source>me</dc:source></rdf:li>',
        "<rdf:li> <rdf:Description><rdf:value>heron</rdf:value></rdf:Description></rdf:li>",
        '<rdf:li><rdf:Description rdf:value="heron"/></rdf:li>',
        '<rdf:li rdf:value="heron"/>',
    ],
)
def test_an_xmp_keyword_can_have_qualifiers(item):
    assert read_sidecar(xmp(f"<dc:subject><rdf:Bag>{item}</rdf:Bag></dc:subject>")) == {"tags": ["heron"]}


def test_a_jpeg_xl_may_compress_its_tags():
    start = box(b"JXL ", b"\r\n\x87\n") + box(b"jxlc", imagecodecs.jpegxl_encode(SMALL, effort=1))
    assert read_tags(start + box(b"brob", b"xml ", imagecodecs.brotli_encode(PACKET))) == FIELDS


def test_canons_cr3_keeps_its_tags_in_boxes():
    """LibRaw opens only a camera's own file, so this reads the boxes alone."""
    main, camera = exif(Model="EOS R5")[6:], exif(DateTimeOriginal="2024:06:30 17:05:09")[6:]
    group = box(
        b"uuid", UUID("85c0b687-820f-11e0-8111-f4ce462b6a48").bytes, box(b"CMT1", main), box(b"CMT2", camera)
    )
    tags = read_cr3_tags(
        box(b"moov", group) + box(b"uuid", UUID("be7acfcb-97a9-42e8-9c71-999491e3afac").bytes, PACKET)
    )
    assert (tags.camera(), tags.taken().year, tags.xmp("xmp:Rating")) == ("EOS R5", 2024, ["4"])


def test_a_tiff_gives_its_iptc():
    assert read_tags(saved(SMALL, "TIFF", tiffinfo={33723: iptc((25, b"pelican"))})) == {"tags": ["pelican"]}


@pytest.mark.parametrize(
    "text", ["OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "   ", "DCIM\\100MEDIA\\DJI_0001.JPG"]
)
def test_a_cameras_placeholder_is_no_caption(text):
    assert read_tags(jpeg(exif=exif(ImageDescription=text))) == {}


@pytest.mark.parametrize(
    "blocks",
    [
        {"exif": exif(camera={36867: "2024:06:30 17:05:09", 36868: "2025:01:01 00:00:00"})},
        {"exif": exif(camera={36867: "0000:00:00 00:00:00", 36868: "2024:06:30 17:05:09"})},
        {"exif": exif(gps={29: "2024:06:30", 7: (17, 5, 9)}, DateTime="2025:01:01 00:00:00")},
        {"xmp": xmp(attributes='exif:DateTimeOriginal="2024-06-30T17:05:09.25+02:00"')},
        {"xmp": xmp("<xap:CreateDate>2024-06-30T17:05:09Z</xap:CreateDate>")},
        {"iptc": iptc((55, b"20240630"), (60, b"170509-0500"))},
    ],
)
def test_the_capture_date_falls_back_on_the_others(blocks):
    data = jpeg(**blocks)
    assert read_tags(data)["taken"] == preview(data).taken == datetime(2024, 6, 30, 17, 5, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "blocks",
    [
        {"exif": exif(gps={1: "S", 2: (33, 30, 36), 3: "W", 4: (70, 45, 0)})},
        {"xmp": xmp(attributes='exif:GPSLatitude="33,30.6S" exif:GPSLongitude="70,45,0W"')},
    ],
)
def test_the_position_is_read_only_on_request(blocks):
    assert read_tags(jpeg(**blocks)) == {}
    assert read_tags(jpeg(**blocks), gps=True) == {"latitude": -33.51, "longitude": -70.75}


@pytest.mark.parametrize(
    "gps", [{2: (0, 0, 0), 4: (0, 0, 0)}, {2: (10, 0, 0)}, {2: (91, 0, 0), 4: (1, 0, 0)}]
)
def test_a_position_that_is_none_is_left_out(gps):
    assert read_tags(jpeg(exif=exif(gps=gps)), gps=True) == {}


def test_long_tags_are_cut_to_fit_a_record():
    keywords = "".join(f"<rdf:li>word {number}</rdf:li>" for number in range(20_000))
    caption = f"<dc:description>{'é' * 10**6}</dc:description>"
    fields = read_sidecar(xmp(f"{caption}<dc:subject><rdf:Bag>{keywords}</rdf:Bag></dc:subject>"))
    assert fields["tags"][0] == "word 0" and 20_000 < len(str(fields).encode()) < 40_000


def test_entities_are_not_expanded():
    assert read_sidecar(b'<!DOCTYPE x [<!ENTITY a "text">]>' + xmp("<dc:title>&a;</dc:title>")) == {}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 1_400), st.integers(0, 255)), min_size=1, max_size=6))
@pytest.mark.filterwarnings("ignore")
def test_damage_raises_nothing(changes):
    block = exif({1: "S", 2: (3, 3, 3), 4: (7, 4, 0), 7: (1, 2, 3)}, {36868: "2024:06"}, Make="A", Rating=1)
    data = bytearray(jpeg(iptc((25, b"pelican")), exif=block, xmp=PACKET))
    for place, value in changes:
        data[place] = value
    assert "\\x00" not in str(read_tags(bytes(data), gps=True))


def test_files_from_real_programs(data):
    folder = data / "more-formats/tags"
    edited = read_tags((folder / "mongolels.jpg").read_bytes())
    assert (edited["title"], edited["rating"], edited["taken"].year) == ("Mongol Els", 3, 2009)
    assert read_tags((folder / "date-priority-test.jpg").read_bytes())["taken"].month == 2
    assert read_tags((folder / "time-created.jpg").read_bytes()) == {"camera": "Canon EOS R5"}


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        (
            bag("lr:hierarchicalSubject", "Places|Norway|Bergen", "darktable|exported")
            + bag("dk:TagsList", "Places/Norway/Bergen", "Birds/Heron"),
            {"tag_paths": ["Places/Norway/Bergen", "Birds/Heron"]},
        ),
        (
            "<mwg:Regions>"
            + bag("mwg:RegionList", '<rdf:Description mwg:Name="Ann"/>', "<mwg:Name>Bo</mwg:Name>")
            + "</mwg:Regions><MP:RegionInfo>"
            + bag("MPRI:Regions", '<rdf:Description MPReg:PersonDisplayName="Cy"/>')
            + "</MP:RegionInfo>"
            + bag("ext:PersonInImage", "Ann"),
            {"people": ["Ann", "Bo", "Cy"]},
        ),
        (
            "<ps:City>Bergen</ps:City>"
            + bag("ext:LocationShown", "<ext:City>Oslo</ext:City><ext:CountryName>Norway</ext:CountryName>"),
            {"city": "Bergen", "country": "Norway"},
        ),
    ],
)
def test_what_photo_managers_write_becomes_fields(elements, expected):
    assert read_sidecar(xmp(elements, MANAGERS)) == expected


def test_iptc_gives_place_names():
    block = iptc((92, b"Bryggen"), (90, b"Bergen"), (95, b"Vestland"), (101, b"Norway"))
    places = {"sublocation": "Bryggen", "city": "Bergen", "state": "Vestland", "country": "Norway"}
    assert read_tags(jpeg(block)) == places


def test_takeout_gives_its_fields_but_keeps_a_right_clock():
    noon = datetime(2004, 6, 15, 12, tzinfo=UTC)
    said = {"photoTakenTime": {"timestamp": str(int(noon.timestamp()))}, "description": "Fog\0\ud800"}
    said |= {"people": [{"name": "Ann"}], "favorited": True, "geoData": {"latitude": 60.4, "longitude": 0.0}}
    data, fields = (
        json.dumps(said).encode("utf-8-sig"),
        {"caption": "Fog", "people": ["Ann"], "favorite": True},
    )
    assert read_takeout(data, {"taken": noon.replace(hour=21)}) == fields
    corrected = read_takeout(data, {"taken": noon.replace(year=2020)}, gps=True)
    assert corrected == fields | {"taken": noon, "latitude": 60.4, "longitude": 0}


@pytest.mark.parametrize(
    "data",
    [
        *(b"", b"[1]", b'{"description": "not from Takeout"}', b"[" * 100_000, b"\xff\xfe\xfd"),
        b'{"photoTakenTime": {"timestamp": "1e99"}, "description": 7, "people": [3], "geoData": null}',
    ],
    ids=len,
)
def test_other_json_has_no_fields(data):
    assert read_takeout(data, {}, gps=True) == {}
