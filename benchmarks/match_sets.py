"""Edited copies of photos, as they turn up on the web, with the boxes that a match should give."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageOps

from benchmarks.duplicates_sets import font, random_color, saved, scaled, words
from lookalike_vision.geometry import Box


class Edited(NamedTuple):
    image: Image.Image
    box: Box
    """The part of the original that it shows."""
    query_box: Box


def _all_of(image: Image.Image) -> Box:
    return Box(0, 0, *image.size)


def _in_place(
    change: Callable[[Image.Image, Random], Image.Image],
) -> Callable[[Image.Image, Random], Edited]:
    def edit(photo: Image.Image, random: Random) -> Edited:
        image = change(photo, random)
        return Edited(image, _all_of(photo), _all_of(image))

    return edit


def cropped(photo: Image.Image, random: Random) -> Edited:
    """To a third of the area, anywhere and in about any shape."""
    stretch = random.uniform(0.8, 1.25)
    width, height = round(photo.width * stretch / math.sqrt(3)), round(photo.height / stretch / math.sqrt(3))
    box = Box(random.randint(0, photo.width - width), random.randint(0, photo.height - height), width, height)
    return Edited(image := photo.crop((box.x, box.y, box.right, box.bottom)), box, _all_of(image))


def _captioned(photo: Image.Image, random: Random) -> Image.Image:
    """A bar over the lowest sixth, or outlined capitals at the top and the bottom."""
    image, (width, height) = photo.copy(), photo.size
    draw, text = ImageDraw.Draw(image), font(max(9, height // 9))
    if random.random() < 0.5:
        draw.rectangle((0, height * 5 / 6, width, height), random.choice(["black", random_color(random)]))
        draw.text((width / 2, height * 11 / 12), words(random, 3), "white", text, "mm")
    else:
        for y in (0.1 * height, 0.9 * height):
            draw.text(
                (width / 2, y),
                words(random, 2).upper(),
                "white",
                text,
                "mm",
                stroke_width=1 + height // 200,
                stroke_fill="black",
            )
    return image


def _watermarked(photo: Image.Image, random: Random) -> Image.Image:
    """One large mark, or a tiling of small ones, at 25% to 50% opacity."""
    layer, side = Image.new("L", photo.size), min(photo.size)
    draw, opacity = ImageDraw.Draw(layer), random.randint(64, 128)
    if random.random() < 0.5:
        draw.text((photo.width / 2, photo.height / 2), "STOCK", opacity, font(side // 3), "mm")
    else:
        for y in range(0, photo.height, side // 4):
            draw.text((-y % 37, y), "(c) agency     " * 6, opacity, font(max(9, side // 12)))
    return Image.composite(Image.new("RGB", photo.size, "white"), photo, layer.rotate(random.choice([0, 25])))


def bordered(photo: Image.Image, random: Random) -> Edited:
    across, down = (round(side * random.uniform(0.04, 0.25)) for side in photo.size)
    color = random.choice(["white", "black", random_color(random)])
    return Edited(
        ImageOps.expand(photo, (across, down), color), _all_of(photo), Box(across, down, *photo.size)
    )


def _turned(photo: Image.Image, random: Random) -> Image.Image:
    """By right angles, or askew with the corners filled."""
    angle = random.choice([90, 180, 270, random.uniform(-45, 45)])
    return photo.rotate(
        angle, Image.Resampling.BICUBIC, expand=True, fillcolor=random.choice(["white", "black"])
    )


def pasted(photo: Image.Image, random: Random) -> Edited:
    """Into a page of a phone or a desktop, among text, bars and icons."""
    width, height = random.choice([(1280, 720), (540, 1100), (1024, 768)])
    paper, ink = random.choice([("white", "black"), ("#f0f2f5", "#333333"), ("#15202b", "#dddddd")])
    screen = Image.new("RGB", (width, height), paper)
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, width, 56), random_color(random))
    for y in range(76, height, 66):
        draw.ellipse((14, y, 50, y + 36), random_color(random))
        draw.text((64, y), f"{words(random, 3)}\n{words(random, random.randint(4, 16))}", ink, font(15))
    part = scaled(photo, random.uniform(0.5, 0.85) * min(width / photo.width, height / photo.height))
    box = Box(random.randint(0, width - part.width), random.randint(60, height - part.height), *part.size)
    screen.paste(part, box[:2])
    return Edited(screen, _all_of(photo), box)


EDITS: dict[str, Callable[[Image.Image, Random], Edited]] = {
    "cropped": cropped,
    "captioned": _in_place(_captioned),
    "watermarked": _in_place(_watermarked),
    "bordered": bordered,
    "greyed": _in_place(lambda photo, random: photo.convert("L")),
    "mirrored": _in_place(lambda photo, random: ImageOps.mirror(photo)),
    "turned": _in_place(_turned),
    "pasted": pasted,
}


def twice(photo: Image.Image, random: Random) -> Edited:
    """Cropped or mirrored, and then edited in another way."""
    first = EDITS[random.choice(["cropped", "mirrored"])](photo, random)
    second = EDITS[random.choice(["captioned", "watermarked", "bordered", "greyed", "turned", "pasted"])]
    return second(first.image, random)._replace(box=first.box)


def published(edited: Edited, random: Random) -> tuple[bytes, Box]:
    """Resized a little and saved as a JPEG, with the query's box at that size."""
    scale = random.uniform(0.75, 1.25) if edited.image.width < 500 else 1
    box = Box(*(round(scale * number) for number in edited.query_box))
    return saved(scaled(edited.image, scale), quality=random.randint(60, 92)), box


def share_in_common(first: Box, second: Box) -> float:
    """Intersection over union."""
    across = min(first.right, second.right) - max(first.x, second.x)
    down = min(first.bottom, second.bottom) - max(first.y, second.y)
    both = max(0, across) * max(0, down)
    return both / (math.prod(first.size) + math.prod(second.size) - both)
