"""A sync, with a collection in the place of the server."""

import os
from contextlib import suppress

import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.filters import keywords
from lookalike_indexer.syncing import RemoteRecord, sync


class Target:
    def __init__(self, studio):
        self.studio, self.collection = studio, studio.collection
        self.calls, self.writes_left, self.refused = [], float("inf"), None

    def records(self):
        records = self.collection.page(size=1000).records
        return [RemoteRecord(one.id, one.content_hash, one.given) for one in records]

    def upload(self, batch):
        return [self._upload(*one) for one in batch]

    def own_vectors(self, id):
        own = self.collection.settings.caller_features
        return {name: one for name, one in self.collection.vectors(id).items() if name in own}

    def _count_write(self):
        self.writes_left -= 1
        if self.writes_left < 0:
            raise ConnectionError

    def _upload(self, id, image, metadata, vectors):
        self._count_write()
        if image == self.refused:
            return "no room"
        self.calls.append(("upload", self.studio.name(id)))
        try:
            self.collection.add(image, id=id, metadata=metadata, vectors=vectors)
        except InvalidInputError as error:
            return str(error)
        return None

    def update_metadata(self, id, set, remove):
        self.calls.append(("update", self.studio.name(id)))
        self.collection.update_metadata(id, set, remove=remove)

    def delete(self, ids):
        self._count_write()
        self.calls += [("delete", self.studio.name(id)) for id in ids]
        self.collection.delete(*ids)

    def sync(self, name="", **options):
        self.calls = []
        return sync(self, [self.studio.root / name], self.studio.options(**options))

    def values(self, field):
        return {id: one.metadata.get(field) for id, one in self.studio.records().items()}


@pytest.fixture
def target(studio):
    for number in (1, 2, 3):
        studio.put(f"{number}.bmp", number)
    return Target(studio)


def test_only_what_changed_is_sent(studio, target):
    table = "file,id,price,sold\n1.bmp,p1,5,2024-06-30\n2.bmp,p2,6.5,\n"
    assert target.sync(table=table).added == 3
    assert (target.sync(table=table).unchanged, target.calls) == (3, [])
    studio.collection.update_metadata("p2", {"own": "kept"})
    studio.put("2.bmp", 20)
    studio.move("1.bmp", "sale/1.bmp")
    (studio.root / "3.bmp").unlink()
    summary = target.sync(table=table.replace(",5,2024-06-30", ",4,"), prune=True)
    assert target.calls == [("update", "p1"), ("upload", "p2"), ("delete", "3.bmp")]
    assert (summary.updated, summary.moved, summary.removed) == (2, 1, 1)
    assert [target.values(field) for field in ("price", "own", "sold", "folder")] == [
        {"p1": 4, "p2": 6.5},
        {"p1": None, "p2": "kept"},
        {"p1": None, "p2": None},
        {"p1": str(studio.root / "sale"), "p2": str(studio.root)},
    ]


@pytest.mark.parametrize("writes", range(5))
def test_renumbered_files_keep_their_metadata_wherever_a_sync_stops(studio, target, writes):
    target.sync(table="file,who\n1.bmp,alice\n2.bmp,bob\n3.bmp,carol\n")
    for number in (3, 2, 1):
        studio.move(f"{number}.bmp", f"{number + 1}.bmp")
    studio.put("1.bmp", 9)
    target.writes_left = writes
    try:
        target.sync()
    except ConnectionError:
        target.writes_left = 9
        target.sync()
    assert target.values("who") == {"1.bmp": None, "2.bmp": "alice", "3.bmp": "bob", "4.bmp": "carol"}


def test_other_records_are_neither_pruned_nor_overwritten(studio, target):
    studio.collection.add(studio.picture(50), id="1")
    studio.put("sub/4.bmp", 4)
    summary = target.sync(id_from="stem", prune=True)
    assert ["belongs to an uploaded picture" in one.reason for one in summary.failed] == [True]
    (studio.root / "2.bmp").unlink()
    assert (target.sync("sub", prune=True).removed, studio.records().keys()) == (0, {"1", "2", "3", "4"})


def test_what_the_server_has_indexed_itself_is_not_sent(studio, target):
    studio.index()
    assert (target.sync().unchanged, {call for call, _ in target.calls}) == (3, {"update"})
    assert (target.sync().unchanged, target.calls) == (3, [])


def test_a_refused_file_is_listed(studio, target):
    studio.put(os.fsdecode(b"caf\xe9.bmp"), 4)
    studio.put("broken.jpg", b"no picture")
    for added in (4, 0):
        summary = target.sync(prune=True)
        assert (summary.added, summary.removed) == (added, 0)
        assert [studio.name(one.path) for one in summary.failed] == ["broken.jpg"]


def test_sidecars_and_positions_travel_and_the_user_wins(studio):
    target = Target(studio)
    studio.put("a.jpg", studio.tagged_jpeg())
    studio.put("a.xmp", studio.xmp(rating=4))
    target.sync(id_from="stem")
    assert (target.values("rating"), target.values("latitude")) == ({"a": 4}, {"a": None})
    studio.put("a.xmp", studio.xmp(rating=5) + b"\n")
    target.sync(gps=True)
    assert (target.values("rating"), target.values("latitude"), target.calls) == (
        {"a": 5},
        {"a": 48.5},
        [("update", "a")],
    )
    studio.collection.update_metadata("a", {"rating": 1})
    studio.put("a.xmp", studio.xmp(rating=3))
    target.sync(gps=False)
    assert (target.values("rating"), target.values("latitude")) == ({"a": 1}, {"a": None})


def test_synced_records_have_the_keywords_of_a_build(studio, target):
    studio.put("Shoes/DSC04.bmp", 4)
    target.sync()
    words = "shoe", "4", "bmp", studio.root.name
    assert [studio.collection.count(keywords.having(word)) for word in words] == [1, 1, 4, 0]


def test_a_sync_and_the_callers_vectors_leave_each_other_alone(studio, target):
    studio.collection.add_feature("mine", 2)
    studio.collection.upsert_vectors(["1"], {"mine": [[0, 1]]}, [{"early": True}])
    assert target.sync(id_from="stem").failed == []
    studio.collection.upsert_vectors(["2"], {"mine": [[1, 0]]}, [{"late": True}])
    assert (target.sync(id_from="stem").failed, target.calls) == ([], [("update", "2")])
    assert target.values("folder") == dict.fromkeys("123", str(studio.root))
    assert (target.values("early")["1"], target.values("late")["2"]) == (True, True)


def test_a_record_of_vectors_gains_the_picture_with_its_id(studio, target):
    studio.collection.add_feature("mine", 2)
    studio.collection.upsert_vectors(["1"], {"mine": [[0, 1]]}, [{"price": 3}])
    summary = studio.index(id_from="stem")
    record = studio.collection.get("1")
    assert (summary.added, summary.updated, record.given, record.has_picture) == (2, 1, {"price": 3}, True)
    assert (studio.collection.vectors("1")["mine"].tolist(), studio.collection.verify()) == ([0, 1], [])


def test_a_server_cannot_ask_for_a_file_outside_the_named_paths(studio, target):
    studio.put("shop/new.bmp", 4)
    studio.put("private.bmp", 5)
    studio.collection.add(studio.picture(4), id=str(studio.root / "private.bmp"))
    summary = target.sync("shop")
    assert target.calls == [("upload", "shop/new.bmp")]
    assert ["outside the named paths" in one.reason for one in summary.failed] == [True]


@pytest.mark.parametrize("remote", [False, True])
def test_a_catalogues_ids_are_keywords(studio, target, remote):
    (target.sync if remote else studio.index)(table="id,images\nAB-1042,1.bmp|3.bmp\n")
    assert [studio.collection.count(keywords.having(word)) for word in ("ab-1042", "2")] == [2, 1]


@pytest.mark.parametrize("writes", [0, 1, 3, 9])
def test_the_callers_vectors_follow_their_pictures(studio, target, writes):
    target.sync()
    studio.collection.add_feature("mine", 1, distance="dot")
    ids = [str(studio.root / f"{number}.bmp") for number in (1, 2, 3, 4)]
    studio.collection.upsert_vectors([ids[0], ids[2]], {"mine": [[1], [3]]})
    for number in (3, 2, 1):
        studio.move(f"{number}.bmp", f"{number + 1}.bmp")
    studio.put("1.bmp", 9)
    target.writes_left = writes
    with suppress(ConnectionError):
        target.sync()
    target.writes_left = 9
    target.sync()
    studio.put("2.bmp", 20)
    target.sync()
    assert [list(target.own_vectors(id).get("mine", [])) for id in ids] == [[], [1], [], [3]]


def rotate(studio):
    """1 becomes 2, 2 becomes 3, and 3 becomes 1."""
    for old, new in ((3, 0), (2, 3), (1, 2), (0, 1)):
        studio.move(f"{old}.bmp", f"{new}.bmp")


@pytest.mark.parametrize("id_from", [None, "stem"])
@pytest.mark.parametrize("writes", range(8))
def test_a_swap_loses_nothing_wherever_a_sync_stops(studio, target, writes, id_from):
    target.sync(table="file,who\n1.bmp,alice\n2.bmp,bob\n3.bmp,carol\n", id_from=id_from)
    ids = [str(number if id_from else studio.root / f"{number}.bmp") for number in (1, 2, 3)]
    studio.collection.add_feature("mine", 1, distance="dot")
    studio.collection.upsert_vectors([ids[0], ids[2]], {"mine": [[1], [3]]})
    rotate(studio)
    for target.writes_left in (writes, 1):
        with suppress(ConnectionError):
            target.sync(id_from=id_from)
    target.writes_left = 20
    assert target.sync(id_from=id_from).failed == []
    assert target.values("who") == dict(zip(map(studio.name, ids), ("carol", "alice", "bob"), strict=True))
    assert [list(target.own_vectors(id).get("mine", [])) for id in ids] == [[3], [1], []]


@pytest.mark.parametrize("refused", [1, 2, 3])
def test_a_moved_picture_that_is_refused_is_not_overwritten(studio, target, refused):
    target.sync(table="file,who\n1.bmp,alice\n2.bmp,bob\n3.bmp,carol\n")
    rotate(studio)
    target.refused = studio.picture(refused)
    assert target.sync().failed[0].reason == "no room"
    target.refused = None
    target.sync()
    assert target.values("who") == {"1.bmp": "carol", "2.bmp": "alice", "3.bmp": "bob"}


def test_a_folder_synced_through_a_link_is_not_sent_again(studio, target):
    (studio.folder / "link").symlink_to(studio.root)
    target.sync("../link")
    assert (target.sync().unchanged, {call for call, _ in target.calls}) == (3, {"update"})
