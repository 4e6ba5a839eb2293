import json

from msgspec.structs import replace

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.reconfiguring import Reconfigured, gains
from lookalike_indexer.queries import Example
from lookalike_vision.features import DEFAULT_FEATURES, Bins
from tests.fixtures.pictures import picture

ONE_WORKER = BuildOptions(workers=1)


def with_pictures(folder):
    """The format 1 sample with only the records whose files it has."""
    collection = Collection(folder)
    collection.delete(*(record.id for record in collection.page(size=10_000).records if not record.kept))
    return collection


def test_an_older_index_keeps_its_ranking_while_pictures_are_missing(format_1, pytestconfig):
    collection = Collection(format_1)
    before = collection.settings
    assert collection.reconfigure(features=["salient"], options=ONE_WORKER) == Reconfigured()
    result = collection.reconfigure(features=["content"], options=ONE_WORKER)
    assert (result.added, result.described, len(result.failed)) == ([], 4, collection.count() - 4)
    assert collection.settings == before
    found = [[hit.id, round(hit.distance, 3)] for hit in collection.search(Example(id="1"), k=4)]
    assert found == json.loads((pytestconfig.rootpath / "tests/formats/format-1.json").read_text())["default"]


def test_content_brings_the_scene_model_that_it_needs(format_1, tmp_path):
    collection = with_pictures(format_1)
    assert [gain.feature for gain in gains(collection.settings)] == ["content"]
    result = collection.reconfigure(features=["content"], options=ONE_WORKER)
    new = Collection.create(tmp_path / "new", bins=Bins(3, 2, 2)).settings
    assert (result.added, sorted(result.recomputed), result.described) == (
        ["content"],
        ["salient", "scene"],
        4,
    )
    assert (result.ranking, collection.settings.specs) == (new.default_weights, new.specs)
    assert (gains(collection.settings), collection.verify()) == ([], [])
    assert collection.search(picture(2), k=1)[0].id == "2"


def test_a_rebuild_gives_what_a_new_index_has_and_keeps_the_callers_features(format_1, tmp_path):
    collection = with_pictures(format_1)
    options = BuildOptions(workers=1, progress=lambda _: collection.add_feature("meanwhile", 2))
    assert collection.reconfigure(options=options, rebuild=True).added == ["content"]
    new = Collection.create(tmp_path / "new", bins=Bins(3, 2, 2)).settings
    own = {"meanwhile": collection.settings.specs["meanwhile"]}
    assert (collection.settings.specs, collection.settings.models) == (new.specs | own, new.models)
    assert collection.verify() == []


def test_an_index_gains_no_feature_that_its_maker_left_out(tmp_path):
    chosen = Collection.create(tmp_path / "index", features=DEFAULT_FEATURES[:1])
    assert gains(chosen.settings) == []
    assert chosen.reconfigure(options=ONE_WORKER, rebuild=True) == Reconfigured()


def test_older_weights_are_a_gain_that_needs_no_picture(collection):
    new = collection.settings
    with collection.store.write() as writer:
        writer.save_settings(
            replace(new, specs=new.specs | {"color": replace(new.specs["color"], weight=99)})
        )
    assert [gain.feature for gain in gains(collection.settings)] == ["ranking"]
    result = collection.reconfigure(options=ONE_WORKER, rebuild=True)
    assert (result, collection.settings) == (Reconfigured(ranking=new.default_weights), new)
