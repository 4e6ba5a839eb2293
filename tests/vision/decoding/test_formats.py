"""Files as other programs write them: the labelled data's folder ``formats``, through the commands."""

from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from lookalike_indexer.building import BuildOptions
from lookalike_indexer.collection import Collection
from lookalike_indexer.queries import Example
from lookalike_vision.decoding import decode, measure


@pytest.fixture(scope="module")
def folder(data):
    return data / "formats"


@pytest.fixture(scope="module")
def sizes(folder):
    """Each file's upright size."""
    pillow_heif.register_heif_opener()
    found = {}
    for file in sorted(folder.glob("*/*")):
        with Image.open(file) as image:
            found[file] = image.size[::-1] if image.getexif().get(0x0112, 1) > 4 else image.size
    assert len(found) == 143
    return found


@pytest.fixture(scope="module")
def indexed(folder, tmp_path_factory):
    collection = Collection.create(tmp_path_factory.mktemp("formats") / "index")
    assert collection.index(folder, options=BuildOptions(id_from="relative", workers=1)).failed == []
    return collection


def test_every_file_is_indexed_and_finds_itself(indexed, folder, sizes, lookalike):
    assert (indexed.count(), indexed.verify()) == (len(sizes), [])
    status, lines = lookalike("search", *sizes, "--index", indexed.folder, "-k", 143, "--max-distance", 1e-4)
    assert status == 0
    for (file, size), line in zip(sizes.items(), lines, strict=True):
        hits = {folder / hit["id"]: (hit["width"], hit["height"]) for hit in line["hits"]}
        assert hits[file] == size


def test_every_file_is_cropped(sizes, lookalike, tmp_path):
    status, lines = lookalike("crop", *sizes, "--aspect", "1:1", "--long-side", 64, "--out", tmp_path)
    assert status == 0
    for (width, height), line in zip(sizes.values(), lines, strict=True):
        [crop], side = line["crops"], min(width, height)
        x, y, *box_size = crop["box"].values()
        assert box_size == [side, side] and 0 <= x <= width - side and 0 <= y <= height - side
        assert measure(Path(crop["file"])) == (min(side, 64),) * 2


def test_every_file_is_masked_at_its_upright_size(sizes, lookalike, tmp_path):
    status, lines = lookalike("mask", *sizes, "--out", tmp_path)
    assert status == 0
    for size, line in zip(sizes.values(), lines, strict=True):
        with Image.open(line["file"]) as mask:
            assert (mask.mode, mask.size, mask.getbbox() is not None) == ("L", size, line["found"])


@pytest.mark.parametrize(
    "names",
    [
        [f"orientation/Portrait_{number}.jpg" for number in range(1, 9)],
        ["tiff/rgb8.tiff", "tiff/rgb16.tiff"],
        ["webp/lossy.webp", "webp/lossless.webp"],
        ["webp/lossy_alpha.webp", "webp/lossless_alpha.webp"],
        ["webp/lossy_exif.webp", "jpeg/baseline.jpg"],
        ["webp/animated.webp", "gif/animated.gif"],
        ["gif/still.gif", "avif/rgb.avif"],
    ],
    ids=lambda names: names[0],
)
def test_copies_in_other_encodings_are_nearest(indexed, names):
    hits = indexed.search(Example(id=names[0]), k=len(names) - 1)
    assert {hit.id for hit in hits} == set(names[1:])


def test_pixels_match_other_readers(folder, sizes):
    for file in sizes:
        if file.parent.name == "pngsuite":
            read = cv2.imread(str(file), cv2.IMREAD_UNCHANGED)
            levels = np.atleast_3d(read / np.iinfo(read.dtype).max)
            alpha = levels[..., 3:] if levels.shape[2] == 4 else 1
            expected = 255 * (levels[..., 2::-1] * alpha + 1 - alpha)
            assert np.abs(decode(file).pixels - expected).max() < 3, file
        elif file.parent.name == "bmp" or file.name in ("ycck.jpg", "progressive.jpg", "sugarshack.mpo"):
            expected = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB).astype(float)
            assert np.abs(decode(file).pixels - expected).mean() < 4, file
    with Image.open(file := folder / "avif" / "rot1mir0.avif") as image:
        assert np.array_equal(decode(file).pixels, ImageOps.exif_transpose(image).convert("RGB"))
