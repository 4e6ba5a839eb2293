"""Learn the projection of DINOv2's vectors and write ``whitening.onnx``.

It shrinks the directions in which two views of one photo differ, and those that all photos vary in most.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

from lookalike_training.export import export
from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import preview
from lookalike_vision.features.semantic import DIMENSIONS, pooled
from lookalike_vision.models import Models
from lookalike_vision.network import Network

_SETS = ("scene", "osie")
"""Of saliency/train: places and everyday scenes."""
_TURNED = 0.4
"""The share of pairs with one view on its side, as photos are that lost their orientation tag."""
_VIEWS_SHARE = 0.9
_DAMPING = 0.3
"""Added to every variance, as a share of their mean: the least ones are mostly noise."""


def _view(pixels: Pixels, least_side: float, random: np.random.Generator) -> Pixels:
    height, width = (random.uniform(least_side, 1, 2) * pixels.shape[:2]).astype(int)
    y, x = random.integers(pixels.shape[0] - height + 1), random.integers(pixels.shape[1] - width + 1)
    tones = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.2))
    return np.asarray(tones, np.uint8).take(pixels[y : y + height, x : x + width])


def pair(network: Network, photo: Path, seed: int, work: Path) -> Floats:
    """(2, dimensions): the vectors of a wide and a closer view, kept in ``work``."""
    if not (cache := work / f"{photo.stem}.npy").exists():
        random, pixels = np.random.default_rng(seed), preview(photo).pixels
        wide, close = _view(pixels, 0.85, random), _view(pixels, 0.55, random)
        if random.random() < _TURNED:
            close = np.ascontiguousarray(np.rot90(close, random.choice([1, 3])))
        np.save(cache, [pooled(network, wide), pooled(network, close)])
    vectors: Floats = np.load(cache)
    return vectors


def fit(pairs: Floats) -> nn.Linear:
    """From (photos, 2, dimensions)."""
    vectors = pairs.reshape(-1, pairs.shape[2])
    between, overall = np.cov((pairs[:, 0] - pairs[:, 1]).T), np.cov(vectors.T)
    blend = _VIEWS_SHARE * between / between.trace() + (1 - _VIEWS_SHARE) * overall / overall.trace()
    variances, axes = np.linalg.eigh(blend)
    matrix = axes / np.sqrt(variances + _DAMPING * variances.mean())
    matrix = matrix @ np.linalg.eigh(matrix.T @ overall @ matrix)[1][:, -DIMENSIONS:]
    # After a random rotation, each number deserves the same few bits.
    matrix = matrix @ np.linalg.qr(np.random.default_rng(0).standard_normal((DIMENSIONS, DIMENSIONS)))[0]
    layer = nn.Linear(*matrix.shape)
    layer.weight = nn.Parameter(torch.tensor(matrix.T).float().contiguous())
    layer.bias = nn.Parameter(torch.tensor(-vectors.mean(axis=0) @ matrix).float())
    return layer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.whitening", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled data")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the photos' vectors")
    arguments = parser.parse_args()
    photos = [
        path for name in _SETS for path in sorted(arguments.data.glob(f"saliency/train/images/{name}_*"))
    ]
    if not photos:
        parser.error(f"{arguments.data} holds no saliency/train: name the folder of labelled data")
    arguments.work.mkdir(parents=True, exist_ok=True)
    network = Models({}).including(["semantic"])["semantic"]
    layer = fit(np.array([pair(network, photo, seed, arguments.work) for seed, photo in enumerate(photos)]))
    export(layer, {"pooled": torch.zeros(layer.in_features)}, ["vector"], arguments.out)


if __name__ == "__main__":
    main()
