import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from lookalike_indexer.collection import Collection
from lookalike_vision.copies import comparing
from lookalike_vision.copies.planes import ComparedFile
from lookalike_vision.decoding import decode
from tests.fixtures.near_copies import saved, scaled, tags


@pytest.fixture
def comparisons(monkeypatch):
    """Those made from now on. A process remembers verdicts, so a test that counts needs its own pictures."""
    made, compare = [], comparing.compare
    monkeypatch.setattr(comparing, "compare", lambda *files: made.append(files) or compare(*files))
    return made


def ids(found):
    return [[group.keep.id, *(copy.record.id for copy in group.copies)] for group in found.groups]


def form(text, size=20):
    page = Image.new("RGB", (420, 300), "white")
    ImageDraw.Draw(page).rectangle((20, 20, 400, 90), "navy")
    ImageDraw.Draw(page).text((30, 120), f"Invoice\nGarden furniture\n{text}", "black", font_size=size)
    return page


def test_copies_are_grouped_behind_the_original(indexed, original, cat, samples):
    assert indexed().duplicates() == ([], {})
    collection = indexed(
        {
            "cat.jpg": original,
            "a twin.jpg": original,
            "cup.png": (samples / "coffee.png").read_bytes(),
            "mirrored.jpg": saved(ImageOps.mirror(cat), quality=97),
            "small.webp": saved(scaled(cat.rotate(270, expand=True), 0.5), "WEBP"),
        }
    )
    [group] = collection.duplicates().groups
    assert (group.keep.id, group.reason) == ("cat.jpg", "the larger file was saved from it")
    assert [(copy.record.id, copy.exact, copy.how) for copy in group.copies] == [
        ("a twin.jpg", True, ()),
        ("mirrored.jpg", False, ("mirrored",)),
        ("small.webp", False, ("resized", "turned")),
    ]
    assert ids(collection.duplicates(exact=True)) == [["cat.jpg", "a twin.jpg"]]
    assert ids(collection.duplicates("width < 400 and height > 200")) == [
        ["cat.jpg", "a twin.jpg", "mirrored.jpg"]
    ]


def test_links_are_not_copies(indexed, folder, cat):
    for name in ("a real.jpg", "b target.jpg"):
        (folder / name).write_bytes(saved(cat))
    (folder / "0 link.jpg").symlink_to("b target.jpg")
    os.link(folder / "a real.jpg", folder / "hard link.jpg")
    collection = indexed()
    assert ids(collection.duplicates()) == [["b target.jpg", "a real.jpg"]]
    (folder / "b target.jpg").unlink()
    groups, unchecked = collection.duplicates()
    assert (groups, list(unchecked)) == ([], ["0 link.jpg", "b target.jpg"])


@pytest.mark.parametrize("name", ["cat.bmp", "twin.bmp"])
def test_a_file_that_went_or_changed_is_reported_and_neither_kept_nor_listed(indexed, folder, cat, name):
    files = {
        "cat.bmp": saved(cat, "BMP"),
        "twin.bmp": saved(cat, "BMP"),
        "small.jpg": saved(scaled(cat, 0.5)),
    }
    collection = indexed(files)
    assert ids(collection.duplicates()) == [list(files)]
    rest = [[other for other in files if other != name]]

    before = (folder / name).stat()
    (folder / name).write_bytes(saved(ImageOps.invert(cat), "BMP"))
    os.utime(folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ids(found := collection.duplicates()) == rest
    assert "has changed" in found.unchecked[name]
    (folder / name).unlink()
    assert (ids(found := collection.duplicates()), list(found.unchecked)) == (rest, [name])


def test_a_retagged_file_is_checked_with_its_new_tags(indexed, folder, cat):
    collection = indexed(
        {"cat.jpg": saved(cat), "twin.jpg": saved(cat), "small.jpg": saved(scaled(cat, 0.5))}
    )
    (folder / "twin.jpg").write_bytes(saved(cat, exif=tags(Rating=4)))
    assert (ids(found := collection.duplicates()), found.unchecked) == (
        [["twin.jpg", "cat.jpg", "small.jpg"]],
        {},
    )
    assert [copy.how for copy in found.groups[0].copies] == [("metadata",), ("resized",)]


def test_a_raw_and_its_camera_jpeg_are_one_hit_and_both_stay(indexed, data):
    raw = (data / "more-formats/raw/colorchart.dng").read_bytes()
    developed = Image.fromarray(decode(raw, 600).pixels)
    brighter = saved(developed.point(lambda level: 255 * (level / 255) ** 0.8))
    collection = indexed({"IMG_1.DNG": raw, "IMG_1.JPG": brighter})
    assert collection.duplicates() == ([], {})
    assert [hit.id for hit in collection.search(raw, collapse_duplicates=True)] == ["IMG_1.DNG"]


def test_an_upload_without_its_file_is_never_kept(indexed, cat):
    collection = indexed()
    for id in ("first", "second"):
        collection.add(saved(cat), id=id, keep_image=False)
    collection.add(saved(scaled(cat, 0.5)), id="small")
    groups, unchecked = collection.duplicates()
    assert (groups, list(unchecked)) == ([], ["first", "second"])
    collection.add(saved(cat), id="kept")
    assert ids(collection.duplicates()) == [["kept", "first", "second", "small"]]


def thumbnails(collection):
    """By the page that each goes with. Their print is lost, so none may be removed."""
    groups = collection.duplicates().groups
    assert not any(group.copies for group in groups)
    return {group.keep.id: [copy.record.id for copy in group.also_keep] for group in groups}


def test_copies_of_a_copy_are_not_followed(indexed):
    """Both pages fit the small one, which does not make either a copy of the other."""
    pages = [form(f"Total 1{digit}.00") for digit in "38"]
    files = {f"{place}.png": saved(page, "PNG") for place, page in enumerate(pages)}
    files["small.png"] = saved(scaled(pages[1], 0.12), "PNG")
    for name in ("0.png", "1.png"):
        assert comparing.compare(ComparedFile(files[name]), ComparedFile(files["small.png"]))
    assert thumbnails(indexed(files)) == {"1.png": ["small.png"]}


def test_a_small_copy_goes_with_the_original_that_it_fits_best(indexed):
    pages = {digit: form(f"Total 1{digit}.00") for digit in "38"}
    files = {f"{digit}.png": saved(page, "PNG") for digit, page in pages.items()}
    files |= {f"small {digit}.png": saved(scaled(page, 0.12), "PNG") for digit, page in pages.items()}
    assert thumbnails(indexed(files)) == {"3.png": ["small 3.png"], "8.png": ["small 8.png"]}


def test_copies_are_found_among_many_pages_of_one_form_with_few_comparisons(indexed, comparisons):
    numbers = np.random.default_rng(0).integers(10**7, 10**8, 60).tolist()
    files = {f"{number}.png": saved(form(f"No. {number}"), "PNG") for number in numbers}
    files |= {f"{number}.jpg": saved(form(f"No. {number}").rotate(180)) for number in numbers[:5]}
    found = ids(indexed(files).duplicates())
    assert found == [[f"{number}.png", f"{number}.jpg"] for number in sorted(numbers[:5])]
    assert len(comparisons) < 7 * len(numbers)


def test_verdicts_are_kept_in_the_index(indexed, cat, comparisons, tmp_path):
    files = {"cat.jpg": saved(cat, quality=71), "small.jpg": saved(scaled(cat, 0.51))}
    folder = indexed(files).folder
    with ProcessPoolExecutor(1, get_context("spawn")) as other_process:
        assert other_process.submit(group_ids, folder).result() == [list(files)]
    moved = Collection(shutil.copytree(folder, tmp_path / "moved"))
    assert ids(moved.duplicates()) == [list(files)]
    assert (len(moved.search(saved(cat), collapse_duplicates=True)), comparisons) == (1, [])


def group_ids(folder):
    return ids(Collection(folder).duplicates())


def test_collapsed_searches_give_the_same_verdicts_and_share_them(indexed, comparisons):
    pages = {f"{digit}.png": form(f"Total 2{digit}.00") for digit in "38"}
    files = {name: saved(page, "PNG") for name, page in pages.items()}
    collection = indexed(
        files | {"twin.png": files["3.png"], "8.jpg": saved(pages["8.png"].rotate(180), quality=60)}
    )

    def search(_):
        return sorted(hit.id for hit in collection.search(files["3.png"], collapse_duplicates=True))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(search, range(16))) == [["3.png", "8.png"]] * 16
    assert len(comparisons) <= 3


def test_an_edit_that_the_signature_misses_is_reported(indexed, folder):
    page = form("Total 13.00", 10)
    collection = indexed({"a.png": saved(page, "PNG"), "b.png": saved(page, "PNG")})
    page.putpixel((200, 200), (200, 200, 200))
    page.save(folder / "b.png")
    for exact in (False, True):
        groups, unchecked = collection.duplicates(exact=exact)
        assert (groups, list(unchecked)) == ([], ["b.png"])
    assert list(collection.match(saved(page, "PNG")).unchecked) == ["b.png"]


def test_a_capture_time_that_was_corrected_since_the_build_counts(indexed, folder, cat):
    right, wrong = (tags(DateTimeOriginal=f"{year}:01:01 10:00:00") for year in (2020, 2000))
    small = scaled(cat, 0.5)
    collection = indexed({"cat.jpg": saved(cat, exif=right), "small.jpg": saved(small, exif=wrong)})
    (folder / "small.jpg").write_bytes(saved(small, exif=right))
    assert ids(collection.duplicates()) == [["cat.jpg", "small.jpg"]]
