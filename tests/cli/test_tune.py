import lookalike as api
from tests.fixtures.labelled import LENGTH, add_labelled


def test_labels_pairs_weights_and_undo(lookalike, tmp_path):
    with api.open(index := tmp_path / "own.idx", create=True, features=[]) as db:
        db.add_feature("mine", LENGTH)
        add_labelled(db, 120)
    (clicks := tmp_path / "clicks.csv").write_text(
        "query,hit\n" + "".join(f"r{n},r{n + 12}\n" for n in range(108))
    )
    for arguments, ranking in [
        (["--same", "kind"], {"tuned": 1}),
        (["--weights", "tuned=3,mine"], {"tuned": 3, "mine": 1}),
        (["--undo"], {"tuned": 1}),
        (["--undo"], {"mine": 1}),
        (["--pairs", clicks], {"tuned": 1}),
    ]:
        status, [done] = lookalike("tune", *arguments, "--index", index)
        assert (status, done["changed"], done["ranking"], done["notices"]) == (0, True, ranking, [])
    assert lookalike("tune", "--index", index)[0] == 2
    assert lookalike("tune", "--pairs", index / "records.lmdb", "--index", index)[0] == 2
