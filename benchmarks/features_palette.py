"""Whether a search by colours finds pictures of those colours, judged on the pictures' own pixels."""

import cv2
import numpy as np

from benchmarks.features_sets import photos
from benchmarks.harness import milliseconds_each, print_table
from lookalike_indexer.schema.columns import RECIPES
from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.colors import parse_color
from lookalike_vision.features import FEATURES, Bins, ImageContext
from lookalike_vision.models import Models
from lookalike_vision.palette import Palette, dominant_colors

NAMES = "#c0392b navy gold forestgreen white black skyblue orange pink saddlebrown gray teal purple".split()  # noqa: SIM905
ALIKE = 25
"""A pixel is of the nearest wanted colour that lies within this distance in CIELAB."""


def lab(colors: Pixels) -> Floats:
    return cv2.cvtColor(colors.reshape(1, -1, 3).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)[0]


def matches(pixels: Floats, wanted: list) -> Floats:
    """For each of (photos, pixels, 3): the sum over the colours of sqrt(wanted share * true share)."""
    apart = np.array([np.square(pixels - one).sum(axis=2) for one in lab(np.array([c for c, _ in wanted]))])
    held = ((apart == apart.min(axis=0)) & (apart < ALIKE**2)).mean(axis=2)
    return np.sqrt([share for _, share in wanted]) @ np.sqrt(held)


def main() -> None:
    bins, random = Bins(), np.random.default_rng(1)
    paths = [path for path in photos(with_training=False) if path.parent.name != "scenes"]
    sights = (ImageContext.of(path, bins, Models({})) for path in random.permutation(paths))
    pictures = [next(sights).picture for _ in range(25)]
    histograms, colors, samples = [], [], []
    for context in sights:
        histograms.append(RECIPES["histogram"].make(context))
        colors.append(RECIPES["color"].make(context))
        samples.append(
            lab(cv2.resize(context.picture.pixels, (20, 20), interpolation=cv2.INTER_NEAREST_EXACT))
        )
    pixels = np.array(samples)
    pairs = [random.choice(NAMES, 2, replace=False) for _ in range(25)]
    queries = {
        "One named colour": [[(parse_color(name), 1)] for name in NAMES],
        "Two, 70% and 30%": [[(parse_color(one), 0.7), (parse_color(other), 0.3)] for one, other in pairs],
        "Another photo's three": [dominant_colors(picture, 3) for picture in pictures],
    }

    def scores(wanted: list) -> list[float]:
        truth, palette = matches(pixels, wanted), Palette(wanted, bins)
        distances = palette.distances(histograms)
        near = FEATURES["color"].metric.distances(colors, palette.vectors()["color"][None])[:, 0].argsort()
        tops = truth.argsort()[::-1], distances.argsort(), near[distances[near[:100]].argsort()], near
        return [*(truth[top[:10]].mean() for top in tops), truth.mean()]

    rows = [[name, *np.mean([scores(one) for one in some], axis=0)] for name, some in queries.items()]
    header = [
        "Query",
        "Best possible",
        "Palette distance",
        "100 by vector, re-ranked",
        "Vector alone",
        "Random",
    ]
    print_table(f"Match of the first ten among {len(pixels):,} photos", header, rows)
    print(f"\nDominant colours take {milliseconds_each({'': dominant_colors}, pictures)['']:.1f} ms.")


if __name__ == "__main__":
    main()
