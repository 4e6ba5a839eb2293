"""A record follows its picture. test_identity_model.py tries the same rules in random order."""

import os
import shutil

import pytest
from msgspec.structs import replace

from lookalike_indexer import building

PEOPLE = "file,who\n1.bmp,alice\n2.bmp,bob\n3.bmp,carol\n"


@pytest.fixture
def people(either):
    for number in (1, 2, 3):
        either.put(f"{number}.bmp", number)
    return either


def who(studio):
    return {id: (path, given.get("who")) for id, (path, given) in studio.state().items()}


def renumber(studio):
    (studio.root / "1.bmp").unlink()
    studio.move("2.bmp", "1.bmp")
    studio.move("3.bmp", "2.bmp")


@pytest.mark.parametrize(
    ("first", "second", "ids"),
    [(None, None, ["1.bmp", "2.bmp"]), ("stem", "stem", ["1", "2"]), ("stem", None, ["2", "3"])],
)
def test_renumbered_files_keep_their_metadata(people, first, second, ids):
    people.index(table=PEOPLE, id_from=first)
    renumber(people)
    summary = people.index(id_from=second, prune=True)
    assert who(people) == {ids[0]: ("1.bmp", "bob"), ids[1]: ("2.bmp", "carol")}
    assert (summary.added, summary.updated, summary.moved, summary.removed) == (0, 2, 2, 1)
    assert people.described == 0


def test_a_catalogues_id_keeps_its_fields_whichever_file_the_row_names(people):
    table = "file,id,who\n1.bmp,p1,alice\n2.bmp,p2,bob\n3.bmp,p3,carol\n"
    people.index(table=table)
    people.collection.update_metadata("p1", {"consent": True})
    for number in (3, 2, 1):
        people.move(f"{number}.bmp", f"{number + 1}.bmp")
    people.put("1.bmp", 9)
    assert people.index(table=table).failed == []
    assert people.state() == {
        "p1": ("1.bmp", {"who": "alice", "consent": True}),
        "p2": ("2.bmp", {"who": "bob"}),
        "p3": ("3.bmp", {"who": "carol"}),
        "4.bmp": ("4.bmp", {}),
    }


@pytest.mark.parametrize("id_from", [None, "stem"])
def test_a_moved_file_keeps_the_id_from_a_catalogue(people, id_from):
    table = "file,id,who\n1.bmp,sku-1,alice\n"
    people.index(table=table, id_from=id_from)
    people.move("1.bmp", "sale/one.bmp")
    summary = people.index(table=table, id_from=id_from, prune=True)
    assert (who(people)["sku-1"], summary.removed, summary.unused_rows) == (("sale/one.bmp", "alice"), 0, [2])


@pytest.mark.parametrize("by_copying", [False, True])
def test_identical_files_keep_their_own_prices(studio, by_copying):
    names = [f"{size}/{number}.bmp" for size in "SML" for number in (9, 10)]
    for name in names:
        studio.put(f"old/{name}", 1)
    studio.index(table="file,price\n" + "".join(f"{name},{price}\n" for price, name in enumerate(names)))
    if by_copying:
        shutil.copytree(studio.root / "old", studio.root / "new", copy_function=shutil.copyfile)
        shutil.rmtree(studio.root / "old")
        studio.put("new/A/9.bmp", 1)
    else:
        studio.move("old", "new")
    studio.index(prune=True)
    prices = {id: given["price"] for id, (_, given) in studio.state().items() if given}
    assert prices == {f"new/{name}": price for price, name in enumerate(names)}


def test_records_follow_a_renamed_root(studio):
    studio.put("old/a.bmp", 1)
    studio.index("old", table="file,id,who\na.bmp,p1,alice\n")
    studio.move("old", "new")
    assert (studio.index("new").moved, who(studio)) == (1, {"p1": ("new/a.bmp", "alice")})


def test_half_of_a_swap_can_lie_outside_the_named_paths(people):
    people.index(table=PEOPLE)
    for old, new in (("1", "x"), ("2", "1"), ("3", "2"), ("x", "3")):
        people.move(f"{old}.bmp", f"{new}.bmp")
    people.index("1.bmp")
    assert dict(who(people).values()) == {"1.bmp": "bob", "2.bmp": "carol", "3.bmp": "alice"}


def test_an_offline_drive_keeps_its_record(studio):
    studio.put("A/IMG_0001.bmp", 1)
    studio.put("B/IMG_0001.bmp", 2)
    studio.index("A", id_from="relative", table="file,who\nIMG_0001.bmp,alice\n")
    studio.move("A", "away")
    [failure] = studio.index("B", id_from="relative", prune=True).failed
    assert "may only be offline" in failure.reason
    assert who(studio) == {"IMG_0001.bmp": ("A/IMG_0001.bmp", "alice")}


def test_a_copy_of_an_offline_file_takes_its_metadata_but_not_its_record(studio):
    studio.put("A/a.bmp", 1)
    studio.index("A", table="file,id,who\na.bmp,p1,alice\n")
    shutil.copytree(studio.root / "A", studio.root / "B")
    studio.move("A", "away")
    studio.index("B")
    assert who(studio) == {"p1": ("A/a.bmp", "alice"), "B/a.bmp": ("B/a.bmp", "alice")}


def test_a_name_that_is_used_again_elsewhere_inherits_nothing(people):
    people.index(table=PEOPLE, id_from="stem")
    (people.root / "1.bmp").unlink()
    people.put("next year/1.bmp", 9)
    assert "which is gone" in people.index(id_from="stem").failed[0].reason
    summary = people.index(id_from="stem", prune=True)
    assert (summary.added, summary.removed, summary.failed) == (1, 1, [])
    assert who(people)["1"] == ("next year/1.bmp", None)


def test_a_picture_saved_in_another_format_keeps_its_record(people):
    people.index(table=PEOPLE, id_from="stem")
    (people.root / "1.bmp").unlink()
    people.put("1.png", 9)
    assert (people.index(id_from="stem").updated, who(people)["1"]) == (1, ("1.png", "alice"))


def test_a_change_that_keeps_size_and_time_is_noticed(people):
    people.index(table=PEOPLE)
    before = (people.root / "1.bmp").stat()
    while (people.root / "1.bmp").stat().st_ctime_ns == before.st_ctime_ns:  # The clock is coarse.
        os.utime(people.put("1.bmp", 9), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert people.index().updated == 1
    record = people.records()["1.bmp"]
    assert (people.collection.read(record), record.given) == (people.picture(9), {"who": "alice"})


def test_unchanged_files_are_not_read_and_touched_ones_not_described(people):
    people.index()
    os.utime(people.root / "2.bmp", (0, 0))
    assert people.index().unchanged == 3
    assert ([one.file.path[-5:] for one in people.requests], people.described) == ([b"2.bmp"], 0)


def test_records_from_before_stamps_follow_their_pictures_too(people):
    people.index(table=PEOPLE)
    with people.collection.store.write() as writer:
        for row, record in list(writer.records()):
            writer.rewrite(row, replace(record, stamp=0, device=0, inode=0))
    renumber(people)
    people.index(prune=True)
    assert dict(who(people).values()) == {"1.bmp": "bob", "2.bmp": "carol"}


def test_what_another_writer_does_meanwhile_is_kept(people, monkeypatch):
    people.index(table=PEOPLE)
    renumber(people)
    find_moves = building.identity.find_moves

    def then_write(*arguments):
        find_moves(*arguments)
        people.collection.update_metadata(str(people.root / "2.bmp"), {"who": "robert"})
        people.collection.delete(str(people.root / "3.bmp"))

    monkeypatch.setattr(building.identity, "find_moves", then_write)
    people.index(prune=True)  # A sync lists the moved files as failed, since one of their records has gone.
    monkeypatch.undo()
    people.index(prune=True)
    assert dict(who(people).values()) == {"1.bmp": "robert", "2.bmp": None}


def vector(studio, id):
    return studio.collection.vectors(id)["mine"].item()


@pytest.fixture
def tagged(people):
    """With the ids 1 to 3, and each with a vector of that number."""
    people.index(table=PEOPLE, id_from="stem")
    people.collection.add_feature("mine", 1, distance="dot", required=False)
    people.collection.upsert_vectors(["1", "2", "3"], {"mine": [[1], [2], [3]]})
    return people


@pytest.mark.parametrize("has_pixel_hashes", [True, False])
def test_a_file_that_is_renamed_and_retagged_keeps_its_record(tagged, has_pixel_hashes):
    with tagged.collection.store.write() as writer:
        for row, record in [] if has_pixel_hashes else list(writer.records()):
            writer.rewrite(row, replace(record, pixel_hash=b""))
    (tagged.root / "1.bmp").unlink()
    for name, seed in (("wedding.bmp", 1), ("2.bmp", 3), ("3.bmp", 2)):
        tagged.put(name, tagged.picture(seed) + b"a new tag")
    summary = tagged.index(prune=True, id_from="stem")
    assert (summary.moved, summary.added, summary.removed) == (3, 0, 0)
    assert who(tagged) == {
        "wedding": ("wedding.bmp", "alice"),
        "2": ("2.bmp", "carol"),
        "3": ("3.bmp", "bob"),
    }
    assert [vector(tagged, id) for id in ("wedding", "2", "3")] == [1, 3, 2]
    assert tagged.collection.read(tagged.collection.get("wedding")).endswith(b"a new tag")


def test_a_picture_that_differs_in_one_pixel_inherits_nothing(tagged):
    (tagged.root / "1.bmp").unlink()
    tagged.put("next.bmp", tagged.picture(1)[:-1] + bytes([tagged.picture(1)[-1] ^ 1]))
    tagged.index(prune=True, id_from="stem")
    assert who(tagged)["next"] == ("next.bmp", None)


@pytest.mark.parametrize("id_from", [None, "stem"])
@pytest.mark.parametrize("fields", [{}, {"photographer": "ann"}])
def test_a_new_photo_that_is_moved_over_a_file_becomes_its_records_picture(tagged, id_from, fields):
    tagged.put("new.bmp", 9)
    tagged.index(id_from="stem")
    tagged.collection.update_metadata("new", fields)
    tagged.move("new.bmp", "1.bmp")
    tagged.index(id_from=id_from)
    assert (tagged.state().keys(), tagged.state()["1"]) == (
        {"1", "2", "3"},
        ("1.bmp", {"who": "alice"} | fields),
    )
    assert (vector(tagged, "1"), tagged.collection.search(tagged.picture(9))[0].id) == (1, "1")


def test_the_record_of_an_overwritten_picture_waits_for_it_or_for_pruning(tagged):
    tagged.move("2.bmp", "1.bmp")
    summary = tagged.index()
    assert (summary.overwritten, summary.removed, len(summary.warnings())) == (["1"], 0, 1)
    assert who(tagged)["2"] == ("1.bmp", "bob")
    tagged.put("restored.bmp", 1)
    tagged.index(prune=True)
    assert (who(tagged)["1"], vector(tagged, "1")) == (("restored.bmp", "alice"), 1)


def test_a_new_photo_that_differs_in_one_field_erases_no_other(tagged):
    tagged.collection.update_metadata("1", {"price": 5})
    tagged.move("2.bmp", "1.bmp")
    assert tagged.index(id_from="stem").overwritten == ["2"]
    assert [tagged.state()[id][1] for id in "12"] == [{"who": "alice", "price": 5}, {"who": "bob"}]
