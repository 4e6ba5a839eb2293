"""Training photos with whichever labels they have, decoded once and held in memory."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import decode, resize
from lookalike_vision.errors import InvalidInputError, UnreadablePictureError
from lookalike_vision.geometry import Size

SURE_FACE = 0.8
"""A labelled face with a lower score is neither taught nor penalised."""

_PHOTO_SIDE = 400
_MAP_SIDE = 64
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}


@dataclass(frozen=True, eq=False)
class Layer:
    """A label that is stretched over the whole photo."""

    values: Floats
    """(channels, rows, columns)."""
    trust: float = 1.0
    """The weight of its loss."""


@dataclass(frozen=True, eq=False)
class Example:
    path: Path
    pixels: Pixels
    layers: dict[str, Layer]
    """Any of ``attention`` and ``subject``, from 0 to 1, and the teacher's ``features``."""
    faces: Floats
    """(faces, 7, 2) two corners and five landmarks, as fractions of the photo's sides."""
    sure: Floats
    """(faces,) 1 for a face to teach, 0 for a doubtful one."""

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[1], self.pixels.shape[0])


def attention_examples(folder: Path) -> list[Example]:
    """Photos in ``images`` with maps of the same stems in ``maps``; in SALICON's layout, its ``train``."""
    part = "train" if (folder / "images" / "train").is_dir() else ""
    photos, maps = _pictures(folder / "images" / part), _pictures(folder / "maps" / part)
    if lacking := sorted(photos.keys() - maps.keys()):
        raise InvalidInputError(
            f"{len(lacking):,} photos have no map in {folder / 'maps' / part},"
            f" first {photos[lacking[0]].name}: give each a map with the same stem"
        )
    return [_example(path, [], attention=maps[stem]) for stem, path in photos.items()]


def scene_examples(data: Path) -> list[Example]:
    """The training split of the labelled data: attention, subject masks, portraits, and all their faces."""
    with (data / "faces" / "faces.jsonl").open() as lines:
        faces = {data / record["image"]: record["faces"] for record in map(json.loads, lines)}

    def labelled(paths: Iterable[Path], layer: str, folder: str) -> list[Example]:
        return [
            _example(path, faces[path], **{layer: path.parents[1] / folder / f"{path.stem}.png"})
            for path in paths
        ]

    even = [path for stem, path in _pictures(data / "crops/images").items() if stem[-1] in "02468"]
    # SALICON and V-COCO both draw on COCO, and end their stems with its id.
    scored = {stem[-12:] for stem in _pictures(data / "saliency/val/images")}
    with (data / "relations/vcoco/train.jsonl").open() as lines:
        actions = [data / "relations/vcoco" / row["file"] for row in map(json.loads, lines) if row["file"]]
    return [
        *labelled(_pictures(data / "saliency/train/images").values(), "attention", "maps"),
        *labelled(even, "subject", "masks"),
        *(_example(path, faces[path]) for path in actions if path.stem[-12:] not in scored),
        *labelled(_pictures(data / "portraits/train/images").values(), "subject", "masks"),
    ]


def _pictures(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _PICTURE_SUFFIXES)
    if not paths:
        raise InvalidInputError(f"{folder} holds no pictures: see docs/models/scene.md for the layout")
    return {path.stem: path for path in paths}


def _example(path: Path, faces: list[dict[str, Floats]], **maps: Path) -> Example:
    pixels, size = _read(path, _PHOTO_SIDE)
    layers = {name: _layer(source) for name, source in maps.items()}
    points = np.array([np.append(face["box"], face["landmarks"]) for face in faces]).reshape(-1, 7, 2)
    sure = np.array([face["score"] >= SURE_FACE for face in faces], np.float32)
    return Example(path, pixels, layers, points / size, sure)


def _layer(path: Path) -> Layer:
    pixels, size = _read(path, None)
    grey = resize(pixels[..., 0], size.within(_MAP_SIDE))
    return Layer(grey[None].astype(np.float32) / 255)


def _read(path: Path, long_side: int | None) -> tuple[Pixels, Size]:
    try:
        picture = decode(path, long_side)
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"{path}: {error}") from error
    return picture.pixels, picture.size
