import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.copies import verdicts
from lookalike_vision.copies import comparing
from lookalike_vision.copies.planes import ComparedFile
from tests.fixtures.near_copies import saved, scaled


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


@pytest.fixture
def indexed(folder, tmp_path):
    """Writes files into ``folder``, each newer than the last, and indexes it."""

    def index(files=None):
        for time, (name, data) in enumerate((files or {}).items()):
            (folder / name).write_bytes(data)
            os.utime(folder / name, (1e9 + time, 1e9 + time))
        collection = Collection.create(tmp_path / "index", features=["histogram"])
        collection.index(folder, options=BuildOptions(id_from="relative", workers=1))
        return collection

    return index


@pytest.fixture
def comparisons(monkeypatch):
    """Those made from now on, with nothing left in memory from other tests."""
    made, compare = [], comparing.compare
    monkeypatch.setattr(comparing, "compare", lambda *files: made.append(files) or compare(*files))
    verdicts._computed.cache_clear()
    return made


@pytest.fixture(scope="module")
def original(samples):
    return saved(scaled(Image.open(samples / "chelsea.png"), 0.7), quality=85)


@pytest.fixture(scope="module")
def cat(original):
    return Image.open(io.BytesIO(original))


def ids(groups):
    return [[record.id for record in group.records] for group in groups]


def form(text, size=20):
    page = Image.new("RGB", (420, 300), "white")
    ImageDraw.Draw(page).rectangle((20, 20, 400, 90), "navy")
    ImageDraw.Draw(page).text((30, 120), f"Invoice\nGarden furniture\n{text}", "black", font_size=size)
    return page


def test_copies_are_grouped_behind_the_original(indexed, original, cat, samples):
    assert indexed().duplicates() == []
    collection = indexed(
        {
            "cat.jpg": original,
            "a twin.jpg": original,
            "cup.png": (samples / "coffee.png").read_bytes(),
            "enlarged.jpg": saved(scaled(cat, 2), quality=95),
            "mirrored.jpg": saved(ImageOps.mirror(cat), quality=97),
            "small.webp": saved(scaled(cat.rotate(270, expand=True), 0.5), "WEBP"),
        }
    )
    [group] = collection.duplicates()
    assert (group.keep.id, group.reason) == ("cat.jpg", "the larger ones are enlargements of it")
    assert [(copy.record.id, copy.exact, copy.how) for copy in group.copies] == [
        ("a twin.jpg", True, ()),
        ("enlarged.jpg", False, ("resized",)),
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
    assert collection.duplicates() == []


@pytest.mark.parametrize("name", ["cat.bmp", "twin.bmp"])
def test_a_file_that_went_or_changed_is_neither_kept_nor_listed(indexed, folder, cat, name):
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
    assert ids(collection.duplicates()) == rest
    (folder / name).unlink()
    assert ids(collection.duplicates()) == rest


def test_an_upload_without_its_file_is_never_kept(indexed, cat):
    collection = indexed()
    for id in ("first", "second"):
        collection.add(saved(cat), id=id, keep_image=False)
    collection.add(saved(scaled(cat, 0.5)), id="small")
    assert collection.duplicates() == []
    collection.add(saved(cat), id="kept")
    assert ids(collection.duplicates()) == [["kept", "first", "second", "small"]]


def test_copies_of_a_copy_are_not_followed(indexed):
    """Both pages fit the small one, which does not make either a copy of the other."""
    pages = [form(f"Total 1{digit}.00") for digit in "38"]
    files = {f"{place}.png": saved(page, "PNG") for place, page in enumerate(pages)}
    files["small.png"] = saved(scaled(pages[1], 0.12), "PNG")
    for name in ("0.png", "1.png"):
        assert comparing.compare(ComparedFile(files[name]), ComparedFile(files["small.png"]))
    assert ids(indexed(files).duplicates()) == [["1.png", "small.png"]]


def test_a_small_copy_goes_with_the_original_that_it_fits_best(indexed):
    pages = {digit: form(f"Total 1{digit}.00") for digit in "38"}
    files = {f"{digit}.png": saved(page, "PNG") for digit, page in pages.items()}
    files |= {f"small {digit}.png": saved(scaled(page, 0.12), "PNG") for digit, page in pages.items()}
    assert ids(indexed(files).duplicates()) == [["3.png", "small 3.png"], ["8.png", "small 8.png"]]


def test_copies_are_found_among_many_pages_of_one_form_with_few_comparisons(indexed, comparisons):
    numbers = np.random.default_rng(0).integers(10**7, 10**8, 60).tolist()
    files = {f"{number}.png": saved(form(f"No. {number}"), "PNG") for number in numbers}
    files |= {f"{number}.jpg": saved(form(f"No. {number}").rotate(180)) for number in numbers[:5]}
    found = ids(indexed(files).duplicates())
    assert found == [[f"{number}.png", f"{number}.jpg"] for number in sorted(numbers[:5])]
    assert len(comparisons) < 7 * len(numbers)


def test_verdicts_are_kept_in_the_index(indexed, cat, comparisons, tmp_path):
    collection = indexed({"cat.jpg": saved(cat), "small.jpg": saved(scaled(cat, 0.5))})
    groups = collection.duplicates()
    verdicts._computed.cache_clear()
    moved = Collection(shutil.copytree(collection.folder, tmp_path / "moved"))
    assert moved.duplicates() == groups != []
    assert len(moved.search(saved(cat), collapse_duplicates=True)) == len(comparisons) == 1


def test_collapsed_searches_give_the_same_verdicts_and_share_them(indexed, comparisons):
    pages = {f"{digit}.png": form(f"Total 1{digit}.00") for digit in "38"}
    files = {name: saved(page, "PNG") for name, page in pages.items()}
    collection = indexed(
        files | {"twin.png": files["3.png"], "8.jpg": saved(pages["8.png"].rotate(180), quality=60)}
    )

    def search(_):
        return sorted(hit.id for hit in collection.search(files["3.png"], collapse_duplicates=True))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(search, range(16))) == [["3.png", "8.png"]] * 16
    assert len(comparisons) <= 3
