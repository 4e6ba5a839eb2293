"""Learn the visual words and write ``words.onnx``."""

from pathlib import Path

import numpy as np
import torch

from lookalike_training.commands import parsed, parser_for
from lookalike_training.export import export
from lookalike_training.scene.examples import photos_in
from lookalike_training.words.vocabulary import Vocabulary
from lookalike_vision.decoding import preview
from lookalike_vision.features.words import SIFT_LENGTH, keypoints

_EVERY = 8
"""One photo in so many gives each word over a thousand descriptors."""
_LEAST_PHOTOS = 100


def main() -> None:
    parser = parser_for("words", __doc__)
    parser.add_argument("data", type=Path, help="the labelled data, or a folder of photos")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    with parsed(parser) as arguments:
        labelled = arguments.data / "saliency/train/images"
        photos = photos_in(labelled)[::_EVERY] if labelled.is_dir() else photos_in(arguments.data)
        if len(photos) < _LEAST_PHOTOS:
            parser.error(
                f"{len(photos)} photos are too few to learn words from: give at least {_LEAST_PHOTOS}"
            )
        descriptors = np.concatenate([keypoints(preview(photo).pixels)[0] for photo in photos])
    export(
        Vocabulary(descriptors),
        {"descriptors": torch.zeros(3, SIFT_LENGTH), "weights": torch.ones(3)},
        ["vector"],
        arguments.out,
        free_axes={"descriptors": {0: "points"}, "weights": {0: "points"}},
    )


if __name__ == "__main__":
    main()
