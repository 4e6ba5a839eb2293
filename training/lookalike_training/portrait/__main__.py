"""Train the portrait network and write ``portrait.onnx``. A second run goes on from the checkpoint."""

import argparse
from pathlib import Path

import torch

from lookalike_training.loop import Run
from lookalike_training.portrait.model import PortraitNetwork
from lookalike_training.portrait.photos import load_photos
from lookalike_training.portrait.recipe import STEPS, fit
from lookalike_training.portrait.teacher import teach


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.portrait", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled data")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder for checkpoints and 1.3 GB of features"
    )
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if not (arguments.data / "portraits/train").is_dir():
        parser.error(f"{arguments.data} holds no portraits/train: name the folder of labelled data")
    if arguments.steps < 1:
        parser.error(f"--steps is {arguments.steps}, but must be at least 1")

    photos = load_photos(arguments.data)
    taught = teach(photos, arguments.work)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(arguments.steps, arguments.work / "portrait.pt", arguments.device, save_every=250)
    fit(PortraitNetwork(), photos, taught, run, arguments.out)


if __name__ == "__main__":
    main()
