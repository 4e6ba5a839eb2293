"""Train the portrait network and write ``portrait.onnx``. A second run goes on from the checkpoint."""

import argparse
from pathlib import Path

import torch

from lookalike_training.loop import Run
from lookalike_training.portrait.model import PortraitNetwork
from lookalike_training.portrait.photos import load_photos
from lookalike_training.portrait.recipe import STEPS, fit
from lookalike_vision.errors import InvalidInputError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.portrait", description=__doc__)
    parser.add_argument(
        "labels", type=Path, nargs="+", help="folders with images/, and masks in people/ or masks/"
    )
    parser.add_argument("--without", action="append", default=[], help="skip the stems that start with this")
    parser.add_argument("--faces", type=Path, help="a JSON Lines file with the photos' facial landmarks")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the checkpoint")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error(f"--steps is {arguments.steps}, but must be at least 1")

    try:
        photos = load_photos(arguments.labels, arguments.faces, arguments.without)
    except (InvalidInputError, FileNotFoundError) as error:
        parser.error(str(error))
    print(", ".join(f"{len(group)} {name}" for name, group in vars(photos).items()))
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(arguments.steps, arguments.work / "portrait.pt", arguments.device, save_every=250)
    fit(PortraitNetwork(), photos, run, arguments.out)


if __name__ == "__main__":
    main()
