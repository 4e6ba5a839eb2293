"""An index of each format opens, and answers as it did when it was made."""

import json
import tarfile
from pathlib import Path

import pytest

from lookalike_client import search_request, stored
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_indexer.storage.layout import FORMAT_VERSION
from lookalike_server.service import Service
from tests.fixtures.pictures import picture


def answers(collection):
    def found(*examples, **options):
        return [[hit.id, round(hit.distance, 3)] for hit in collection.search(*examples, k=4, **options)]

    cropped = Service(collection).search(search_request(stored("2"), k=3, crop=["1:1"])).hits
    group = collection.duplicates().groups[0]
    return {
        "count": collection.count(),
        "metadata": {field: str(value) for field, value in collection.get("0").metadata.items()},
        "default": found(Example(id="1")),
        **{name: found(Example(id="0"), weights={name: 1}) for name in collection.settings.features},
        "filtered": found(Example(id="9"), where="tags = sale and price < 5 and sold = 2024-06"),
        "keyword": [hit.record.path.rpartition(b"/")[2].decode() for hit in collection.search(text="cafe")],
        "crops": [hit.crops[0].box.x for hit in cropped],
        "copies": [group.keep.id, *(one.record.id for one in group.copies + group.also_keep)],
        "upload": collection.read(collection.get("0")).hex()[-64:],
    }


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_index_opens_whole(version, tmp_path):
    sample = Path(__file__).with_name(f"format-{version}")
    with tarfile.open(sample.with_suffix(".tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    collection = Collection(tmp_path / "index")
    assert collection.verify() == []
    assert answers(collection) == json.loads(sample.with_suffix(".json").read_text())
    assert collection.search(picture(20), k=1)[0].id == "20"
    collection.add(picture(9999), id="new")
    assert collection.search(picture(9999), k=1)[0].id == "new"


@pytest.mark.parametrize("through", ["index", "export.parquet"])
def test_the_products_and_synced_files_of_format_2_carry_over(tmp_path, through):
    """It has an indexed mug and a synced spade, of two photos each, and the lone photo ``issue#2``."""
    with tarfile.open(Path(__file__).with_name("format-2-shop.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    if through != "index":
        Collection.import_parquet(tmp_path / "imported", tmp_path / through, lambda rows: None)
    collection = Collection(tmp_path / ("index" if through == "index" else "imported"))
    assert collection.verify() == []
    assert {one.id: one.product for one in collection.page().records if one.product} == {
        "mug#2": "mug",
        "spade#2": "spade",
    }
    spade = collection.get("spade")
    assert (spade.given, spade.embedded) == ({"price": 9, "product": "spade", "note": "typed"}, {"rating": 4})
    assert (spade.metadata["synced_name"], spade.stamp != 0) == ("garden/3.png", True)
    assert [hit.id for hit in collection.search(text="garden")] == ["spade"]
    assert collection.delete("mug") == 2


def test_an_older_index_gains_this_versions_words_and_tags(tmp_path):
    """Version 0.1.0 made it of the ``photos`` beside it, and then set ``city``. Its models are left out."""
    with tarfile.open(Path(__file__).with_name("format-2-tags.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    collection = Collection(tmp_path / "index")
    [hit] = collection.search(text="여행 كتاب")
    assert not collection.search(text="norway")
    collection.repoint(hit.record.root.decode(), tmp_path / "photos")
    assert collection.index(tmp_path / "photos").updated == 1
    [record] = collection.page().records
    moved = {"folder": str(tmp_path / "photos"), "tag_paths": ["Places/Norway"], "country": "Norway"}
    assert (record.metadata, record.metadata["city"]) == (hit.metadata | moved, "mine")
