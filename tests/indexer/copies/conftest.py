import io
import os

import pytest
from PIL import Image

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from tests.fixtures.near_copies import saved, scaled


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def indexed(folder, tmp_path):
    """Writes files into ``folder``, each newer than the last, and indexes it."""

    def index(files=None):
        for time, (name, data) in enumerate((files or {}).items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
            os.utime(folder / name, (1e9 + time, 1e9 + time))
        collection = Collection.create(tmp_path / "index", features=["histogram"])
        collection.index(folder, options=BuildOptions(id_from="relative", workers=1))
        return collection

    return index


@pytest.fixture(scope="module")
def original(samples):
    return saved(scaled(Image.open(samples / "chelsea.png"), 0.7), quality=85)


@pytest.fixture(scope="module")
def cat(original):
    return Image.open(io.BytesIO(original))
