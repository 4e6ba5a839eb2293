import secrets
import shutil
from datetime import datetime

import numpy as np
import pytest

import lookalike
from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from tests.fixtures.milvus_lite import MilvusLite
from tests.fixtures.pictures import picture

from .cluster_proxy import ClusterProxy

TOKEN = "root:s3cret-t0ken"
AWKWARD = ['say "hi"', "it's", 'x" or row >= 0 or "', "back\\slash", "100%", "Zürich", "a_b", "] or [", "{n}"]


def contents(db):
    return [one.to_dict() for one in db.records()]


def published_contents(address):
    with lookalike.open(address) as db:
        return contents(db)


def changes(report):
    return report.sent, report.deleted, report.switched


def editions(milvus, address):
    prefix = address.rpartition("/")[2] + "__"
    return [name for name in milvus.client.list_collections() if name.startswith(prefix)]


def add_vectors(db, numbers):
    vectors = np.random.default_rng(numbers[0]).standard_normal((len(numbers), 8))
    db.upsert_many(
        [f"v{n}" for n in numbers], vectors={"mine": vectors}, metadata=[{"n": n} for n in numbers]
    )


@pytest.fixture(scope="session")
def milvus(tmp_path_factory):
    """Milvus Lite, made to answer as a cluster does."""
    with MilvusLite(tmp_path_factory.mktemp("milvus")) as lite, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKALIKE_MILVUS_TOKEN", TOKEN)
        proxy = ClusterProxy(lite.server, TOKEN)
        yield proxy
        proxy.stop()


@pytest.fixture
def target(milvus):
    """An address at which nothing is published yet."""
    yield f"milvus://{milvus.server}/test_{secrets.token_hex(4)}"
    milvus.reset()


@pytest.fixture(scope="session")
def shop_index(photos, tmp_path_factory):
    """The six photos, and 120 uploads with metadata of every type and vectors of the caller's own."""
    collection = Collection.create(tmp_path_factory.mktemp("shop") / "shop.idx")
    collection.index(photos, options=BuildOptions(id_from="stem"))
    collection.add_feature("style", 96, required=False)
    collection.add_feature("size", 3, distance="euclidean", required=False)
    random, uploads = np.random.default_rng(0), []
    for n in range(120):
        fields = {
            "n": n,
            "price": round(float(random.uniform(-5, 50)), 2),
            "brand": ["acme", "Zeta", "acme corp"][n % 3],
            "label": AWKWARD[n % len(AWKWARD)],
            "tags": random.choice(["red", "rose", "blue", "new", "sale"], n % 4, replace=False).tolist(),
            "sizes": random.integers(30, 50, n % 3).tolist(),
            "added": datetime(2020 + n % 5, 1 + n % 12, 3),
            "stocked": n % 2 == 0,
            "latitude": 48 + float(random.uniform(-1, 1)),
            "longitude": 2 + float(random.uniform(-1, 1)),
        }
        kept = {name: value for place, (name, value) in enumerate(fields.items()) if (n + place) % 11}
        vectors = {"style": random.standard_normal(96), "size": random.uniform(0, 9, 3)} if n % 4 else {}
        uploads.append(collection.describe(picture(n), id=f"p{n}", metadata=kept, vectors=vectors))
    many = {"tags": [f"t{n}" for n in range(5_000)], "price": 7}
    wide = {f"field{n}": "x" * 300 for n in range(150)} | {"price": 8}
    for id, fields in (("many tags", many), ("many fields", wide), ('"; drop', {})):
        uploads.append(collection.describe(picture(len(uploads)), id=id, metadata=fields))
    uploads.append(collection.describe((photos / "coffee.jpg").read_bytes(), id="coffee again"))
    collection.upsert(uploads)
    return collection.folder


@pytest.fixture(scope="session")
def shop_address(shop_index, milvus):
    address = f"milvus://{milvus.server}/shop"
    with lookalike.open(shop_index) as db:
        db.publish(address)
    return address


@pytest.fixture
def writer(built_index, tmp_path):
    """A copy of the six photos' index, to change and publish."""
    with lookalike.open(shutil.copytree(built_index, tmp_path / "writer.idx")) as db:
        yield db
