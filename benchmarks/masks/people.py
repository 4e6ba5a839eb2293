"""Portrait masks beside MediaPipe, whose own environment ``make bench`` sets up."""

import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from itertools import filterfalse

import cv2
import numpy as np

from benchmarks.harness import milliseconds_each, models, print_table, run_parts, seconds
from benchmarks.masks.selfie_segmenter import segment_all
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import decode
from lookalike_vision.masks import SEGMENT_SIDE, Output
from lookalike_vision.masks.trimap import UNKNOWN, trimap
from lookalike_vision.scene_network import see
from tests.fixtures import mask_sets as sets
from tests.fixtures.data import data_folder
from tests.fixtures.mask_scores import Pipeline, mean_iou

_MEDIAPIPE_FOUND_SHARE = 0.005
"""MediaPipe has no verdict of its own: it counts as finding someone when its mask covers this share."""


def filled_gaps(alphas: Sequence[Pixels], examples: Sequence[sets.Example]) -> list[bool]:
    """For each gap of 0.1% of a photo or more that its people enclose, whether most of it was kept."""
    filled = []
    for alpha, example in zip(alphas, examples, strict=True):
        outside = np.pad(example.mask < 128, 1, constant_values=True).view(np.uint8)
        labels = cv2.connectedComponents(outside, connectivity=4)[1]
        gaps = (labels[1:-1, 1:-1] == label for label in range(1, labels.max() + 1) if label != labels[0, 0])
        filled += [bool((alpha[gap] >= 128).mean() > 0.5) for gap in gaps if gap.mean() >= 0.001]
    return filled


def quality() -> None:
    pipeline = Pipeline(models())
    close_ups, full_bodies = sets.portraits("eg1800"), sets.portraits("ccp")
    small = sets.small_figures(full_bodies)
    with_people = {
        "EG1800": close_ups,
        "CCP": full_bodies,
        "Composites of two to five": sets.composites(close_ups + full_bodies, 150),
        "Small figures": small,
        "The same, in scenes of nobody else": sets.alone(small),
        "Everyday photos of people": sets.subjects("people"),
    }
    rows = []
    for name, examples in with_people.items():
        pictures = [example.pixels for example in examples]
        ours = [pipeline.render(pixels) for pixels in pictures]
        faceless = [pipeline.render(pixels, faces=False) for pixels in pictures]
        scores = [mean_iou(alphas, examples) for alphas in (ours, faceless, segment_all(pictures)[0])]
        found = sum(alpha.any() for alpha in ours)
        hard = sum(map(pipeline.is_hard, pictures))
        rows.append([name, len(examples), *(f"{score:.2f}" for score in scores), found, hard])
    print_table(
        "Mean IoU",
        ["Set", "Photos", "Lookalike", "Without face channels", "MediaPipe", "Found", "Ask DINOv2"],
        rows,
    )

    filled = filled_gaps([pipeline.render(example.pixels) for example in full_bodies], full_bodies)
    print(f"\n{sum(filled)} of {len(filled)} gaps between limbs stay filled.")

    scenes = sets.scenes("scenes with people")
    found = sum(pipeline.segment(pixels).found for pixels in scenes)
    print(f"\nSomebody is found in {found} of {len(scenes)} scenes with people.")

    without_people = {
        "Animals and objects": [example.pixels for example in sets.subjects("things")],
        "Statues": [example.pixels for example in sets.subjects("statues")],
        "Rooms, food and landscapes": sets.scenes("empty scenes"),
    }
    counts = {
        name: [
            len(pictures),
            sum(not pipeline.segment(pixels).found for pixels in pictures),
            sum((alpha >= 128).mean() < _MEDIAPIPE_FOUND_SHARE for alpha in segment_all(pictures)[0]),
        ]
        for name, pictures in without_people.items()
    }
    counts["All"] = np.sum(list(counts.values()), axis=0).tolist()
    print_table(
        "Nobody found, in photos without people",
        ["Set", "Photos", "Lookalike", "MediaPipe"],
        [
            [name, total, *(f"{right / total:.1%}" for right in rights)]
            for name, (total, *rights) in counts.items()
        ],
    )


def garments() -> None:
    """On the third of the photos that no threshold was chosen on."""
    pipeline, photos = Pipeline(models()), sorted(data_folder("products/clothing").glob("*/*.webp"))
    held_out = photos[1::6] + photos[5::6]
    found = sum(pipeline.segment(decode(photo, SEGMENT_SIDE).pixels).found for photo in held_out)
    print(f"\nSomebody is found in {found} of {len(held_out)} photos of garments.")


def edges() -> None:
    """On close-ups before a green screen, whose true alpha and colours are known."""
    pipeline = Pipeline(models())
    people, shots = sets.green_screen(sets.portraits("eg1800")[:24])
    cut_outs = {
        "Lookalike": [pipeline.render(shot, Output.CUTOUT) for shot in shots],
        "MediaPipe": list(map(np.dstack, zip(shots, segment_all(shots)[0], strict=True))),
    }
    rows = []
    for name, made in cut_outs.items():
        errors = []
        for ours, person in zip(made, people, strict=True):
            band = trimap((person.mask >> 7) * np.uint8(255)) == UNKNOWN
            alpha, true_alpha = ours[band][:, 3] / 255, person.mask[band] / 255
            greener = (ours[band][:, :3].astype(float) - person.pixels[band]) @ (-0.5, 1, -0.5)
            errors.append((np.abs(alpha - true_alpha).mean(), (alpha * greener.clip(0)).mean()))
        rows.append([name, *np.mean(errors, axis=0).tolist()])
    print_table("Within 10 px of the outline", ["Cut-out", "Mean alpha error", "Green left, of 255"], rows)


def speed() -> None:
    pipeline = Pipeline(models())
    rows = []
    close_ups, full_bodies, everyday = (
        [cv2.resize(example.pixels, (600, 800)) for example in examples]
        for examples in (sets.portraits("eg1800"), sets.portraits("ccp"), sets.subjects("people"))
    )
    kinds = {
        "Close-up, without DINOv2": list(filterfalse(pipeline.is_hard, close_ups[:30])),
        "Full body, without DINOv2": list(filterfalse(pipeline.is_hard, full_bodies[:30])),
        "Everyday photo, with DINOv2": list(filter(pipeline.is_hard, everyday[:30])),
        "The mean of all close-ups": close_ups,
    }
    for name, pictures in kinds.items():
        rivals: dict[str, Callable[..., object]] = {
            "scene": partial(see, pipeline.scene),
            "segment": pipeline.segment,
            "alpha": pipeline.render,
        }
        scene, segmented, whole = milliseconds_each(rivals, pictures).values()
        theirs = segment_all(pictures)[1]
        rows.append([name, scene, segmented - scene, whole - segmented, whole, theirs])
    header = ["600 x 800", "Scene", "Segment", "Alpha", "In all", "MediaPipe"]
    print_table("Milliseconds from pixels to alpha, one thread", header, rows)

    large = cv2.resize(sets.portraits("eg1800")[0].pixels, (3000, 4000), interpolation=cv2.INTER_CUBIC)
    rows = []
    for output in (Output.ALPHA, Output.TRIMAP, Output.CUTOUT, Output.BLUR):
        work = partial(pipeline.render, large, output)
        taken = min(seconds(work) for _ in range(3))
        tracemalloc.start()
        work()
        rows.append([output, 1000 * taken, (tracemalloc.get_traced_memory()[1] + large.nbytes) / 1e6])
        tracemalloc.stop()
    print_table(
        "12 megapixels, one thread", ["Output", "Milliseconds", "Peak MB of arrays, with the picture"], rows
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(quality, garments, edges, speed)
