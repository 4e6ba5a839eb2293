"""Facets and notices, which both read the inverted index's own terms."""

from datetime import UTC, datetime

import pytest

from lookalike_indexer.filters import facets
from lookalike_indexer.filters.notices import Notices
from lookalike_indexer.storage.matching import matches_of

LONG = "é" * 400
ROWS = {
    "a": {"brand": "Acme", "price": 9.5, "tags": ["red", "sale"], "new": True, "sku": "7", "note": LONG},
    "b": {"Brand": "Acme", "price": -2, "tags": ["red"], "new": False, "sold": datetime(2024, 6, 1)},
    "c": {"brand": "Zeta Été", "price": 20, "new": False, "sold": datetime(1960, 1, 1), "sizes": [38, 40]},
    "d": {"brand": "ACME", "price": "on request"},
}


@pytest.fixture(scope="module")
def reader(index_of):
    with index_of(ROWS).store.read() as reader:
        yield reader


def test_fields_are_listed_with_their_types(reader):
    assert [field for field in facets.fields(reader) if field.name not in ("width", "height", "bytes")] == [
        *(("brand", "text", 4), ("new", "boolean", 3), ("note", "text", 1), ("orientation", "text", 4)),
        *(("price", "number", 3), ("price", "text", 1), ("sizes", "numbers", 1), ("sku", "text", 1)),
        *(("sold", "date", 2), ("tags", "tags", 2)),
    ]


def test_a_facet_counts_values(reader):
    assert facets.facet(reader, "BRAND", limit=1) == ("brand", 4, [("Acme", 2)], True, None, None)
    assert facets.facet(reader, "tags") == ("tags", 2, [("red", 2), ("sale", 1)], False, None, None)
    assert facets.facet(reader, "new").values == [(False, 2), (True, 1)]
    assert facets.facet(reader, "note").values == [(LONG, 1)]
    assert facets.facet(reader, "absent") == ("absent", 0, [], False, None, None)


def test_a_facet_gives_a_range_under_a_filter(reader):
    assert facets.facet(reader, "price", limit=2) == ("price", 4, [("on request", 1)], True, -2, 20)
    red = matches_of(reader, "tags = red").passing
    assert facets.facet(reader, "price", red) == ("price", 2, [(-2, 1), (9.5, 1)], False, -2, 9.5)
    sold = facets.facet(reader, "sold")
    assert (sold.min, sold.max) == (datetime(1960, 1, 1, tzinfo=UTC), datetime(2024, 6, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("where", "group_by", "expected"),
    [
        ("brnad != Acme", "", "no record has the field 'brnad': did you mean 'brand'?"),
        (None, "skuu", "no record has the field 'skuu': did you mean 'sku'?"),
        ("xyz = 1", "", "the fields are brand, bytes, height"),
        ("not brand = acme", "", "'acme' does not match 'Acme' or 'ACME' in 'brand'"),
        ("brand = Acme", "", "'Acme' does not match 'ACME' in 'brand'"),
        ("brand = 'zeta été'", "", "does not match 'Zeta Été'"),
        ("brand ^= ze", "", "'ze' does not match 'Ze'"),
        ("sku > 5", "", "'sku' is of the type text, so it never matches a number"),
        ("sold = yesterday", "", "'sold' is of the type date, so it never matches text"),
    ],
)
def test_a_likely_mistake_gets_a_notice(reader, where, group_by, expected):
    [notice] = Notices().of(reader, where, group_by)
    assert expected in notice


@pytest.mark.parametrize(
    "where",
    [
        "Brand = Acme, ACME",
        "brand = other",
        "brand > acme",
        "price = 1 or sold = 2024",
        "new = TRUE",
        "sku = 7",
    ],
)
def test_a_sound_filter_gets_none(reader, where):
    assert Notices().of(reader, where, "SKU") == ()


def test_notices_follow_commits(index_of):
    collection, notices = index_of({"a": {}}), Notices()
    with collection.store.read() as reader:
        assert len(notices.of(reader, "near(1, 2, 3km)")) == 1
    collection.update_metadata("a", {"latitude": 1, "longitude": 2})
    with collection.store.read() as reader:
        assert notices.of(reader, "near(1, 2, 3km)") == ()
