import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_indexer.filters.keywords import having
from lookalike_indexer.queries import Example
from lookalike_indexer.search.relevance import distinction

ROWS = 400
EXAMPLE = Example(vectors={"mine": np.ones(8)})


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("boosting") / "idx", features=[])
    collection.add_feature("mine", 8)
    fields = [
        {"title": "red " * (n % 5 == 0) + "linen " * (n % 7 == 0) + "dress", "n": n % 9} for n in range(ROWS)
    ]
    vectors = np.random.default_rng(0).standard_normal((ROWS, 8))
    collection.upsert_vectors([str(n) for n in range(ROWS)], {"mine": vectors}, fields)
    return collection


def test_a_boost_raises_the_matches_and_keeps_the_others(shop):
    plain = {hit.id: hit.distance for hit in shop.search(EXAMPLE, k=ROWS)}
    hits = shop.search(EXAMPLE, boost="red linen", k=ROWS)
    assert [hit.distance for hit in hits] == sorted(hit.distance for hit in hits)
    bonuses = {hit.id: -hit.feature_distances.get("keywords", 0) for hit in hits}
    assert {hit.id: hit.distance + bonuses[hit.id] for hit in hits} == pytest.approx(plain, abs=1e-5)
    assert bonuses["35"] > bonuses["7"] >= bonuses["5"] > bonuses["1"] == 0


@pytest.mark.parametrize("asked", [{}, {"where": "n < 4"}, {"group_by": "n"}, {"text": "-linen"}])
def test_pages_and_limits_cut_the_one_ranking(shop, asked):
    whole = shop.search(EXAMPLE, boost="red linen", k=ROWS, **asked)
    pages = []
    for _ in range(8):
        pages += shop.search(EXAMPLE, boost="red linen", k=4, after_rows=[one.row for one in pages], **asked)
    assert [hit.id for hit in pages] == [hit.id for hit in whole[:32]]
    near = shop.search(EXAMPLE, boost="red linen", max_distance=whole[2].distance + 1e-5, **asked)
    assert [hit.id for hit in near] == [hit.id for hit in whole[:3]]


def test_a_boost_with_a_minus_is_refused(shop):
    with pytest.raises(InvalidInputError, match="as `text`"):
        shop.search(EXAMPLE, boost="-red")


def test_typed_words_earn_a_bonus_only_where_they_single_a_record_out(bare):
    page = "some pages go on about this and that for a long while before they ever get to the word " * 3
    texts = [
        *[page + "dog"] * 20,
        page + "heron nest",
        page + "nest heron",
        page + "zebra",
        "Anna",
        *["-"] * 99,
    ]
    vectors = np.zeros((len(texts), 4))
    bare.upsert_vectors([f"{n}" for n in range(len(texts))], {"mine": vectors}, [{"t": one} for one in texts])
    with bare.store.read() as reader:
        dog, zebra, nest, anna = (
            distinction(having(text), reader, reader)
            for text in ("dog", "zebra", "heron nest", "Anna with a dog")
        )
    assert 0 < dog[0] < 0.2 and zebra[22] == 1
    assert nest[20] > nest[21] > 0.5
    assert anna[23] > 0.3 and anna[:23].max() < 0.04
