import lookalike
from tests.fixtures.labelled import LENGTH, add_labelled, precision


def test_a_tuned_ranking_is_published_and_so_is_its_undo(tmp_path, target):
    def published():
        db.publish(target)
        with lookalike.open(target) as copy:
            return precision(copy), [hit.id for hit in copy.search(lookalike.stored("r0"))]

    with lookalike.open(tmp_path / "own.idx", create=True, features=[]) as db:
        db.add_feature("mine", LENGTH)
        add_labelled(db, 120)
        db.tune("kind")
        assert published() == (1, [hit.id for hit in db.search(lookalike.stored("r0"))])
        db.tune(undo=True)
        assert published()[0] == precision(db) < 0.5
