"""Masks of any subject: ``python -m benchmarks.masks.subjects``."""

from collections.abc import Sequence

import cv2
import numpy as np

from benchmarks.harness import milliseconds_each, models, print_table, run_parts
from benchmarks.masks.studio_shots import studio_shot
from lookalike_core.arrays import Pixels
from lookalike_vision.decoding import Picture, decode
from lookalike_vision.geometry import Box
from lookalike_vision.masks import SUBJECT_MODELS, Point, PortraitOptions, render, segment_subject
from lookalike_vision.shrinking import size_of
from tests.fixtures import mask_sets as sets
from tests.fixtures.data import data_folder
from tests.fixtures.mask_scores import mean_iou, subject_alpha

_U2NET_ERRORS = {"ecssd": 0.033, "pascals": 0.074}
"""Published by Qin et al. (2020), for the whole sets at their full size."""


def quality() -> None:
    networks, rows = models().including(SUBJECT_MODELS), []
    for prefix, published in _U2NET_ERRORS.items():
        examples = sets.salient_objects(prefix)
        alphas = [subject_alpha(networks, example.pixels) for example in examples]
        errors = [
            np.abs(alpha / 255 - (example.mask >= 128)).mean()
            for alpha, example in zip(alphas, examples, strict=True)
        ]
        rows.append(
            [prefix, len(examples), mean_iou(alphas, examples) / 100, float(np.mean(errors)), published]
        )
    print_table("Subjects", ["Set", "Photos", "Mean IoU", "Mean absolute error", "U²-Net's"], rows)

    people = sets.subjects("people")
    score = mean_iou([subject_alpha(networks, example.pixels) for example in people], people)
    print(f"\nOn the {len(people)} everyday photos of people the mean IoU is {score:.2f}.")
    catalogue = [decode(path).pixels for path in sorted(data_folder("products/catalogue").glob("*.webp"))]
    found = sum(subject_alpha(networks, pixels).max() == 255 for pixels in catalogue)
    print(f"A subject is found in {found} of {len(catalogue)} catalogue pictures.")


def confidence() -> None:
    """How many of the bad masks a review of the least confident ones would see."""
    networks, scored = models().including(SUBJECT_MODELS), []
    for example in sets.salient_objects(""):
        picture = Picture(example.pixels, None, size_of(example.pixels))
        found = segment_subject(*(networks[name] for name in SUBJECT_MODELS), picture)
        scored.append((found.confidence, mean_iou([render(found, picture, PortraitOptions())], [example])))
    confidences, ious = np.array(sorted(scored, key=lambda pair: pair[0])).T
    reviewed = {"All": len(ious), "The least confident tenth": len(ious) // 10}
    reviewed["Confidence under 0.5"] = int((confidences < 0.5).sum())
    rows = [[name, count, int((ious[:count] < 60).sum())] for name, count in reviewed.items()]
    print_table("Confidence", ["Reviewed", "Masks", "With an IoU under 0.6"], rows)


def studio() -> None:
    networks, things = models().including(SUBJECT_MODELS), sets.subjects("things")[::10]
    white, rows = (255, 255, 255), []
    kinds = {
        "White": {"backdrop": white},
        "White, with a shadow": {"backdrop": white, "shadow": True},
        "Blue, with a shadow": {"backdrop": (60, 120, 220), "shadow": True},
        "White, with a thin cord": {"backdrop": white, "cord": True},
    }
    for name, options in kinds.items():
        rng = np.random.default_rng(0)
        shots = [studio_shot(thing, rng, **options) for thing in things]
        rows.append([name, mean_iou([subject_alpha(networks, shot.pixels) for shot in shots], shots) / 100])
    print_table(f"{len(things)} things on plain backdrops", ["Backdrop", "Mean IoU"], rows)


def picking() -> None:
    """Two photos side by side, of which the left one's subject is wanted."""
    networks, pairs = models().including(SUBJECT_MODELS), _side_by_side(sets.salient_objects("ecssd")[:80])
    picks = {
        "None": lambda _: None,
        "Its box": lambda mask: Box(*cv2.boundingRect(mask >> 7)),
        "Its innermost point": lambda mask: Point(
            *cv2.minMaxLoc(cv2.distanceTransform(np.pad(mask >> 7, 1), cv2.DIST_L2, 3)[1:-1, 1:-1])[3]
        ),
    }
    rows = [
        [name, mean_iou([subject_alpha(networks, pixels, pick(mask)) for pixels, mask in pairs], pairs) / 100]
        for name, pick in picks.items()
    ]
    print_table(f"One subject of two, in {len(pairs)} pictures", ["Pick", "Mean IoU"], rows)


def speed() -> None:
    networks = models().including(SUBJECT_MODELS)
    large = [cv2.resize(example.pixels, (600, 800)) for example in sets.portraits("eg1800")[:10]]
    products = [decode(path).pixels for path in sorted(data_folder("products/catalogue").glob("*.webp"))[:10]]
    small = [cv2.resize(pixels, (200, 200)) for pixels in products]
    kinds = {
        "A large subject: one pass": large,
        "A small figure: two passes": [one.pixels for one in sets.small_figures(sets.portraits("ccp")[:10])],
        "A small product on white: two passes, and keying": [
            np.pad(pixels, ((300, 300), (200, 200), (0, 0)), constant_values=255) for pixels in small
        ],
    }
    rows = [
        [name, milliseconds_each({name: lambda pixels: subject_alpha(networks, pixels)}, pictures, 3)[name]]
        for name, pictures in kinds.items()
    ]
    print_table("From 600 x 800 pixels to their alpha, one thread", ["Picture", "ms"], rows)


def _side_by_side(examples: Sequence[sets.Example]) -> list[sets.Example]:
    def scaled(plane: Pixels) -> Pixels:
        return cv2.resize(plane, (round(240 * plane.shape[1] / plane.shape[0]), 240))

    return [
        sets.Example(
            np.hstack([scaled(left.pixels), scaled(right.pixels)]),
            np.hstack([scaled(left.mask), 0 * scaled(right.mask)]),
        )
        for left, right in zip(examples[::2], examples[1::2], strict=True)
    ]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(quality, confidence, studio, picking, speed)
