"""The photos that portrait masks are scored on, none of which the network was trained on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import data_folder
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import decode

_SUBJECTS = json.loads(Path(__file__).with_name("portraits_subjects.json").read_text())
_FIRST_HELD_OUT_SCENE = "06000"
_SCENES_WITH_OTHERS = (35, 49, 50, 63, 72, 74, 79)
"""Model-labelled: the small figures whose scene has people of its own, whom the true mask leaves out."""


class Example(NamedTuple):
    pixels: Pixels
    mask: Pixels
    """uint8: 128 and more is the subject."""


def portraits(prefix: str) -> list[Example]:
    return [_read(path) for path in sorted(data_folder("portraits/val/images").glob(f"{prefix}*"))]


def salient_objects(prefix: str) -> list[Example]:
    """The odd ``crops`` photos of ``ecssd`` or ``pascals``."""
    return [_read(path) for path in sorted(data_folder("crops/images").glob(f"{prefix}*[13579].webp"))]


def subjects(kind: str) -> list[Example]:
    """The odd ``crops`` photos of ``people``, of ``statues``, or of other ``things``: mostly animals."""
    paths = sorted(data_folder("crops/images").glob("*[13579].webp"))
    if kind == "things":
        listed = {*_SUBJECTS["people"], *_SUBJECTS["mixed"], *_SUBJECTS["statues"]}
        return [_read(path) for path in paths if path.stem not in listed]
    return [_read(path) for path in paths if path.stem in _SUBJECTS[kind]]


def scenes(kind: str) -> list[Pixels]:
    """The ``empty scenes`` or the ``scenes with people`` of ``saliency/val``. They have no masks."""
    return [decode(data_folder("saliency/val/images") / f"{stem}.webp").pixels for stem in _SUBJECTS[kind]]


def composites(people: Sequence[Example], count: int) -> list[Example]:
    """Two to five of ``people`` at 30 to 95% of the height of 640 x 480, on held-out scenes and things."""
    rng = np.random.default_rng(5)
    places = [
        path for path in sorted(data_folder("scenes").glob("*.webp")) if path.stem >= _FIRST_HELD_OUT_SCENE
    ]
    things = subjects("things")
    made = []
    for number in range(count):
        behind = decode(places[number]).pixels if number % 2 else things[rng.integers(len(things))].pixels
        canvas, mask = Image.fromarray(behind).resize((640, 480)), Image.new("L", (640, 480))
        for index in rng.choice(len(people), rng.integers(2, 6), replace=False):
            figure = Image.fromarray(np.dstack(people[index]))
            figure = figure.crop(figure.getbbox())
            height = round(480 * rng.uniform(0.3, 0.95))
            figure = figure.resize((round(figure.width * height / figure.height), height))
            # Someone whom the frame cut off stands on the lower edge.
            cut_off = people[index].mask[-1].mean() > 25
            top = 480 - height if cut_off else int(rng.integers(480 - height + 1))
            place = (int(rng.integers(max(1, 640 - figure.width))), top)
            canvas.paste(figure, place, figure)
            mask.paste(255, place, figure)
        made.append(Example(np.asarray(canvas), np.asarray(mask)))
    return made


def small_figures(people: Sequence[Example]) -> list[Example]:
    """Each of ``people`` alone in a held-out scene of 800 x 600, a fifth of its height."""
    rng = np.random.default_rng(6)
    made = []
    for number, person in enumerate(people):
        scene = decode(data_folder("scenes") / f"{int(_FIRST_HELD_OUT_SCENE) + 500 + number:05}.webp").pixels
        x, y, width, height = cv2.boundingRect(person.mask)
        figure = Image.fromarray(np.dstack(person)[y : y + height, x : x + width])
        figure.thumbnail((120, 120))
        canvas, mask = Image.fromarray(scene).resize((800, 600)), Image.new("L", (800, 600))
        place = (int(rng.integers(50, 650)), int(rng.integers(200, 470)))
        canvas.paste(figure, place, figure)
        mask.paste(255, place, figure)
        made.append(Example(np.asarray(canvas), np.asarray(mask)))
    return made


def alone(figures: Sequence[Example]) -> list[Example]:
    """Those of ``small_figures`` whose scene shows nobody else."""
    return [example for number, example in enumerate(figures) if number not in _SCENES_WITH_OTHERS]


def green_screen(people: Sequence[Example]) -> tuple[list[Example], list[Pixels]]:
    """``people`` at 600 x 800 with a soft mask, and each one laid over green by it."""
    enlarged = [
        Example(cv2.resize(pixels, (600, 800)), cv2.GaussianBlur(cv2.resize(mask, (600, 800)), (0, 0), 1))
        for pixels, mask in people
    ]
    green = Image.new("RGB", (600, 800), (30, 200, 60))
    shots = [
        Image.composite(Image.fromarray(pixels), green, Image.fromarray(mask)) for pixels, mask in enlarged
    ]
    return enlarged, [np.asarray(shot) for shot in shots]


def _read(path: Path) -> Example:
    mask = decode(path.parent.parent / "masks" / f"{path.stem}.png").pixels[..., 0]
    return Example(decode(path).pixels, mask)
