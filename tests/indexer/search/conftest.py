import numpy as np
import pytest

from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring import declaring
from lookalike_indexer.merging import merge_worker
from lookalike_indexer.queries import Example
from lookalike_indexer.writing import upserts


class Own:
    """A collection of the caller's own vectors, which is merged only when a test says so."""

    def __init__(self, folder):
        self.collection = Collection.create(folder, features=())
        self.search, self._random, self._count = self.collection.search, np.random.default_rng(0), 0

    def declare(self, name, length, **options):
        declaring.declare_vectors(self.collection.store, name, length, required=False, **options)

    def kind(self, length, *, radius=1.0, offset=0.0):
        """Makes vectors of one kind: clusters in 12 directions of their own, with a little noise."""
        random = self._random
        basis, middle = random.standard_normal((12, length)), offset * random.standard_normal(length)
        centres = random.standard_normal((40, 12))

        def make(count):
            inner = centres[random.integers(40, size=count)] + 0.5 * random.standard_normal((count, 12))
            return np.float32(
                middle + radius * (inner @ basis + 0.3 * random.standard_normal((count, length)))
            )

        return make

    def add(self, **columns):
        numbers = range(self._count, self._count + len(next(iter(columns.values()))))
        self._count, ids = numbers.stop, list(map(str, numbers))
        upserts.upsert_vectors(self.collection.store, ids, columns, [{"n": number} for number in numbers])

    def merge(self):
        merge_worker.run(self.collection.store, background=False)
        with self.collection.store.read() as reader:
            return reader.indexes.files if reader.indexes else {}

    def recall(self, queries, name="mine", **options):
        """A query is a vector, or a list of examples."""
        shares = []
        for query in queries:
            examples = query if isinstance(query, list) else [Example(vectors={name: query})]
            found, true = (
                {hit.id for hit in self.search(*examples, exact=exact, **options)} for exact in (0, 1)
            )
            shares.append(len(found & true) / len(true))
        return np.mean(shares)


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setattr("lookalike_indexer.merging.merge_policy.BackgroundMerges.request", lambda _: None)
    return Own(tmp_path / "own.idx")
