import shutil

import pytest
from msgspec.structs import replace

from lookalike_indexer.collection import Collection
from lookalike_indexer.milvus.models import with_local_models
from lookalike_indexer.queries import Example
from lookalike_indexer.schema.successors import SUCCESSORS


@pytest.fixture(scope="module")
def released(photos, tmp_path_factory):
    """An index whose settings name the models as the last release made them."""
    index = Collection.create(tmp_path_factory.mktemp("released") / "i", features=["semantic", "description"])
    index.add((photos / "coffee.jpg").read_bytes(), id="coffee")
    index.add((photos / "rocket.jpg").read_bytes(), id="rocket", keep_image=False)
    settings = index.settings
    for old, new in SUCCESSORS.items():
        assert any(new in file for file in settings.models.values())
        settings = replace(
            settings,
            models={name: file.replace(new, old) for name, file in settings.models.items()},
            columns={
                name: replace(one, fingerprint=one.fingerprint.replace(new, old))
                for name, one in settings.columns.items()
            },
        )
    with index.store.write() as writer:
        writer.save_settings(settings)
    return index


def test_its_export_is_searched_by_pictures_and_imports_back(released, photos, tmp_path):
    released.export(tmp_path / "export.parquet")
    for folder in (tmp_path / "new", released.folder):
        done = Collection.import_parquet(folder, tmp_path / "export.parquet", lambda rows: None)
        assert not done.failed and "model" not in " ".join(done.notices)
    assert Collection(tmp_path / "new").search(photos / "coffee.jpg")[0].distance == 0


def test_an_uncentred_feature_takes_the_centring_that_its_new_weight_was_chosen_with(tmp_path):
    index = Collection.create(tmp_path / "index", features=["semantic"])
    with index.store.write() as writer:
        old = replace(writer.settings.specs["semantic"], centred=False, spread=0.05)
        writer.save_settings(replace(writer.settings, specs=writer.settings.specs | {"semantic": old}))
    assert index.advice()
    index.reconfigure(features=["color"])
    assert index.settings.specs["semantic"].centred and not index.advice()


def test_its_publication_needs_no_copy_of_the_models(released):
    assert with_local_models(released.settings, None).models.keys() == released.settings.models.keys()


def test_an_upload_without_a_file_keeps_its_vectors_in_a_rebuild(released, tmp_path):
    index = Collection(shutil.copytree(released.folder, tmp_path / "index"))
    done = index.reconfigure(rebuild=True)
    assert {"semantic", "description"} <= set(done.recomputed) and len(done.failed) == 1
    assert index.search(Example(description="a rocket on its launch pad"))[0].id == "rocket"
    assert index.search(Example(id="coffee"), weights={"semantic": 1})[0].id == "rocket"
