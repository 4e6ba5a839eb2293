"""Learn how DINOv2's tokens become one vector, and write ``pooling.onnx``."""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn.functional import normalize

from lookalike_training.export import export
from lookalike_training.words.vocabulary import whitening
from lookalike_vision.arrays import Floats, Pixels
from lookalike_vision.decoding import preview
from lookalike_vision.features.metrics import unit
from lookalike_vision.features.semantic import DIMENSIONS, WIDTH, tokens_of
from lookalike_vision.models import Models
from lookalike_vision.network import Network

_SETS = ("scene", "osie")
"""Of saliency/train: places and everyday scenes."""
_TURNED = 0.4
"""The share of pairs with one view on its side, as photos are that lost their orientation tag."""
_KINDS, _KIND_LENGTH, _SHARPNESS = 32, 64, 10
_LENGTHS, _WEIGHTS = (WIDTH, WIDTH, _KINDS * _KIND_LENGTH), (1, 1, 1.5)
"""Of ``Summary``'s parts."""
_VIEWS_SHARE = 0.9


class Summary(nn.Module):
    """The class token, the patches' deviation, and how each kind's patches differ from its centre (VLAD).

    The first tells what a picture shows. The others tell one such place or thing from the next.
    """

    def __init__(self, patches: Floats) -> None:
        """Learn the kinds from (patches, WIDTH)."""
        super().__init__()
        mean, space = patches.mean(axis=0), whitening(patches, _KIND_LENGTH, 0.25)
        points = unit((patches - mean) @ space)
        centres = unit(kmeans2(points, _KINDS, minit="points", rng=np.random.default_rng(0))[0])
        self.mean, self.space, self.centres = (
            nn.Parameter(torch.tensor(one), requires_grad=False) for one in (mean, space, centres)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        patches = tokens[1:]
        points = normalize((patches - self.mean) @ self.space)
        sums = (_SHARPNESS * points @ self.centres.T).softmax(1).T @ points
        residuals = sums - (sums * self.centres).sum(1, keepdim=True) * self.centres
        # A large plain area fills one kind, and must not outweigh the others.
        damped = residuals / (residuals.norm(dim=1, keepdim=True) + 1e-3).sqrt()
        return torch.cat([normalize(part, dim=0) for part in (tokens[0], patches.std(0), damped.flatten())])


def _view(pixels: Pixels, least_side: float, random: np.random.Generator) -> Pixels:
    height, width = (random.uniform(least_side, 1, 2) * pixels.shape[:2]).astype(int)
    y, x = random.integers(pixels.shape[0] - height + 1), random.integers(pixels.shape[1] - width + 1)
    tones = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.2))
    return np.asarray(tones, np.uint8).take(pixels[y : y + height, x : x + width])


def pair(network: Network, photo: Path, seed: int, work: Path) -> list[Floats]:
    """The tokens of a wide and a closer view, kept in ``work``."""
    if not (cache := work / f"{photo.stem}.npz").exists():
        random, pixels = np.random.default_rng(seed), preview(photo).pixels
        wide, close = _view(pixels, 0.85, random), _view(pixels, 0.55, random)
        if random.random() < _TURNED:
            close = np.ascontiguousarray(np.rot90(close, random.choice([1, 3])))
        np.savez(cache, tokens_of(network, wide), tokens_of(network, close))
    with np.load(cache) as views:
        return list(views.values())


def projection(pairs: Floats) -> nn.Linear:
    """From (photos, 2, summary). It shrinks the directions in which two views of one photo differ."""
    vectors = pairs.reshape(-1, pairs.shape[2])
    spreads = np.sqrt(np.add.reduceat(vectors.var(axis=0), np.cumsum([0, *_LENGTHS[:-1]])))
    scales = np.repeat(_WEIGHTS / spreads, _LENGTHS)
    between, overall = np.cov(((pairs[:, 0] - pairs[:, 1]) * scales).T), np.cov((vectors * scales).T)
    blend = _VIEWS_SHARE * between / between.trace() + (1 - _VIEWS_SHARE) * overall / overall.trace()
    variances, axes = np.linalg.eigh(blend)
    matrix = axes / np.sqrt(variances + variances.mean())  # The least variances are mostly noise.
    matrix = scales[:, None] * matrix @ np.linalg.eigh(matrix.T @ overall @ matrix)[1][:, -DIMENSIONS:]
    # After a random rotation, each number deserves the same few bits.
    matrix = matrix @ np.linalg.qr(np.random.default_rng(0).standard_normal((DIMENSIONS, DIMENSIONS)))[0]
    layer = nn.Linear(*matrix.shape)
    layer.weight = nn.Parameter(torch.tensor(matrix.T).float().contiguous())
    layer.bias = nn.Parameter(torch.tensor(-vectors.mean(axis=0) @ matrix).float())
    return layer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m lookalike_training.pooling", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled data")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the photos' tokens")
    arguments = parser.parse_args()
    photos = [
        path for name in _SETS for path in sorted(arguments.data.glob(f"saliency/train/images/{name}_*"))
    ]
    if not photos:
        parser.error(f"{arguments.data} holds no saliency/train: name the folder of labelled data")
    arguments.work.mkdir(parents=True, exist_ok=True)
    network = Models({}).including(["semantic"])["semantic"]
    pairs = [pair(network, photo, seed, arguments.work) for seed, photo in enumerate(photos)]
    summary = Summary(np.concatenate([wide[1::3] for wide, _ in pairs]))
    summaries = np.array([[summary(torch.tensor(view)).numpy() for view in views] for views in pairs])
    export(
        nn.Sequential(summary, projection(summaries)),
        {"tokens": torch.tensor(pairs[0][0])},
        ["vector"],
        arguments.out,
        free_axes={"tokens": {0: "tokens"}},
    )


if __name__ == "__main__":
    main()
