"""Builds with a metadata file."""

import json
import random

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files.catalog import Catalog


@pytest.fixture
def shop(either):
    for seed, name in enumerate("abcd"):
        either.put(f"{name}.bmp", seed)
    return either


def files(shop):
    return {id: path for id, (path, _) in shop.state().items()}


def test_a_build_relabels_without_reading_and_remembers(shop):
    shop.index(id_from="stem")
    shop.collection.update_metadata("a", {"own": "kept", "Price": 1, "Brand": "old"})
    summary = shop.index(table="file,id,price,brand\n,,EUR,\na.bmp,cup,,acme\nabsent.bmp,x,1,\n")
    assert (summary.updated, summary.unchanged, summary.unused_rows, shop.requests) == (1, 3, [2, 4], [])
    assert shop.index().unchanged == 4
    assert shop.collection.get("cup").given == {"own": "kept", "brand": "acme"}


def test_rows_without_files_go_by_id(shop):
    summary = shop.index(table="id,price\na,1\nb,2\nz,3\n", id_from="stem", only_listed=True)
    assert (summary.unlisted, summary.unused_rows) == (2, [4])
    assert shop.state() == {"a": ("a.bmp", {"price": 1}), "b": ("b.bmp", {"price": 2})}


@pytest.mark.parametrize(
    "name", ["sub/é.bmp", "sub\\e\u0301.bmp", "./sub/é.bmp", "photos/sub/é.bmp", "é.bmp"]
)
@pytest.mark.parametrize("stored", ["é", "e\u0301"])
def test_a_row_names_a_file_by_any_end_of_its_path(studio, name, stored):
    studio.put(f"sub/{stored}.bmp", 1)
    studio.index(table=f"file,id\n{name},p1\n")
    assert studio.state().keys() == {"p1"}


def test_a_bare_name_that_fits_two_files_is_reported(studio):
    studio.put("x/a.bmp", 1)
    studio.put("y/a.bmp", 2)
    assert "add the folder" in studio.index(table="file,price\na.bmp,1\n").failed[0].reason


def test_products_share_a_photo_through_edits_and_moves(shop):
    table = "file,id,size\na.bmp,small,S\na.bmp,large,L\n"
    assert (shop.index(table=table).added, shop.collection.count()) == (5, 5)
    shop.put("a.bmp", 9)
    assert shop.index().updated == 2
    shop.move("a.bmp", "new/a.bmp")
    assert shop.index(prune=True).moved == 2
    assert shop.index(table=table).unchanged == 5
    hits = shop.collection.search(shop.picture(9), k=2)
    assert {(hit.id, hit.record.given["size"], hit.distance) for hit in hits} == {
        ("small", "S", 0),
        ("large", "L", 0),
    }

    shop.collection.update_metadata("large", {"own": "kept"})
    shop.put("e.bmp", 10)
    shop.index(table=table.replace("a.bmp,large", "e.bmp,large"))
    assert shop.state()["large"] == ("e.bmp", {"size": "L", "own": "kept"})
    assert (files(shop)["small"], len(files(shop))) == ("new/a.bmp", 5)


@pytest.mark.parametrize(
    "table",
    [
        'id,images,price\np1,"a.bmp, b,c.bmp",5\np2,d.bmp,6\n',
        'id,file,price\np1,"a.bmp|b,c.bmp|",5\np2,d.bmp,6\n',
        'id,Image 1,Image 2,price\np1,a.bmp,"b,c.bmp",5\np2,d.bmp,,6\n',
        'id,image,price\np1,a.bmp,5\np1,"b,c.bmp",\np2,d.bmp,6\n',
        'id,image,price\np1,a.bmp,5\np2,d.bmp,6\np1,"b,c.bmp",5\np1,a.bmp,5\n',
        json.dumps(
            [
                {"id": "p1", "images": ["a.bmp", "b,c.bmp"], "price": 5},
                {"id": "p2", "image": "d.bmp", "price": 6},
            ]
        ),
    ],
    ids=range(6),
)
def test_a_product_has_several_photos(shop, table):
    shop.move("b.bmp", "b,c.bmp")
    summary = shop.index(table=table, only_listed=True)
    assert (summary.bad_rows, summary.unused_rows, summary.unlisted) == ([], [], 1)
    assert shop.state() == {
        "p1": ("a.bmp", {"price": 5, "product": "p1"}),
        "p1#2": ("b,c.bmp", {"price": 5, "product": "p1"}),
        "p2": ("d.bmp", {"price": 6, "product": "p2"}),
    }


def test_photos_change_places_in_a_row(shop):
    shop.index(table="id,images\np1,a.bmp|b.bmp\n", only_listed=True)
    summary = shop.index(table="id,images\np1,b.bmp|a.bmp\n", only_listed=True)
    assert (summary.failed, files(shop)) == ([], {"p1": "b.bmp", "p1#2": "a.bmp"})


def test_the_catalogue_decides_what_is_indexed(shop):
    shop.collection.add(shop.picture(50), id="upload")
    shop.put("../other/x.bmp", 51)
    shop.collection.index(shop.folder / "other", options=shop.options(id_from="stem"))
    shop.index(table="file,id\na.bmp,p1\na.bmp,p2\nb.bmp,p3\nc.bmp,p4\n")
    shop.collection.update_metadata("p3", {"own": "kept"})
    shop.put("e.bmp", 9)
    summary = shop.index(table="file,id\na.bmp,p2\ne.bmp,p3\n", only_listed=True)
    assert (summary.removed, summary.unlisted, summary.failed) == (3, 3, [])
    assert shop.records().keys() == {"upload", "x", "p2", "p3"}
    assert shop.state()["p3"] == ("e.bmp", {"own": "kept"})


def test_a_new_photo_takes_the_id_and_the_old_one_stays_a_picture(shop):
    shop.index(table="file,id\na.bmp,p1\n")
    assert shop.index(table="file,id\nb.bmp,p1\n").failed == []
    assert files(shop) == {"a.bmp": "a.bmp", "p1": "b.bmp", "c.bmp": "c.bmp", "d.bmp": "d.bmp"}


def test_a_cut_off_catalogue_does_not_empty_the_index(studio):
    rows = [f"{studio.put(f'{seed}.bmp', seed).name},p{seed}\n" for seed in range(30)]
    studio.index(table="file,id\n" + "".join(rows))
    with pytest.raises(InvalidInputError, match="lists no pictures"):
        studio.index(table="file,id\n", only_listed=True)
    with pytest.raises(InvalidInputError, match="28 of 30"):
        studio.index(table="file,id\n" + "".join(rows[:2]), only_listed=True)
    assert studio.collection.count() == 30
    table = "file,id\n" + "".join(rows[:2])
    assert studio.index(table=table, only_listed=True, confirm=lambda gone, total: True).removed == 28


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("b.bmp,p2,cheap", "not a number"),
        ("b.bmp,p2,1,5", "under no heading"),
        ("b.bmp,p1,7", "differs from line 2"),
        ("b.bmp," + "x" * 50_000 + ",7", "length of an id"),
    ],
    ids=range(4),
)
def test_a_bad_row_is_listed_and_its_product_stays_as_it_was(shop, row, reason):
    header = "file,id,price:number\n"
    shop.index(table=header + "a.bmp,p1,1\nb.bmp,p2,2\nc.bmp,p3,3\n", only_listed=True)
    summary = shop.index(table=f"{header}a.bmp,p1,10\n{row}\nc.bmp,p3,30\n", only_listed=True)
    [bad] = summary.bad_rows
    assert (bad.line, reason in bad.reason) == (3, True)
    assert {id: given["price"] for id, (_, given) in shop.state().items()} == {"p1": 10, "p2": 2, "p3": 30}


def test_rows_without_ids_cannot_share_a_photo(shop):
    [bad] = shop.index(table="file,price\na.bmp,1\na.bmp,1\na.bmp,2\n").bad_rows
    assert (bad.line, "give each an id" in bad.reason) == (4, True)


def test_any_catalogue_can_follow_any_other(shop):
    choices = random.Random(0)
    wanted = [{"B": "c", "C": "c", "D": "d"}, {"B": "d", "C": "c", "D": "c"}]
    wanted += [{id: choices.choice("abcd") for id in choices.sample("ABCDE", 4)} for _ in range(60)]
    for photos in wanted:
        table = "id,file\n" + "".join(f"{id},{name}.bmp\n" for id, name in photos.items())
        assert shop.index(table=table, only_listed=True).failed == []
        assert {id: shop.collection.read(one) for id, one in shop.records().items()} == {
            id: shop.picture("abcd".index(name)) for id, name in photos.items()
        }


def test_letter_case_counts_only_where_files_differ_in_it(shop):
    shop.put("sub/x.bmp", 8)
    shop.put("sub/X.bmp", 9)
    assert shop.index(table="id,file\np1,C.BMP\np2,x.bmp\n", only_listed=True).failed == []
    assert files(shop) == {"p1": "c.bmp", "p2": "sub/x.bmp"}


def test_a_photo_that_changes_its_id_leaves_its_product(shop):
    shop.index(table="id,images\np1,a.bmp|b.bmp\n", only_listed=True)
    shop.index(table="id,images\np1,a.bmp\np2,b.bmp\n", only_listed=True)
    assert shop.state()["p2"] == ("b.bmp", {})


def test_products_that_swap_their_photos_keep_their_fields(shop):
    shop.index(table="id,image\np1,a.bmp\np2,b.bmp\n", only_listed=True)
    shop.collection.update_metadata("p1", {"sold": True})
    assert shop.index(table="id,image\np1,b.bmp\np2,a.bmp\n", only_listed=True).failed == []
    assert shop.state() == {"p1": ("b.bmp", {"sold": True}), "p2": ("a.bmp", {})}


def test_nothing_is_removed_while_a_row_fits_no_picture(shop):
    shop.move("b.bmp", "щи.bmp")
    shop.index(table="id,image\np1,a.bmp\np2,щи.bmp\np3,c.bmp\n", only_listed=True)
    garbled = shop.index(table="image\na.bmp\nùè.bmp\n", only_listed=True, prune=True)
    assert (garbled.removed, garbled.spared, garbled.unused_rows, len(files(shop))) == (0, 2, [3], 3)
    assert shop.index(table="image\na.bmp\nщи.bmp\n", only_listed=True).removed == 1


def test_rows_by_id_and_added_photos_reach_the_whole_product(shop):
    shop.index(table="id,images\nmug,a.bmp|b.bmp\n", only_listed=True)
    summary = shop.index(table="id,stock\nmug,0\n", only_listed=True)
    assert (summary.updated, summary.removed, shop.collection.count("stock = 0")) == (2, 0, 2)
    shop.index(table="id,images\nmug,c.bmp|a.bmp|b.bmp\n", only_listed=True)
    assert (shop.collection.count("stock = 0"), files(shop)["mug"]) == (3, "c.bmp")


def test_pruning_the_main_photo_leaves_the_rest_of_the_product(shop):
    shop.index(table="id,images\nmug,a.bmp|b.bmp|c.bmp\n")
    (shop.root / "a.bmp").unlink()
    assert shop.index(prune=True).removed == 1
    assert [shop.name(hit.id) for hit in shop.collection.search(shop.picture(1))] == ["mug#2", "d.bmp"]
    assert shop.collection.update_metadata("mug", {"stock": 0}).id == "mug#2"
    assert (shop.collection.count("stock = 0"), shop.collection.delete("mug")) == (2, 2)


@pytest.mark.parametrize("photos", ["adb", "dab", "ba", "b", "acb"])
def test_each_photo_keeps_its_vector_wherever_the_row_puts_it(shop, photos):
    shop.index(table="id,images\nmug,a.bmp|b.bmp\n", only_listed=True)
    shop.collection.add_feature("mine", 1, distance="dot", required=False)
    shop.collection.upsert_vectors(["mug", "mug#2"], {"mine": [[1], [2]]}, [{"sold": True}, {}])
    row = "|".join(f"{name}.bmp" for name in photos)
    assert shop.index(table=f"id,images\nmug,{row}\n", only_listed=True).failed == []
    ids = ["mug", "mug#2", "mug#3"][: len(photos)]
    assert shop.state() == {
        id: (f"{name}.bmp", {"sold": True, "product": "mug"}) for id, name in zip(ids, photos, strict=True)
    }
    vectors = [shop.collection.vectors(id).get("mine", [None])[0] for id in ids]
    assert vectors == [{"a": 1, "b": 2}.get(name) for name in photos]


@pytest.mark.parametrize(
    "table", ["file,view\nc.bmp,front\na.bmp,sole\n", "id,view\nshoe#2,sole\nshoe,front\n"]
)
def test_a_photos_own_row_counts_before_its_products(shop, table):
    shop.index(table="id,images\nshoe,c.bmp|a.bmp|b.bmp\n")
    shop.index(table=table)
    assert [shop.collection.get(id).given["view"] for id in ("shoe", "shoe#2", "shoe#3")] == [
        "front",
        "sole",
        "front",
    ]


def test_a_row_reaches_a_main_photo_that_was_uploaded(shop):
    shop.index(table="id,images,stock\nmug,a.bmp|b.bmp,1\n")
    shop.collection.add(shop.picture(9), id="mug")
    shop.index(table="id,images,stock\nmug,a.bmp|b.bmp,0\n")
    assert shop.collection.count("stock = 0") == 2


def test_a_photo_that_goes_to_another_product_leaves_the_old_ones_fields(shop):
    shop.index(table="id,images\nshoe,a.bmp|b.bmp\nboot,c.bmp\n")
    shop.collection.update_metadata("shoe", {"sale": True})
    shop.index(table="id,images\nboot,c.bmp|b.bmp\n", only_listed=True)
    assert (files(shop), shop.collection.count("sale = true")) == ({"boot": "c.bmp", "boot#2": "b.bmp"}, 0)


def test_a_products_photo_that_is_moved_over_another_file_keeps_its_record(shop):
    shop.index(table="id,images\nmug,a.bmp|b.bmp\n")
    shop.move("a.bmp", "b.bmp")
    assert (shop.index().overwritten, files(shop)["mug"]) == (["mug#2"], "b.bmp")


def test_a_facet_counts_a_product_once(studio):
    for seed in range(5):
        studio.put(f"{seed}.bmp", seed)
    (table := studio.folder / "shop.csv").write_text(
        "id,images,brand\nmug,0.bmp|1.bmp|2.bmp,acme\ncup,3.bmp,acme\njug,4.bmp,zeta\n"
    )
    studio.index(catalog=Catalog(table))
    collection = studio.collection
    collection.update_metadata("mug#2", {"view": "back"})
    brand = collection.facet("brand")
    assert (brand.records, brand.values) == (3, [("acme", 2), ("zeta", 1)])
    assert collection.facet("brand", where="view = back").values == [("acme", 1)]


def test_a_row_that_fits_no_picture_is_told_with_its_name(studio):
    studio.put("a.bmp", 0)
    (table := studio.folder / "shop.csv").write_text("file,price\na.bmp,1\nb.jpeg,2\n")
    assert "names no picture that was found ('b.jpeg')" in studio.index(catalog=Catalog(table)).warnings()[0]
