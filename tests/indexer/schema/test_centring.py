import numpy as np
import pytest
from msgspec.structs import replace

from lookalike_indexer.collection import Collection
from lookalike_indexer.configuring import declaring
from lookalike_indexer.merging import merge_policy, merge_worker
from lookalike_indexer.queries import Example
from lookalike_vision.features.metrics import unit

RANDOM = np.random.default_rng(0)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A caller's feature stands in for a centred one."""
    monkeypatch.setattr(merge_policy.BackgroundMerges, "request", lambda _: None)
    index = Collection.create(tmp_path / "index", features=())
    spec = declaring.declare_vectors(index.store, "mine", 96)
    with index.store.write() as writer:
        writer.save_settings(replace(writer.settings, specs={"mine": replace(spec, centred=True)}))
    return index


def add(index, count, common, noise=0.05):
    vectors = unit(np.float32(np.eye(96)[common] + noise * RANDOM.standard_normal((count, 96))))
    index.upsert_vectors([str(index.count() + place) for place in range(count)], {"mine": vectors})
    return vectors


def centre(index):
    return np.frombuffer(index.settings.specs["mine"].centre, "<f4")


def test_distances_are_cosines_as_seen_from_the_mean(index):
    vectors = add(index, 300, 0)
    directions = unit(vectors - vectors.mean(axis=0))
    hits = index.search(Example(id="0"), k=299)
    expected = [1 - directions[0] @ directions[int(hit.id)] for hit in hits]
    assert [hit.distance for hit in hits] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("count", "noise"), [(1, 0.05), (2, 0), (3_000, 0), (300, 0.05)])
def test_a_twin_is_at_distance_zero(index, count, noise):
    add(index, count, 0, noise)
    assert index.search(Example(vectors=index.vectors("0")), exact=True)[0].distance == 0


def test_the_centre_stays_for_more_of_the_same_and_follows_other_pictures(index):
    add(index, 1_200, 0)
    merge_worker.run(index.store, background=False)
    first = centre(index)
    add(index, 300, 0)
    assert np.array_equal(centre(index), first)
    add(index, 500, 1)
    assert centre(index)[:2] == pytest.approx([0.67, 0.22], abs=0.03)
    with index.store.read() as reader:
        assert merge_policy.work_due(reader) == "train"
