import shutil

import pytest

import lookalike as api

KINDS = {
    "motorcycle_left": "<b>ike",
    "motorcycle_right": "<b>ike",
    "coffee": "odd",
    "rocket": "odd",
    "chelsea": "cat",
}


@pytest.fixture(autouse=True)
def _labels(collection):
    for id, kind in KINDS.items():
        collection.update_metadata(id, {"kind": kind})


@pytest.fixture
def queries(photos, tmp_path):
    for kind, name in (("cat", "chelsea"), ("odd", "motorcycle_left"), ("person", "astronaut")):
        (tmp_path / "queries" / kind).mkdir(parents=True)
        shutil.copy(photos / f"{name}.jpg", tmp_path / "queries" / kind)
    (tmp_path / "queries/cat/broken.jpg").write_bytes(b"no picture")
    return tmp_path / "queries"


def test_stored_records_are_scored_and_shown_on_one_page(db, tmp_path):
    found = db.evaluate("Kind")
    assert (found.records, found.labels, found.queries) == (5, 3, 4)
    assert list(found.features) == ["color", "content", "histogram", "salient"]
    assert db.evaluate("kind", by="color").map == found.features["color"].map
    assert {one.label for one in found.worst} == {"odd"}
    page = found.save(tmp_path / "out/report.html").read_text()
    assert page.count('<img src="data:image/webp') == 5 * len(found.worst + found.mislabelled)
    assert "&lt;b&gt;ike" in page and "<b>" not in page
    with pytest.raises(api.InvalidRequestError, match=r"must end in \.html"):
        found.save(tmp_path / "photo.jpg")


def test_a_folder_of_queries_gets_the_hits_of_a_search_by_each_picture(db, queries):
    found = db.evaluate("kind", folder=queries)
    assert (found.queries, found.first) == (2, 0.5)
    [worst] = found.worst
    assert worst.id == str(queries / "odd/motorcycle_left.jpg")
    searched = db.search(worst.id, k=5, exclude="astronaut")
    assert [hit.id for hit in worst.hits] == [hit.id for hit in searched]
    assert [hit.distance for hit in worst.hits] == pytest.approx([hit.distance for hit in searched], abs=1e-4)
    assert worst.query.image.size == db.get("motorcycle_left").image.size
    for said in ("'person'", "broken.jpg was left out", "in the index themselves"):
        assert said in " ".join(found.notices)


def test_the_command_takes_labels_from_a_file(lookalike, collection, queries, tmp_path):
    (table := tmp_path / "labels.csv").write_text(
        "\ufefffile;Kind\r\nchelsea.jpg;cat\r\nmotorcycle_left.jpg;<b>ike\r\n"
    )
    asked = "evaluate", "--index", collection.folder, "--queries", queries, "--metadata", table
    status, [found] = lookalike(*asked, "--same", "kind", "--html", tmp_path / "page.html")
    assert (status, found["map"], found["first"], found["queries"], found["worst"]) == (0, 1, 1, 2, [])
    assert "100.0%" in (tmp_path / "page.html").read_text()
    status, [refusal] = lookalike(*asked, "--same", "brand")
    assert status == 2 and "gives no 'brand' for any picture" in refusal["error"]


def test_folders_are_labels_by_their_names(photos, queries, tmp_path):
    with api.open(tmp_path / "sorted.idx", create=True, features="histogram") as db:
        db.index(queries)
        found = db.evaluate("folder", queries=[(photos / "chelsea.jpg", "person")])
    assert [(one.label, one.hits[0].label, one.answer.label) for one in found.worst] == [
        ("person", "cat", "person")
    ]


def test_saved_weights_are_the_ranking_that_is_scored(db, photos):
    db.tune(weights="histogram")
    found = db.evaluate("kind", queries=[(photos / "astronaut.jpg", "cat")])
    assert found.map == found.features["histogram"].map != found.features["content"].map
