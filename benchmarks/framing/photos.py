"""The held-out photos that the scene and crop benchmarks score on."""

import json
from functools import cache

from tests.fixtures.data import data_folder


def subject_photos():
    """The photos of ``crops`` whose stems end in an odd digit."""
    return sorted(path for path in data_folder("crops/images").iterdir() if int(path.stem[-1]) % 2)


def face_photos():
    """Each held-out set of photos with face labels, by name."""
    return {
        "saliency/val": sorted(data_folder("saliency/val/images").iterdir()),
        "crops, odd stems": subject_photos(),
        "portraits/val": sorted(data_folder("portraits/val/images").iterdir()),
    }


@cache
def face_labels():
    """The model-labelled faces of each photo, by path."""
    with data_folder("faces/faces.jsonl").open() as lines:
        return {data_folder(record["image"]): record["faces"] for record in map(json.loads, lines)}
