"""One folder that builds reach by two paths."""

import pytest


@pytest.fixture
def linked(studio):
    for seed, name in enumerate(("a.bmp", "old/b.bmp", "new/c.bmp")):
        studio.put(f"real/{name}", seed)
    (studio.root / "link").symlink_to("real")
    return studio


@pytest.mark.parametrize(("first", "second"), [("real", "link"), ("link", "real")])
def test_the_records_keep_their_ids_and_follow_edits_and_deletions(linked, first, second):
    linked.index(first, table="file,price\na.bmp,5\n")
    linked.put("real/a.bmp", 9)
    (linked.root / "real/old/b.bmp").unlink()
    (linked.root / "real/old").rmdir()
    summary = linked.index(second, prune=True)
    assert (summary.added, summary.updated, summary.unchanged, summary.removed) == (0, 1, 1, 1)
    assert linked.state() == {
        f"{first}/a.bmp": (f"{second}/a.bmp", {"price": 5}),
        f"{first}/new/c.bmp": (f"{second}/new/c.bmp", {}),
    }


def test_a_part_of_the_folder_or_one_file_is_recognised(linked):
    linked.index("real")
    for path, count in (("link/new", 1), ("link/a.bmp", 1), ("real", 3), ("", 3)):
        summary = linked.index(path)
        assert (summary.added, summary.unchanged, linked.requests) == (0, count, [])


def test_records_do_not_follow_a_link_that_is_only_met(linked):
    linked.index("real")
    linked.put("album/d.bmp", 4)
    (linked.root / "album/shortcut").symlink_to("../real")
    summary = linked.index("album")
    assert (summary.added, summary.unchanged) == (1, 3)
    (linked.root / "album/shortcut").unlink()
    assert (linked.index("album", prune=True).removed, len(linked.records())) == (0, 4)


def test_a_copy_of_a_folder_gets_its_own_records(linked):
    linked.index("real")
    linked.put("copy/a.bmp", 0)
    assert linked.index("copy").added == 1
