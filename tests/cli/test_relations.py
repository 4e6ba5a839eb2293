"""From a photo, through the detector and the index, to a search by relationship."""

from pathlib import Path

from lookalike_vision.decoding import measure


def test_relationships_are_found_stored_and_searched(lookalike, collection, data, tmp_path):
    rider = "relations/vcoco/images/COCO_val2014_000000214753.webp"
    status, [seen] = lookalike("relations", data / rider, "-k", 5, "--out", tmp_path)
    named = [(one["subject"]["label"], one["predicate"], one["object"]["label"]) for one in seen["relations"]]
    assert (status, ("person", "ride", "horse") in named) == (0, True)
    assert measure(Path(seen["file"])) == measure(data / rider)

    index = "--index", collection.folder
    assert lookalike("index", data / rider, *index, "--features", "relations")[1][0]["added"] == 1
    for words in ("person ride horse", "a man riding a horse", "* * horse", "* ride *"):
        [found] = lookalike("search", "--relation", words, *index)[1]
        assert [hit["id"] for hit in found["hits"]] == [str(data / rider)], words
    assert lookalike("search", "--relation", "horse ride person", *index)[1][0]["hits"] == []
    [found] = lookalike("search", "--id", "coffee", "--relation", "person ride horse", "--relations", *index)[
        1
    ]
    assert [(hit["relations"][0]["subject"]["label"], hit["distance"] > 0) for hit in found["hits"]] == [
        ("person", True)
    ]
    status, [refusal] = lookalike("search", "--relation", "person ride hoarse", *index)
    assert status and "horse" in refusal["error"]
