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


def test_pictures_with_the_same_histogram_keep_their_own_colours(tmp_path):
    colors = {"orange": (255, 165, 0), "red": (255, 0, 0)}
    with lookalike.open(tmp_path / "index", create=True) as db:
        for id, rgb in colors.items():
            db.upsert(np.full((48, 64, 3), rgb, np.uint8), id=id)
        for name in colors:
            first, second = db.search(colors=name).hits
            assert first.id == name and first.distance + 0.5 < second.distance
