"""A search gives the same through a ``Query`` and through a request message."""

import inspect
import pickle
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

import lookalike
from lookalike import stored
from lookalike.v1.search_pb2 import SearchRequest
from lookalike_client.requests import SearchOptions
from lookalike_indexer.queries import Query


def outcome(search, *examples, **options):
    try:
        return search(*examples, **options).to_dict()
    except lookalike.CallError as error:
        return type(error), str(error)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 2, "by": {"color": 1}},
        {"where": "widht > 1"},
        {"where": "(("},
        {"effort": 0.01},
        {"by": "shape"},
    ],
    ids=str,
)
def test_ids_and_arrays_give_what_a_server_does(collection, address, options):
    color = collection.vectors("coffee")["color"]
    vectors = [color, color.astype(np.float64), color[:5], color * np.nan, color[None], color.tolist()]
    with lookalike.open(collection.folder) as local, lookalike.connect(address) as remote:
        for id in ("coffee", "nobody", ""):
            example = stored(id)
            assert outcome(local.search, example, **options) == outcome(remote.search, example, **options)
        for one in ({"color": vector} for vector in vectors):
            assert outcome(local.search, vectors=one, **options) == outcome(
                remote.search, vectors=one, **options
            )


@pytest.mark.parametrize(
    "options",
    [{"k": 2}, {"where": "widht > 1"}, {"crop": "1:1", "collage": (300, 200), "mask": True, "k": 2}],
)
def test_a_pickled_result_keeps_its_fields(db, options):
    found = db.search(stored("coffee"), **options)
    data = pickle.dumps(found)
    assert pickle.loads(data).to_dict() == found.to_dict()
    assert b"lookalike_indexer" not in data
    assert b"lookalike_server" not in data


def test_a_pickled_result_keeps_the_pixels_that_it_had(db):
    coffee = stored("coffee")
    drawn, undrawn, record = pickle.loads(
        pickle.dumps([db.crop(coffee, (40, 30), format="png"), db.crop(coffee, "1:1"), db.get("coffee")])
    )
    assert drawn.image.size == (40, 30)
    for one in (undrawn, record):
        with pytest.raises(lookalike.CallError, match="the index is closed"):
            one.encode()


def test_a_hit_s_fields_have_the_same_types_from_a_folder_and_a_server(collection, address):
    sold = datetime(2024, 6, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    fields = {"price": 4.0, "sizes": [38.0, 40.5], "sold": sold, "new": True, "tags": ["a"]}
    collection.update_metadata("rocket", fields)
    [local], [remote] = (
        db.search(stored("coffee"), where="new = true")
        for db in (lookalike.open(collection.folder), lookalike.connect(address))
    )
    assert repr(local) == repr(remote)
    assert repr([local.metadata[name] for name in ("price", "sizes")]) == "[4, [38, 40.5]]"
    assert (local.metadata["sold"], local.metadata["sold"].tzinfo) == (sold, UTC)


def test_every_option_on_the_wire_has_its_field_in_a_query_and_its_type_in_the_client():
    on_the_wire = {field.name for field in SearchRequest.DESCRIPTOR.fields}
    converted = {"filter": "where", "page_token": "after_rows"}
    enrichment = {"crop", "mask", "collage", "palette", "relations", "ocr", "each_object"}
    assert {converted.get(name, name) for name in on_the_wire - enrichment} <= set(Query.__struct_fields__)
    assert set(SearchOptions.__annotations__) == on_the_wire - {"examples", "filter"} | {"where"}


def test_numpy_s_numbers_serve_as_options(db):
    def ids(whole, real):
        part = lookalike.example(stored("coffee"), weight=real(2), region=tuple(map(whole, (0, 0, 99, 99))))
        found = db.search(part, k=whole(2), by={"color": real(1)}, effort=real(2), max_distance=real(9))
        return [hit.id for hit in found]

    assert ids(np.int64, np.float32) == ids(int, float) != []


def test_empty_options_are_left_out(db):
    empty = dict.fromkeys(("describe", "text", "colors", "relation", "exclude", "group_by", "page"), "")
    assert db.search(stored("coffee"), **empty).to_dict() == db.search(stored("coffee")).to_dict()


def test_a_wrong_example_fails_only_its_own_search(db):
    unwanted = lookalike.example(stored("rocket"), weight=-1)
    found = db.search_many([unwanted, b"junk", "gone.jpg", stored("coffee"), {}, stored("nobody")], k=1)
    assert list(map(type, found)) == [
        lookalike.InvalidRequestError,
        lookalike.UnreadablePictureError,
        lookalike.NotFoundError,
        lookalike.SearchResult,
        lookalike.InvalidRequestError,
        lookalike.NotFoundError,
    ]


@pytest.mark.parametrize("wrong", [{"color": "red"}, {"color": [[1.0]]}, {"color": [None]}, {1: [1.0]}, 5])
def test_examples_from_an_iterator_are_checked_as_a_list_s_are(db, wrong):
    with pytest.raises(lookalike.WrongTypeError, match="examples must be"):
        db.search_many(iter([stored("coffee"), wrong]))


def test_keywords_filter_boost_and_answer_a_search_box(db):
    assert [hit.id for hit in db.search(text="motorcycle -left")] == ["motorcycle_right"]
    assert {hit.id for hit in db.search(typed="coffee or a rocket")} == {"coffee", "rocket"}
    hits = db.search(stored("chelsea"), boost="rocket")
    assert (hits[0].id, len(hits), hits[0].feature_distances["keywords"] < 0) == ("rocket", 5, True)


def test_a_batch_takes_every_option_of_a_search(db):
    keywords = [list(inspect.signature(call).parameters)[1:] for call in (db.search, db.search_many)]
    assert keywords[0] == keywords[1]
    options = {"k": 2, "unlike": [stored("rocket")], "crop": "1:1", "collage": (200, 100), "diversity": 0.3}
    options |= {"region": (0, 0, 90, 90), "colors": "brown", "exclude": "chelsea", "palette": 2}
    examples = [stored("coffee"), stored("astronaut")]
    found = db.search_many(examples, **options)
    assert [one.to_dict() for one in found] == [db.search(one, **options).to_dict() for one in examples]
    with pytest.raises(TypeError, match="colours"):
        db.search_many(examples, colours="brown")


def test_weights_can_be_written_as_on_the_command_line(db):
    as_text, as_dict = (
        [(hit.id, hit.distance) for hit in db.search(stored("coffee"), by=by)]
        for by in ("content=2, color", {"content": 2, "color": 1})
    )
    assert as_text == as_dict
    with pytest.raises(lookalike.InvalidRequestError, match="should be written like"):
        db.search(stored("coffee"), by="color=much")
