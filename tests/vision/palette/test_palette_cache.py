"""What searches by colour remember about pictures never changes their results."""

import numpy as np

import lookalike
from lookalike_vision.palette import histograms


def test_distances_are_the_same_cold_warm_and_overflowing(built_index, monkeypatch):
    def distances(**options):
        return {hit.id: hit.distance for hit in db.search(colors=["orange", "black"], **options)}

    with lookalike.open(built_index) as db:
        histograms.reader_of.cache_clear()
        cold = distances()
        histograms.reader_of.cache_clear()
        distances(where="orientation = square")
        partly_warm = distances()
        histograms.reader_of.cache_clear()
        monkeypatch.setattr(histograms, "CACHE_BYTES", 1)
        for other in (partly_warm, distances(), distances()):
            assert list(other) == list(cold)
            assert np.allclose(list(other.values()), list(cold.values()))
    assert len(set(cold.values())) == 6
