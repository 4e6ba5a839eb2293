import tarfile

import pytest

from lookalike_indexer.building import declaring
from lookalike_indexer.collection import Collection


@pytest.fixture
def format_1(tmp_path, pytestconfig):
    """The folder of an index that the first release made, and that nothing has opened since."""
    with tarfile.open(pytestconfig.rootpath / "tests/formats/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "index"


@pytest.fixture
def bare(tmp_path):
    """An empty index with no built-in feature, and the caller's own ``mine``: 4 numbers, Euclidean."""
    collection = Collection.create(tmp_path / "bare.idx", features=[])
    declaring.declare_vectors(collection.store, "mine", 4, distance="euclidean")
    return collection
