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
    assert collection.search(example) == Collection(built_index).search(example)


def test_other_models_serve_only_once_every_picture_is_redone(collection, own, tmp_path):
    model = onnx.load(Models.find().paths["scene"])
    model.doc_string = "retrained"
    onnx.save(model, tmp_path / "scene.onnx")
    before = collection.settings
    (own / "rocket.jpg").rename(tmp_path / "away")
    [failure] = collection.reconfigure(models=Models.find(tmp_path), options=ONE).failed
    assert (Path(failure.path).name, collection.settings) == ("rocket.jpg", before)
    assert collection.search(own / "coffee.jpg")[0].distance == 0

    (tmp_path / "away").rename(own / "rocket.jpg")
    assert collection.reconfigure(models=Models.find(tmp_path), options=ONE).failed == []
    (tmp_path / "scene.onnx").unlink()
    changed = {name for name, column in collection.settings.columns.items() if column != before.columns[name]}
    assert changed == {"salient", "content", "scene"}
    assert collection.search(own / "rocket.jpg")[0].distance == 0
    assert collection.verify() == []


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
