"""What callers see of writes, in a folder and through a server."""

import numpy as np
import pytest

import lookalike as api
from tests.fixtures.pictures import picture


@pytest.fixture
def shop(db, tmp_path):
    """Beside the six photos, a mug of three photos and a cup of one."""
    (folder := tmp_path / "shop").mkdir()
    for number in range(4):
        (folder / f"{number}.jpg").write_bytes(picture(number))
    (table := tmp_path / "shop.csv").write_text(
        "id,images,in_stock\nmug,0.jpg|1.jpg|2.jpg,yes\ncup,3.jpg,yes\n"
    )
    db.index(folder, metadata=table, workers=1)
    return db


def test_an_upsert_keeps_the_fields_that_it_does_not_name(db):
    db.upsert(picture(1), id="a", metadata={"price": 1, "brand": "acme"})
    db.upsert(picture(2), id="a")
    db.upsert(picture(3), id="a", metadata={"price": 2})
    assert db.get("a").metadata.items() >= {("price", 2), ("brand", "acme")}


def test_a_product_is_one_hit_and_one_thing_to_change(shop):
    first, *others = shop.search(picture(1), k=20, crop="1:1")
    assert (first.id, first.photo, first.distance, first.to_dict()["photo"]) == ("mug", "mug#2", 0, "mug#2")
    assert first.crops[0].box == shop.crop(api.stored("mug"), "1:1").box
    assert len(others) == 7 and all(hit.photo == hit.id != "mug" for hit in others)
    paged, page = [], None
    while page or not paged:
        found = shop.search(picture(1), k=1, page=page)
        paged, page = paged + [hit.id for hit in found], found.next_page
    assert paged == [hit.id for hit in (first, *others)]
    shop.update_metadata("mug#2", {"product": "other"})
    assert [hit.id for hit in shop.search(picture(1), k=20, group_by="product")] == paged
    for example in ("mug", "mug#2"):
        assert not any(hit.id.startswith("mug") for hit in shop.search(api.stored(example), k=20))
    assert [match.id for match in shop.match(picture(1))] == ["mug#2"]

    shop.update_metadata("mug", {"in_stock": "no"})
    assert [hit.id for hit in shop.search(picture(1), where="in_stock = true")] == ["cup"]
    assert (shop.delete("mug"), shop.count()) == (3, 7)


def test_an_update_by_filter_counts_the_records_that_change(shop):
    assert shop.update("product = mug", {"price": 5}, remove="in_stock") == 3
    assert (
        shop.update("product = mug", {"price": 5}),
        shop.count("price = 5"),
        shop.count("in_stock = yes"),
    ) == (0, 3, 1)
    assert shop.update("seen != true", {"seen": False}) == 10
    with pytest.raises(api.InvalidRequestError, match="did you mean 'product'"):
        shop.update("prodcut != mug", {"price": 0})


@pytest.mark.parametrize("where", [None, "n >= 0"])
def test_a_listing_gives_each_record_once_whatever_is_written_meanwhile(db, where):
    db.add_feature("mine", 2, required=False)
    ids, random = [f"r{number}" for number in range(2_100)], np.random.default_rng(0)
    db.upsert_many(ids, vectors={"mine": random.normal(size=(2_100, 2))}, metadata=[{"n": 1}] * 2_100)
    listed = []
    for record in db.records(where):
        listed.append(record.id)
        if len(listed) % 700 == 0:
            written = [*random.choice(ids, 900, replace=False).tolist(), f"new{len(listed)}"]
            db.upsert_many(written, vectors={"mine": random.normal(size=(901, 2))}, metadata=[{"n": 2}] * 901)
    assert listed[-2_100:] == ids and len(listed) == 2_100 + 6 * (where is None)


def test_the_update_command_keeps_each_fields_type(collection, lookalike):
    collection.update_metadata("coffee", {"sku": "a1", "in_stock": True, "price": 4, "old": 1})
    arguments = "update", "--index", collection.folder, "--where", "price < 5"
    assert lookalike(
        *arguments, "--set", "sku=1042", "in_stock=no", "--set", "new=2.5", "--remove", "old"
    ) == (0, [{"updated": 1}])
    assert collection.get("coffee").given == {"sku": "1042", "in_stock": False, "price": 4, "new": 2.5}
    assert (lookalike(*arguments, "--set", "price=cheap")[0], collection.get("coffee").given["price"]) == (
        2,
        4,
    )
