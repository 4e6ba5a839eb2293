"""Features with parts: the caller's own, and what a hit's box does."""

import pickle
import tracemalloc

import numpy as np
import pyarrow as arrow
import pytest
from pyarrow import parquet

import lookalike
from lookalike import InvalidRequestError

AXES = np.eye(8)
CORNER = (250, 150, 60, 50)


@pytest.fixture
def own(db):
    """The cup and the cat have boxes, and two records have no picture."""
    db.add_feature("mine", 8, parts=True, required=False)
    db.upsert(id="coffee", vectors={"mine": AXES[:3]}, boxes={"mine": [None, CORNER, (0, 0, 20, 30)]})
    db.upsert(id="chelsea", vectors={"mine": [(AXES[1] + AXES[3]).tolist()]}, boxes={"mine": [(5, 6, 7, 8)]})
    db.upsert_many(["two", "one"], vectors={"mine": [AXES[4:6], AXES[6]]}, metadata=[{"n": 1}, {"n": 1}])
    return db


def found(db, axis, **options):
    return db.search(vectors={"mine": AXES[axis]}, **options)


def contents(db):
    return {record.id: db.parts(record.id) for record in db.records()}


def holds(outer, inner):
    x, y, width, height = inner
    return 0 <= x - outer.x <= outer.width - width and 0 <= y - outer.y <= outer.height - height


def test_a_record_is_one_hit_at_its_best_part(own):
    hits = found(own, 1).hits
    assert [(hit.id, hit.box) for hit in hits[:2]] == [("coffee", CORNER), ("chelsea", (5, 6, 7, 8))]
    assert [hit.distance for hit in hits] == pytest.approx([0, 1 - 0.5**0.5, 1, 1])
    assert hits[0].to_dict()["box"] == {"x": 250, "y": 150, "width": 60, "height": 50}
    assert pickle.loads(pickle.dumps(hits[0])).box == CORNER
    whole, plain = found(own, 0)[0], found(own, 5)[0]
    assert whole.box == (0, 0, whole.width, whole.height) == own.search(text="coffee")[0].box
    assert (plain.id, plain.box) == ("two", None)
    assert found(own, 1, k=2, page=found(own, 1, k=1).next_page)[0].id == "chelsea"
    assert [hit.id for hit in found(own, 5, group_by="n", where="n = 1")] == ["two"]
    own.delete("coffee")
    assert found(own, 1)[0].id == "chelsea"


def test_an_index_without_parts_gives_no_box(db):
    assert "box" not in db.search(lookalike.stored("coffee"))[0].to_dict()


def test_parts_come_back_and_outlast_other_writes(own):
    own.update_metadata("coffee", {"price": 3})
    parts = own.parts("coffee")["mine"]
    assert [part.box for part in parts] == [None, CORNER, (0, 0, 20, 30)]
    assert [part.vector for part in parts] == AXES[:3].tolist()
    assert own.vectors("coffee")["mine"] == AXES[0].tolist()
    assert own.info().features["mine"].parts


def test_crops_tiles_and_cut_outs_keep_the_box(own):
    result = found(own, 1, k=1, crop=["1:3", "3:1"], collage=(60, 180), mask="subject")
    hit = result[0]
    assert not holds(own.crop(lookalike.stored("coffee"), "1:3").box, CORNER)
    for box in (*(crop.box for crop in hit.crops), result.collage.tiles[0].crop, own.crop(hit, "1:3").box):
        assert holds(box, CORNER)
    assert holds(lookalike.Box(220, 120, 100, 100), hit.mask.box)
    # Pixels that are drawn later show the same.
    at_once = found(own, 1, k=1, crop="1:3", collage=(60, 180), format="png")
    assert hit.crops[0].encode() == at_once[0].crops[0].encode()
    assert result.collage.encode() == at_once.collage.encode()
    assert own.crop(hit, method="zoom", min_size=0).box == CORNER


def test_a_box_is_cut_to_its_picture(own):
    own.upsert(id="rocket", vectors={"mine": AXES[6:]}, boxes={"mine": [(300, 0, 999, 9), (999, 0, 5, 5)]})
    near, outside = (found(own, axis, exclude="one", k=1, crop="1:1")[0] for axis in (6, 7))
    assert (near.box, outside.box) == ((300, 0, 20, 9), (0, 0, outside.width, outside.height))


@pytest.mark.parametrize(
    ("vectors", "boxes", "message"),
    [
        (AXES[:2], [CORNER], "2 vectors, but 1 boxes"),
        (AXES[:2], [CORNER, (0, 0, 0, 5)], "in pixels"),
        (AXES[:2, :4], None, "needs 8"),
        ([[1] * 8, [1] * 7], None, "differ in length"),
        ([AXES[0], AXES[0] * 0], None, "zeros"),
        (np.ones((257, 8)), None, "256"),
        ([], [], "0 numbers"),
    ],
)
def test_bad_parts_are_refused_and_change_nothing(own, vectors, boxes, message):
    before = own.parts("coffee")
    with pytest.raises(InvalidRequestError, match=message):
        own.upsert(id="coffee", vectors={"mine": vectors}, boxes=None if boxes is None else {"mine": boxes})
    assert own.parts("coffee") == before


def test_a_feature_without_parts_takes_one_vector(db):
    db.add_feature("plain", 8)
    with pytest.raises(InvalidRequestError, match="declare a feature with parts"):
        db.upsert(id="a", vectors={"plain": AXES[:2]})
    with pytest.raises(InvalidRequestError, match="choose another name"):
        db.add_feature("plain", 8, parts=True)


@pytest.mark.parametrize("db", ["folder"], indirect=True)
def test_exports_and_snapshots_hold_every_part(own, tmp_path):
    own.add_feature("long", 96, parts=True, required=False)
    own.upsert(id="one", vectors={"long": np.random.default_rng(0).normal(size=(5, 96))})
    own.export(tmp_path / "all.parquet")
    own.snapshot(tmp_path / "snapshot")
    assert not own.import_parquet(tmp_path / "all.parquet").failed
    with lookalike.open(tmp_path / "new", create=True) as new, lookalike.open(tmp_path / "snapshot") as copy:
        new.import_parquet(tmp_path / "all.parquet")
        assert contents(new) == contents(copy) == contents(own)
        assert not new.verify()


def test_lists_of_vectors_in_parquet_declare_a_feature_with_parts(tmp_path):
    vectors = [AXES[:2].tolist(), AXES[2:3].tolist(), AXES[:2].tolist(), [[1.0], AXES[0].tolist()]]
    boxes = [[None, list(CORNER)], None, [[1, 2], None], None]
    table = arrow.table({"id": list("abcd"), "mine": vectors, "mine_boxes": boxes})
    parquet.write_table(table, tmp_path / "in.parquet")
    with lookalike.open(tmp_path / "idx", create=True, features=[]) as db:
        assert [one.id for one in db.import_parquet(tmp_path / "in.parquet").failed] == ["c", "d"]
        assert [(hit.id, hit.box) for hit in found(db, 1)] == [("a", CORNER), ("b", None)]


def test_boxes_follow_their_picture_to_another_size(own):
    small = own.get("coffee").image
    own.upsert(small.resize((2 * small.width, 2 * small.height)), id="coffee")
    assert found(own, 1)[0].box == (500, 300, 120, 100)
    own.upsert(small, id="coffee")
    own.upsert(small.rotate(90, expand=True), id="coffee")  # Nobody can tell where they lie now.
    assert [part.box for part in own.parts("coffee")["mine"]] == [None, CORNER, (0, 0, 20, 30)]
    own.upsert(small, id="coffee")
    own.upsert(small.reduce(2), id="coffee", vectors={"mine": AXES[:1]}, boxes={"mine": [(1, 2, 30, 40)]})
    assert found(own, 0)[0].box == (1, 2, 30, 40)


def test_records_with_many_parts_are_written_and_searched_in_little_memory(tmp_path):
    vectors = np.random.default_rng(0).standard_normal((10, 256, 768), np.float32)
    with lookalike.open(tmp_path / "index", create=True, features=[]) as db:
        db.add_feature("pieces", 768, parts=True, weight=1)
        tracemalloc.start()
        try:
            for turn in range(17):
                ids = [f"{turn}-{row}" for row in range(10)]
                db.upsert_many(ids, vectors={"pieces": vectors + turn}, metadata=[{"n": turn}] * 10)
            found = [db.search(vectors={"pieces": vectors[3, 7]}, where=one) for one in (None, "n < 16")]
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert [one.hits[0].id for one in found] == ["0-3"] * 2
    assert peak < 100 * 2**20  # As floats, all their parts take 128 MB.
