import pytest

import lookalike
from lookalike_core.errors import ExhaustedError
from lookalike_core.memory import Residents
from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus import keyword_blocks
from lookalike_indexer.opening import open_backend
from lookalike_indexer.queries import Example, Query

from .conftest import add_vectors

LIKE = [Example(id="p1")]


@pytest.mark.parametrize(
    "query",
    [
        Query(text="roses -blue", k=40),
        Query(text='"acme corp" re*', where="price > 20 and near(48, 2, 90km)"),
        Query(text="zebra"),
        Query(typed="red motorcycle", k=30),
        Query(LIKE, text="sale -zeta"),
        Query(LIKE, text="zebra"),
        Query(LIKE, boost="new rose", where="n < 90"),
    ],
)
def test_keywords_find_what_they_do_in_the_folder(shop_index, shop_address, query):
    published = open_backend(shop_address, None)
    hits, expected = published.run(query), Collection(shop_index).run(query)
    published.close()
    assert [hit.id for hit in hits] == [hit.id for hit in expected]
    assert [hit.distance for hit in hits] == pytest.approx([hit.distance for hit in expected], abs=1e-4)
    assert bool(hits) == (query.text != "zebra")


def test_the_postings_count_against_a_server_s_memory(shop_address, monkeypatch):
    monkeypatch.setattr(keyword_blocks, "residents", residents := Residents())
    published, residents.limit = open_backend(shop_address, None), 100
    with pytest.raises(ExhaustedError, match="to load the keywords"):
        published.run(Query(text="roses"))
    residents.limit = 2**20
    assert published.run(Query(text="roses")) and residents.size > 100
    published.close()


def test_a_server_follows_changed_keywords_in_any_block(tmp_path, target):
    with lookalike.open(tmp_path / "idx", create=True, features=[]) as db:
        db.add_feature("mine", 8)
        add_vectors(db, range(1_100))
        db.update_metadata("v3", {"title": "heron"})
        db.publish(target)
        published = open_backend(target, None)
        assert [hit.id for hit in published.run(Query(text="herons"))] == ["v3"]
        db.update_metadata("v1090", {"title": "heron"})
        db.update_metadata("v3", {"title": "stork"})
        db.publish(target)
        published.check()
        assert [hit.id for hit in published.run(Query(text="herons"))] == ["v1090"]
        published.close()
