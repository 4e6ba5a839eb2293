import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_policy
from lookalike_indexer.queries import Example, Query
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box
from tests.fixtures import growth


def ids(hits):
    return [hit.id for hit in hits]


def recall(collection, examples, **options):
    pairs = [
        [set(ids(collection.search(one, exact=exact, **options))) for exact in (False, True)]
        for one in examples
    ]
    assert all(len(found) == len(true) for found, true in pairs)
    return np.mean([len(found & true) / len(true) for found, true in pairs])


def state(collection):
    with collection.store.read() as reader:
        return reader.indexes, merge_policy.work_due(reader)


def test_an_image_finds_its_twin_and_an_id_leaves_itself_out(collection, photos):
    by_image = collection.search(photos / "motorcycle_left.jpg")
    assert ids(by_image)[:2] == ["motorcycle_left", "motorcycle_right"]
    assert by_image[0].distance == 0
    assert collection.search(Example(id="motorcycle_left")) == by_image[1:]
    by_vectors = collection.search(Example(vectors=collection.vectors("motorcycle_left")))
    assert [hit.distance for hit in by_vectors] == pytest.approx([hit.distance for hit in by_image], abs=1e-5)


def test_one_feature_gives_its_own_distance_and_several_a_mean(collection):
    for hit in collection.search(Example(id="coffee"), weights={"histogram": 7}):
        assert hit.feature_distances == {"histogram": hit.distance}
    for hit in collection.search(Example(id="coffee")):
        assert min(hit.feature_distances.values()) < hit.distance < max(hit.feature_distances.values())


def test_distance_limit_and_left_out_ids(collection):
    every = collection.search(Example(id="coffee"))
    assert collection.search(Example(id="coffee"), max_distance=every[1].distance) == every[:2]
    assert collection.search(Example(id="coffee"), exclude_ids=[every[0].id, "unknown"]) == every[1:]


def test_several_examples_add_their_distances(collection):
    def distances(*examples):
        return {hit.id: hit.distance for hit in collection.search(*examples)}

    cat, cup, rocket = (distances(Example(id=id))["astronaut"] for id in ("chelsea", "coffee", "rocket"))
    blend = distances(Example(id="chelsea", weight=3), Example(id="coffee"), Example(id="rocket", weight=-2))
    assert blend["astronaut"] == pytest.approx((3 * cat + cup - 2 * rocket) / 4, abs=1e-5)


def test_a_region_is_the_example(collection, photos):
    left, right = (decode(photos / f"{name}.jpg").pixels[:200] for name in ("coffee", "rocket"))
    both = encode(np.hstack([left, right]), "png")
    found = [collection.search(Example(image=both, region=Box(x, 0, 320, 200)))[0].id for x in (0, 320)]
    assert found == ["coffee", "rocket"]


@pytest.mark.parametrize(
    ("options", "example", "message"),
    [
        ({"weights": {"shape": 1}}, {"id": "coffee"}, "no feature 'shape'"),
        ({"weights": {"color": -1}}, {"id": "coffee"}, "0 or more"),
        ({"weights": {"color": 0}}, {"id": "coffee"}, "above 0"),
        ({"k": 0}, {"id": "coffee"}, "k is 0"),
        ({}, {"vectors": {"color": [1, 2]}}, "needs 1,440"),
        ({}, {"vectors": {"color": [np.nan] * 1440}}, "finite"),
        ({}, {"vectors": {"color": [0] * 1440}}, "zeros"),
        ({}, {"id": "coffee", "weight": -1}, "weight above 0"),
        ({}, {"id": "coffee", "region": Box(900, 0, 9, 9)}, "misses"),
        ({"relation": "person ride horse"}, {"id": "coffee"}, "--features relations"),
    ],
)
def test_a_wrong_query_says_why(collection, options, example, message):
    with pytest.raises(InvalidInputError, match=message):
        collection.search(Example(**example), **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": {"color": 3, "salient": 1}},
        {"weights": {"content": 1, "color": 1}},
        {"weights": {"content": 1, "color": 1, "salient": 1}},
        {"weights": {"histogram": 1}},
        {"where": "group < 5000"},
        {"where": "group < 20"},
        {"k": 60},
        {"group_by": "photo"},
        {"colors": [((0, 0, 128), 0.5)], "k": 2},
    ],
    ids=str,
)
def test_the_index_agrees_with_the_exact_scan(large_index, examples, options):
    assert recall(Collection(large_index), examples[::2], **options) >= 0.95


def test_a_search_reads_only_a_shortlist(large, examples, monkeypatch):
    from lookalike_indexer.storage.reader import Reader

    read, values = set(), Reader.values
    monkeypatch.setattr(
        Reader, "values", lambda self, name, keys: (read.update(keys), values(self, name, keys))[1]
    )
    large.search(examples[0], where="group < 5000")
    assert 10 <= len(read) <= 60


def test_a_batch_gives_what_single_searches_do(large, examples):
    queries = [Query([one]) for one in examples[:5]] + [
        Query([Example(id="unknown")]),
        Query(examples[:2], k=3),
    ]
    found = large.run_many(queries)
    assert isinstance(found.pop(5), NotFoundError)
    assert [ids(hits) for hits in found] == [ids(large.run(query)) for query in queries[:5] + queries[6:]]
    on_several_cores = large.run_many(queries[:5] * 8)
    assert list(map(ids, on_several_cores)) == list(map(ids, found[:5])) * 8


@pytest.mark.parametrize("group_by", [None, "photo"])
def test_pages_neither_repeat_nor_skip(large, examples, group_by):
    hits = []
    for _ in range(4):
        hits += large.search(examples[1], k=5, after_rows=[hit.row for hit in hits], group_by=group_by)
    assert len({hit.record.given["photo"] if group_by else hit.id for hit in hits}) == 20
    assert set(ids(large.search(examples[1], k=15, exact=True, group_by=group_by))) <= set(ids(hits))


def test_writes_show_in_the_next_search(large, examples):
    example = examples[3]
    nearest = ids(large.search(example, k=200))
    large.add(example.image, id="new", metadata={"group": 7000})
    assert large.search(example)[0].id == "new"
    assert "new" not in ids(large.search(example, where="group < 5000"))
    large.delete("new", *nearest)
    assert ids(large.search(example, k=3)) == ids(large.search(example, k=3, exact=True))
    assert not set(nearest) & set(ids(large.search(example)))


def test_a_background_merge_takes_in_new_rows(large, sources, examples, wait_until):
    growth.add_variants(large, sources, range(2_500, 3_600))
    assert state(large)[1] == "extend"
    assert recall(large, examples[:6]) >= 0.95
    wait_until(lambda: not state(large)[1])
    assert {(file.size, file.trained_size) for file in state(large)[0].files.values()} == {(3_600, 2_500)}
    assert recall(large, examples[:6]) >= 0.95


def test_the_index_is_retrained_and_dropped_as_the_collection_shrinks(large, examples):
    large.delete(where="group < 4000")
    large.merge()
    assert {file.trained_size for file in state(large)[0].files.values()} == {large.count()} != {2_500}
    assert recall(large, examples[:6]) >= 0.95
    large.delete(where="group < 9000")
    large.merge()
    assert state(large) == (None, None)
    assert large.verify() == []


def test_keywords_ignore_case_accents_and_plurals(collection):
    collection.update_metadata(
        "coffee", {"caption": "Crème brûlée at Søren's CAFÉ", "tags": ["red cups", "東京タワー"]}
    )
    for text in ("creme BRULEE", "café cup", "sorens", "東京", "brul*", "Coffee red"):
        assert ids(collection.search(text=text)) == ["coffee"], text
    assert ids(collection.search(text="motorcycle")) == ["motorcycle_left", "motorcycle_right"]
    assert collection.search(text="creme rocket") == collection.search(text="brul") == []
    assert ids(collection.search(Example(id="motorcycle_left"), text="motorcycles")) == ["motorcycle_right"]
    collection.update_metadata("coffee", {}, remove=["caption"])
    assert collection.search(text="creme") == []


def test_colours_find_their_picture(collection):
    assert collection.search(colors=[((40, 55, 90), 0.8)])[0].id == "rocket"


def test_copies_collapse(collection, photos):
    collection.add(encode(decode(photos / "coffee.jpg", 200).pixels, "webp"), id="small")
    assert ids(collection.search(photos / "coffee.jpg", k=2)) == ["coffee", "small"]
    assert "small" not in ids(collection.search(photos / "coffee.jpg", collapse_duplicates=True))


def test_many_unwanted_examples_do_not_outweigh_the_wanted_one(collection):
    def distances(*examples):
        return {hit.id: hit.distance for hit in collection.search(*examples)}

    unwanted = ["coffee", "rocket", "astronaut", "chelsea"]
    blend = distances(Example(id="motorcycle_left"), *(Example(id=id, weight=-0.5) for id in unwanted))
    near, *far = (distances(Example(id=id))["motorcycle_right"] for id in ["motorcycle_left", *unwanted])
    assert blend["motorcycle_right"] == pytest.approx(near - 0.5 * np.mean(far), abs=1e-5)


def test_a_product_can_be_left_out_of_a_search_by_its_photo(collection, photos):
    for id, sku in (
        ("motorcycle_left", "bike"),
        ("motorcycle_right", "bike"),
        ("coffee", "cup"),
        ("rocket", "cup"),
    ):
        collection.update_metadata(id, {"SKU": sku})
    for example in (Example(id="motorcycle_left"), photos / "motorcycle_left.jpg"):
        grouped = ids(collection.search(example, group_by="sku"))
        assert grouped[0].startswith("motorcycle")
        assert ids(collection.search(example, group_by="sku", exclude_own_group=True)) == grouped[1:]
    assert "chelsea" not in ids(
        collection.search(photos / "chelsea.jpg", group_by="sku", exclude_own_group=True)
    )
    with pytest.raises(InvalidInputError, match="a field to group by"):
        collection.search(Example(id="coffee"), exclude_own_group=True)
