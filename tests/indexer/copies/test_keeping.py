"""Which file is kept, and which of its copies can go."""

import pytest
from PIL import Image, ImageDraw

from tests.fixtures.near_copies import saved, scaled, tags

VIDEO = b"\0\0\0\x14ftypqt  " + bytes(64)


def advice(collection, **options):
    """The file to keep, those that can go, and what each of the others has."""
    [group] = collection.duplicates(**options).groups
    kept = {copy.record.id: copy.has for copy in group.also_keep}
    assert bool(kept) == ("no file has everything" in group.reason)
    return group.keep.id, [copy.record.id for copy in group.copies], kept


@pytest.mark.parametrize("name", ["b.MOV", "B.jpg.xmp", "b.aae", "b.jpg.supplemental-metadata.json", "b.txt"])
def test_of_identical_files_the_one_with_a_companion_is_kept(indexed, original, name):
    assert advice(indexed({"a.jpg": original, "b.jpg": original, name: VIDEO})) == ("b.jpg", ["a.jpg"], {})


def test_only_an_equal_companion_makes_up_for_one(indexed, folder, original):
    collection = indexed({"a.jpg": original, "a.mov": VIDEO, "b.jpg": original, "b.mov": VIDEO})
    assert advice(collection) == ("a.jpg", ["b.jpg"], {})
    (folder / "b.mov").write_bytes(VIDEO[::-1])
    for exact in (False, True):
        assert advice(collection, exact=exact) == ("a.jpg", [], {"b.jpg": ["a .mov file of the same name"]})


@pytest.mark.parametrize(
    ("named", "has"),
    [
        ({"Rating": 5}, "the field rating"),
        ({"ImageDescription": "Chelsea"}, "the field caption"),
        ({"Make": "Nikon"}, "the field camera"),
        ({"Copyright": "The owner"}, "a copyright"),
    ],
)
def test_a_smaller_file_with_its_own_tags_stays(indexed, cat, named, has):
    files = {"large.jpg": saved(cat), "tagged.jpg": saved(scaled(cat, 0.7), exif=tags(**named))}
    collection = indexed(files | {"tiny.jpg": saved(scaled(cat, 0.3), exif=tags(Rating=0))})
    assert advice(collection) == ("large.jpg", ["tiny.jpg"], {"tagged.jpg": [has]})


def test_a_motion_photo_stays(indexed, cat):
    files = {"rated.jpg": saved(cat, exif=tags(Rating=5)), "motion.jpg": saved(cat) + VIDEO}
    assert advice(indexed(files)) == ("rated.jpg", [], {"motion.jpg": ["an embedded video"]})


def test_fields_in_the_index_count(indexed, original):
    collection = indexed()
    collection.add(original, id="a", metadata={"tags": ["cat"]})
    collection.add(original, id="b", metadata={"tags": ["cat", "pet"]})
    assert advice(collection) == ("b", ["a"], {})
    collection.add(original, id="c", metadata={"price": 5})
    assert advice(collection) == ("b", ["a"], {"c": ["the field price"]})


def test_a_file_that_a_record_outside_the_filter_needs_stays(indexed, folder, original):
    (folder / "links").mkdir()
    (folder / "links/c.jpg").symlink_to("../b.jpg")
    collection = indexed({"a.jpg": original, "b.jpg": original})
    assert advice(collection, where=f"folder = '{folder}'") == ("b.jpg", ["a.jpg"], {})


def test_originals_in_a_photos_library_are_never_listed(indexed, cat):
    inside = "Photos Library.photoslibrary/originals/0/A.jpeg"
    collection = indexed({"large.jpg": saved(cat), inside: saved(scaled(cat, 0.5))})
    assert advice(collection) == ("large.jpg", [], {inside: ["its place in an application's library"]})


def test_a_file_in_a_bin_is_never_kept_even_if_it_was_indexed(indexed, folder, original):
    collection = indexed({"@Recycle/a.jpg": original, "b.jpg": original})
    collection.index(folder / "@Recycle")
    groups, unchecked = collection.duplicates()
    assert (groups, list(unchecked)) == ([], [str(folder / "@Recycle/a.jpg")])


@pytest.mark.parametrize("side", [32, 64, 256])
def test_the_larger_of_two_white_logos_is_kept(indexed, side):
    logo = Image.new("RGBA", (512, 512), (255, 255, 255, 0))
    ImageDraw.Draw(logo).text((256, 256), "A", "white", anchor="mm", font_size=400)
    files = {"small.png": saved(logo.resize((side, side)), "PNG"), "full.png": saved(logo, "PNG")}
    assert advice(indexed(files)) == ("full.png", ["small.png"], {})


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((224, 224), ("cat.jpg", ["other.jpg"], {})),
        ((630, 420), ("other.jpg", ["cat.jpg"], {})),
        ((500, 120), ("other.jpg", [], {"cat.jpg": ["more pixels along one side"]})),
        ((400, 400), ("other.jpg", [], {"cat.jpg": ["proportions that are not squashed to a square"]})),
    ],
)
def test_no_pixels_are_lost(indexed, original, cat, size, expected):
    assert (
        advice(indexed({"other.jpg": saved(cat.resize(size), quality=90), "cat.jpg": original})) == expected
    )


def test_at_one_size_the_cameras_file_and_then_the_source_of_a_conversion_are_kept(indexed, original, cat):
    files = {"converted.png": saved(cat, "PNG"), "cat.jpg": original}
    assert advice(indexed(files)) == ("cat.jpg", ["converted.png"], {})
    collection = indexed({"camera.jpg": saved(cat, quality=70, exif=tags(Make="Nikon"))})
    assert advice(collection) == ("camera.jpg", ["converted.png", "cat.jpg"], {})
