"""The training photos, decoded once and grouped by the kind of label that they have."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_training.labelling.folders import labelled_pairs, read_pair
from lookalike_training.labelling.instances import Instances
from lookalike_vision.decoding import measure
from lookalike_vision.morphology import dilate
from lookalike_vision.shrinking import shrink, size_of

NO_FACES = np.zeros((0, 5, 2))

_MODEL_TRUST, _BYSTANDER_TRUST, _POOR_MASK_TRUST = 230, 150, 70
"""Values of ``Photo.trust`` in a model-made mask: in general, on bystanders, and on doubtful outlines."""
_LEAST_QUALITY, _CUT_OUT_QUALITY = 0.8, 0.9
"""The segmenter's own estimate of IoU below which an outline is doubtful, and from which it is pasted."""
_LARGE = 0.18
"""A person who covers this share of a photo is near enough to stand in for a portrait."""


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
    drawn: list[Photo] = field(default_factory=list)
    """People whose masks were drawn by hand."""
    everyday: list[Photo] = field(default_factory=list)
    """People in any pose and company, with model-made masks."""
    large: list[Photo] = field(default_factory=list)
    """Those of ``everyday`` whose people are near the camera."""
    figures: list[Photo] = field(default_factory=list)
    """Single people of ``everyday`` to paste elsewhere."""
    things: list[Photo] = field(default_factory=list)
    """Animals and objects to paste. Here the mask covers the thing."""
    empty: list[Photo] = field(default_factory=list)
    """Photos of nobody."""


def load_photos(folders: Sequence[Path], faces: Path | None = None, without: Sequence[str] = ()) -> Photos:
    """Read folders of labels, less the stems that start with one of ``without``.

    ``faces`` is a JSON Lines file of landmarks. Photos that it doesn't list are taken to show no face.
    """
    photos, landmarks = Photos(), _landmarks(faces) if faces else {}
    for folder in folders:
        for image, label in labelled_pairs(folder, "people"):
            if image.stem.startswith(tuple(without)):
                continue
            pixels, mask = read_pair(image, label)
            points = landmarks.get(image.stem, NO_FACES) * (pixels.shape[1] / measure(image).width)
            photo = Photo(image.stem, pixels, mask, np.full_like(mask, 255), points)
            if (path := folder / "instances" / f"{image.stem}.npz").exists():
                _add_model_labelled(photos, photo, Instances.load(path))
            else:
                (photos.drawn if mask.max() > 127 else photos.empty).append(photo)
    if not photos.empty or not (photos.drawn or photos.everyday):
        raise InvalidInputError(
            "training needs photos with people, and some of nobody, whose masks are black"
        )
    return photos


def without_people(photo: Photo) -> Photo:
    """The photo with an empty, trusted mask. Any false faces stay, as they do in use."""
    return replace(photo, mask=np.zeros_like(photo.mask), trust=np.full_like(photo.mask, 255))


def _add_model_labelled(photos: Photos, photo: Photo, instances: Instances) -> None:
    size = size_of(photo.mask)
    trust = np.full_like(photo.mask, _MODEL_TRUST)
    masks = [shrink(mask * np.uint8(255), size) for mask in instances.masks]
    for box in instances.boxes[len(masks) :][instances.names[len(masks) :] == "person"]:
        left, top, right, bottom = np.rint(box * (size * 2)).astype(int)
        trust[top:bottom, left:right] = _BYSTANDER_TRUST
    trust[photo.mask > 127] = _MODEL_TRUST
    for name, quality, mask in zip(instances.names, instances.qualities, masks, strict=False):
        inside = mask > 127
        if quality >= _CUT_OUT_QUALITY and inside.mean() > 0.06 and _is_in_one_piece(mask):
            cut_out = replace(photo, mask=mask, landmarks=NO_FACES)
            if name == "person":
                photos.figures.append(cut_out)
            elif "person" not in instances.names:
                photos.things.append(cut_out)
        if name == "person" and quality < _LEAST_QUALITY:
            trust[dilate(mask, 7) > 127] = _POOR_MASK_TRUST
        elif name == "person":
            trust[inside & (photo.mask < 128)] = _BYSTANDER_TRUST
    share = (photo.mask > 127).mean()
    if "person" not in instances.names:
        photos.empty.append(without_people(photo))
    elif share > 0.015:
        photos.everyday.append(replace(photo, trust=trust))
        if share > _LARGE:
            photos.large.append(photos.everyday[-1])


def _is_in_one_piece(mask: Pixels) -> bool:
    areas = cv2.connectedComponentsWithStats(mask >> 7)[2][1:, cv2.CC_STAT_AREA]
    return bool(areas.max() > 0.97 * areas.sum())


def _landmarks(path: Path) -> Mapping[str, Floats]:
    found = {}
    for record in map(json.loads, path.read_text().splitlines()):
        faces = [face for face in record["faces"] if face["score"] >= 0.8]
        faces.sort(key=lambda face: face["box"][1] - face["box"][3])
        found[Path(record["image"]).stem] = np.array([face["landmarks"] for face in faces]).reshape(-1, 5, 2)
    return found
