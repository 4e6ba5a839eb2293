import numpy as np
import pytest

import lookalike

from .conftest import editions


def test_a_published_index_searches_every_part_and_follows_changes(tmp_path, milvus, target):
    parts = np.random.default_rng(0).standard_normal((150, 4, 16))
    boxes = [[(part, row, 5, 5) for part in range(4)] for row in range(150)]
    ids = [f"v{n}" for n in range(150)]

    def hits(db, row, **options):
        return [(hit.id, hit.box) for hit in db.search(vectors={"mine": parts[row, 3]}, k=5, **options)]

    with lookalike.open(tmp_path / "idx", create=True, features=[]) as db:
        db.add_feature("mine", 16, parts=True)
        fields = [{"n": n} for n in range(150)]
        db.upsert_many(ids, vectors={"mine": parts}, boxes={"mine": boxes}, metadata=fields)
        db.publish(target)
        db.delete("v8")
        db.update_metadata("v9", {"n": 500})
        db.publish(target)
        with lookalike.open(target) as published:
            assert hits(published, 7)[0] == ("v7", (3, 7, 5, 5))
            for row, where in ((7, None), (8, None), (9, "n > 100"), (9, "n < 3")):
                assert hits(published, row, where=where) == hits(db, row, where=where)
            assert published.count() == 149
            assert published.parts("v7")["mine"][2].vector == pytest.approx(db.parts("v7")["mine"][2].vector)
        [of_parts] = (name for name in editions(milvus, target) if "vector" in name)
        assert not milvus.client.query(of_parts, "row == 8", ["part"])
        db.add_feature("other", 4, required=False)
        assert db.publish(target).switched
        assert len(editions(milvus, target)) == 2 and of_parts not in editions(milvus, target)
