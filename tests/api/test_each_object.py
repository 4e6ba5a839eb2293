import pickle

import cv2
import numpy as np
import pytest

import lookalike as api
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.geometry import Box
from tests.fixtures.edited_copies import share_in_common

PLACES = {"coffee": Box(40, 60, 330, 220), "chelsea": Box(500, 320, 255, 170)}


@pytest.fixture(scope="module")
def table(photos):
    """Two of the stored photos, lying on a table."""
    pixels = np.full((600, 800, 3), (40, 90, 60), np.uint8)
    for id, (x, y, width, height) in PLACES.items():
        pixels[y : y + height, x : x + width] = cv2.resize(
            decode(photos / f"{id}.jpg").pixels, (width, height)
        )
    return pixels


def test_each_object_gets_its_own_hits_with_the_search_s_options(db, table):
    found = db.search(table, k=2, each_object=True, crop="1:1", format="jpeg", exclude="rocket")
    assert [one[0].id for one in found.objects] == list(PLACES)
    for one in found.objects:
        assert share_in_common(Box(*one.box), PLACES[one[0].id]) > 0.5
        assert len(one) == 2 and "rocket" not in [hit.id for hit in one] and one[0].crops[0].is_drawn
    assert [hit.id for hit in found] == [hit.id for hit in db.search(table, k=2, exclude="rocket")]
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    assert "objects" not in db.search(table).to_dict()


def test_a_stored_example_is_left_out_and_boxes_are_in_the_full_picture(db, table):
    db.upsert(encode(cv2.resize(table, (2400, 1800)), "jpeg"), id="table", metadata={"set": 1})
    [cat] = db.search(api.stored("table"), region=(1200, 600, 1200, 1200), each_object=True).objects
    assert cat[0].id == "chelsea" and "table" not in [hit.id for hit in cat]
    assert share_in_common(Box(*cat.box), Box(*(3 * side for side in PLACES["chelsea"]))) > 0.5
    db.update_metadata("chelsea", {"set": 1})
    found = db.search(api.stored("table"), each_object=True, group_by="set", exclude_own_group=True)
    assert not {hit.id for one in found.objects for hit in one} & {"table", "chelsea"}


def test_a_picture_with_no_clear_object_gives_the_whole(db):
    sky = np.linspace((90, 140, 220), (220, 230, 250), 300)[:, None].repeat(400, axis=1).astype(np.uint8)
    found = db.search(sky, each_object=True)
    assert [one.to_dict() for one in found.objects] == [
        {
            "box": {"x": 0, "y": 0, "width": 400, "height": 300},
            "kind": "whole",
            "hits": found.to_dict()["hits"],
        }
    ]


def test_it_needs_one_picture_and_has_no_pages(db, table):
    with pytest.raises(api.InvalidRequestError, match="one picture, not 0"):
        db.search(colors="red", each_object=True)
    with pytest.raises(api.InvalidRequestError, match="no pages"):
        db.search(table, k=1, each_object=True, page=db.search(table, k=1).next_page)


def test_the_command_lists_objects_and_writes_their_hits(lookalike, collection, table, tmp_path):
    (photo := tmp_path / "table.png").write_bytes(encode(table, "png"))
    options = "--each-object", "-k", 1, "--crop", "1:1", "--out", tmp_path / "out"
    status, [line] = lookalike("search", photo, "--index", collection.folder, *options)
    assert (status, [one["hits"][0]["id"] for one in line["objects"]]) == (0, list(PLACES))
    assert line["objects"][1]["box"].keys() == {"x", "y", "width", "height"}
    assert (tmp_path / "out/table-object2-01-chelsea-1x1.jpg").is_file()


def test_any_photo_of_a_product_leaves_the_whole_product_out(db, photos, table, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "cup.png").write_bytes(encode(decode(photos / "coffee.jpg").pixels, "png"))
    (folder / "table.png").write_bytes(encode(table, "png"))
    (listing := tmp_path / "shop.csv").write_text("id,images\nset,cup.png|table.png\n")
    db.index(folder, metadata=listing, workers=1)
    found = db.search(api.stored("set#2"), each_object=True)
    assert len(found.objects) == 2 and not any(hit.id == "set" for one in found.objects for hit in one)


def test_an_object_s_transparent_pixels_count_no_more_than_in_a_region(db, table):
    alpha = np.zeros(table.shape[:2], np.uint8)
    for x, y, width, height in PLACES.values():
        cv2.ellipse(alpha, ((x + width / 2, y + height / 2), (width, height), 0), 255, -1)
    cut_outs = np.dstack([table, alpha])
    for one in db.search(cut_outs, by="color", each_object=True).objects:
        alone = db.search(cut_outs, by="color", region=one.box)
        assert one.kind == "object"
        assert [hit.distance for hit in one] == pytest.approx([hit.distance for hit in alone], abs=0.01)
