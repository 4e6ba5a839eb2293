"""Train the matting network and write ``matting.onnx``. A second run goes on from the checkpoint."""

from pathlib import Path

import numpy as np

from lookalike_core.errors import InvalidInputError
from lookalike_training.commands import add_run_options, count, parsed, parser_for, start_run
from lookalike_training.files import mask_in, read_picture
from lookalike_training.matting.model import MattingNetwork
from lookalike_training.matting.outlined import Outlined, outlined_view
from lookalike_training.matting.recipe import SHAPES, STEPS, fit
from lookalike_training.matting.shapes import draw_shape


def _view(seed: int, photo: Path) -> Outlined:
    mask = mask_in(read_picture(photo.parent.parent / "masks" / f"{photo.stem}.png"))
    if not mask.min() < 128 <= mask.max():
        raise InvalidInputError(f"the mask of {photo} has no outline: it must be white on black")
    return outlined_view(np.random.default_rng(seed), read_picture(photo).pixels, mask)


def main() -> None:
    parser = parser_for("matting", __doc__)
    parser.add_argument("--photos", type=Path, nargs="+", required=True, help="of any kind, without labels")
    parser.add_argument(
        "--outlined", type=Path, nargs="+", required=True, help="photos with a mask in ../masks/STEM.png"
    )
    parser.add_argument("--shapes", type=count, default=SHAPES, help="how many shapes to draw")
    add_run_options(parser, STEPS, "the checkpoint")
    with parsed(parser) as arguments:
        photos = [read_picture(path).pixels for path in arguments.photos]
        views = [_view(number, path) for number, path in enumerate(arguments.outlined)]
        shapes = [draw_shape(np.random.default_rng(number)) for number in range(arguments.shapes)]
        run = start_run(arguments, "matting", save_every=500)
        fit(MattingNetwork(), shapes, photos, views, run, arguments.out)


if __name__ == "__main__":
    main()
