import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.copies.duplicates import find_duplicates
from lookalike_indexer.records import Record
from lookalike_indexer.schema.columns import SIGNATURE
from lookalike_vision import signature
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode


@pytest.fixture
def collection(tmp_path):
    return Collection.create(tmp_path / "index", features=[])


def ids(groups):
    return [[record.id for record in group.records] for group in groups]


def groups_of(collection, codes):
    with collection.store.write() as writer:
        for row, code in enumerate(codes.astype(np.int8)):
            writer.put(
                None, Record(str(row), row.to_bytes(16), 1, 1, 1, None, {}), {SIGNATURE: code.tobytes()}
            )
    return [list(map(int, group)) for group in ids(find_duplicates(collection.store))]


def test_copies_are_grouped_behind_the_largest(collection, samples):
    assert find_duplicates(collection.store) == []
    cat = (samples / "chelsea.png").read_bytes()
    small = decode(cat, 150).pixels
    files = {
        "small": encode(small, "jpeg"),
        "cat": cat,
        "cup": (samples / "coffee.png").read_bytes(),
        "twin": cat,
        "mirrored": encode(decode(cat, 300).pixels[:, ::-1].copy(), "webp"),
    }
    for id, image in files.items():
        collection.add(image, id=id)

    [group] = find_duplicates(collection.store)
    assert group.keep.id == "cat"
    assert [(copy.record.id, copy.exact) for copy in group.copies] == [
        ("twin", True),
        ("mirrored", False),
        ("small", False),
    ]
    assert ids(find_duplicates(collection.store, np.array([0, 2, 4, 99]))) == [["mirrored", "small"]]
    collection.delete("cat", "small", "mirrored")
    assert find_duplicates(collection.store) == []


def test_it_finds_what_comparing_all_pairs_finds(collection):
    random = np.random.default_rng(0)
    codes = random.integers(-30, 31, (5_000, signature.BYTES))
    codes[:500] = codes[500:1_000] + random.integers(-1, 2, (500, signature.BYTES))
    codes[:250, signature.MIRRORED] *= -1
    points = signature.points(codes.astype(np.int8).tobytes())
    every = [np.flatnonzero(signature.are_close(points, point)).tolist() for point in points[:500]]
    assert groups_of(collection, codes) == every == [[row, row + 500] for row in range(500)]


def test_thousands_of_blank_pictures_are_one_group(collection):
    codes = np.zeros((10_000, signature.BYTES))
    codes[5_000:, :40] = np.random.default_rng(0).integers(-1, 2, (5_000, 40))
    assert groups_of(collection, codes) == [list(range(10_000))]


def test_a_time_lapse_does_not_chain_into_one_group(collection):
    codes = np.tile(np.random.default_rng(0).integers(-30, 31, signature.BYTES), (40, 1))
    codes[:, 0] = np.arange(-120, 120, 6)  # Each frame is a copy of the two after it.
    assert groups_of(collection, codes) == [[row, row + 1, row + 2] for row in range(0, 39, 3)]
