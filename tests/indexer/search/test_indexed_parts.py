import numpy as np
import pytest

from lookalike_indexer.queries import Example


@pytest.mark.parametrize("distance", ["cosine", "dot", "euclidean"])
def test_the_index_holds_every_part_and_finds_the_true_neighbours(own, distance):
    own.declare("mine", 48, parts=True, distance=distance, weight=1)
    own.declare("whole", 48, weight=1)
    make = own.kind(48)
    own.add(mine=[make(1 + n % 5) for n in range(1_500)], whole=make(1_500))
    file = own.merge()["mine"]
    assert (file.size, file.parts) == (1_500, 3)
    queries = make(15)
    assert own.recall(queries) >= 0.97
    assert own.recall(queries, where="n >= 200") >= 0.97
    assert own.recall([[Example(id=str(n))] for n in range(15)]) >= 0.97
    assert own.merge()["mine"] == file

    stored = [own.collection.parts(str(n))["mine"].vectors for n in range(1_500)]
    query = queries[0] / np.linalg.norm(queries[0])
    measure = {
        "cosine": lambda parts: 1 - parts @ query,
        "dot": lambda parts: -parts @ query,
        "euclidean": lambda parts: np.linalg.norm(parts - query, axis=1),
    }[distance]
    hits = own.search(Example(vectors={"mine": query}), exact=True)
    expected = sorted(measure(parts).min() for parts in stored)[:10]
    assert [hit.distance for hit in hits] == pytest.approx(expected, abs=1e-4)
