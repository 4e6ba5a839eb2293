"""Made pictures for the benchmarks of duplicates: pairs that barely differ, and true copies."""

import io
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from benchmarks.harness import data_folder

Pair = tuple[Image.Image, Image.Image, float]
"""Two different pictures, and the least scale at which a person still sees how they differ."""

Photos = Iterator[Image.Image]

_LEGIBLE = 9
"""The smallest font, in pixels, whose digits can be told apart."""
_WORDS = [
    "invoice",
    "total",
    "payment",
    "due",
    "garden",
    "river",
    "window",
    "order",
    "table",
    "paper",
    "house",
    "contract",
    "party",
    "notice",
]
_SHARED = ("*.jpg", "*.webp")
_NOT_PHOTOS = {"formats", "more-formats", "masks", "maps"}

font = cache(ImageFont.load_default)


@cache
def shared_photos() -> list[Path]:
    found = (path for pattern in _SHARED for path in data_folder().rglob(pattern))
    return sorted(path for path in found if not _NOT_PHOTOS & set(path.relative_to(data_folder()).parts))


def source_of(path: Path) -> str:
    """The same for the files of one photo: several sets took theirs from COCO, and kept its numbers."""
    from_coco = path.parent.name == "coco" or re.search("(train|val)2014_", path.name)
    return f"COCO {int(path.stem.rpartition('_')[2])}" if from_coco else str(path)


@cache
def larger_photos() -> list[Path]:
    """Those of 400 pixels or so, in a fixed random order."""
    paths = sorted([*data_folder("holidays").glob("*.jpg"), *data_folder("portraits").glob("*/images/*")])
    return Random(0).sample(paths, len(paths))


def photos_from(place: int) -> Photos:
    paths = larger_photos()
    yield from (Image.open(paths[step % len(paths)]).convert("RGB") for step in count(place))


def words(random: Random, number: int) -> str:
    return " ".join(random.choices(_WORDS, k=number))


def random_color(random: Random, low: int = 20, high: int = 220) -> tuple[int, ...]:
    return tuple(random.randint(low, high) for _ in range(3))


def _twice(base: Image.Image, values: list, draw: Callable) -> tuple[Image.Image, Image.Image]:
    first, second = base.copy(), base.copy()
    for image, value in zip((first, second), values, strict=True):
        draw(ImageDraw.Draw(image), value)
    return first, second


def _numbers(random: Random) -> list[str]:
    """Two amounts that differ in one digit, half of the time in one that looks like the other."""
    digits = (
        random.choice(["38", "68", "89", "08", "56", "17"])
        if random.random() < 0.5
        else random.sample("0123456789", 2)
    )
    before, after = random.randrange(1, 99), random.randrange(10, 99)
    return [f"{before}{digit}.{after}" for digit in digits]


def document(random: Random, photos: Photos) -> Pair:
    """A page on which one digit differs. Half are scans, with grain and grey paper."""
    size = random.choice([10, 12, 14, 18, 26])
    page = Image.new("L", (size * 44, size * 62), 255)
    draw, text = ImageDraw.Draw(page), font(size)
    draw.rectangle((3 * size, 3 * size, 41 * size, 6 * size), random.randint(40, 200))
    for line in range(random.randint(3, 16)):
        draw.text((4 * size, (9 + 2 * line) * size), words(random, random.randint(2, 7)), 0, text)
    place = random.uniform(4, 34) * size, random.uniform(44, 58) * size
    pages = _twice(page, _numbers(random), lambda draw, number: draw.text(place, f"Total {number}", 0, text))
    if random.random() < 0.5:
        grain = np.random.default_rng(random.getrandbits(32)).integers(20, 32, page.size[::-1], np.uint8)
        pages = [Image.fromarray(cv2.convertScaleAbs(np.asarray(one), alpha=0.8) + grain) for one in pages]
    return pages[0].convert("RGB"), pages[1].convert("RGB"), _LEGIBLE / size


def screenshot(random: Random, photos: Photos) -> Pair:
    """A light or dark app in which one digit of a grey label differs."""
    size = random.choice([12, 14, 20, 28])
    paper, ink, grey = random.choice([("white", "black", "#707070"), ("#181a1e", "#e8e8e8", "#909090")])
    screen = Image.new("RGB", (size * 27, size * 58), paper)
    draw = ImageDraw.Draw(screen)
    draw.rectangle((0, 0, 27 * size, 6 * size), random_color(random))
    for row in range(8, 52, 5):
        draw.ellipse((size, row * size, 4 * size, (row + 3) * size), random_color(random))
        draw.text((5 * size, row * size), f"{words(random, 2)}\n{words(random, 4)}", ink, font(size))
    place = 22 * size, random.randrange(8, 52, 5) * size
    return *_twice(
        screen, _numbers(random), lambda draw, time: draw.text(place, time, grey, font(size))
    ), _LEGIBLE / size


def chart(random: Random, photos: Photos) -> Pair:
    """One bar, or one point of a line, is 4 to 8 pixels higher."""
    base = Image.new("RGB", (800, 500), "white")
    draw, color, bars = ImageDraw.Draw(base), random_color(random, 0, 170), random.random() < 0.5
    for y in range(50, 451, 80):
        draw.line((60, y, 760, y), "lightgrey")
        draw.text((20, y - 7), str(450 - y), "black", font(13))
    heights = [random.randint(80, 420) for _ in range(12)]
    changed = list(heights)
    changed[random.randrange(12)] -= random.randint(4, 8)

    def plot(draw, values):
        points = [(80 + 56 * place, y) for place, y in enumerate(values)]
        for x, y in points:
            draw.rectangle((x, y, x + 36, 450), color) if bars else draw.circle((x, y), 4, color)
        if not bars:
            draw.line(points, color, 2)

    return *_twice(base, [heights, changed], plot), 0.5


def colourway(random: Random, photos: Photos) -> Pair:
    """A pen, a ring's stone or a shirt in two colours, which lie 30 to 80 levels apart in one channel."""
    base = Image.new("RGB", (600, 600), "white")
    first = random_color(random, 20, 170)
    second, channel = list(first), random.randrange(3)
    second[channel] += random.randint(30, 80)
    x, y = random.randint(60, 120), random.randint(150, 300)
    box = random.choice([(x, y, x + 400, y + 18), (x, y, x + 40, y + 40), (x, y, x + 300, y + 280)])
    ImageDraw.Draw(base).ellipse((x - 30, y + 10, x + 170, y + 210), outline="goldenrod", width=12)
    return *_twice(
        base, [first, tuple(second)], lambda draw, color: draw.rounded_rectangle(box, 8, color)
    ), 0.5


def small_thing(random: Random, photos: Photos) -> Pair:
    """A thing of 16 to 40 pixels on white, in two shapes."""
    circle = random.randint(100, 600), random.randint(100, 600), random.randint(8, 20)
    color, turn = random_color(random, 0, 170), random.randint(0, 90)
    sides = random.sample([3, 4, 5, 32], 2)
    base = Image.new("RGB", (700, 700), "white")
    return *_twice(base, sides, lambda draw, number: draw.regular_polygon(circle, number, turn, color)), 0.6


def dark_frame(random: Random, photos: Photos) -> Pair:
    """Two photos at a twentieth of their brightness, or a night sky with one more star."""
    if random.random() < 0.4:
        first, second = next(photos), next(photos)
        return *(one.resize(first.size).point(lambda level: level // 20) for one in (first, second)), 0.5
    sky = Image.new("RGB", (800, 600), (6, 6, 12))
    stars = [(random.randrange(790), random.randrange(590)) for _ in range(random.randint(2, 80))]
    light = (random.randint(120, 255),) * 3

    def plot(draw, some):
        for x, y in some:
            draw.ellipse((x, y, x + 3, y + 3), light)

    return *_twice(sky, [stars, stars[1:]], plot), 0.6


def burst(random: Random, photos: Photos) -> Pair:
    """Two shots with their own sensor noise, between which the camera, the light or a small part moved."""
    while (first := np.asarray(next(photos))).std() < 30:  # Nothing can be seen to move in a black photo.
        pass
    height, width = first.shape[:2]
    ys, xs = np.indices((height, width), np.float32)
    busy = cv2.cornerMinEigenVal(cv2.pyrUp(cv2.pyrDown(first[..., 1]), dstsize=(width, height)), 15)
    y, x = np.unravel_index(np.argsort(busy, axis=None)[-random.randint(1, busy.size // 10)], busy.shape)
    match random.choice(["camera", "part", "part", "light"]):
        case "camera":
            second = cv2.remap(
                first,
                xs + random.uniform(1.5, 3),
                ys + random.uniform(-2, 2),
                cv2.INTER_CUBIC,
                borderMode=cv2.BORDER_REFLECT,
            )
        case "part":
            lift = random.uniform(3, 6) * np.exp(-((xs - int(x)) ** 2 + (ys - int(y)) ** 2) / (2 * 10**2))
            second = cv2.remap(first, xs + lift, ys + lift, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        case _:
            second = cv2.convertScaleAbs(first, alpha=random.uniform(0.85, 0.92))
    noise = np.random.default_rng(random.getrandbits(32)).integers(-2, 3, (2, *first.shape))
    return *(
        Image.fromarray(one) for one in (np.array([first, second]) + noise).clip(0, 255).astype(np.uint8)
    ), 0.6


NEGATIVES: dict[str, Callable[[Random, Photos], Pair]] = {
    "documents": document,
    "screenshots": screenshot,
    "charts": chart,
    "colourways": colourway,
    "small things on white": small_thing,
    "dark frames": dark_frame,
    "bursts": burst,
}


def saved(image: Image.Image, format: str = "JPEG", **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def scaled(image: Image.Image, scale: float, method: int = Image.Resampling.LANCZOS) -> Image.Image:
    return image.resize((round(image.width * scale), round(image.height * scale)), method)


def resized(image: Image.Image, scale: float, random: Random) -> Image.Image:
    """By one of Pillow's or OpenCV's methods, or in two steps."""
    if scale < 1 and random.random() < 0.15:
        return scaled(
            image.reduce(2) if scale < 0.5 else scaled(image, scale**0.5),
            scale * 2 if scale < 0.5 else scale**0.5,
        )
    if random.random() < 0.75:
        return scaled(
            image,
            scale,
            Image.Resampling[
                random.choice(["LANCZOS", "BICUBIC", "BILINEAR", "BOX", "LANCZOS", "BICUBIC", "NEAREST"])
            ],
        )
    method = random.choice([cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC])
    size = round(image.width * scale), round(image.height * scale)
    return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=method))


def compressed(
    image: Image.Image, random: Random, qualities: tuple[int, int] = (30, 95)
) -> tuple[str, bytes]:
    """An extension and a file: mostly JPEG, and otherwise WebP or PNG."""
    quality = random.randint(*qualities)
    match random.choice(["jpg"] * 6 + ["webp", "png"]):
        case "jpg":
            return "jpg", saved(image, quality=quality)
        case "webp":
            return "webp", saved(image, "WEBP", quality=quality, method=2)
    return "png", saved(image, "PNG", compress_level=1)


def negative_pair(kind: str, seed: int) -> list[tuple[str, bytes]]:
    """Two files of different pictures. In half of the pairs, one is smaller than the other."""
    random = Random(f"{kind} {seed}")
    first, second, least_scale = NEGATIVES[kind](random, photos_from(4 * seed))
    if random.random() < 0.5:
        second = scaled(
            second,
            random.uniform(least_scale, 1),
            random.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC]),
        )
    return [compressed(first, random), compressed(second, random)]


_TURNS = [Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270]

COPIES: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "resized": lambda image, random: resized(image, random.uniform(0.25, 0.95), random),
    "enlarged": lambda image, random: resized(image, random.uniform(1.2, 2), random),
    "recompressed": lambda image, random: image,
    "mirrored": lambda image, random: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda image, random: image.transpose(random.choice(_TURNS)),
    "turned and resized": lambda image, random: scaled(
        image.transpose(random.choice(_TURNS)), random.uniform(0.4, 0.9)
    ),
}


def copy_of(original: bytes, how: str, random: Random) -> tuple[str, bytes]:
    return compressed(COPIES[how](Image.open(io.BytesIO(original)).convert("RGB"), random), random, (20, 95))
