import json

import pytest
from msgspec.structs import replace


@pytest.fixture
def tagged(studio):
    studio.put("Wedding Anna/church/a.jpg", studio.tagged_jpeg())
    return studio


def fields(studio, *names):
    [record] = studio.records().values()
    return [record.metadata.get(name) for name in names]


@pytest.mark.parametrize("sidecar", ["a.xmp", "a.jpg.xmp", "A.XMP"])
def test_the_user_wins_over_the_sidecar_and_that_over_the_file(tagged, sidecar):
    tagged.index()
    assert fields(tagged, "caption", "rating") == ["lighthouse", 2]
    path = tagged.put(f"Wedding Anna/church/{sidecar}", tagged.xmp(rating=4))
    summary = tagged.index()
    assert (summary.updated, summary.skipped, fields(tagged, "rating")) == (1, {}, [4])
    tagged.index(table="file,Caption\na.jpg,mine\n")
    path.unlink()
    tagged.index()
    assert fields(tagged, "caption", "rating") == ["mine", 2]
    assert tagged.described == 0


def test_a_named_file_finds_its_sidecar(tagged):
    tagged.put("Wedding Anna/church/a.xmp", tagged.xmp(rating=4))
    tagged.index("Wedding Anna/church/a.jpg")
    assert fields(tagged, "rating") == [4]


def test_the_position_is_stored_only_on_request(tagged):
    tagged.index()
    assert fields(tagged, "latitude") == [None]
    tagged.index(gps=True)
    tagged.move("Wedding Anna", "moved")
    tagged.index()
    assert fields(tagged, "latitude", "longitude") == [48.5, -2.25]
    tagged.index(gps=False)
    assert (fields(tagged, "latitude", "longitude"), tagged.collection.count("latitude > 0")) == (
        [None, None],
        0,
    )


def test_an_older_record_gains_the_fields_without_being_described(tagged):
    tagged.index()
    with tagged.collection.store.write() as writer:
        [(row, record)] = writer.records()
        writer.rewrite(row, replace(record, embedded={}, depth=0, stamp=0))
    assert (tagged.index().updated, len(tagged.requests), tagged.described) == (1, 1, 0)
    assert tagged.collection.get(record.id) == record


def test_folders_count_from_the_outermost_root(tagged):
    tagged.index("Wedding Anna")
    assert [one.folders for one in tagged.records().values()] == [["church"]]
    tagged.index()
    tagged.index("Wedding Anna/church")
    assert [one.folders for one in tagged.records().values()] == [["Wedding Anna", "church"]]


def takeout(description, title="a.jpg"):
    said = {"title": title, "description": description, "photoTakenTime": {"timestamp": "897912000"}}
    return json.dumps(said).encode()


def test_takeouts_sidecars_are_found_by_each_of_their_names(studio):
    long = "Screenshot_20200101-101010_Some_Long_Application"
    names = {
        "a.bmp": "a.bmp.json",
        "a(1).bmp": "a.bmp(1).json",
        "a-edited.bmp": "a.bmp.json",
        "B.BMP": "B.BMP.supplemental-metadata.json",
        "B(2).BMP": "B.BMP.supplemental-metadata(2).json",
        "c (1).bmp": "c (1).bmp.json",
        "PXL_20230101_101010101.PORTRAIT.bmp": "PXL_20230101_101010101.PORTRAIT.bmp.supplement.json",
        f"{long[:47]}.bmp": f"{long[:46]}.json",
        f"{long[:47]}(1).bmp": f"{long[:46]}(1).json",
        f"{long[:43]}-edi.bmp": f"{long[:43]}.bm.json",
        "a-ha editado(1).bmp": "a.bmp(1).json",
    }
    for seed, (picture, sidecar) in enumerate(names.items()):
        studio.put(picture, seed)
        studio.put(sidecar, takeout(sidecar, f"{long}.bmp"))
    studio.put("metadata.json", b"{}")
    assert studio.index().skipped == {".json": 1}
    assert {id: one.metadata["caption"] for id, one in studio.records().items()} == names
    assert studio.collection.count("taken = 1998") == len(names)
    assert studio.index(*names).unchanged == len(names)  # A named file finds the same sidecar.


def test_a_sidecar_whose_name_was_cut_gives_nothing_to_another_picture(studio):
    start = "Anna_s Wedding by a Studio with a Very Long Name"[:46]
    for seed, end in enumerate(["1.bmp", "2.bmp", "1(1).bmp"]):
        studio.put(start + end, seed)
    studio.put(f"{start}.json", takeout("the kiss", f"{start}17.bmp".replace("_", "'")))
    studio.index()
    assert [id for id, one in studio.records().items() if "caption" in one.metadata] == [f"{start}1.bmp"]


def test_a_picture_can_have_both_kinds_of_sidecar(tagged):
    tagged.put("Wedding Anna/church/a.xmp", tagged.xmp(rating=4))
    tagged.index()
    tagged.put("Wedding Anna/church/a.jpg.json", takeout("harbour"))
    tagged.index()
    assert (fields(tagged, "caption", "rating"), tagged.described) == (["harbour", 4], 0)
