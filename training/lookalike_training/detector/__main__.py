"""Label photos, train the detector and write ``object_finder.onnx``. A second run resumes the first."""

import argparse
from pathlib import Path

import torch

from lookalike_training.detector.labelling import label_photos
from lookalike_training.detector.model import Detector
from lookalike_training.detector.recipe import STEPS, fit, sample_of, views_of
from lookalike_training.loop import Run


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.detector", description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="picture files, each with a name of its own")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder for the checkpoint, and 1 MB for each photo"
    )
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error(f"--steps is {arguments.steps}, but must be at least 1")
    if len({photo.name for photo in arguments.photos}) < len(arguments.photos):
        parser.error("two of the photos have the same name")
    views = views_of(label_photos(arguments.photos, arguments.work))
    samples = [sample_of(view, arguments.work) for view in views]
    print(f"{len(samples)} views")
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(arguments.steps, arguments.work / "detector.pt", arguments.device, save_every=300)
    fit(Detector(), samples, run, arguments.out)


if __name__ == "__main__":
    main()
