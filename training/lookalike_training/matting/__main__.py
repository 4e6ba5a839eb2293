"""Train the matting network and write ``matting.onnx``. A second run goes on from the checkpoint."""

import argparse
from pathlib import Path

import numpy as np
import torch

from lookalike_training.loop import Run
from lookalike_training.matting.model import MattingNetwork
from lookalike_training.matting.outlined import Outlined, outlined_view
from lookalike_training.matting.recipe import SHAPES, STEPS, fit
from lookalike_training.matting.shapes import draw_shape
from lookalike_vision.decoding import decode


def _view(seed: int, photo: Path) -> Outlined:
    mask = decode(photo.parent.parent / "masks" / f"{photo.stem}.png").pixels[..., 0]
    if not mask.min() < 128 <= mask.max():
        raise SystemExit(f"the mask of {photo} has no outline: it must be white on black")
    return outlined_view(np.random.default_rng(seed), decode(photo).pixels, mask)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.matting", description=__doc__)
    parser.add_argument("--photos", type=Path, nargs="+", required=True, help="of any kind, without labels")
    parser.add_argument(
        "--outlined", type=Path, nargs="+", required=True, help="photos with a mask in ../masks/STEM.png"
    )
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the checkpoint")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--shapes", type=int, default=SHAPES, help="how many shapes to draw")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    if min(arguments.steps, arguments.shapes) < 1:
        parser.error("--steps and --shapes must be at least 1")
    photos = [decode(path).pixels for path in arguments.photos]
    shapes = [draw_shape(np.random.default_rng(number)) for number in range(arguments.shapes)]
    views = [_view(number, path) for number, path in enumerate(arguments.outlined)]
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    run = Run(arguments.steps, arguments.work / "matting.pt", arguments.device, save_every=500)
    fit(MattingNetwork(), shapes, photos, views, run, arguments.out)


if __name__ == "__main__":
    main()
