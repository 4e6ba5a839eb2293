"""Draw the README's picture from a real search: ``python examples/readme_picture.py docs/search.jpg``.

The photos are scikit-image's. They are in the public domain or under CC0.
"""

import sys
import tempfile
from pathlib import Path

import skimage.data
from PIL import Image, ImageDraw, ImageFont, ImageOps

import lookalike

PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "camera.png", "rocket.jpg")
CELL, GAP, LABEL = 180, 14, 40
COLUMNS = 3
PAPER, INK, WELL = "#faf9f7", "#33323a", "#d9dce6"


def main(out: Path) -> None:
    photos = [Path(skimage.data.__file__).with_name(name) for name in PHOTOS]
    with Image.open(photos[0]) as astronaut:
        query = ImageOps.mirror(astronaut.crop((40, 0, 400, 440))).convert("L")
        closer = astronaut.crop((0, 0, 450, 300))
    step, row = CELL + GAP, CELL + LABEL
    side = (620, 3 * row - LABEL)
    sheet = Image.new("RGB", ((COLUMNS + 1) * step + side[0] + 6 * GAP, 3 * row + GAP), PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(19)

    def place(picture: Image.Image, x: int, y: int, size: tuple[int, int] = (CELL, CELL)) -> None:
        fitted = ImageOps.contain(picture.convert("RGBA"), size, Image.Resampling.LANCZOS)
        corner = x + (size[0] - fitted.width) // 2, y + (size[1] - fitted.height) // 2
        sheet.paste(WELL, (*corner, corner[0] + fitted.width, corner[1] + fitted.height))
        sheet.paste(fitted, corner, fitted)

    with tempfile.TemporaryDirectory() as scratch, lookalike.open(Path(scratch, "idx"), create=True) as db:
        db.index(*photos, workers=1)
        db.upsert(closer)
        found = db.search(query, k=COLUMNS, crop="2:3", mask=True, collage=side)
        pen.text((GAP, GAP), "A query", INK, font)
        place(query, GAP, LABEL)
        left = step + 3 * GAP
        rows = {
            "Its hits": [hit.image for hit in found],
            "Cropped to 2:3": [hit.crops[0].image for hit in found],
            "Cut out": [hit.mask.cutout for hit in found],
        }
        for number, (label, pictures) in enumerate(rows.items()):
            pen.text((left, number * row + GAP), label, INK, font)
            for column, picture in enumerate(pictures):
                place(picture, left + column * step, number * row + LABEL)
        left += COLUMNS * step + 2 * GAP
        pen.text((left, GAP), "As a collage", INK, font)
        place(found.collage.image, left, LABEL, side)
    sheet.save(out, quality=88)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
