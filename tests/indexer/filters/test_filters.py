import operator
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike_indexer import filters
from lookalike_indexer.collection import Collection
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Example
from lookalike_indexer.records import metadata
from lookalike_vision.encoding import encode
from lookalike_vision.errors import InvalidInputError

LONG = "x" * 600
ROWS = {
    "a": {"brand": "acme", "price": 9.5, "tags": ["red", "sale"], "day": date(2024, 6, 30), "sku": "007"},
    "b": {"brand": "acme corp", "price": -2, "tags": ["blue"], "day": datetime(2024, 6, 30, 23), "sku": "20"},
    "c": {
        "brand": "Zeta",
        "price": 20,
        "tags": [],
        "day": date(2024, 7, 1),
        "note": LONG + "1",
        "Size": "XL",
    },
    "d": {"price": "unknown", "day": date(1969, 1, 1), "note": LONG + "2", "it's": "a, b"},
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("shop") / "idx", features=["color"])
    for width, (id, fields) in enumerate(ROWS.items(), 3):
        collection.add(encode(np.zeros((4, width, 3), np.uint8), "png"), id=id, metadata=fields)
    return collection


def matching(collection, where):
    ids = "".join(record.id for record in collection.page(where=where).records)
    assert collection.count(where) == len(ids)
    return ids


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("brand = acme", "a"),
        ("brand='acme corp', Zeta", "bc"),
        ("brand ^= acme", "ab"),
        ("brand != acme", "bcd"),
        ("price < 20", "ab"),
        ("price<=20 AND price>-2", "ac"),
        ("price = unknown", "d"),
        ("tags = sale, blue", "ab"),
        ("sku = 007", "a"),
        ("sku = 20", "b"),
        ("day = 2024-06-30", "ab"),
        ("day <= 2024-06", "abd"),
        ("day > 2024-06-30", "c"),
        ("day >= 2024", "abc"),
        ("day > 2024-06-30T12:00", "bc"),
        ("not (brand ^= acme or price = 20)", "d"),
        ("price = 20 or price = -2 and tags = red", "c"),
        ('"it\'s" = "a, b"', "d"),
        ("orientation = square", "b"),
        ("width > 4", "cd"),
        (f"note = {LONG}2", "d"),
        ("missing = 1", ""),
        ("Brand != acme", "bcd"),
        ("size = XL", "c"),
    ],
    ids=lambda value: value[:30],
)
def test_short_form(shop, where, expected):
    assert matching(shop, where) == expected


def test_a_field_of_ones_own_replaces_a_filled_one_in_any_case(collection):
    for id in ("coffee", "rocket", "chelsea"):
        collection.update_metadata(id, {"Width": 30, "WIDTH": 30})
    assert (collection.count("width = 30"), collection.count("width > 30")) == (3, 3)
    hits = collection.search(Example(id="astronaut"), where="width = 30", group_by="WIDTH")
    assert len(hits) == 1
    assert collection.verify() == []


def test_a_field_is_replaced_and_removed_in_any_case(collection):
    collection.update_metadata("coffee", {"brand": "old", "Price": 3})
    assert collection.update_metadata("coffee", {"Brand": "new"}, remove=["price"]).given == {"Brand": "new"}
    assert (collection.count("brand = old"), collection.count("brand = new")) == (0, 1)


def test_built_form(shop):
    assert matching(shop, filters.between("price", above=-2) & ~filters.equals("tags", "red")) == "c"
    assert matching(shop, filters.equals("sku", 20) | filters.starts_with("brand", "Z")) == "c"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("", "a field name"),
        ("brand", "one of ="),
        ("brand = acme corp", "quotes around"),
        ("(a = 1", r"'\)'"),
        ("a = 'open", "closing quote"),
        ("day > 01/02/2024", "no number or date"),
        ("(" * 99 + "a = 1" + ")" * 99, "depth"),
        ("a = " + "1," * 10_001 + "1", "number of values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_filter_says_why(where, message):
    with pytest.raises(InvalidInputError, match=message):
        parse_where(where)


@given(
    st.lists(
        st.sampled_from([*"a1-=<>!^(),'\" \0", " and ", "not ", "2024-02-30", "1e99", "9999"]) | st.text()
    )
)
def test_any_text_is_a_filter_or_refused(shop, pieces):
    try:
        assert 0 <= shop.count("".join(pieces)) <= len(ROWS)
    except InvalidInputError as error:
        assert str(error)


_KINDS = (
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=5),
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
)


@given(st.one_of([st.tuples(kind, kind) for kind in _KINDS]))
def test_terms_compare_as_their_values_do(pair):
    first, second = (metadata.term("field", value) for value in pair)
    for compare in (operator.lt, operator.eq):
        assert compare(first, second) == compare(*pair)


@pytest.mark.parametrize(
    "fields", [{"": 1}, {"a": float("nan")}, {"a": 2**60}, {"a": {}}, {"a": [1]}, {"a": "\0"}]
)
def test_unusable_metadata_is_refused(shop, fields):
    with pytest.raises(InvalidInputError):
        shop.update_metadata("a", fields)


def test_changes_reach_the_filters(collection):
    assert matching(collection, "kind = pet") == ""
    collection.update_metadata("chelsea", {"kind": "pet", "width": "wide"})
    assert collection.page(where="kind = pet and width = wide").records == [collection.get("chelsea")]
    assert collection.delete(where="kind = pet") == 1
    assert collection.count("not kind = pet") == collection.count() == 5
    assert collection.verify() == []
