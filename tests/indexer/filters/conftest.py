import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_vision.encoding import encode


@pytest.fixture(scope="session")
def index_of(tmp_path_factory):
    """Makes a collection from metadata by id. The pictures are 4 pixels high, and 3, 4, 5... wide."""

    def make(rows):
        collection = Collection.create(tmp_path_factory.mktemp("filters") / "idx", features=["color"])
        pictures = (encode(np.zeros((4, width, 3), np.uint8), "png") for width in range(3, 3 + len(rows)))
        pairs = zip(pictures, rows.items(), strict=True)
        collection.upsert([collection.describe(picture, id=id, metadata=row) for picture, (id, row) in pairs])
        return collection

    return make
