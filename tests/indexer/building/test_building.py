import os
import shutil
from pathlib import Path

import onnx
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.building import BuildOptions, workers
from lookalike_indexer.collection import Collection
from lookalike_indexer.describing import Describer
from lookalike_indexer.queries import Example
from lookalike_indexer.sources.walking import Failure, walk
from lookalike_vision.features import Bins
from lookalike_vision.models import Models

ONE = BuildOptions(workers=1)


@pytest.fixture
def own(collection, photos, tmp_path):
    """The collection's photos in a folder that the test may change."""
    folder = shutil.copytree(photos, tmp_path / "own")
    collection.repoint(photos, folder)
    return folder


def counts(summary):
    return summary.added, summary.updated, summary.unchanged, summary.removed, len(summary.failed)


def test_a_second_run_follows_the_folder(collection, own):
    collection.update_metadata("coffee", {"kind": "cup"})
    collection.update_metadata("rocket", {"kind": "vehicle"})
    shutil.copy(own / "chelsea.jpg", own / "coffee.jpg")
    (own / "rocket.jpg").rename(own / "moved.JPG")
    (own / "astronaut.jpg").touch()
    (own / "broken.jpg").write_bytes(b"no picture")
    for ignored in ("notes.txt", "._sidecar.jpg"):
        (own / ignored).write_bytes(b"x")
    summary = collection.index(own, options=BuildOptions(prune=True, workers=1))
    assert counts(summary) == (0, 2, 4, 0, 1)
    assert summary.failed[0].path == str(own / "broken.jpg")
    assert "not a picture" in summary.failed[0].reason
    nearest = collection.search(Example(id="chelsea"))[0]
    assert (nearest.record, nearest.distance) == (collection.get("coffee"), 0)
    assert collection.get("coffee").given == {"kind": "cup"}
    assert collection.get("rocket").given == {"kind": "vehicle"}
    assert (collection.get("rocket").path, summary.skipped) == (os.fsencode(own / "moved.JPG"), {".txt": 1})
    assert collection.verify() == []


def test_known_content_is_not_described_again(collection, own):
    class Refusing(Describer):
        def describe(self, data):
            raise InvalidInputError("described")

    shutil.copy(own / "coffee.jpg", own / "copy.jpg")
    (own / "new.jpg").write_bytes((own / "coffee.jpg").read_bytes() + b"!")
    task = [
        workers.Request(file) for file in walk([os.fsencode(own / name) for name in ("copy.jpg", "new.jpg")])
    ]
    copy, new = workers.run_task(task, Refusing(Bins(), (), Models({})), collection.folder)
    assert (copy.content_hash, new.reason) == (collection.get("coffee").content_hash, "described")


def test_two_files_never_share_an_id(collection, own):
    (own / "sub").mkdir()
    shutil.copy(own / "rocket.jpg", own / "sub" / "coffee.jpg")
    summary = collection.index(own, options=BuildOptions(id_from="stem", workers=1))
    assert f"belongs to {own / 'coffee.jpg'}" in summary.failed[0].reason
    assert counts(collection.index(own, options=BuildOptions(id_from="relative", workers=1))) == (
        1,
        6,
        0,
        0,
        0,
    )
    assert collection.get("sub/coffee.jpg").metadata["folder"] == str(own / "sub")


def test_a_file_that_crashes_its_worker_fails_alone(photos):
    fatal = (photos / "coffee.jpg").read_bytes()

    class Crashing(Describer):
        def describe(self, data):
            return os._exit(9) if data == fatal else len(data)

    pool = workers.LocalWorkers(Crashing(Bins(), (), Models({})), 2, None)
    outcomes = dict(workers.describe_files(walk([os.fsencode(photos)]), pool))
    assert [one for one in outcomes.values() if isinstance(one, Failure)] == [
        Failure(str(photos / "coffee.jpg"), "it crashed its worker")
    ]
    assert sum(file.size == outcome for file, outcome in outcomes.items()) == 5


def test_a_feature_is_added_without_redoing_the_others(built_index, photos, tmp_path):
    collection = Collection.create(tmp_path / "idx", features=["color"], bins=Bins())
    collection.index(photos, options=BuildOptions(id_from="stem", workers=1))
    before = collection.settings.columns
    assert "scene" not in before
    assert collection.reconfigure(features=["salient", "content"], options=ONE).failed == []
    assert before.items() < collection.settings.columns.items()
    example = Example(id="coffee")
    ours, theirs = (one.search(example) for one in (collection, Collection(built_index)))
    assert [(hit.id, hit.feature_distances) for hit in ours] == [
        (hit.id, hit.feature_distances) for hit in theirs
    ]


def test_a_rebuild_goes_on_without_a_missing_file_but_not_without_most(collection, own, tmp_path):
    model = onnx.load(Models.find().paths["scene"])
    model.doc_string = "retrained"
    onnx.save(model, tmp_path / "scene.onnx")
    before = collection.settings
    own.rename(offline := tmp_path / "offline")
    done = collection.reconfigure(models=Models.find(tmp_path), options=ONE)
    assert (done.is_withheld, len(done.failed), collection.settings) == (True, 6, before)

    offline.rename(own)
    (own / "rocket.jpg").rename(away := tmp_path / "away")
    [failure] = collection.reconfigure(models=Models.find(tmp_path), options=ONE).failed
    (tmp_path / "scene.onnx").unlink()
    changed = {name for name, column in collection.settings.columns.items() if column != before.columns[name]}
    assert (Path(failure.path).name, changed) == ("rocket.jpg", {"salient", "content", "scene"})
    hit = collection.search(away)[0]
    assert (hit.id, hit.distance, list(hit.feature_distances)) == ("rocket", 0, ["color"])
    assert [hit.id for hit in collection.search(own / "motorcycle_left.jpg", k=2)] == [
        "motorcycle_left",
        "motorcycle_right",
    ]
    assert (len(collection.search(Example(id="rocket"))), collection.verify()) == (5, [])

    away.rename(own / "rocket.jpg")
    collection.index(own, options=ONE)
    assert collection.search(own / "rocket.jpg")[0].feature_distances == {
        "content": 0,
        "salient": 0,
        "color": 0,
    }


def test_uploads_share_a_file_until_the_last_is_deleted(collection, photos):
    data = (photos / "coffee.jpg").read_bytes()
    for id in "ab":
        collection.add(data, id=id)
    collection.delete("a")
    assert collection.read(collection.get("b")) == data
    collection.add((photos / "rocket.jpg").read_bytes(), id="b", keep_image=False)
    assert list(collection.folder.glob("uploads/*/*")) == []


def test_an_empty_path_is_not_the_current_folder(studio, monkeypatch):
    studio.put("private.bmp", 1)
    monkeypatch.chdir(studio.root)
    with pytest.raises(InvalidInputError, match="empty"):
        studio.collection.index("")
