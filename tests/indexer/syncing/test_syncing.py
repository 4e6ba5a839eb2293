"""What is particular to a sync. The tests of builds run through a server too."""

import os
from unittest import mock

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.filters import keywords
from lookalike_indexer.syncing import receiving


@pytest.fixture
def synced(studio):
    for number in (1, 2, 3):
        studio.put(f"{number}.bmp", number)
    return studio.serve()


def values(studio, field):
    return {id: one.metadata.get(field) for id, one in studio.records().items()}


def images(studio):
    return [image for batch in studio.sent for image in batch.images]


def test_only_what_changed_is_sent(synced):
    table = "file,id,price,sold\n1.bmp,p1,5,2024-06-30\n2.bmp,p2,6.5,\n"
    assert synced.index(table=table).added == 3
    assert (synced.index(table=table).unchanged, synced.sent) == (3, [])
    synced.put("2.bmp", 20)
    synced.move("1.bmp", "sale/1.bmp")
    synced.move("3.bmp", "4.bmp")
    summary = synced.index(table=table.replace(",5,2024-06-30", ",4,"), prune=True)
    assert (images(synced), summary.updated, summary.moved) == ([synced.picture(20)], 3, 2)
    assert synced.state() == {
        "p1": ("sale/1.bmp", {"price": 4}),
        "p2": ("2.bmp", {"price": 6.5}),
        "4.bmp": ("4.bmp", {}),
    }
    fields = synced.collection.get("p1").metadata
    assert [synced.name(fields[name]) for name in ("folder", "synced_from", "synced_name")] == [
        "sale",
        *["sale/1.bmp"] * 2,
    ]
    assert synced.collection.read(synced.collection.get("p1")) == synced.picture(1)


def test_an_edit_and_a_new_id_in_one_run_keep_the_vectors_and_what_another_caller_writes(synced):
    synced.index(id_from="stem")
    synced.collection.add_feature("mine", 1, distance="dot")
    synced.collection.upsert_vectors(["1"], {"mine": [[7]]}, [{"stock": 5}])
    synced.put("1.bmp", 9)
    writes = [lambda: synced.collection.update_metadata("1", {"stock": 0})]
    synced.index(id_from="relative", progress=lambda _: writes and writes.pop()())
    assert (values(synced, "stock")["1.bmp"], synced.collection.vectors("1.bmp")["mine"].item()) == (0, 7)


def test_a_picture_that_another_caller_uploads_meanwhile_stays(synced):
    synced.index(id_from="stem")
    synced.put("1.bmp", 9)
    (synced.root / "2.bmp").unlink()
    writes = [lambda: [synced.collection.add(synced.picture(50), id=id) for id in "12"]]
    summary = synced.index(prune=True, progress=lambda _: writes and writes.pop()())
    assert (["someone else" in one.reason for one in summary.failed], summary.removed) == ([True], 0)
    assert [synced.collection.read(synced.collection.get(id)) for id in "12"] == [synced.picture(50)] * 2


def test_other_records_are_neither_pruned_nor_overwritten(synced):
    synced.collection.add(synced.picture(50), id="1")
    synced.collection.add(synced.picture(3), id="3", metadata={"early": True}, keep_image=False)
    synced.put("sub/4.bmp", 4)
    summary = synced.index(id_from="stem", prune=True)
    assert ["belongs to an uploaded picture" in one.reason for one in summary.failed] == [True]
    assert synced.collection.read(synced.collection.get("3")) == synced.picture(3)
    (synced.root / "2.bmp").unlink()
    assert (synced.index("sub", prune=True).removed, synced.records().keys()) == (0, {"1", "2", "3", "4"})


def test_what_the_server_has_indexed_itself_is_not_sent(synced):
    synced.collection.index(synced.root, options=synced.options())
    os.utime(synced.root / "1.bmp", (0, 0))
    assert (synced.index().unchanged, images(synced)) == (3, [])
    assert synced.collection.read(synced.records()["1.bmp"]) == synced.picture(1)


def test_a_refused_file_is_listed(synced):
    synced.put(os.fsdecode(b"caf\xe9.bmp"), 4)
    synced.put("broken.jpg", b"no picture")
    for added in (4, 0):
        summary = synced.index(prune=True)
        assert (summary.added, summary.removed) == (added, 0)
        assert [synced.name(one.path) for one in summary.failed] == ["broken.jpg"]


def test_sidecars_and_positions_travel_and_the_user_wins(studio):
    studio.serve().put("a.jpg", studio.tagged_jpeg())
    studio.put("a.xmp", studio.xmp(rating=4))
    studio.index(id_from="stem")
    assert (values(studio, "rating"), values(studio, "latitude")) == ({"a": 4}, {"a": None})
    studio.put("a.xmp", studio.xmp(rating=5) + b"\n")
    studio.index(gps=True)
    assert (values(studio, "rating"), values(studio, "latitude"), images(studio)) == (
        {"a": 5},
        {"a": 48.5},
        [],
    )
    studio.collection.update_metadata("a", {"rating": 1})
    studio.put("a.xmp", studio.xmp(rating=3))
    studio.index(gps=False)
    assert (values(studio, "rating"), values(studio, "latitude")) == ({"a": 1}, {"a": None})


def test_records_have_the_same_keywords_either_way(either):
    for seed, name in enumerate(("1.bmp", "3.bmp", "Shoes/DSC04.bmp")):
        either.put(name, seed)
    either.index(table="id,images\nAB-1042,1.bmp|3.bmp\n")
    words = "shoe", "4", "bmp", either.root.name, "ab-1042", "2"
    assert [either.collection.count(keywords.having(word)) for word in words] == [1, 1, 3, 0, 2, 0]


def test_a_record_of_vectors_gains_the_picture_with_its_id(either):
    either.put("1.bmp", 1)
    either.put("2.bmp", 2)
    either.collection.add_feature("mine", 2)
    either.collection.upsert_vectors(["1"], {"mine": [[0, 1]]}, [{"price": 3}])
    summary = either.index(id_from="stem")
    assert (summary.added, summary.updated, either.state()["1"]) == (1, 1, ("1.bmp", {"price": 3}))
    assert either.collection.vectors("1")["mine"].tolist() == [0, 1]


def test_a_server_cannot_ask_for_a_file_outside_the_named_paths(synced):
    synced.put("private.bmp", 4)
    synced.index("private.bmp")
    synced.put("private.bmp", 5)
    synced.put("shop/new.bmp", 4)
    summary = synced.index("shop")
    assert images(synced) == []
    assert ["outside the named paths" in one.reason for one in summary.failed] == [True]


def test_a_rebuild_that_switches_during_a_batch_costs_no_file(synced):
    commit, rebuilds = receiving.commit, [lambda: synced.collection.reconfigure(features=["salient"])]

    def after_a_rebuild(*arguments):
        if rebuilds:
            rebuilds.pop()()
        return commit(*arguments)

    with mock.patch.object(receiving, "commit", after_a_rebuild):
        assert synced.index(id_from="stem").added == 3
    assert "salient" in synced.collection.vectors("1")


def test_an_upsert_from_a_sync_of_format_2_is_refused(studio):
    with pytest.raises(InvalidInputError, match="older version"):
        studio.collection.add(studio.picture(1), metadata={"synced_state": "abc"})
