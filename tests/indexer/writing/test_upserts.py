import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError, NotFoundError
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring.declaring import declare_vectors
from lookalike_indexer.writing.commit import accepted
from tests.fixtures.pictures import picture


def upsert(collection, id, image=None, metadata=None, **vectors):
    """Whether the record is new."""
    [outcome] = collection.upsert([collection.describe(image, id=id, metadata=metadata, vectors=vectors)])
    return accepted(outcome)[id] == "added"


def vectors_of(collection, id):
    return {name: vector.tolist() for name, vector in collection.vectors(id).items()}


def test_a_record_without_a_picture_says_so(bare):
    assert upsert(bare, "a", metadata={"price": 3}, mine=[1, 2, 3, 4.5])
    assert vectors_of(bare, "a") == {"mine": [1, 2, 3, 4.5]}
    assert bare.get("a").metadata == {"price": 3}
    with pytest.raises(NotFoundError, match="no picture"):
        bare.read(bare.get("a"))
    assert not (bare.folder / "models").exists()
    assert bare.verify() == []


@pytest.mark.parametrize("as_array", [False, True])
def test_bad_rows_are_refused_by_name_and_stop_no_other(bare, as_array):
    rows = [[1, 2, 3, 4], [1, np.nan, 3, 4], [0, 0, 0, 0], [1, np.inf, 3, 4], [1e300, 0, 0, 0]]
    reasons = {1: "NaN", 3: "finite", 4: "finite"}
    if not as_array:
        rows += [[1, 2, 3], None, ["a", "b", "c", "d"], [[1, 2], [3, 4]]]
        reasons |= {5: "has 3 numbers, but needs 4", 6: "missing", 7: "list of numbers", 8: "2 x 2"}
    ids = [f"r{place}" for place in range(len(rows))]
    result = bare.upsert_vectors(ids, {"mine": np.array(rows) if as_array else rows})
    assert [(one.position, one.id) for one in result.failed] == [(place, ids[place]) for place in reasons]
    assert all(reasons[one.position] in one.reason and "mine" in one.reason for one in result.failed)
    assert (result.added, bare.count(), bare.verify()) == (2, 2, [])


def test_a_cosine_vector_needs_a_direction(bare):
    bare.add_feature("angle", 2)
    result = bare.upsert_vectors(["a", "b"], {"mine": np.ones((2, 4)), "angle": np.array([[0, 0], [3, 4]])})
    assert [(one.id, "zeros" in one.reason) for one in result.failed] == [("a", True)]
    assert vectors_of(bare, "b")["angle"] == pytest.approx([0.6, 0.8])


def test_a_required_vector_is_given_once(bare):
    with pytest.raises(InvalidInputError, match="mine is missing"):
        upsert(bare, "a", picture(1))
    upsert(bare, "a", metadata={"n": 1}, mine=[1, 0, 0, 0])
    bare.add_feature("second", 2, distance="dot")
    result = bare.upsert_vectors(["a", "new"], {"second": [[5, 6], [7, 8]]})
    assert (result.updated, [one.reason for one in result.failed]) == (1, ["the vector for mine is missing"])
    assert vectors_of(bare, "a") == {"mine": [1, 0, 0, 0], "second": [5, 6]}
    assert bare.get("a").given == {"n": 1}
    assert bare.upsert_vectors(["a"], {"second": [[5, 6]]}).unchanged == 1


def test_vectors_and_pictures_outlast_changes_to_each_other(tmp_path):
    collection = Collection.create(tmp_path / "index", features=["color"])
    (file := tmp_path / "a.jpg").write_bytes(picture(1))
    collection.index(file, options=BuildOptions(id_from="stem", workers=1))
    color = vectors_of(collection, "a")["color"]
    collection.add_feature("mine", 2, distance="dot")
    assert not upsert(collection, "a", mine=[1, 2])
    assert (collection.read(collection.get("a")), vectors_of(collection, "a")["color"]) == (picture(1), color)

    (twin := tmp_path / "b.jpg").write_bytes(picture(1))
    collection.index(twin, file, options=BuildOptions(id_from="stem", workers=1))
    file.write_bytes(picture(2))
    collection.index(twin, file, options=BuildOptions(id_from="stem", workers=1))
    assert (collection.read(collection.get("a")), vectors_of(collection, "a")["mine"]) == (picture(2), [1, 2])
    assert "mine" not in vectors_of(collection, "b")
    with pytest.raises(InvalidInputError, match="computed from its picture"):
        upsert(collection, "a", color=color)
    assert collection.verify() == []


def test_adding_a_built_in_feature_passes_over_records_without_a_picture(bare):
    upsert(bare, "plain", mine=[1, 2, 3, 4])
    upsert(bare, "photo", picture(1), mine=[4, 3, 2, 1])
    result = bare.reconfigure(features=["color"], options=BuildOptions(workers=1))
    assert (result.added, result.described, result.failed) == (["color", "histogram"], 1, [])
    assert [sorted(vectors_of(bare, id)) for id in ("plain", "photo")] == [
        ["mine"],
        ["color", "histogram", "mine"],
    ]
    assert bare.verify() == []


def test_the_spread_follows_the_data(bare):
    random = np.random.default_rng(0)
    held = np.empty((0, 4))
    for scale, count in ((1, 200), (50, 300)):
        held = np.concatenate([held, more := scale * random.normal(size=(count, 4))])
        bare.upsert_vectors([f"{scale}-{place}" for place in range(count)], {"mine": more})
        distances = np.linalg.norm(held[:, None] - held, axis=2)[np.triu_indices(len(held), 1)]
        assert bare.settings.specs["mine"].spread == pytest.approx(distances.std(), rel=0.06)


@pytest.mark.parametrize(
    ("name", "length", "options", "message"),
    [
        ("mine", 5, {"distance": "euclidean"}, "already"),
        ("mine", 4, {}, "already"),
        ("Color", 4, {}, "Lookalike's own"),
        ("../x", 4, {}, "can't name"),
        ("x", 0, {}, "length"),
        ("x", 4, {"distance": "manhattan"}, "cosine, dot, euclidean"),
        ("x", 4, {"weight": float("nan")}, "weight"),
        ("x", 4, {"code": "root8"}, "code"),
    ],
)
def test_a_wrong_declaration_changes_nothing(bare, name, length, options, message):
    before = bare.settings
    with pytest.raises(InvalidInputError, match=message):
        declare_vectors(bare.store, name, length, **options)
    assert bare.settings == before


def test_an_undeclared_feature_or_uneven_lists_refuse_the_call(bare):
    with pytest.raises(InvalidInputError, match="declare it first"):
        bare.upsert_vectors(["a"], {"other": [[1]]})
    with pytest.raises(InvalidInputError, match="2 ids, but 1 entries for mine"):
        bare.upsert_vectors(["a", "b"], {"mine": [[1, 2, 3, 4]]})


def test_an_upload_of_an_indexed_files_own_bytes_leaves_the_record_with_its_file(studio):
    file = studio.put("a.bmp", 1)
    studio.index(id_from="stem")
    studio.collection.add(file.read_bytes(), id="a", metadata={"price": 1})
    assert (studio.index(id_from="stem").unchanged, studio.state()) == (1, {"a": ("a.bmp", {"price": 1})})
    file.unlink()
    assert studio.collection.read(studio.collection.get("a")) == studio.picture(1)
