"""Whether a search by colours finds pictures of those colours, judged on the pictures' own pixels.

One judge names each pixel after the xkcd colour survey (Randall Munroe, 2010, CC0), which Matplotlib ships.
The other measures distances in CIELAB, for searches by an exact shade.
"""

from itertools import combinations

import cv2
import numpy as np
from matplotlib.colors import XKCD_COLORS
from scipy.spatial import KDTree

from benchmarks.harness import milliseconds_each, print_table
from benchmarks.ranking.photos import photos
from lookalike_vision.colors import parse_color, parse_search_color
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.features.color import COLOR
from lookalike_vision.features.histogram import HISTOGRAM
from lookalike_vision.models import Models
from lookalike_vision.palette import Palette, dominant_colors
from lookalike_vision.palette.names import lab
from lookalike_vision.signature import signature

NAMES = "red orange yellow green blue purple pink brown white grey black".split()  # noqa: SIM905
SHADES = "#c0392b navy gold forestgreen skyblue saddlebrown teal olive salmon indigo khaki".split()  # noqa: SIM905
PRESENT = 0.05
"""A picture has a colour if this share of it does."""
ALIKE = 25
"""A pixel is of the nearest wanted shade that lies within this distance in CIELAB."""
SHORTLIST = 100


def named_shares(pixels):
    """(photos, NAMES) from (photos, pixels, 3) CIELAB, by each pixel's nearest colour in the survey."""
    survey = [(name.removeprefix("xkcd:").split()[-1], code) for name, code in XKCD_COLORS.items()]
    known = [(NAMES.index(word), code) for word, code in survey if word in NAMES]
    nearest = KDTree(lab(np.array([parse_color(code) for _, code in known]))).query(pixels)[1]
    names = np.array([name for name, _ in known])[nearest]
    return np.stack([(names == name).mean(axis=1) for name in range(len(NAMES))], axis=1)


def shade_matches(pixels, wanted):
    """For each of (photos, pixels, 3): the sum over the shades of sqrt(wanted share * true share)."""
    apart = np.array([np.square(pixels - one).sum(axis=2) for one in lab(np.array([c for c, _ in wanted]))])
    held = ((apart == apart.min(axis=0)) & (apart < ALIKE**2)).mean(axis=2)
    return np.sqrt([share for _, share in wanted]) @ np.sqrt(held)


def judged_queries(pixels, pictures):
    """By kind of query, each query's colours with every photo's true score."""
    shares = dict(zip(NAMES, named_shares(pixels).T, strict=True))
    shades = {
        "One shade: match": [[(parse_color(name), 1)] for name in SHADES],
        "Another photo's three shades: match": [dominant_colors(picture, 3) for picture in pictures],
    }
    return {
        "One name: share of that colour": [([(parse_search_color(one), 1)], shares[one]) for one in NAMES],
        "Two names: hits that have both": [
            ([(parse_search_color(one), None) for one in pair], np.minimum(*map(shares.get, pair)) >= PRESENT)
            for pair in combinations(NAMES, 2)
        ],
    } | {kind: [(one, shade_matches(pixels, one)) for one in some] for kind, some in shades.items()}


def scores(palette, truth, stored, colors):
    """The first ten's mean score: at best, by distance, from a shortlist by vector, and at random."""
    distances = palette.distances(stored)
    near = COLOR.metric.distances(colors, palette.vectors()["color"][None])[:, 0].argsort()
    orders = truth.argsort()[::-1], distances.argsort(), near[distances[near[:SHORTLIST]].argsort()]
    return [*(truth[order[:10]].mean() for order in orders), truth.mean()]


def main() -> None:
    bins, random = Bins(), np.random.default_rng(1)
    paths = [path for path in photos(with_training=False) if path.parent.name != "scenes"]
    contexts = (ImageContext.of(path, bins, Models({})) for path in random.permutation(paths))
    pictures = [next(contexts).picture for _ in range(25)]
    stored, colors, samples = [], [], []
    for context in contexts:
        histogram, color = (one.metric.pack(one.describe(context)) for one in (HISTOGRAM, COLOR))
        stored.append((histogram, signature(context)))
        colors.append(color)
        sample = cv2.resize(context.picture.pixels, (20, 20), interpolation=cv2.INTER_NEAREST_EXACT)
        samples.append(lab(sample.reshape(-1, 3)))
    rows = [
        [kind, *np.mean([scores(Palette(one, bins), truth, stored, colors) for one, truth in some], axis=0)]
        for kind, some in judged_queries(np.array(samples), pictures).items()
    ]
    header = ["Query and score", "Best possible", "Palette distance", f"{SHORTLIST} re-ranked", "Random"]
    print_table(f"The first ten among {len(samples):,} photos", header, rows)
    print(f"\nDominant colours take {milliseconds_each({'': dominant_colors}, pictures)['']:.1f} ms.")


if __name__ == "__main__":
    main()
