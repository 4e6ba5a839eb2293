"""A fuzz target for each parser that we wrote. It takes any bytes, and raises only if the parser is wrong."""

import os
from bisect import bisect_left
from contextlib import suppress

import imagecodecs
import numpy as np

from lookalike_core.errors import InvalidInputError, UnreadablePictureError
from lookalike_indexer.filters import keywords, words
from lookalike_indexer.filters.matching_lines import LineMatcher
from lookalike_indexer.filters.where import checked_filter
from lookalike_indexer.records import Record, metadata
from lookalike_indexer.sources.sidecars import Sidecars, title_start
from lookalike_vision import decoding
from lookalike_vision.decoding import jpeg, jxl
from lookalike_vision.decoding.tags import Tags, iptc_in_resources
from lookalike_vision.decoding.xmp import nested_values
from lookalike_vision.embedded import read_sidecar, read_tags, read_takeout
from tests.fixtures import tags as tagged
from tests.fuzzing import seeds

_DECODED_PIXELS = 2**14
"""Of larger pictures only the header is read, since the codec's time would crowd out our code."""


class _Postings:
    """An inverted index in memory, from the terms of each row."""

    def __init__(self, rows):
        self.next_row = len(rows)
        self._pairs = sorted((term, row) for row, terms in enumerate(rows) for term in terms)

    def postings_in(self, start, stop):
        places = range(bisect_left(self._pairs, (start,)), bisect_left(self._pairs, (stop,)))
        return ((self._pairs[place][0], np.array([self._pairs[place][1]])) for place in places)

    def rows_in(self, start, stop):
        return np.array([rows[0] for _, rows in self.postings_in(start, stop)], int)

    def mark_rows(self, flags, start, stop):
        flags[self.rows_in(start, stop)] = True


_SHOP = _Postings([metadata.terms(metadata.checked(row)) for row in seeds.SHOP])


def filters(data):
    text = data.decode(errors="surrogateescape")  # As a command's arguments are.
    try:
        passing = checked_filter(text).evaluate(_SHOP)
    except InvalidInputError as error:
        assert 0 < len(str(error)) < 1_000, "an error is short, whatever the filter's length"
    else:
        if text.count("(") + text.lower().count("not") < 30:
            assert (checked_filter(f"not ({text})").evaluate(_SHOP) != passing).all()
    try:
        stored = _Postings([metadata.terms(metadata.checked({"name": text})), set()])
    except InvalidInputError:
        return
    quoted = text.replace('"', '""')
    assert checked_filter(f'name = "{quoted}"').evaluate(stored).tolist() == [True, False]


def keyword_search(data):
    """The first line is a search, and the rest a record's title."""
    query, _, title = data.decode(errors="surrogateescape").partition("\n")
    title = title[:16_000].encode(errors="replace").decode()
    record = Record("", b"", 0, 0, 0, None, {"title": title})
    postings = _Postings([keywords.terms(record)])
    with suppress(InvalidInputError):
        search = keywords.having(query)
        assert 0 <= search.scores(postings)[0] < 1
        if search.evaluate(postings)[0] and search.wanted:
            assert search.scores(postings)[0] > 0
        search.admits(record, ())
        LineMatcher(search.wanted).best(title.splitlines())
    if len(title) < 200 and "*" not in title and not set(title) & set(seeds.QUOTES) and words.split(title):
        itself = keywords.having(f'"{title}"')
        assert itself.evaluate(postings)[0] and itself.admits(record, ()), "a title finds its record"


def jpeg_files(data):
    assert len(jpeg.jpeg_scans.without_detail(data)) <= len(data)
    if mended := jpeg.jpeg_scans.with_end_marker(data, 3):
        assert data.startswith(mended[:-2])
    _decode(data)


def jxl_files(data):
    with suppress(EOFError):
        assert min(jxl.read_header(data).size) >= 1
    _check_fields(read_tags(data, gps=True))
    if picture := _decode(data):
        with suppress(imagecodecs.JpegxlError, ValueError):
            shape = imagecodecs.jpegxl_decode(data, 0, numthreads=1).shape
            assert picture.size[::-1] in (shape[:2], shape[-2:], shape[-3:-1]), "libjxl reads the same size"


def iptc_blocks(data):
    tags = Tags(iptc=iptc_in_resources(data))
    assert sum(len(text) for number in (5, 25, 120) for text in tags.iptc(number)) <= len(data)
    tags.taken()
    _check_fields(read_tags(tagged.jpeg(data[:65_000]), gps=True))


def xmp_packets(data):
    _check_fields(read_sidecar(data, gps=True))
    assert all(value for _, value in nested_values(data))


def takeout_sidecars(data):
    """The first line is a picture's name, and the rest its sidecar."""
    name, _, content = data.partition(b"\n")
    name = name.replace(b"/", b"")[:255]
    own = b"album/" + name + b".json"
    found = Sidecars([own, b"album/other.xmp"]).of(name.lower())
    assert own in found or not name or name.startswith((b".", b"@", b"#", b"$"))
    start = title_start(name, b"album/" + name[:46] + b".json")
    assert os.fsdecode(name).startswith(start)
    _check_fields(read_takeout(content, seeds.SHOP[0], title_start=start, gps=True))


def _decode(data):
    """The picture, if it is small and whole. Its preview must agree with it."""
    try:
        size = decoding.inspect(data).size
        if size.width * size.height > _DECODED_PIXELS:
            return None
        picture, small = decoding.decode(data), decoding.preview(data, long_side=-(-max(size) // 8))
    except UnreadablePictureError as error:
        assert str(error)
        return None
    assert picture.pixels.shape == (size.height, size.width, 3) and small.size == size
    return picture


def _check_fields(fields):
    """Whatever a file says about itself must fit in its record."""
    assert metadata.checked(fields) == fields
    assert -1 <= fields.get("rating", 0) <= 5 and abs(fields.get("latitude", 0)) <= 90


TARGETS = {
    "filters": (filters, seeds.filters),
    "keywords": (keyword_search, seeds.keyword_searches),
    "jpeg": (jpeg_files, seeds.jpeg_files),
    "jxl": (jxl_files, seeds.jxl_files),
    "iptc": (iptc_blocks, seeds.iptc_blocks),
    "xmp": (xmp_packets, seeds.xmp_packets),
    "sidecars": (takeout_sidecars, seeds.takeout_sidecars),
}
"""By name, each target and what makes the inputs that it starts from."""
