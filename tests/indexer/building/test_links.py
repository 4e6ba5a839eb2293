"""One folder that builds reach by two paths."""

import pytest


@pytest.fixture
def linked(either):
    for seed, name in enumerate(("a.bmp", "old/b.bmp", "new/c.bmp")):
        either.put(f"real/{name}", seed)
    (either.root / "link").symlink_to("real")
    return either


@pytest.mark.parametrize(("first", "second"), [("real", "link"), ("link", "real")])
def test_the_records_keep_their_ids_and_follow_edits_and_deletions(linked, first, second):
    linked.index(first, table="file,price\na.bmp,5\n")
    linked.put("real/a.bmp", 9)
    (linked.root / "real/old/b.bmp").unlink()
    (linked.root / "real/old").rmdir()
    summary = linked.index(second, prune=True)
    assert (summary.added, summary.updated, summary.unchanged, summary.removed) == (0, 1, 1, 1)
    assert linked.state() == {
        f"{first}/a.bmp": ("real/a.bmp", {"price": 5}),
        f"{first}/new/c.bmp": ("real/new/c.bmp", {}),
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


@pytest.mark.parametrize("first", ["jan", "latest"])
def test_a_link_that_is_pointed_elsewhere_leaves_its_records_with_their_files(either, first):
    for seed, name in enumerate(("jan/0.bmp", "jan/more/1.bmp", "feb/0.bmp")):
        either.put(name, seed)
    (link := either.root / "latest").symlink_to("jan")
    either.index(first)
    either.collection.update("width > 0", {"client": "january"})
    either.index("latest", prune=True)
    link.unlink()
    link.symlink_to("feb")
    assert either.index("latest", prune=True).removed == 0
    assert either.state() == {
        "jan/0.bmp": ("jan/0.bmp", {"client": "january"}),
        "jan/more/1.bmp": ("jan/more/1.bmp", {"client": "january"}),
        "latest/0.bmp": ("latest/0.bmp", {}),
    }


def test_records_stay_with_a_link_to_a_new_release_of_their_folder(either):
    for name, seed in (("v1/a.bmp", 1), ("v1/sub/b.bmp", 2), ("v2/a.bmp", 1), ("v2/sub/b.bmp", 3)):
        either.put(name, seed)
    for release in ("v1", "v2"):
        either.put(f"{release}/logo.bmp", 4)
    (link := either.root / "current").symlink_to("v1")
    either.index("current", id_from="stem", table="id,price\na,1\nb,2\n")
    link.unlink()
    link.symlink_to("v2")
    either.index("current", id_from="stem", prune=True)
    assert [either.state()[id] for id in "ab"] == [
        ("current/a.bmp", {"price": 1}),
        ("current/sub/b.bmp", {"price": 2}),
    ]


def test_ids_from_a_link_do_not_shut_out_the_files_that_it_leads_to_next(either):
    for name, seed in (("jan/0.bmp", 1), ("jan/logo.bmp", 2), ("feb/0.bmp", 3), ("feb/logo.bmp", 2)):
        either.put(name, seed)
    (link := either.root / "latest").symlink_to("jan")
    either.index("latest", table="file,month\n0.bmp,jan\n")
    either.index("jan")
    link.unlink()
    link.symlink_to("feb")
    assert either.index("latest", prune=True).failed == []
    assert dict(either.state().values()) == {
        "jan/0.bmp": {"month": "jan"},
        "jan/logo.bmp": {},
        "latest/0.bmp": {},
        "latest/logo.bmp": {},
    }
