"""Learn how DINOv2's tokens become one vector, and write ``pooling.onnx``."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import xxhash
from scipy.cluster.vq import kmeans2
from torch import Tensor, nn
from torch.nn.functional import normalize

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_training.commands import parsed, parser_for
from lookalike_training.export import export
from lookalike_training.files import written_whole
from lookalike_training.scene.content_views import PLACES, altered, moved_person, view_pairs
from lookalike_training.scene.examples import labelled_examples, permitted_photos, photos_in
from lookalike_training.words.vocabulary import whitening
from lookalike_vision.decoding import preview
from lookalike_vision.features.metrics import unit
from lookalike_vision.features.semantic import DIMENSIONS, WIDTH, tokens_of
from lookalike_vision.models import Models
from lookalike_vision.network import Network

_KINDS, _KIND_LENGTH, _SHARPNESS = 32, 64, 10
_WEIGHTS = (1, 1, 1.5)
"""Of ``Summary``'s parts."""
_VIEWS_SHARE = 0.9


class Summary(nn.Module):
    """The class token, the patches' deviation, and how each kind's patches differ from its centre (VLAD).

    The first tells what a picture shows. The others tell one such place or thing from the next.
    """

    def __init__(self, patches: Floats, kinds: int) -> None:
        """Learn the kinds from (patches, WIDTH)."""
        super().__init__()
        mean, space = patches.mean(axis=0), whitening(patches, _KIND_LENGTH, 0.25)
        points = unit((patches - mean) @ space)
        centres = unit(kmeans2(points, kinds, minit="points", rng=np.random.default_rng(0))[0])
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


def place_pairs(photos: Iterable[Path], rng: np.random.Generator) -> Iterator[tuple[Pixels, Pixels]]:
    """A wide and a closer view of each place."""
    for photo in photos:
        pixels = preview(photo).pixels
        yield altered(pixels, 0.85, rng, turned=0), altered(pixels, 0.55, rng)


def thing_pairs(data: Path, rng: np.random.Generator) -> Iterator[tuple[Pixels, Pixels]]:
    """Two views of single things, of garments, and of people in their own street and in another."""
    photos = permitted_photos(data)
    things = labelled_examples(data, [photo for photo in photos if photo.parent.name == "coco"][::5])
    people = labelled_examples(data, (photo for photo in photos if photo.stem.startswith("ccp_")))
    yield from view_pairs(things + people[::2])
    for person, other in zip(people[1::2], people[::2], strict=False):
        yield person.pixels, moved_person(person, other, rng)


def token_pairs(network: Network, views: Iterable[tuple[Pixels, Pixels]], work: Path) -> list[list[Floats]]:
    """The tokens of each pair of views, kept in ``work`` under a hash of their pixels."""
    pairs = []
    for pair in views:
        key = xxhash.xxh3_64_hexdigest(b"".join(view.tobytes() for view in pair))
        if not (cache := work / f"{key}.npz").exists():
            with written_whole(cache) as file:
                np.savez(file, *(tokens_of(network, view).astype(np.float16) for view in pair))
        with np.load(cache) as tokens:
            pairs.append([each.astype(np.float32) for each in tokens.values()])
    return pairs


def projection(pairs: Floats, dimensions: int) -> nn.Linear:
    """From (photos, 2, summary). It shrinks the directions in which two views of one photo differ."""
    vectors = pairs.reshape(-1, pairs.shape[2])
    lengths = WIDTH, WIDTH, pairs.shape[2] - 2 * WIDTH
    spreads = np.sqrt(np.add.reduceat(vectors.var(axis=0), np.cumsum([0, *lengths[:-1]])))
    scales = np.repeat(_WEIGHTS / spreads, lengths)
    between, overall = np.cov(((pairs[:, 0] - pairs[:, 1]) * scales).T), np.cov((vectors * scales).T)
    blend = _VIEWS_SHARE * between / between.trace() + (1 - _VIEWS_SHARE) * overall / overall.trace()
    variances, axes = np.linalg.eigh(blend)
    matrix = axes / np.sqrt(variances + variances.mean())  # The least variances are mostly noise.
    matrix = scales[:, None] * matrix @ np.linalg.eigh(matrix.T @ overall @ matrix)[1][:, -dimensions:]
    # After a random rotation, each number deserves the same few bits.
    matrix = matrix @ np.linalg.qr(np.random.default_rng(0).standard_normal((dimensions, dimensions)))[0]
    layer = nn.Linear(*matrix.shape)
    layer.weight = nn.Parameter(torch.tensor(matrix.T).float().contiguous())
    layer.bias = nn.Parameter(torch.tensor(-vectors.mean(axis=0) @ matrix).float())
    return layer


def train(
    places: list[list[Floats]],
    things: list[list[Floats]],
    out: Path,
    kinds: int = _KINDS,
    dimensions: int = DIMENSIONS,
) -> None:
    """Write the model that is learnt from these results of ``token_pairs``."""
    pairs = places + things
    summary = Summary(np.concatenate([wide[1::7] for wide, _ in pairs]), kinds)
    summaries = np.array([[summary(torch.tensor(view)).numpy() for view in views] for views in pairs])
    # The places count twice, or the vector tells one place from the next less well.
    summaries = np.concatenate([summaries, summaries[: len(places)]])
    export(
        nn.Sequential(summary, projection(summaries, dimensions)),
        {"tokens": torch.tensor(pairs[0][0])},
        ["vector"],
        out,
        free_axes={"tokens": {0: "tokens"}},
    )


def _training_tokens(data: Path, work: Path) -> tuple[list[list[Floats]], list[list[Floats]]]:
    """The pairs of places and of things. All photos of a plain folder count as places."""
    if labelled := (data / "saliency").is_dir():
        photos = [photo for photo in permitted_photos(data) if photo.stem.startswith(PLACES)]
    elif len(photos := photos_in(data)) < DIMENSIONS:
        raise InvalidInputError(
            f"{len(photos):,} photos are too few to learn from: give at least {DIMENSIONS:,}"
        )
    network, rng = Models({}).including(["semantic"])["semantic"], np.random.default_rng(0)
    places = token_pairs(network, place_pairs(photos, rng), work)
    return places, token_pairs(network, thing_pairs(data, rng), work) if labelled else []


def main() -> None:
    parser = parser_for("pooling", __doc__)
    parser.add_argument("data", type=Path, help="the labelled data, or a folder of photos")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the photos' tokens")
    with parsed(parser) as arguments:
        train(*_training_tokens(arguments.data, arguments.work), arguments.out)


if __name__ == "__main__":
    main()
