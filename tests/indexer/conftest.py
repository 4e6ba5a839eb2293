import shutil
from contextlib import closing

import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_vision.decoding import decode
from lookalike_vision.encoding import encode
from lookalike_vision.models import Models
from lookalike_vision.scene_network import analyse
from tests.fixtures import growth
from tests.fixtures.studio import Studio

LARGE = 2_500


@pytest.fixture(scope="session")
def sources(photos):
    """Tiles of the photos, each with its colour channels in every order."""
    seen = [decode(file, 128).pixels for file in sorted(photos.iterdir())]
    network = Models.find()["scene"]
    orders = ([0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1])
    tiles = [
        np.ascontiguousarray(pixels[top : top + 48, left : left + 48, order])
        for pixels in seen
        for top, left in ((0, 0), (30, 40), (10, 80))
        for order in orders
    ]
    return [(tile, analyse(network, tile)) for tile in tiles]


@pytest.fixture(scope="session")
def large_index(sources, tmp_path_factory):
    """Large enough to have FAISS files. Tests must not change it."""
    collection = Collection.create(tmp_path_factory.mktemp("large") / "large.idx")
    growth.add_variants(collection, sources, range(LARGE))
    collection.merge()
    return collection.folder


@pytest.fixture
def large(large_index, tmp_path):
    return Collection(shutil.copytree(large_index, tmp_path / "large.idx"))


@pytest.fixture(scope="session")
def examples(sources):
    """Pictures that ``large`` does not hold."""
    return [Example(image=encode(pixels[4:, 6:], "png")) for pixels, _ in sources[::4]]


@pytest.fixture
def bare(tmp_path):
    """An empty index with no built-in feature, and the caller's own ``mine``: 4 numbers, Euclidean."""
    collection = Collection.create(tmp_path / "bare.idx", features=[])
    collection.add_feature("mine", 4, distance="euclidean")
    return collection


@pytest.fixture
def studio(tmp_path):
    with closing(Studio(tmp_path)) as one:
        yield one


@pytest.fixture(params=["build", "sync"])
def either(request, studio):
    """A studio whose ``index`` is a build in its folder, and one whose ``index`` is a sync to a server."""
    return studio.serve() if request.param == "sync" else studio
