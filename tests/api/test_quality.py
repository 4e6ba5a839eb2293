"""``--quality best``, with the real model."""

import pytest

import lookalike as api
from lookalike_vision.features import QUALITIES


@pytest.fixture
def files(photos):
    return [photos / f"{name}.jpg" for name in ("chelsea", "coffee", "rocket")]


def test_an_upgraded_index_ranks_as_a_new_one_and_keeps_its_fields(lookalike, files, tmp_path):
    with api.open(tmp_path / "old", create="on_first_build") as old:
        assert "--quality best" in str(old.index(*files, id_from="stem", workers=1))
        assert "--quality best" not in str(old.index(*files, quality="fast"))
        old.update_metadata("coffee", {"price": 3})
        status, [report] = lookalike(
            "index", "--index", tmp_path / "old", "--quality", "best", "--workers", 1
        )
        assert (status, report["features"]["added"]) == (0, ["description", "objects"])
        assert old.search(describe="a cup of coffee").hits[0].metadata["price"] == 3
        assert not old.info().advice
        with pytest.raises(api.InvalidRequestError, match="has the quality best"):
            old.index(*files, quality="fast")
        with api.open(tmp_path / "new", create=True, quality="best") as new:
            new.index(*files, workers=1)
            assert set(QUALITIES["best"]) <= set(new.info().features)
            first, second = ([hit.distance for hit in db.search(files[0])] for db in (old, new))
    assert first[0] == 0 and first == pytest.approx(second, abs=0.05)
