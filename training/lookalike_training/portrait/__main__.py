"""Train the portrait network, or its context decoder. A second run goes on from the checkpoint."""

import argparse
from pathlib import Path

import torch

from lookalike_core.errors import InvalidInputError
from lookalike_training.loop import Run
from lookalike_training.portrait import context, recipe
from lookalike_training.portrait.model import PortraitNetwork
from lookalike_training.portrait.photos import load_photos


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.portrait", description=__doc__)
    parser.add_argument(
        "labels", type=Path, nargs="+", help="folders with images/, and masks in people/ or masks/"
    )
    parser.add_argument("--without", action="append", default=[], help="skip the stems that start with this")
    parser.add_argument("--faces", type=Path, help="a JSON Lines file with the photos' facial landmarks")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the checkpoint")
    network = parser.add_mutually_exclusive_group()
    network.add_argument("--start", type=Path, help="a portrait.onnx whose weights to go on from")
    network.add_argument(
        "--context", action="store_true", help="train portrait_context.onnx: needs 1.3 MB a photo in --work"
    )
    parser.add_argument(
        "--steps", type=int, help=f"default: {recipe.STEPS}, or {context.STEPS} with --context"
    )
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if arguments.steps is not None and arguments.steps < 1:
        parser.error(f"--steps is {arguments.steps}, but must be at least 1")
    try:
        _train(arguments)
    except (InvalidInputError, FileNotFoundError) as error:
        parser.error(str(error))


def _train(arguments: argparse.Namespace) -> None:
    photos = load_photos(arguments.labels, arguments.faces, arguments.without)
    print(", ".join(f"{len(group)} {name}" for name, group in vars(photos).items()))
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    name, steps = ("portrait_context", context.STEPS) if arguments.context else ("portrait", recipe.STEPS)
    run = Run(arguments.steps or steps, arguments.work / f"{name}.pt", arguments.device, save_every=500)
    if arguments.context:
        context.fit_context(context.ContextNetwork(), photos, run, arguments.out)
    else:
        recipe.fit(PortraitNetwork(), photos, run, arguments.out, arguments.start)


if __name__ == "__main__":
    main()
