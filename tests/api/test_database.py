"""``lookalike.open`` and ``lookalike.connect`` give the same results and the same errors."""

import asyncio
import inspect
import json
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

import lookalike
from lookalike import stored


def test_the_main_job_needs_no_option_objects(db, photos):
    found = db.search(
        photos / "coffee.jpg", k=3, where="width > 10", crop=["1:1", (32, 18)], collage=(160, 90)
    )
    hit = found.hits[0]
    assert (hit.id, hit.metadata["orientation"], len(found)) == ("coffee", "landscape", 3)
    assert hit.distance == pytest.approx(0, abs=1e-4)
    assert [crop.image.size for crop in hit.crops] == [(213, 213), (32, 18)]
    x, y, width, height = hit.crops[0].box
    whole = np.asarray(Image.open(photos / "coffee.jpg"))
    assert np.array_equal(hit.image, whole)
    assert np.array_equal(hit.crops[0].image, whole[y : y + height, x : x + width])
    assert (found.collage.image.size, [tile.id for tile in found.collage.tiles]) == (
        (160, 90),
        [one.id for one in found],
    )


def test_a_folder_and_a_server_agree(collection, address, photos):
    def results(db):
        found = db.search(stored("rocket"), k=3, crop="16:9", mask=True, palette=2, collage="300x200")
        plain = db.search(
            photos / "coffee.jpg", k=2, unlike=[stored("rocket")], where="colour = red or width > 1"
        )
        others = [db.get("coffee"), db.info(), *db.facets("orientation"), db.saliency(stored("astronaut"))]
        pixels = [found.collage.image.tobytes(), found[0].mask.cutout.tobytes()]
        return json.dumps([one.to_dict() for one in (found, plain, *others)]), pixels

    assert results(lookalike.open(collection.folder)) == results(lookalike.connect(address))


@pytest.mark.parametrize("layout", ["mosaic", "rows", "scatter"])
def test_pixels_on_demand_are_those_that_come_at_once(db, layout):
    asked = {"k": 4, "crop": "1:3", "collage": (300, 200), "layout": layout, "where": "colour != red"}
    late, early = db.search(stored("coffee"), **asked), db.search(stored("coffee"), format="png", **asked)
    assert late.to_dict() == early.to_dict() and late.notices and late.next_page
    assert np.array_equal(late.collage.image, early.collage.image)
    db.close()
    assert early[0].crops[0].image.width == early[0].crops[0].box.width
    with pytest.raises(lookalike.CallError, match="closed"):
        late[0].crops[0].encode()


def test_every_kind_of_picture_is_the_same_example(db, photos):
    path = photos / "coffee.jpg"
    with path.open("rb") as file:
        kinds = [path, str(path), path.read_bytes(), file, Image.open(path), np.asarray(Image.open(path))]
        found = db.search_many(kinds, k=1)
    assert [(one[0].id, round(one[0].distance, 3)) for one in found] == [("coffee", 0)] * len(kinds)


def test_pages_follow_each_other(db):
    first = db.search(stored("coffee"), k=3)
    second = db.search(stored("coffee"), k=3, page=first.next_page)
    assert [hit.id for hit in (*first, *second)] == [hit.id for hit in db.search(stored("coffee"))]
    assert second.next_page is None


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda db: db.search(5), TypeError, "a path, bytes.*a Pillow image"),
        (lambda db: db.search(stored("coffee"), k="3"), TypeError, "k must be int, not '3'"),
        (
            lambda db: db.search(stored("coffee"), collage=(1.5, 2)),
            TypeError,
            r"collage must be \(int, int\)",
        ),
        (lambda db: db.search(stored("coffee"), layout="grid"), TypeError, "'mosaic', 'rows' or 'scatter'"),
        (lambda db: db.search(stored("coffee"), k=0), lookalike.InvalidRequestError, "k is 0"),
        (lambda db: db.search(stored("coffee"), crop=(-1, 5)), lookalike.InvalidRequestError, "not a shape"),
        (lambda db: db.search(stored("coffee"), where="price <"), lookalike.InvalidRequestError, "price"),
        (lambda db: db.search(np.zeros((8, 8, 3))), lookalike.InvalidRequestError, "uint8"),
        (lambda db: db.search(stored("nobody")), lookalike.NotFoundError, "nobody"),
        (lambda db: db.search(stored("\ud800")), lookalike.InvalidRequestError, "surrogates"),
        (lambda db: db.search(b"junk"), lookalike.UnreadablePictureError, "not a picture"),
        (lambda db: db.search(describe="a dog"), lookalike.InvalidRequestError, "--quality best"),
        (lambda db: db.upsert(vectors={"mine": [1]}, id="a"), lookalike.InvalidRequestError, "mine"),
        (
            lambda db: db.update_metadata("coffee", {"exif": {"iso": 1}}),
            lookalike.InvalidRequestError,
            "exif",
        ),
    ],
)
def test_a_wrong_call_says_what_would_do(db, call, kind, words):
    with pytest.raises(kind, match=words) as raised:
        call(db)
    assert isinstance(raised.value, lookalike.CallError) and isinstance(
        raised.value, lookalike.LookalikeError
    )


def test_records_are_written_and_read(db, photos):
    fields = {"price": 4.5, "in_stock": False, "sizes": [38, 40], "sold": datetime(2024, 6, 1, tzinfo=UTC)}
    assert db.upsert(Image.open(photos / "rocket.jpg"), id="new", metadata=fields) == "new"
    assert fields.items() <= db.get("new").metadata.items()
    assert "price" not in db.update_metadata("new", {"brand": "Acme"}, remove="price").metadata
    assert [record.id for record in db.records("in_stock = false")] == ["new"]
    assert db.facets("brand")[0].values == [("Acme", 1)]
    assert ("sizes", "numbers", 1) in db.info().fields
    with pytest.warns(lookalike.Notice, match="brand"):
        assert db.count("brnad != Acme") == 7
    assert (db.delete("new"), db.count()) == (1, 6)


@pytest.mark.parametrize(
    "words",
    [
        {"typed": "red hat"},
        {"typed": '"red dress" -hat'},
        {"typed": "-red"},
        {"text": "red dress", "where": "kind != c"},
        {"text": "dress", "typed": "hat"},
    ],
    ids=str,
)
def test_facets_count_what_a_search_finds(db, words):
    titles = {"coffee": "red dress", "rocket": "dress red", "chelsea": "red hat", "astronaut": "blue dress"}
    for kind, (id, title) in zip("abcd", titles.items(), strict=True):
        db.update_metadata(id, {"kind": kind, "title": title})
    for colors in ([], ["red"]):
        found = [hit.metadata["kind"] for hit in db.search(colors=colors, **words) if "kind" in hit.metadata]
        [facet] = db.facets("kind", with_example=bool(colors), **words)
        assert found and sorted(facet.values) == [(kind, 1) for kind in sorted(found)]


def test_own_vectors_need_no_picture(db):
    db.add_feature("mine", 3, distance="euclidean")
    rows = np.array([[0, 0, 0], [3, 4, 0], [np.nan, 0, 0], [1, 0, 0]], np.float32)
    report = db.upsert_many(list("abcd"), vectors={"mine": rows}, metadata=[{"n": n} for n in range(4)])
    assert (report.added, [(one.position, one.id) for one in report.failed]) == (3, [(2, "c")])
    found = db.search(vectors={"mine": rows[0]}, crop="1:1")
    assert [(hit.id, hit.metadata["n"]) for hit in found] == [("a", 0), ("d", 3), ("b", 1)]
    assert "no picture" in found[0].error
    assert db.vectors("b") == {"mine": [3, 4, 0]}


def test_a_failed_picture_stops_no_other(db, photos, tmp_path):
    report = db.upsert_many(
        ["a", "b", "c", "coffee"], pictures=[b"junk", tmp_path / "absent", *[photos / "rocket.jpg"] * 2]
    )
    assert (report.added, report.updated, [one.id for one in report.failed]) == (1, 1, ["a", "b"])


def test_a_folder_is_indexed_and_only_changes_are_sent(db, photos, tmp_path):
    (folder := tmp_path / "more").mkdir()
    shutil.copy(photos / "rocket.jpg", folder / "launch.jpg")
    (folder / "film.mp4").touch()
    stages = []
    first = db.index(folder, id_from="stem", progress=lambda stage, *_: stages.append(stage), workers=1)
    second = db.index(folder, id_from="stem", workers=1)
    assert (first.added, sum(first.skipped.values()), first.ok, set(stages)) == (1, 1, True, {"Indexing"})
    assert (second.added, second.updated, second.unchanged, db.get("launch").width) == (0, 0, 1, 320)


def test_a_wrong_build_leaves_no_index(tmp_path, photos):
    with pytest.raises(lookalike.NotFoundError):
        lookalike.open(tmp_path / "new.idx")
    db = lookalike.open(tmp_path / "new.idx", create="on_first_build")
    for wrong in (lambda: db.index(tmp_path / "nowhere"), lambda: db.index(photos, features="shape")):
        with pytest.raises(lookalike.InvalidRequestError):
            wrong()
    assert not (tmp_path / "new.idx").exists()
    db.index(photos, features="color", workers=1)
    assert str(db.index(features="salient", workers=1)).startswith("Added salient")
    assert db.verify() == []


def test_a_folder_s_own_calls_are_refused_through_a_server(address):
    with pytest.raises(lookalike.InvalidRequestError, match="folder"):
        lookalike.connect(address).verify()


def test_each_crop_and_output_is_drawn_alone(db):
    crops = db.crop(stored("coffee"), ["1:1", (900, 300), "1:2"], long_side=100)
    assert [crop.image.size for crop in (*crops, crops)] == [(100, 100), (900, 300), (50, 100), (100, 100)]
    assert crops._repr_html_().count("<img") == 3
    mask = db.mask(stored("astronaut"), outputs=["trimap"], long_side=64)
    assert (mask.output("trimap").is_drawn, mask.is_drawn, mask.alpha.size) == (True, False, (64, 64))


def test_a_notebook_shows_pictures_and_ids_stay_text(db, photos):
    db.upsert(photos / "coffee.jpg", id="<script>")
    shown = db.search(stored("coffee"), k=2, collage=(200, 100))._repr_html_()
    assert (shown.count("<img"), "<script>" in shown, "&lt;script&gt;" in shown) == (3, False, True)


def test_asyncio_has_every_call(db):
    async def main():
        async with lookalike.AsyncDatabase(db) as waiting:
            found = await asyncio.gather(
                *(waiting.search(stored(id), k=1) for id in ("motorcycle_left", "coffee"))
            )
            return found[0][0].id, len([record async for record in waiting.records()])

    assert asyncio.run(main()) == ("motorcycle_right", 6)
    for name, call in inspect.getmembers(lookalike.Database, inspect.isfunction):
        if not name.startswith("_"):
            parameters = inspect.signature(call).parameters
            assert (
                inspect.signature(getattr(lookalike.AsyncDatabase, name)).parameters.keys()
                == parameters.keys()
            )
            assert call.__doc__ and all(one.kind != one.VAR_KEYWORD for one in parameters.values())


def test_ids_and_vectors_come_as_data_frames_and_models_give_them(db):
    db.add_feature("mine", 2)
    assert db.upsert_many(np.array(["a", "b"]), vectors={"mine": np.eye(2)}).added == 2
    assert db.search(vectors={"mine": np.array([[0, 1]], np.float16)})[0].id == "b"
    for wrong in ({"vectors": {"mine": np.eye(2)}}, {"vectors": {"mine": np.array([1j, 0])}}):
        with pytest.raises(lookalike.InvalidRequestError, match="one row of numbers"):
            db.search(**wrong)
    with pytest.raises(lookalike.InvalidRequestError, match="vectors="):
        db.search(np.ones(2))


def test_a_missing_file_fails_only_its_own_search(db, photos, tmp_path):
    found = db.search_many([tmp_path / "absent", photos / "coffee.jpg", stored("x"), tmp_path / "gone"], k=1)
    assert [isinstance(one, lookalike.NotFoundError) for one in found] == [True, False, True, True]


def test_a_tilde_is_the_home_folder(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(photos, tmp_path / "photos")
    db = lookalike.open("~/home.idx", create=True, features="color")
    db.index("~/photos", workers=1)
    db.search("~/photos/coffee.jpg")[0].save("~/hit.png")
    assert {"home.idx", "hit.png"} < {path.name for path in tmp_path.iterdir()}
