from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.collection import Collection
from lookalike_vision.geometry import Box
from tests.fixtures.edited_copies import EDITS, published, share_in_common, two_charts
from tests.fixtures.near_copies import saved, scaled, tags


def matches(collection, image, **options):
    return collection.match(image, **options).matches


@pytest.fixture(scope="module", params=["default", "words"])
def library(request, photos, tmp_path_factory):
    features = {"features": ["color", "words"]} if request.param == "words" else {}
    collection = Collection.create(tmp_path_factory.mktemp("match") / "index", **features)
    for file in sorted(photos.iterdir()):
        if file.stem != "motorcycle_right":
            collection.add(file.read_bytes(), id=file.stem)
    return collection


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_is_matched_with_its_boxes(library, photos, edit):
    random = Random(edit)
    edited = EDITS[edit](Image.open(photos / "astronaut.jpg"), random)
    file, query_box = published(edited, random)
    [match] = matches(library, file)
    assert (match.id, match.location.mirrored) == ("astronaut", edit == "mirrored")
    assert (
        min(
            share_in_common(match.location.box, edited.box),
            share_in_common(match.location.query_box, query_box),
        )
        > 0.8
    )


def test_other_pictures_have_no_match(library, photos, samples):
    blank, dot, strip = (
        saved(Image.new("RGB", size, "white"), "PNG") for size in ((300, 200), (1, 1), (3000, 2))
    )
    noise = saved(Image.fromarray(np.random.default_rng(0).integers(0, 255, (2, 900, 3), np.uint8)), "PNG")
    for image in (
        photos / "motorcycle_right.jpg",
        samples / "page.png",
        samples / "horse.png",
        blank,
        dot,
        strip,
        noise,
    ):
        assert matches(library, image) == []


def _with_hue_turned(image, levels):
    hue, *rest = image.convert("HSV").split()
    return Image.merge("HSV", (hue.point(lambda level: (level + levels) % 256), *rest)).convert("RGB")


def test_a_filtered_photo_is_matched_but_another_colourway_is_not(library, photos):
    photo = Image.open(photos / "astronaut.jpg")
    sepia = photo.convert("RGB", (0.39, 0.77, 0.19, 0, 0.35, 0.69, 0.17, 0, 0.27, 0.53, 0.13, 0))
    warm = photo.convert("RGB", (1.15, 0, 0, 5, 0, 1, 0, 0, 0, 0, 0.8, 0))
    for copy in (sepia, warm, ImageEnhance.Color(photo).enhance(1.7)):
        assert [match.id for match in matches(library, saved(copy))] == ["astronaut"]
    for levels in (60, 128, 190):
        assert matches(library, saved(_with_hue_turned(photo, levels))) == []


def test_a_photo_matches_its_stored_grey_copy(collection, photos):
    collection.add(saved(Image.open(photos / "coffee.jpg").convert("L")), id="grey")
    assert {match.id for match in matches(collection, photos / "coffee.jpg")} == {"coffee", "grey"}


def test_other_flavours_on_one_template_do_not_match(data, tmp_path):
    catalogue = data / "products" / "catalogue"
    cartons = sorted(
        file for brand in ("Tropicana", "God-Morgon", "Alpro") for file in catalogue.glob(f"{brand}-*")
    )
    assert len(cartons) > 2
    collection = Collection.create(tmp_path / "index", features=["color"])
    for file in cartons:
        collection.add(file.read_bytes(), id=file.stem)
    for file in cartons:
        assert [match.id for match in matches(collection, file)] == [file.stem]


@pytest.mark.parametrize("seed", range(6))
def test_another_chart_on_the_same_template_does_not_match(indexed, seed):
    chart, other = two_charts(random := Random(seed))
    collection = indexed({"chart.png": saved(chart, "PNG")})
    assert matches(collection, saved(other, quality=85)) == []
    for edit in ("mirrored", "greyed"):
        assert len(matches(collection, saved(EDITS[edit](chart, random).image))) == 1


def test_a_match_says_where_it_differs(library, photos):
    photo = ImageOps.mirror(Image.open(photos / "astronaut.jpg"))
    for plain in (photo, photo.convert("L"), ImageEnhance.Brightness(photo).enhance(0.7)):
        assert matches(library, saved(plain))[0].location.differences == []
    ImageDraw.Draw(photo).rectangle((40, 100, 99, 159), "lime")
    [(box, query_box)] = matches(library, saved(scaled(photo, 2)))[0].location.differences
    assert share_in_common(box, Box(photo.width - 100, 100, 60, 60)) > 0.6
    assert share_in_common(query_box, Box(80, 200, 120, 120)) > 0.6


def test_a_tiny_picture_matches_its_identical_file(indexed, cat):
    tiny = saved(cat.resize((32, 32)))
    assert [match.location.score for match in matches(indexed({"tiny.jpg": tiny}), tiny)] == [1]


def test_each_photo_of_a_page_is_found(library, photos):
    page = Image.new("RGB", (800, 500), "white")
    page.paste(Image.open(photos / "coffee.jpg"), (30, 40))
    page.paste(ImageOps.mirror(Image.open(photos / "chelsea.jpg")).crop((40, 20, 300, 200)), (450, 250))
    found = {match.id: match.location.query_box for match in matches(library, saved(page))}
    assert found.keys() == {"coffee", "chelsea"}
    assert share_in_common(found["chelsea"], Box(450, 250, 260, 180)) > 0.95


def test_a_logo_with_a_solid_emblem_is_found_on_a_page(collection):
    logo = Image.new("RGBA", (300, 200))
    ImageDraw.Draw(logo).regular_polygon((60, 90, 45), 5, 10, "crimson")
    ImageDraw.Draw(logo).text((115, 50), "Zenith\nworks 42", "navy", font_size=40)
    collection.add(saved(logo, "PNG"), id="logo")
    page = Image.new("RGB", (500, 300), "white")
    page.paste(logo, (100, 50), logo)
    assert [match.id for match in matches(collection, saved(page))] == ["logo"]


def test_boxes_are_in_full_pixels_and_every_version_is_found(collection, photos):
    photo = Image.open(photos / "coffee.jpg")
    collection.add(saved(scaled(photo, 6)), id="large", metadata={"licence": "ours"})
    crop = saved(scaled(photo.crop((100, 50, 300, 200)), 10))
    assert {match.id for match in matches(collection, crop)} == {"coffee", "large"}
    assert len(matches(collection, crop, k=1)) == 1
    [match] = matches(collection, crop, where="licence = ours")
    assert share_in_common(match.location.box, Box(600, 300, 1200, 900)) > 0.98
    assert share_in_common(match.location.query_box, Box(0, 0, 2000, 1500)) > 0.98


def test_records_that_are_deleted_or_have_no_file_do_not_match(collection, photos, samples):
    assert [match.id for match in matches(collection, photos / "coffee.jpg")] == ["coffee"]
    collection.delete("coffee")
    collection.add((photos / "coffee.jpg").read_bytes(), id="not kept", keep_image=False)
    found, unchecked = collection.match(samples / "coffee.png")
    assert (found, list(unchecked)) == ([], ["not kept"])


def test_a_retagged_file_matches_and_a_changed_or_missing_one_is_reported(indexed, folder, cat, photos):
    cup = (photos / "coffee.jpg").read_bytes()
    collection, crop = indexed({"cat.jpg": saved(cat), "cup.jpg": cup}), saved(cat.crop((40, 30, 260, 190)))
    (folder / "cat.jpg").write_bytes(saved(cat, exif=tags(Rating=4)))
    assert [match.id for match in matches(collection, crop)] == ["cat.jpg"]
    (folder / "cat.jpg").write_bytes(saved(ImageOps.invert(cat)))
    assert "has changed" in collection.match(crop).unchecked["cat.jpg"]
    (folder / "cat.jpg").unlink()
    assert "can't be read" in collection.match(crop).unchecked["cat.jpg"]
    assert collection.match(saved(Image.open(photos / "coffee.jpg"))).unchecked == {}


def test_bad_input_is_refused(collection, photos):
    for image, options in (
        (b"text", {}),
        (photos / "coffee.jpg", {"k": 0}),
        (photos / "coffee.jpg", {"where": "a <"}),
    ):
        with pytest.raises(InvalidInputError):
            matches(collection, image, **options)


def test_a_page_comes_before_the_other_pages_of_its_form(tmp_path):
    collection, pages = Collection.create(tmp_path / "index", features=["color"]), []
    for number in range(4):
        pages.append(page := Image.new("RGB", (827, 1170), "white"))
        lines = "Consulting hours, as agreed: 120.00\n" * 20 + f"Total: 2,40{number}.00"
        ImageDraw.Draw(page).text((60, 60), lines, "black", font_size=36, spacing=14)
        collection.add(saved(page, "PNG"), id=str(number))
    for number, page in enumerate(pages):
        best, *others = matches(collection, saved(page, quality=85))
        assert (best.id, best.location.box) == (str(number), (0, 0, 827, 1170))
        assert [len(match.location.differences) for match in (best, *others)] == [0, 1, 1, 1]


@pytest.mark.parametrize("ground", ["#ffd040", "#202030", (0, 0, 0, 0)])
@pytest.mark.parametrize("ink", ["crimson", "white"])
def test_a_transparent_logo_is_matched_on_any_page(collection, ink, ground):
    for name in ("ORKA", "MAWE"):
        logo = Image.new("RGBA", (400, 240))
        draw = ImageDraw.Draw(logo)
        draw.regular_polygon((80 + 2 * ord(name[2]), 60, 50), 3 + ord(name[0]) % 4, 20, ink)
        draw.text((200, 170), name, ink, font_size=100, anchor="mm", stroke_width=2)
        collection.add(saved(logo, "PNG"), id=name)
    page = Image.new("RGBA", (600, 480), ground)
    page.alpha_composite(scaled(logo, 0.8), (140, 150))
    assert [match.id for match in matches(collection, saved(page, "PNG"))] == ["MAWE"]
