"""One suite of reads, on a folder and on its copy in Milvus. The truth is the folder's exact scan."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lookalike
from lookalike import example, stored
from lookalike_indexer import filters
from lookalike_indexer.collection import Collection
from lookalike_indexer.opening import open_backend

from .conftest import AWKWARD


@pytest.fixture(scope="module")
def truth(shop_index):
    with lookalike.open(shop_index) as db:
        yield db


@pytest.fixture(scope="module", params=["folder", "milvus"])
def db(request, shop_index):
    with lookalike.open(
        shop_index if request.param == "folder" else request.getfixturevalue("shop_address")
    ) as one:
        yield one


@pytest.fixture(scope="module")
def backends(shop_index, shop_address):
    return Collection(shop_index), open_backend(shop_address)


def ranking(found):
    return [(hit.id, pytest.approx(hit.distance, abs=1e-5), hit.metadata) for hit in found.hits]


SEARCHES = {
    "by id": ([stored("p7")], {}),
    "varied": ([stored("p7")], {"diversity": 0.5}),
    "by an id with quotes": ([stored('"; drop')], {}),
    "more and less like": ([stored("p1"), example(stored("p2"), weight=2)], {"unlike": [stored("rocket")]}),
    "by a stored region": ([stored("p3")], {"region": (0, 0, 30, 30)}),
    "by one feature": ([stored("p7")], {"by": "color"}),
    "by histogram": ([stored("p7")], {"by": "histogram"}),
    "by a blend of two fields": ([stored("p7")], {"by": {"histogram": 1, "content": 1}}),
    "by a vector": ([], {"vectors": {"style": np.arange(96.0) - 40}}),
    "by a Euclidean vector": ([], {"vectors": {"size": [1, 2, 3]}}),
    "by a picture and a vector": ([stored("p7")], {"vectors": {"style": np.ones(96)}}),
    "by a blend that some records lack a part of": (
        [stored("p7")],
        {"by": {"color": 1, "style": 1}, "k": 125},
    ),
    "by colours": ([], {"colors": ["navy", "orange"]}),
    "filtered": ([stored("p7")], {"where": "brand = acme and price < 20"}),
    "filtered to nothing": ([stored("p7")], {"where": "price > 1000"}),
    "filtered by place": ([stored("p7")], {"where": "near(48, 2, 40km)"}),
    "with ids left out": ([stored("p7")], {"exclude": [f"p{n}" for n in range(110)]}),
    "one for each brand": ([stored("p7")], {"group_by": "brand", "where": "brand ^= ''"}),
    "one for each set of tags": ([stored("p7")], {"group_by": "tags", "k": 30}),
    "other brands": ([stored("p7")], {"group_by": "brand", "exclude_own_group": True}),
    "copies once": ([stored("chelsea")], {"collapse_duplicates": True, "k": 200}),
    "within a distance": ([stored("motorcycle_left")], {"max_distance": 0.3}),
    "all": ([stored("p7")], {"k": 10_000}),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_finds_what_an_exact_scan_does(db, truth, name):
    examples, options = SEARCHES[name]
    assert ranking(db.search(*examples, **options)) == ranking(truth.search(*examples, exact=True, **options))


def test_a_picture_finds_its_twins_first(db, photos):
    hits = db.search(photos / "coffee.jpg", k=3).hits
    assert [(hit.id, hit.distance) for hit in hits[:2]] == [("coffee", 0), ("coffee again", 0)]


def test_pages_of_hits_join_up(db, truth):
    pages = [db.search(stored("p7"), k=45)]
    while pages[-1].next_page:
        pages.append(db.search(stored("p7"), k=45, page=pages[-1].next_page))
    everything = truth.search(stored("p7"), k=1_000, exact=True)
    assert [hit.id for page in pages for hit in page.hits] == [hit.id for hit in everything.hits]


def test_many_records_vectors_are_the_folders(db, truth):
    found, expected = (one.vectors(["p7", "chelsea", "p1"]) for one in (db, truth))
    assert all(np.array_equal(found[name], array, equal_nan=True) for name, array in expected.items())


def test_crops_masks_and_collages_are_the_folders(db, truth):
    options = {"k": 4, "crop": ["1:1", "3:1"], "mask": True, "collage": (400, 300), "palette": 3}
    found, expected = (one.search(stored("chelsea"), where="width > 200", **options) for one in (db, truth))
    assert found.to_dict() == expected.to_dict()
    assert found.collage.image.tobytes() == expected.collage.image.tobytes()
    assert found.hits[0].mask.cutout.tobytes() == expected.hits[0].mask.cutout.tobytes()


@pytest.mark.parametrize("id", ["astronaut", "p5"])
def test_a_stored_file_or_upload_is_cropped(db, truth, id):
    found, expected = (one.crop(stored(id), "32x20") for one in (db, truth))
    assert (found.box, found.image.tobytes()) == (expected.box, expected.image.tobytes())


def test_records_vectors_and_fields_come_whole(db, truth):
    assert [one.to_dict() for one in db.records()] == [one.to_dict() for one in truth.records()]
    assert db.count() == 130
    assert len(db.get("many tags").metadata["tags"]) == 5_000
    assert db.vectors("p1") == truth.vectors("p1")
    assert (db.info().features, db.info().fields) == (truth.info().features, truth.info().fields)
    with pytest.raises(lookalike.NotFoundError, match="nobody"):
        db.get("nobody")


def test_a_bad_search_fails_alone_in_a_batch(db):
    missing, found = db.search_many([stored("nobody"), stored("motorcycle_left")], k=1)
    assert isinstance(missing, lookalike.NotFoundError)
    assert found.hits[0].id == "motorcycle_right"


@pytest.mark.parametrize(
    "where",
    [
        *(
            "price < 10",
            "price >= -1.5 and not brand = acme",
            "brand ^= acme",
            "brand > a",
            "tags = red, t4999",
        ),
        *("tags ^= r", "tags != sale", "sizes > 40", "not sizes <= 35", "sizes = 38,40", "added = 2021"),
        *("stocked = false", "field149 ^= xx", "price = 7 or price = 8", "not near(48, 2, 60km)"),
        *("within(47.5, 1.5, 48.5, 2.5)", "orientation = landscape and folder ^= /"),
    ],
)
def test_a_filter_passes_the_same_records(db, truth, where):
    expected = [one.id for one in truth.records(where)]
    assert 0 < len(expected) < 130
    assert [one.id for one in db.records(where)] == expected
    assert db.count(where) == len(expected)


def test_mistakes_in_a_filter_are_told(db):
    assert "did you mean 'brand'" in db.search(stored("p7"), where="brnd = acme").notices[0]
    assert "'Zeta'" in db.search(stored("p7"), where="brand = zeta").notices[0]
    with pytest.raises(lookalike.InvalidRequestError, match="ambiguous"):
        db.count("price = 19,99")


@pytest.mark.parametrize("text", AWKWARD)
def test_a_filters_text_never_reaches_an_expression(backends, milvus, text):
    folder, published = backends
    for where in (
        filters.equals("label", text),
        filters.starts_with("label", text),
        ~filters.equals(text, text),
    ):
        milvus.requests.clear()
        assert published.count(where) == folder.count(where) > 0
        quoted = [part for _, request in milvus.requests for part in request.expr.split('"')[1::2]]
        assert all(re.fullmatch("[lg]?[0-9a-f]*", part) for part in quoted)


_TEXTS = st.sampled_from(["", "a", "acme", "acme corp", "r", "red", "rose", "s", "Z", "t49", *AWKWARD])
_NUMBERS = st.integers(-6, 55)
_CONDITIONS = st.one_of(
    st.builds(filters.equals, st.sampled_from(["brand", "tags", "label", "sizes", "n"]), _TEXTS | _NUMBERS),
    st.builds(filters.starts_with, st.sampled_from(["brand", "tags", "label"]), _TEXTS),
    st.builds(filters.between, st.sampled_from(["price", "sizes", "n"]), above=_NUMBERS, at_most=_NUMBERS),
    st.builds(filters.between, st.sampled_from(["brand", "tags"]), at_least=_TEXTS, below=_TEXTS),
    st.builds(filters.near, st.just(48), st.just(2), st.integers(0, 150_000)),
)


def _joined(parts):
    return st.one_of(
        *(st.builds(join, parts, parts) for join in (filters.all_of, filters.any_of, filters.none_of))
    )


@settings(max_examples=40)
@given(st.recursive(_CONDITIONS, _joined, max_leaves=4))
def test_any_filter_counts_and_lists_alike(backends, where):
    folder, published = backends
    assert published.count(where) == folder.count(where)
    pages = [one.page(where=where, start=9, size=20) for one in backends]
    assert len({(tuple(record.id for record in page.records), page.next_start) for page in pages}) == 1


def test_a_filter_of_ten_thousand_values_is_answered(backends):
    folder, published = backends
    where = filters.equals("n", *range(50, 10_050))
    assert published.count(where) == folder.count(where) > 0


def test_a_sentence_finds_its_picture_alone_and_beside_another(photos, tmp_path, target):
    with lookalike.open(tmp_path / "index", create=True, features=["color", "description"]) as folder:
        folder.index(photos, id_from="stem", workers=1)
        folder.publish(target)
        with lookalike.open(target) as published:
            assert published.search(describe="a cat").hits[0].id == "chelsea"
            both = [one.search(stored("astronaut"), describe="a motorcycle") for one in (folder, published)]
            assert ranking(both[0]) == ranking(both[1])
