"""Screenshots, slides, scanned pages and receipts with known words, drawn from seeds.

The words are runs of the labelled captions, and of Python's own manual. The fonts are Matplotlib's.
"""

import io
import json
import random
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from tests.fixtures.data import data_folder

_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_SANS = ("DejaVuSans", "cmss10", "DejaVuSansMono", None)
_SERIF = ("STIXGeneral", "DejaVuSerif", "cmr10", "STIXGeneralItalic")
_BOLD = ("DejaVuSans-Bold", "STIXGeneralBol", "DejaVuSans", None)
_THEMES = (("white", "#202124"), ("#1e1e1e", "#d4d4d4"), ("#f3f4f6", "#5f6368"), ("#10304f", "white"))


class Document(NamedTuple):
    image: bytes
    text: str


@cache
def _prose() -> list[list[str]]:
    captions = json.dumps(list(json.loads((data_folder("captions") / "captions.json").read_text()).values()))
    return [re.findall(r"[A-Za-z]+[.,]?|\d+", text) for text in (captions, " ".join(topics.values()))]


class _Sheet:
    """A picture that remembers what is written on it."""

    def __init__(self, rng: random.Random, size: tuple[int, int], theme: tuple[str, str]) -> None:
        self.rng, self.ink, self.lines = rng, theme[1], list[str]()
        self.image = Image.new("RGB", size, theme[0])
        self.draw = ImageDraw.Draw(self.image)

    def write(self, x: int, y: int, width: float, font: str | None, size: int, lines: int = 1) -> int:
        """A paragraph. Returns the height at which the next one starts."""
        face = ImageFont.truetype(_FONTS / f"{font}.ttf", size) if font else ImageFont.load_default(size)
        prose = self.rng.choice(_prose())
        at = self.rng.randrange(len(prose) - 2000)
        for _ in range(lines):
            line = prose[at]
            while face.getlength(longer := f"{line} {prose[(at := at + 1)]}") < width:
                line = longer
            self.draw.text((x, y), line, self.ink, face)
            self.lines.append(line)
            y += round(size * 1.35)
        return y + size

    def photo(self, x: int, y: int, width: int, height: int) -> None:
        with Image.open(self.rng.choice(sorted(data_folder("holidays").glob("10[0-2]*.jpg")))) as photo:
            self.image.paste(photo.resize((width, height)), (x, y))

    def scanned(self, degrees: float) -> "_Sheet":
        turned = self.image.convert("L").rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor=255)
        soft = np.asarray(turned.filter(ImageFilter.GaussianBlur(0.7))) * 0.8 + 30
        grain = np.random.default_rng(self.rng.getrandbits(32)).normal(0, 6, soft.shape)
        self.image = Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))
        return self

    def saved(self, format: str) -> Document:
        self.image.save(file := io.BytesIO(), format)
        return Document(file.getvalue(), "\n".join(self.lines))


def _desktop(rng: random.Random) -> _Sheet:
    width, height = rng.choice([(1366, 768), (1920, 1080), (2560, 1440)])
    sheet, font = _Sheet(rng, (width, height), rng.choice(_THEMES)), rng.choice(_SANS)
    size = rng.randint(12, 15) if width < 2000 else rng.randint(14, 22)
    for x in range(20, width // 2, 10 * size):
        sheet.write(x, 10, 7 * size, font, size)
    sheet.draw.line([(width, 3 * size), (15 * size, 3 * size), (15 * size, height)], "grey")
    for y in range(5 * size, 35 * size, 3 * size):
        sheet.draw.ellipse((8, y, 8 + size, y + size), "steelblue")
        sheet.write(2 * size, y, 11 * size, font, size)
    y = sheet.write(17 * size, 5 * size, 45 * size, rng.choice(_BOLD), 2 * size)
    for _ in range(4):
        y = sheet.write(17 * size, y, 45 * size, font, size, rng.randint(2, 5))
    sheet.photo(65 * size, 6 * size, 24 * size, 18 * size)
    return sheet


def _phone(rng: random.Random, width: int = 1170, height: int = 2532) -> _Sheet:
    sheet, font, size = _Sheet(rng, (width, height), rng.choice(_THEMES)), rng.choice(_SANS), width // 28
    y = sheet.write(size, size, 10 * size, font, size * 3 // 4)
    while y < height - 18 * size:
        y = sheet.write(size, y, width * 0.7, rng.choice(_BOLD), size)
        y = sheet.write(size, y, width * 0.9, font, size, rng.randint(1, 4))
        if rng.random() < 0.3:
            sheet.photo(size, y, width - 2 * size, 9 * size)
            y += 10 * size
    return sheet


def _slide(rng: random.Random) -> _Sheet:
    unit = rng.choice([80, 120])
    sheet, font = _Sheet(rng, (16 * unit, 9 * unit), rng.choice(_THEMES)), rng.choice(_SANS + _SERIF)
    y = sheet.write(unit, unit // 2, 14 * unit, rng.choice(_BOLD), round(unit * rng.uniform(0.6, 1.2)))
    for _ in range(rng.randint(1, 4)):
        y = sheet.write(unit, y, 8 * unit, font, unit // 3, rng.randint(1, 2))
    sheet.photo(10 * unit, 3 * unit, 5 * unit, 4 * unit)
    sheet.write(unit, round(8.5 * unit), 5 * unit, font, unit // 6)
    return sheet


def _page(rng: random.Random) -> _Sheet:
    dpi, columns = rng.choice([150, 200, 300]), rng.choice([1, 2])
    sheet, font = _Sheet(rng, (round(8.3 * dpi), round(11.7 * dpi)), ("white", "black")), rng.choice(_SERIF)
    size, width = rng.randint(9, 12) * dpi // 72, round(6.6 * dpi / columns)
    top = sheet.write(dpi, dpi, 6 * dpi, rng.choice(_BOLD), 2 * size)
    for column in range(columns):
        y = top
        while y < 9 * dpi:
            y = sheet.write(dpi + column * width, y, width - dpi // 4, font, size, rng.randint(3, 8))
    return sheet.scanned(rng.uniform(-1.5, 1.5))


def _receipt(rng: random.Random) -> _Sheet:
    sheet, y = _Sheet(rng, (600, 1300), ("white", "#444")), 60
    while y < 1200:
        sheet.write(470, y, 100, "DejaVuSansMono", 18)
        y = sheet.write(40, y, 380, "DejaVuSansMono", 22)
    return sheet.scanned(rng.uniform(-4, 4))


def _turned(rng: random.Random, number: int) -> _Sheet:
    sheet = (_receipt, _slide, _page)[number % 3](rng)
    degrees = (90, 180, 270, rng.uniform(-40, 40))[number // 2 % 4]
    sheet.image = sheet.image.rotate(degrees, Image.Resampling.BICUBIC, True, fillcolor="grey")
    return sheet


KINDS: dict[str, Callable[[random.Random, int], Document]] = {
    "Desktop screenshots": lambda rng, _: _desktop(rng).saved("png"),
    "Phone screenshots": lambda rng, _: _phone(rng).saved("png"),
    "Slides": lambda rng, _: _slide(rng).saved("jpeg"),
    "Scanned pages": lambda rng, _: _page(rng).saved("jpeg"),
    "Receipts": lambda rng, _: _receipt(rng).saved("jpeg"),
    "Turned": lambda rng, number: _turned(rng, number).saved("jpeg"),
    "Very long": lambda rng, _: _phone(rng, rng.choice([720, 1080]), rng.randint(7_000, 12_000)).saved("png"),
}


def document(kind: str, number: int) -> Document:
    return KINDS[kind](random.Random(f"{kind} {number}"), number)
