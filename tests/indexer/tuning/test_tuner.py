"""A tuned index, under every kind of write, search and copy."""

import shutil
import threading

import numpy as np
import pytest
from pyarrow import parquet

import lookalike
from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.reconfiguring import reconfigure
from lookalike_indexer.queries import Example
from lookalike_vision.encoding import encode
from lookalike_vision.features import Bins
from lookalike_vision.geometry import Box
from tests.fixtures.labelled import LENGTH, add_labelled, labelled_vectors, precision

KINDS = 6


def tiles(number):
    """A few tiles have the colour of the picture's kind, and most have one of four other colours."""
    random = np.random.default_rng(number)
    colours = np.random.default_rng(0).integers(0, 256, (KINDS + 4, 3), np.uint8)
    grid = np.where(random.random((12, 12)) < 0.12, number % KINDS, KINDS + random.integers(4))
    return encode(colours[grid].repeat(4, axis=0).repeat(4, axis=1), "png")


def kinds(hits):
    return [hit.metadata["kind"] for hit in hits]


@pytest.fixture(scope="module")
def tuned_pictures(tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("tuned") / "index", features=["color"])
    collection.upsert(
        [collection.describe(tiles(n), id=f"p{n}", metadata={"kind": n % KINDS}) for n in range(60)]
    )
    assert collection.tuner.from_field("kind").changed
    return collection.folder


@pytest.fixture
def pictures(tuned_pictures, tmp_path):
    return Collection(shutil.copytree(tuned_pictures, tmp_path / "pictures.idx"))


@pytest.fixture
def own(tmp_path):
    with lookalike.open(tmp_path / "own.idx", create=True, features=[]) as db:
        db.add_feature("mine", LENGTH, required=False)
        add_labelled(db, 120)
        yield db


def test_a_later_picture_is_ranked_like_the_others(pictures):
    assert kinds(pictures.search(tiles(601), k=8, weights={"color": 1})) != [1] * 8
    assert kinds(pictures.search(tiles(601), k=8)) == [1] * 8
    pictures.add(tiles(601), id="new", metadata={"kind": 1})
    first, *others = pictures.search(tiles(601), k=9)
    assert (first.id, first.distance) == ("new", 0)
    assert [hit.id for hit in pictures.search(Example(id="new"), k=8)] == [hit.id for hit in others]
    pictures.add(tiles(602), id="new")
    assert kinds(pictures.search(Example(id="new"), k=8)) == [2] * 8
    assert pictures.verify() == []


def test_other_kinds_of_search_go_on_working(pictures):
    def terms(*examples, **options):
        return set(pictures.search(*examples, **options)[0].feature_distances)

    assert terms(Example(id="p0"), weights={"histogram": 1}) == {"histogram"}
    assert terms(tiles(600), weights={"tuned": 2, "color": 1}) == {"tuned", "color"}
    assert terms(tiles(600), colors=[((200, 0, 0), 1.0)]) == {"tuned", "palette"}
    assert kinds(pictures.search(Example(id="p3", region=Box(0, 0, 48, 40)), k=5)) == [3] * 5
    assert kinds(pictures.search(tiles(604), Example(id="p4"), Example(id="p5", weight=-0.5), k=5)) == [4] * 5
    assert pictures.match(tiles(7))[0][0].record.id == "p7"


def test_it_is_learned_again_when_an_input_is_computed_anew(pictures):
    old = pictures.settings.columns["tuned"].fingerprint
    done = pictures.reconfigure(bins=Bins(6, 6, 3))
    assert done.notices == ["the tuned ranking was learned again for the new features"]
    assert pictures.settings.columns["tuned"].fingerprint != old
    assert kinds(pictures.search(tiles(601), k=8)) == [1] * 8
    assert pictures.verify() == []
    assert pictures.tuner.undo().ranking == {"color": 0.5}


@pytest.mark.parametrize("change", [{"bins": Bins(6, 6, 3)}, {"features": ["salient"]}])
def test_the_next_build_finishes_a_rebuild_that_was_killed_after_its_switch(pictures, tmp_path, change):
    old = pictures.settings.columns["tuned"].fingerprint
    reconfigure(pictures.store, change.get("features", ()), change.get("bins"), None, BuildOptions())
    assert len(pictures.search(tiles(601))) == 10
    assert any("tuned" in one for one in pictures.advice()) == ("bins" in change)
    (new := tmp_path / "new.png").write_bytes(tiles(700))
    with lookalike.open(pictures.folder) as db:
        assert "learned again" in " ".join(db.index(new).warnings)
        assert not db.index(new).warnings
    assert pictures.settings.columns["tuned"].fingerprint != old
    assert kinds(pictures.search(tiles(601), k=8)) == [1] * 8
    assert not pictures.advice() and pictures.verify() == []


def test_saved_weights_and_the_steps_of_undoing_outlast_a_rebuild(pictures):
    pictures.tuner.save({"tuned": 2, "color": 1})
    pictures.tuner.save({"histogram": 1})
    pictures.reconfigure(bins=Bins(6, 6, 3))
    assert pictures.settings.default_weights == {"histogram": 1}
    steps = [pictures.tuner.undo().ranking for _ in range(3)]
    assert steps == [{"tuned": 2, "color": 1}, {"tuned": 1}, {"color": 0.5}]


def test_records_still_teach_after_they_have_got_new_vectors(pictures):
    pictures.add_feature("mine", LENGTH, required=False)
    pictures.upsert_vectors([f"p{n}" for n in range(60)], {"mine": labelled_vectors(np.arange(60) % KINDS)})
    assert "learned again for" in pictures.reconfigure(bins=Bins(6, 6, 3)).notices[0]
    assert "tuned" in pictures.settings.default_weights


def test_a_new_feature_that_saved_weights_keep_from_the_tuned_ranking_gets_a_notice(pictures):
    pictures.tuner.undo()
    pictures.tuner.save({"color": 1})
    assert pictures.tuner.from_field("kind").changed
    [notice] = pictures.reconfigure(features=["salient"]).notices
    assert notice.startswith("the saved ranking does not use salient")


def test_tuning_again_must_beat_the_tuned_ranking(own):
    own.delete(where="kind >= 0")
    add_labelled(own, 400, labels=50)
    first, vector = own.tune("kind"), own.vectors("r0")["tuned"]
    same, fewer = own.tune("kind"), own.tune("kind", where="kind < 5")
    assert not same.changed and not fewer.changed and "--undo" in fewer.notices[-1]
    assert np.array_equal(own.vectors("r0")["tuned"], vector)
    # Each fold learns it again, so it does not shine on the records that taught it.
    held_out = [check.map_after for check in first.checks]
    assert [check.map_before for check in same.checks] == pytest.approx(held_out, abs=0.005)
    own.tune(undo=True)
    assert own.tune("kind", where="kind < 5").changed
    assert own.tune("kind").changed


def test_an_undo_brings_back_the_tuning_that_was_replaced(own):
    own.delete(where="kind >= 0")
    add_labelled(own, 400, labels=50)
    assert own.tune("kind", where="kind < 5").changed
    first = own.vectors("r0")["tuned"]
    blend = own.tune(weights={"tuned": 3, "mine": 1}).ranking
    assert own.tune("kind").changed
    assert not np.array_equal(own.vectors("r0")["tuned"], first)
    assert own.tune(undo=True).ranking == blend
    assert np.array_equal(own.vectors("r0")["tuned"], first)
    assert [own.tune(undo=True).ranking for _ in range(2)] == [{"tuned": 1}, {"mine": 1}]
    assert not own.tune(undo=True).changed


def test_an_undo_says_so_if_the_records_of_the_replaced_tuning_are_gone(own):
    own.delete(where="kind >= 0")
    add_labelled(own, 400, labels=50)
    assert own.tune("kind", where="kind < 5").changed and own.tune("kind").changed
    own.delete(where="kind < 5")
    undone = own.tune(undo=True)
    assert undone.ranking == {"mine": 1} and "could not be learned again" in undone.notices[0]


def test_evaluate_counts_the_queries_that_taught_it(own):
    own.tune("kind", where="kind < 8")
    assert own.evaluate("kind").notices[0].startswith("80 of the queries taught the tuned ranking")
    assert own.evaluate("kind", where="kind >= 8").notices == []


def test_evaluate_knows_a_stored_vector_among_the_queries_although_it_was_rounded(own):
    queries = [({"mine": vector}, n % 12) for n, vector in enumerate(labelled_vectors(np.arange(120) % 12))]
    assert own.evaluate("kind", queries=queries[:9]).notices[-1].endswith("themselves flatter the scores: 9")


def test_it_goes_with_a_notice_if_it_cannot_be_learned_again(pictures):
    pictures.delete(where="kind > 0")
    [notice] = pictures.reconfigure(bins=Bins(6, 6, 3)).notices
    assert "is gone" in notice and "too few labels" in notice
    assert pictures.settings.default_weights == {"color": 0.5}


def test_a_feature_that_joins_the_ranking_is_learned_from_but_saved_weights_stay(pictures):
    pictures.reconfigure(features=["salient"])
    assert pictures.settings.specs["tuned"].inputs == ("color", "salient")
    pictures.tuner.save({"color": 2})
    [notice] = pictures.reconfigure(features=["content"]).notices
    assert notice.startswith("the saved ranking does not use content")
    assert pictures.settings.default_weights == {"color": 2}


def test_a_record_or_an_example_may_lack_an_input(pictures):
    pictures.tuner.undo()
    pictures.add_feature("mine", LENGTH, required=False)
    vectors = labelled_vectors(np.arange(60) % KINDS)
    pictures.upsert_vectors([f"p{n}" for n in range(60)], {"mine": vectors})
    done = pictures.tuner.from_field("kind")
    assert done.features == ["color", "mine"] and "only if it brings a vector for mine" in done.notices[-1]
    pictures.add(tiles(601), id="bare", metadata={"kind": 1})
    whole = Example(image=tiles(607), vectors={"mine": labelled_vectors([1], 5)[0]})
    hits = pictures.search(whole, k=11)
    assert set(hits[0].feature_distances) == {"tuned"} and "bare" in [hit.id for hit in hits]
    assert set(pictures.search(tiles(607))[0].feature_distances) == {"color"}
    with pytest.raises(InvalidInputError, match="needs a vector"):
        pictures.search(tiles(607), weights={"tuned": 1})


def test_a_new_vector_moves_its_record_and_a_tuned_one_is_refused(own):
    own.tune("kind")
    own.upsert_many(["r0"], vectors={"mine": labelled_vectors([7], 3)})
    assert kinds(own.search(lookalike.stored("r0"), k=5)) == [7] * 5
    with pytest.raises(InvalidInputError, match="tuned is made from mine"):
        own.upsert_many(["r0"], vectors={"tuned": [own.vectors("r1")["tuned"]]})


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_mean_nothing_change_nothing(own, seed):
    ids, labels = [f"r{n}" for n in range(120)], np.random.default_rng(seed).integers(3 + 8 * seed, size=120)
    vectors = labelled_vectors(np.arange(120) % 12)
    own.upsert_many(ids, vectors={"mine": vectors}, metadata=[{"coin": int(one)} for one in labels])
    done = own.tune("coin")
    assert not done.changed and done.checks and "gain is not clear" in done.notices[-1]
    assert list(own.info().features) == ["mine"]


def test_labels_of_two_records_each_are_enough(own):
    own.delete(where="kind >= 0")
    add_labelled(own, 200, labels=100)
    [check] = own.tune("kind").checks
    assert check.held_out == "labels" and check.map_before < 0.2 and check.map_after > 0.9


def test_writes_and_searches_go_on_meanwhile(own):
    done = []
    (thread := threading.Thread(target=lambda: done.append(own.tune("kind")))).start()
    count = 120
    while thread.is_alive() or count < 130:
        add_labelled(own, 1, start=count)
        assert len(own.search(lookalike.stored(f"r{count}"))) == 10
        count += 1
    assert done[0].changed and own.verify() == []
    assert len(own.search(lookalike.stored("r0"), k=count)) == count - 1


def test_a_large_index_has_its_search_index_when_it_switches(own, tmp_path):
    add_labelled(own, 1_500, start=120)
    own.tune("kind")
    with Collection(tmp_path / "own.idx").store.read() as reader:
        assert reader.indexes.files.keys() == {"mine", "tuned"}
    assert precision(own) == 1


def test_snapshots_and_exports_carry_it(own, tmp_path):
    def hits(db):
        return [
            (hit.id, round(hit.distance, 4))
            for hit in db.search(vectors={"mine": labelled_vectors([3], 8)[0]})
        ]

    def imported(name, table):
        parquet.write_table(table.replace_schema_metadata(), tmp_path / f"{name}.parquet")
        db = lookalike.open(tmp_path / name, create=True, features=[])
        return db, db.import_parquet(tmp_path / f"{name}.parquet").notices

    own.tune("kind")
    own.snapshot(tmp_path / "copy")
    own.export(tmp_path / "all.parquet")
    table = parquet.read_table(tmp_path / "all.parquet")
    whole, notices = imported("whole", table.sort_by([("id", "descending")]))
    assert hits(whole) == hits(lookalike.open(tmp_path / "copy")) == hits(own) and not notices
    assert own.import_parquet(tmp_path / "all.parquet").notices == []
    cut, [notice] = imported("cut", table.slice(1))
    assert "lost the tuned ranking" in notice and list(cut.info().features) == ["mine"]
    assert "keeps its ranking" in cut.import_parquet(tmp_path / "all.parquet").notices[0]


def test_a_feature_with_parts_stays_in_the_ranking(own):
    own.add_feature("things", 16, parts=True, weight=0.5, required=False)
    own.add_feature("mine", LENGTH, weight=1)
    things = np.random.default_rng(0).standard_normal((120, 3, 16))
    own.upsert_many([f"r{n}" for n in range(120)], vectors={"things": list(things)})
    done = own.tune("kind")
    assert done.features == ["mine"] and done.ranking.keys() == {"tuned", "things"}
    assert kinds(own.search(lookalike.stored("r3"), k=5)) == [3] * 5
    assert own.search(vectors={"things": things[7, 2]})[0].id == "r7"
    with pytest.raises(InvalidInputError, match="things holds parts"):
        own.tune("kind", features="things")
