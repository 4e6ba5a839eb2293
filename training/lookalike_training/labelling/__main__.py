"""Write model-made masks of subjects and of people for a folder of photos. A second run resumes."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.commands import parsed, parser_for
from lookalike_training.files import pictures_in, read_picture
from lookalike_training.labelling.attention import fit_probe, predict_attention
from lookalike_training.labelling.choosing import people_mask, subject_mask
from lookalike_training.labelling.features import STEP, cached_tokens, grid_of
from lookalike_training.labelling.folders import LONG_SIDE, labelled_pairs, read_pair
from lookalike_training.labelling.instances import Instances
from lookalike_training.labelling.teachers import Teachers
from lookalike_vision.encoding import encode

_GAZE_PHOTOS = 300


def main() -> None:
    parser = parser_for("labelling", __doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="photos, or folders of them")
    parser.add_argument(
        "--gaze", type=Path, required=True, help="a folder with images/ and their attention maps in maps/"
    )
    parser.add_argument("--gaze-prefix", default="", help="use only the stems of --gaze that start with this")
    parser.add_argument("--out", type=Path, required=True, help="the folder of labels, 0.5 MB for each photo")
    parser.add_argument(
        "--people-only", action="store_true", help="make no masks of subjects, which halves the time"
    )
    with parsed(parser) as arguments:
        photos = [
            one for path in arguments.photos for one in (pictures_in(path) if path.is_dir() else [path])
        ]
        if len({photo.stem for photo in photos}) < len(photos):
            parser.error("two photos have the same name, so their masks would too: rename one")
        pairs = labelled_pairs(arguments.gaze, "maps")
        pairs = [pair for pair in pairs if pair[0].stem.startswith(arguments.gaze_prefix)]
        gaze = [read_pair(*pair) for pair in pairs[:_GAZE_PHOTOS]]
        if not gaze:
            parser.error(f"no stem in {arguments.gaze} starts with {arguments.gaze_prefix!r}")
        probe = fit_probe((_patches(pixels, arguments.out), attention) for pixels, attention in gaze)
        for photo in photos:
            label(photo, probe, arguments.out, people_only=arguments.people_only)


def label(photo: Path, probe: Floats, out: Path, *, people_only: bool) -> None:
    """Write one photo's objects and masks. It gets no mask where its objects are too small to outline."""
    for name in ("images", "subjects", "people"):
        (out / name).mkdir(parents=True, exist_ok=True)
    pixels = read_picture(photo, LONG_SIDE).pixels
    if not (kept := out / "instances" / f"{photo.stem}.npz").exists():
        (_teachers().label_people if people_only else _teachers().label)(pixels).save(kept)
    shutil.copyfile(photo, out / "images" / photo.name)
    instances, masks = Instances.load(kept), {}
    outlined = instances.names[: len(instances.masks)]
    # Attention only chooses among rivals, so DINOv2 need not run for a lone object.
    rivals = (outlined == "person").sum() if people_only else len(outlined)
    attention = predict_attention(probe, _patches(pixels, out)) if rivals > 1 else np.ones((1, 1), np.float32)
    if len(outlined) and not people_only:
        masks["subjects"] = subject_mask(instances, attention)
    if "person" in outlined:
        masks["people"] = people_mask(instances, attention)
    elif "person" not in instances.names:
        masks["people"] = np.zeros_like(pixels[..., 0])
    for kind, mask in masks.items():
        (out / kind / f"{photo.stem}.png").write_bytes(encode(mask, "png"))


def _patches(pixels: Pixels, out: Path) -> Floats:
    grid = grid_of(pixels)
    patches: Floats = (
        cached_tokens(pixels, grid, out)[1:].reshape(grid.height, grid.width, -1).astype("float32") * STEP
    )
    return patches


_teachers = cache(Teachers)

if __name__ == "__main__":
    main()
