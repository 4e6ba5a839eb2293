"""The training photos, decoded once and sorted by what is known about them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import decode

FIRST_HELD_OUT_SCENE = "06000"
"""The photos of ``scenes`` from this stem on are kept for scoring."""


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    pixels: Pixels
    """uint8 (height, width, 3) RGB."""
    mask: Pixels
    """uint8 (height, width): the share of a pixel that is person."""
    trust: Pixels
    """uint8 (height, width): the weight of ``mask`` in the loss, 255 where people labelled it."""
    landmarks: Floats
    """(faces, 5, 2) in pixels, the largest face first."""


@dataclass(frozen=True)
class Photos:
    close_ups: list[Photo]
    full_bodies: list[Photo]
    everyday_people: list[Photo]
    """People in any pose with true masks, a few dozen."""
    things: list[Photo]
    """Animals and objects. Here the mask covers the thing."""
    statues: list[Photo]
    """As ``things``."""
    places: list[Photo]
    """Small photos, taken to show nobody."""
    unlabelled: list[Photo]
    """Groups, streets, rooms and sports, whose masks the teacher fills in."""


def load_photos(data: Path) -> Photos:
    """Read the training splits of ``portraits``, ``crops``, ``saliency``, V-COCO and ``scenes``."""
    landmarks = _landmarks(data)
    subjects = json.loads((Path(__file__).parent / "subjects.json").read_text())

    def read(paths: list[Path], *, masked: bool = True) -> list[Photo]:
        return [_read(path, landmarks.get(path, np.zeros((0, 5, 2))), masked) for path in paths]

    def listed(pattern: str) -> list[Path]:
        return sorted(data.glob(pattern))

    crops = listed("crops/images/*[02468].webp")
    people, mixed, statues = (
        [path for path in crops if path.stem in subjects[kind]] for kind in ("people", "mixed", "statues")
    )
    actions = map(json.loads, (data / "relations/vcoco/train.jsonl").read_text().splitlines())
    unlabelled = [
        *mixed,
        *(data / "relations/vcoco" / record["file"] for record in actions if record["has_image"]),
        *listed("saliency/train/images/osie_*"),
        *listed("saliency/train/images/salicon_*"),
        # Crowds and landscapes are much alike, and the teacher is slow.
        *listed("saliency/train/images/eyecrowd_*")[::2],
        *listed("saliency/train/images/scene_*")[::2],
    ]
    places = [path for path in listed("scenes/*.webp") if path.stem < FIRST_HELD_OUT_SCENE]
    return Photos(
        close_ups=read(listed("portraits/train/images/eg1800_*")),
        full_bodies=read(listed("portraits/train/images/ccp_*")),
        everyday_people=read(people),
        things=read(sorted({*crops} - {*people, *mixed, *statues})),
        statues=read(statues),
        places=read(places[::2], masked=False),
        unlabelled=read(unlabelled, masked=False),
    )


def without_people(photo: Photo) -> Photo:
    """The photo with an empty, trusted mask. Any false faces stay, as they do in use."""
    return replace(photo, mask=np.zeros_like(photo.mask), trust=np.full_like(photo.mask, 255))


def _read(path: Path, landmarks: Floats, masked: bool) -> Photo:
    pixels = decode(path).pixels
    mask = np.zeros(pixels.shape[:2], np.uint8)
    if masked:
        mask[decode(path.parent.parent / "masks" / f"{path.stem}.png").pixels[..., 0] >= 128] = 255
    return Photo(path.stem, pixels, mask, np.full_like(mask, 255), landmarks)


def _landmarks(data: Path) -> dict[Path, Floats]:
    found = {}
    for record in map(json.loads, (data / "faces/faces.jsonl").read_text().splitlines()):
        faces = [face for face in record["faces"] if face["score"] >= 0.8]
        faces.sort(key=lambda face: face["box"][1] - face["box"][3])
        found[data / record["image"]] = np.array([face["landmarks"] for face in faces]).reshape(-1, 5, 2)
    return found
