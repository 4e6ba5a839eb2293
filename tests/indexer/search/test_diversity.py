import numpy as np
import pytest

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.queries import Example

QUERY = Example(vectors={"mine": np.eye(16)[0]})


@pytest.fixture
def bursts(own):
    """Ten scenes, ever further from the query, with five near copies of each."""
    own.declare("mine", 16, weight=1)
    scenes = np.eye(16)[0] + np.linspace(0.5, 0.9, 10)[:, None] * np.eye(16)[1:11]
    own.add(mine=scenes.repeat(5, axis=0) + 0.005 * np.random.default_rng(0).standard_normal((50, 16)))
    return own


def scenes(hits):
    return [int(hit.id) // 5 for hit in hits]


def test_diversity_shows_each_scene_once_and_keeps_the_nearest_first(bursts):
    plain, varied = (bursts.search(QUERY, k=6, diversity=amount) for amount in (0, 0.5))
    assert scenes(plain) == [0, 0, 0, 0, 0, 1]
    assert scenes(varied) == [0, 1, 2, 3, 4, 5]
    assert varied[0] == plain[0]
    assert scenes(bursts.search(QUERY, k=3, diversity=0.5, where="n >= 20")) == [4, 5, 6]


def test_later_pages_are_unlike_the_earlier_ones_and_give_every_record_once(bursts):
    hits = []
    while page := bursts.search(QUERY, k=3, diversity=0.5, after_rows=[hit.row for hit in hits]):
        hits += page
    assert scenes(hits[:6]) == [0, 1, 2, 3, 4, 5]
    assert sorted(int(hit.id) for hit in hits) == list(range(50))


def test_records_without_the_leading_feature_stay(bursts):
    bursts.declare("other", 4)
    bursts.add(other=np.eye(4))
    assert len(bursts.search(Example(vectors={"other": np.ones(4)}), diversity=1)) == 4


@pytest.mark.parametrize("options", [{"diversity": 1.5}, {"diversity": np.nan}, {"diversity": 1, "k": 1_001}])
def test_its_limits(bursts, options):
    with pytest.raises(InvalidInputError, match="diversity"):
        bursts.search(QUERY, **options)
