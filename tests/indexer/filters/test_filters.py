import operator
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike_core.errors import InvalidInputError
from lookalike_indexer import filters
from lookalike_indexer.queries import Example
from lookalike_indexer.records import metadata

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
MORE = {
    "a": {"stock": False, "sizes": [38, 40], "city": "Zu\u0308rich", "label": "Levi\u2019s"},
    "b": {"stock": "false", "sizes": [42], "city": "Zürich", "views": 1500, "Gro\u0308ße": 1},
    "c": {"stock": True, "sizes": [36], "city": "Zug", "views": 500},
    "d": {},
}


@pytest.fixture(scope="module")
def shop(index_of):
    return index_of({id: ROWS[id] | MORE[id] for id in ROWS})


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
        ("sku = 007,008", "a"),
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
        ("price < 19,99", "ab"),
        ("price > 9,4", "ac"),
        ("views < 1,000,000", "bc"),
        ("views > 1,499.50", "b"),
        ("views > 1.499,50", "b"),
        ("price \u2264 \u22122", "b"),
        ("brand <> acme", "bcd"),
        ("sizes = 36,42", "bc"),
        ("sizes = 36,38,99", "ac"),
        ("sizes > 39", "ab"),
        ("price = 20, 99", "c"),
        ("day = 1969,2023", "d"),
        ("stock = false", "ab"),
        ("stock = True", "c"),
        ("stock != FALSE", "cd"),
        ("brand = \u201cacme corp\u201d", "b"),
        ("brand = \u2018acme corp\u2019, \u201eZeta\u201c", "bc"),
        ("(label = \u2018Levi\u2019s\u2019)", "a"),
        ("label = Levi's", "a"),
        ("city = Zürich", "ab"),
        ("city ^= Zu\u0308", "ab"),
        ("city ^= Zu", "c"),
        ("größe = 1", "b"),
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
    assert matching(shop, filters.equals("stock", False)) == "ab"


def test_places_agree_with_the_angle_between_unit_vectors(index_of):
    random = np.random.default_rng(1)
    places = np.c_[np.degrees(np.arcsin(random.uniform(-1, 1, 150))), random.uniform(-180, 180, 150)]
    world = index_of({str(n): {"latitude": lat, "longitude": lon} for n, (lat, lon) in enumerate(places)})
    north, east = np.radians(places.T)
    points = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    for (lat, lon), point, km in zip(places, points, random.uniform(1, 150, 150) ** 2, strict=True):
        inside = np.flatnonzero(np.arccos((points @ point).clip(-1, 1)) * 6371.009 <= km)
        found = world.page(where=f"near({lat}, {lon}, {km} km)", size=200).records
        assert [int(record.id) for record in found] == inside.tolist()
    assert world.count("within(0, 150, 90, -150)") == np.sum((north >= 0) & (abs(places[:, 1]) >= 150)) > 0
    assert world.count("not within(-90, 0, 90, 180)") == np.sum(east < 0)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("", "a field name"),
        ("brand", "one of ="),
        ("brand = acme corp", "quotes around"),
        ("(a = 1", r"'\)'"),
        ("a = 'open", "closing quote"),
        ("a = \u201copen", "closing quote"),
        ("a = 1)", "no '[(]'"),
        ("brand: Acme", "write brand = Acme"),
        ("brand:Acme", "write brand = Acme"),
        ("brand =", "a value after 'brand ='"),
        ("price > 1,000", "ambiguous: write 1000 or 1$"),
        ("price = 1,000", "ambiguous"),
        ("price = 19,99", "write 19.99 for one number, or 19, 99 for a list"),
        ("views = 1,500", "write 1500 or 1.5 for one number"),
        ("price < 19, 99", "takes one value"),
        ("price < $20", "no number or date"),
        ("near(48, 2, 5)", "5km"),
        ("near(148, 2, 5km)", "latitude is 148"),
        ("within(50, 0, 40, 10)", "50 is north of 40"),
        ("day > 01/02/2024", "no number or date"),
        ("(" * 99 + "a = 1" + ")" * 99, "depth"),
        ("a = " + "1," * 10_001 + "1", "number of values"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_filter_says_why(shop, where, message):
    with pytest.raises(InvalidInputError, match=message):
        shop.count(where)


@given(
    st.lists(
        st.sampled_from(
            [*"a1-=<>!^(),'\" \0", " and ", "not ", "2024-02-30", "1e99", "9999", "near(", "\u2018"]
        )
        | st.text()
    )
)
def test_any_text_is_a_filter_or_refused(shop, pieces):
    try:
        assert 0 <= shop.count("".join(pieces)) <= len(ROWS)
    except InvalidInputError as error:
        assert str(error)


_KINDS = (
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=5).map(metadata.comparable),
    st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)),
)


@given(st.one_of([st.tuples(kind, kind) for kind in _KINDS]))
def test_terms_compare_as_their_values_do(pair):
    first, second = (metadata.term("field", value) for value in pair)
    for compare in (operator.lt, operator.eq):
        assert compare(first, second) == compare(*pair)


def test_changes_reach_the_filters(collection):
    assert matching(collection, "kind = pet") == ""
    collection.update_metadata("chelsea", {"kind": "pet", "width": "wide"})
    assert collection.page(where="kind = pet and width = wide").records == [collection.get("chelsea")]
    assert collection.delete(where="kind = pet") == 1
    assert collection.count("not kind = pet") == collection.count() == 5
    assert collection.verify() == []
