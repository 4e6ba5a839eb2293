"""Learn the visual words and write ``words.onnx``."""

import argparse
from pathlib import Path

import numpy as np
import torch

from lookalike_training.export import export
from lookalike_training.words.vocabulary import Vocabulary
from lookalike_vision.decoding import preview
from lookalike_vision.features.words import SIFT_LENGTH, keypoints

_EVERY = 8
"""One photo in so many gives each word over a thousand descriptors."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.words", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled data")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    arguments = parser.parse_args()
    if not (photos := sorted(arguments.data.glob("saliency/train/images/*"))[::_EVERY]):
        parser.error(f"{arguments.data} holds no saliency/train: name the folder of labelled data")
    export(
        Vocabulary(np.concatenate([keypoints(preview(photo).pixels)[0] for photo in photos])),
        {"descriptors": torch.zeros(3, SIFT_LENGTH), "weights": torch.ones(3)},
        ["vector"],
        arguments.out,
        free_axes={"descriptors": {0: "points"}, "weights": {0: "points"}},
    )


if __name__ == "__main__":
    main()
