"""Which file is kept, and which of its copies can go."""

import io
import os
import sys
from random import Random
from unittest import mock

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps, PngImagePlugin

from lookalike_indexer.copies import candidates
from lookalike_indexer.sources import walking
from tests.fixtures.near_copies import NEGATIVES, saved, scaled, tags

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


@pytest.mark.parametrize(
    ("picture", "sidecar"), [("b(1).jpg", "b.jpg(1).json"), ("b" * 47 + ".jpg", "b" * 46 + ".json")]
)
def test_takeouts_numbered_and_cut_sidecars_are_companions(indexed, original, picture, sidecar):
    assert advice(indexed({"a.jpg": original, picture: original, sidecar: b"{}"})) == (picture, ["a.jpg"], {})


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
        ((630, 420), ("cat.jpg", [], {"other.jpg": ["more pixels along one side"]})),
        ((500, 120), ("other.jpg", [], {"cat.jpg": ["more pixels along one side"]})),
        ((400, 400), ("cat.jpg", [], {"other.jpg": ["more pixels along one side"]})),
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


@pytest.mark.parametrize(
    "again",
    [
        lambda image: saved(image, quality=95),
        lambda image: saved(image, "WEBP", quality=100),
        lambda image: saved(ImageOps.mirror(image), "PNG"),
    ],
)
def test_a_jpeg_is_kept_over_a_larger_file_that_was_saved_from_it(indexed, cat, again):
    source = saved(scaled(cat, 0.9), quality=75)
    larger = again(Image.open(io.BytesIO(source)))
    assert len(larger) > len(source)
    assert advice(indexed({"again.jpg": larger, "source.jpg": source})) == ("source.jpg", ["again.jpg"], {})


def test_a_jpeg_is_kept_over_a_smaller_file_that_was_saved_from_it(indexed, original, cat):
    files = {"mailed.jpg": saved(cat, quality=70), "cat.jpg": original}
    assert advice(indexed(files)) == ("cat.jpg", ["mailed.jpg"], {})


@pytest.mark.parametrize(("source", "copy"), [("WEBP", "JPEG"), ("JPEG", "WEBP")])
def test_of_a_jpeg_and_a_smaller_webp_the_source_is_kept(indexed, cat, source, copy):
    first = saved(scaled(cat, 0.9), source, quality=80)
    files = {"copy.jpg": saved(Image.open(io.BytesIO(first)), copy, quality=80), "source.jpg": first}
    assert advice(indexed(files)) == ("source.jpg", ["copy.jpg"], {})


def with_position(image, north):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (north, 0, 0), 3: "E", 4: (8, 0, 0)})
    return saved(image, exif=exif)


def with_comment(image, number):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment] = b"ASCII\0\0\0Roll %d" % number
    return saved(image, exif=exif)


def with_prompt(image, seed):
    (text := PngImagePlugin.PngInfo()).add_text("parameters", f"A cat. Seed: {seed}")
    return saved(image, "PNG", pnginfo=text)


def with_xmp(image, properties):
    packet = f"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description rdf:about="" xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"
        xmlns:xmp="http://ns.adobe.com/xap/1.0/"
        xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/">{properties}</rdf:Description></rdf:RDF>"""
    return saved(image, xmp=packet.encode())


@pytest.mark.parametrize(
    ("tagged", "has"),
    [
        (with_position, "a position"),
        (with_comment, "a comment"),
        (with_prompt, "the prompt that made it"),
        (lambda image, number: saved(image) + VIDEO + bytes([number]), "an embedded video"),
        (lambda image, n: with_xmp(image, f"<crs:Exposure>{n}</crs:Exposure>"), "other XMP tags"),
        (
            lambda image, n: with_xmp(image, f'<mwg-rs:Regions><rdf:li mwg-rs:Type="{n}"/></mwg-rs:Regions>'),
            "other XMP tags",
        ),
    ],
)
def test_only_an_equal_value_makes_up_for_a_tag(indexed, cat, tagged, has):
    small = scaled(cat, 0.6)
    files = {"large.jpg": tagged(cat, 1), "same.jpg": tagged(small, 1), "other.jpg": tagged(small, 2)}
    assert advice(indexed(files)) == ("large.jpg", ["same.jpg"], {"other.jpg": [has]})


def test_what_programs_note_about_saving_is_no_loss(indexed, cat):
    export = with_xmp(scaled(cat, 0.6), "<xmp:CreatorTool>An editor</xmp:CreatorTool>")
    assert advice(indexed({"cat.jpg": saved(cat), "export.jpg": export})) == ("cat.jpg", ["export.jpg"], {})


def test_a_file_managers_tags_count(indexed, folder, original):
    collection = indexed({"a.jpg": original, "b.jpg": original})
    try:
        os.setxattr(folder / "b.jpg", "user.xdg.tags", b"cats")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")
    assert advice(collection) == ("b.jpg", ["a.jpg"], {})


def test_own_vectors_count(indexed, original):
    (collection := indexed()).add_feature("mine", 2, required=False)
    for id, vectors in {"a": {}, "b": {"mine": [1, 0]}, "c": {"mine": [1, 0]}, "d": {"mine": [0, 1]}}.items():
        collection.add(original, id=id, vectors=vectors)
    assert advice(collection) == ("b", ["c", "a"], {"d": ["the vector mine"]})


def test_synced_files_are_never_listed_since_their_folders_cannot_be_seen(studio):
    studio.put("real.bmp", 1)
    (studio.root / "link.bmp").symlink_to("real.bmp")
    studio.serve().index(id_from="relative")
    _, copies, kept = advice(studio.collection)
    assert (copies, ["another machine" in phrase for [phrase] in kept.values()]) == ([], [True])


def test_a_products_main_photo_stays_even_if_its_id_is_the_files_name(studio):
    for name in ("a.bmp", "front.bmp"):
        studio.put(name, 1)
    studio.index(table="id,image\na,a.bmp|front.bmp\n")
    _, copies, kept = advice(studio.collection)
    assert (copies, list(kept.values())) == ([], [["its place among a product's photos"]])


def test_pruning_removes_the_records_of_bins_that_an_earlier_version_entered(studio):
    for name in ("@Recycle/a.bmp", "a.bmp", "A.photoslibrary/resources/derivatives/a.bmp"):
        studio.put(name, 1)
    with mock.patch.object(walking, "is_system_folder", return_value=False):
        assert studio.index(id_from="relative").added == 3
    groups, unchecked = studio.collection.duplicates()
    assert (groups, len(unchecked)) == ([], 2)
    assert studio.index(id_from="relative", prune=True).removed == 2
    assert (list(studio.records()), studio.collection.duplicates()) == (["a.bmp"], ([], {}))


def test_the_thumbnail_of_another_page_stays(indexed):
    page, other, legible = NEGATIVES["documents"](Random(4), iter(()))
    files = {"page.png": saved(page, "PNG"), "other.jpg": saved(scaled(other, legible / 5))}
    assert advice(indexed(files | {"copy.jpg": saved(scaled(page, 0.95), quality=90)})) == (
        "page.png",
        ["copy.jpg"],
        {"other.jpg": ["print too small to tell which page it shows"]},
    )


def test_a_larger_square_does_not_stand_in_for_an_oblong(indexed, samples):
    photo = Image.open(samples / "chelsea.png")
    files = {"square.jpg": saved(photo.resize((300, 300))), "oblong.jpg": saved(photo.resize((280, 186)))}
    assert advice(indexed(files)) == (
        "square.jpg",
        [],
        {"oblong.jpg": ["proportions that are not squashed to a square"]},
    )


def test_the_finders_tags_count_on_a_mac(indexed, folder, original, monkeypatch):
    xattr = pytest.importorskip("xattr")
    collection = indexed({"a.jpg": original, "b.jpg": original})
    name = "user." * (sys.platform == "linux") + "com.apple.metadata:_kMDItemUserTags"
    try:
        xattr.setxattr(folder / "b.jpg", name, b"bplist00 Red")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    monkeypatch.delattr(os, "listxattr", raising=False)
    monkeypatch.setattr(candidates, "sys", mock.Mock(platform="darwin"))
    assert advice(collection) == ("b.jpg", ["a.jpg"], {})


@pytest.mark.parametrize(("progressive", "lost"), [(False, 2), (True, 2), (True, 300)])
def test_a_whole_jpeg_is_kept_over_an_older_one_that_is_cut_off(indexed, cat, progressive, lost):
    whole = saved(cat, quality=90, progressive=progressive)
    assert advice(indexed({"cut.jpg": whole[:-lost], "whole.jpg": whole})) == ("whole.jpg", ["cut.jpg"], {})


@pytest.mark.parametrize("quality", [25, 50, 90])
def test_a_picture_is_kept_over_its_enlargement_of_any_quality(indexed, original, cat, quality):
    files = {"large.jpg": saved(scaled(cat, 1.3), quality=quality), "cat.jpg": original}
    assert advice(indexed(files)) == ("cat.jpg", [], {"large.jpg": ["more pixels along one side"]})
