"""Training photos with whichever labels they have, decoded once and held in memory."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_training.files import mask_in, pictures_in, read_picture
from lookalike_vision.decoding import resize
from lookalike_vision.geometry import Size
from lookalike_vision.shrinking import size_of

SURE_FACE = 0.8
"""A labelled face with a lower score is neither taught nor penalised."""

_PHOTO_SIDE = 400
_MAP_SIDE = 64
_STREET_FASHION = "ccp_"
_LABEL_FOLDERS = {"attention": "maps", "subject": "masks"}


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
    faces_known: bool = True
    """If not, the photo may show faces that ``faces`` lacks, and teaches nothing about them."""

    @property
    def size(self) -> Size:
        return size_of(self.pixels)

    @property
    def is_street_fashion(self) -> bool:
        """Of CCP, whose photos are much alike: one person, with a mask, stands in the middle of each."""
        return self.path.stem.startswith(_STREET_FASHION)


def own_examples(folder: Path) -> list[Example]:
    """Photos in ``images``, each with a file of its stem in ``maps``, in ``masks`` or in both.

    In SALICON's layout, these are the folders' ``train`` parts.
    """
    part = "train" if (folder / "images" / "train").is_dir() else ""
    photos = _pictures(folder / "images" / part)
    kinds = {name: kind for name, kind in _LABEL_FOLDERS.items() if (folder / kind).is_dir()}
    labels = {name: _pictures(folder / kind / part) for name, kind in (kinds or _LABEL_FOLDERS).items()}
    for name, files in labels.items():
        if lacking := sorted(photos.keys() - files.keys()):
            raise InvalidInputError(
                f"{len(lacking):,} photos have no map in {folder / kinds[name] / part},"
                f" first {photos[lacking[0]].name}: give each a map with the same stem"
            )
    return [
        _example(path, None, {name: _layer(files[stem]) for name, files in labels.items()})
        for stem, path in photos.items()
    ]


def permitted_photos(data: Path) -> list[Path]:
    """The training photos of the labelled data whose terms don't limit them to research."""
    # SALICON and V-COCO both draw on COCO, and end their stems with its id.
    scored = {stem[-12:] for stem in _pictures(data / "saliency/val/images")}
    with (data / "relations/vcoco/train.jsonl").open() as lines:
        actions = [data / "relations/vcoco" / row["file"] for row in map(json.loads, lines) if row["file"]]
    return [
        *_pictures(data / "saliency/train/images").values(),
        *_pictures(data / "coco").values(),
        *(
            path
            for stem, path in _pictures(data / "portraits/train/images").items()
            if stem.startswith(_STREET_FASHION)
        ),
        *(path for path in actions if path.stem[-12:] not in scored),
    ]


def labelled_examples(data: Path, photos: Iterable[Path], labels: Path | None = None) -> list[Example]:
    """Photos of the labelled data with the labels that lie beside them.

    ``labels`` is a folder that ``lookalike_training.labelling`` wrote. It adds masks of subjects, and tells
    which photos show nobody, and so no face.
    """
    with (data / "faces" / "faces.jsonl").open() as lines:
        faces = {data / record["image"]: record["faces"] for record in map(json.loads, lines)}
    masks, people = (_pictures(labels / kind) if labels else {} for kind in ("subjects", "people"))
    nobody: dict[str, list[dict[str, Floats]]] = {
        stem: [] for stem, path in people.items() if not _layer(path).values.any()
    }

    def layers(photo: Path) -> dict[str, Layer]:
        found = {"subject": _layer(masks[photo.stem])} if photo.stem in masks else {}
        beside = {
            name: photo.parents[1] / kind / f"{photo.stem}.png" for name, kind in _LABEL_FOLDERS.items()
        }
        return found | {name: _layer(path) for name, path in beside.items() if path.exists()}

    return [_example(photo, faces.get(photo, nobody.get(photo.stem)), layers(photo)) for photo in photos]


def photos_in(folder: Path) -> list[Path]:
    """The pictures of a plain folder, by name."""
    return list(_pictures(folder).values())


def _pictures(folder: Path) -> dict[str, Path]:
    if not (paths := pictures_in(folder)):
        raise InvalidInputError(f"{folder} holds no pictures: see docs/models/scene.md for the layout")
    return {path.stem: path for path in paths}


def _example(path: Path, faces: list[dict[str, Floats]] | None, layers: dict[str, Layer]) -> Example:
    photo = read_picture(path, _PHOTO_SIDE)
    points = np.array([np.append(face["box"], face["landmarks"]) for face in faces or []]).reshape(-1, 7, 2)
    sure = np.array([face["score"] >= SURE_FACE for face in faces or []], np.float32)
    return Example(path, photo.pixels, layers, points / photo.size, sure, faces_known=faces is not None)


def _layer(path: Path) -> Layer:
    picture = read_picture(path)
    grey = resize(mask_in(picture), picture.size.within(_MAP_SIDE))
    return Layer(grey[None].astype(np.float32) / 255)
