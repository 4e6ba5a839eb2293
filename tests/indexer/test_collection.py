from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_vision.features import Bins


def test_an_upload_that_a_rebuild_overtakes_is_stored_with_the_new_features(photos, tmp_path):
    collection = Collection.create(tmp_path / "index", features=["color"])
    collection.add_feature("mine", 2)
    coffee = (photos / "coffee.jpg").read_bytes()
    upload = collection.describe(coffee, id="coffee", vectors={"mine": [1, 0]})
    collection.reconfigure(bins=Bins(4, 4, 2), rebuild=True, options=BuildOptions(workers=1))
    assert collection.upsert([upload]) == [{upload.id: "added"}]
    assert [(hit.id, hit.distance) for hit in collection.search(coffee)] == [("coffee", 0)]
    assert collection.vectors("coffee")["mine"].tolist() == [1, 0]
