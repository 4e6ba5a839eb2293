"""The lists' layout against FAISS's own arithmetic, and the clustering that fills them."""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from lookalike_indexer.ann import clustering, inverted_lists
from lookalike_indexer.ann.inverted_lists import Codes, InvertedLists
from lookalike_indexer.ann.product_codes import codebook_for, with_codebook
from lookalike_indexer.ann.selecting import Selector

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.standard_normal((3_000, 64), np.float32)
LIST_OF = RANDOM.choice([0, 1, 2, 4, 6], len(VECTORS), p=[0.7, 0.2, 0.09, 0.009, 0.001]).astype(np.uint16)


@pytest.fixture(params=[1_024, 7], ids=["at once", "in parts"])
def filled(request, monkeypatch):
    """The lists, their codes, and the vectors as the codes keep them."""
    monkeypatch.setattr(inverted_lists, "_BLOCKS_AT_ONCE", request.param)
    quantiser = with_codebook(faiss.ProductQuantizer(64, 32, 4), codebook := codebook_for(VECTORS))
    codes = quantiser.compute_codes(VECTORS)
    return InvertedLists.of(codebook, Codes(LIST_OF, codes), 8), codes, quantiser.decode(codes)


def test_the_codes_come_back_as_they_went_in(filled):
    lists, codes, _ = filled
    assert np.array_equal(lists.codes().codes, codes)
    assert np.array_equal(lists.codes().lists, LIST_OF)


@pytest.mark.parametrize("probed", [[0], [4, -1, 1, 3], [6], [3, 7], [-1]], ids=str)
@pytest.mark.parametrize("every", [1, 3, 500])
def test_a_scan_finds_the_nearest_allowed_vectors_of_its_lists(filled, probed, every):
    lists, _, kept = filled
    allowed = np.arange(len(kept)) % every == 0
    selector = Selector(lists, np.arange(len(kept)), allowed, 1 / every)
    assert (
        selector.counts(np.array(probed)).tolist()
        == np.bincount(LIST_OF[allowed], minlength=9)[probed].tolist()
    )
    true = np.square(kept - VECTORS[5]).sum(axis=1)
    among = np.flatnonzero(allowed & np.isin(LIST_OF, probed))
    distances, numbers = lists.nearest(VECTORS[5], np.array(probed), selector.bitmap, 20)
    assert len(set(numbers)) == min(20, len(among)) and set(numbers) <= set(among)
    assert distances == pytest.approx(true[numbers], abs=2)
    assert distances == pytest.approx(np.sort(true[among])[:20], abs=2)


def test_threads_do_not_share_a_scan(filled):
    lists, _, kept = filled

    def nearest(number):
        return lists.nearest(kept[number], np.arange(8), lists.everything, 1)[1].item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(nearest, range(200))) == list(range(200))


def test_lists_are_even_where_the_vectors_are_not():
    random = np.random.default_rng(1)
    middles = random.standard_normal((300, 64), np.float32)
    sample = middles[random.zipf(1.3, 12_000) % 300] + random.standard_normal((12_000, 64), np.float32)
    centres = clustering.fit(sample, 200)
    sizes = np.bincount(centres.assign(sample, 1).ravel())
    assert len(sizes) > 190 and np.average(sizes, weights=sizes) < 1.6 * 60


def test_centres_that_codes_cannot_tell_apart_become_one():
    sample = np.concatenate([VECTORS[:1_000], np.ones((3_000, 64), np.float32)])
    centres = clustering.fit(sample, 80)
    distances, _ = centres.search(sample[-1:], 2)
    assert distances[0, 1] > distances[0, 0] + 1
