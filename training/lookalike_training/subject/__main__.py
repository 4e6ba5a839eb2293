"""Train the subject network and write ``subject.onnx``. A second run goes on from the checkpoint."""

import argparse
from pathlib import Path

import torch

from lookalike_core.errors import InvalidInputError
from lookalike_training.loop import Run
from lookalike_training.subject.model import SubjectNetwork
from lookalike_training.subject.recipe import STEPS, fit
from lookalike_training.subject.views import load_views


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.subject", description=__doc__)
    parser.add_argument(
        "labels", type=Path, nargs="+", help="folders with images/, and masks in subjects/ or masks/"
    )
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument(
        "--work", type=Path, required=True, help="a folder for the checkpoint, and 1 MB for each photo"
    )
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.steps < 1:
        parser.error(f"--steps is {arguments.steps}, but must be at least 1")
    try:
        views = [view for folder in arguments.labels for view in load_views(folder, arguments.work)]
    except InvalidInputError as error:
        parser.error(str(error))
    if not views:
        parser.error("the teachers doubted every mask in these folders: label more photos")
    print(f"{len(views)} views")
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(arguments.steps, arguments.work / "subject.pt", arguments.device, save_every=400)
    fit(SubjectNetwork(), views, run, arguments.out)


if __name__ == "__main__":
    main()
