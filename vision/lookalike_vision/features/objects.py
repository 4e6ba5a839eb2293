"""The things in a picture: a few vectors with boxes, from the pass that ``description`` makes anyway.

SigLIP 2 pools its 196 patch tokens by attention. Here the tokens are grouped by what they show, and the same
pooling head runs again on each group, so each part's vector lies in the space of pictures and sentences.
"""

import cv2
import numpy as np

from lookalike_core.arrays import Floats, Pixels
from lookalike_core.errors import InvalidInputError
from lookalike_vision.features.context import SIGLIP_SIDE, ImageContext
from lookalike_vision.features.description import DESCRIPTION, DIMENSIONS
from lookalike_vision.features.feature import Feature
from lookalike_vision.features.metrics import Cosine, unit
from lookalike_vision.features.parts import Parts
from lookalike_vision.geometry import Box
from lookalike_vision.models import Models

_GROUPS = 9
"""With the whole picture, so many fill one page of the database. 15 gain 0.005 of mAP on logos."""
_GROUP_WIDTH = 0.12
"""A token's weight in a group falls by a factor of e for this much less cosine to the group's seed."""
_WHOLE_SHARPNESS, _GROUP_SHARPNESS = 0.5, 0.35
"""They scale the attention's logits. At 1, a few tokens that sum up the scene would drown the things."""
_TOP_ATTENTION = 0.95
"""The quantile at which attention is cut off, for the same reason."""
_SAME_HEAD = 0.999
"""The least cosine between the tower's own embedding and the pooling head's, if they share a checkpoint."""

GRID = 14
"""Patches along each side of the picture."""
_FLAT_DEVIATION = 10
"""A patch whose pixels deviate by this many levels counts as half flat."""
BOX_MODEL = {
    "bias": -5.4,
    "like seed": 9.59,
    "most like seed": 0.95,
    "group like whole": 6.21,
    "group size": -0.5,
    "off centre": -1.54,
}
"""A logistic regression for whether a patch lies in a part's box, from ``lookalike_training.part_boxes``."""
_BOX_THRESHOLD = 0.3
"""A part's box is the one in which the patches' probabilities exceed this by the most, in sum."""

_ROWS, _COLUMNS = np.divmod(np.arange(GRID**2, dtype=np.float32), GRID)
_NEAR = np.exp(-((_ROWS[:, None] - _ROWS) ** 2 + (_COLUMNS[:, None] - _COLUMNS) ** 2) / 2)
_BLUR = _NEAR / _NEAR.sum(axis=0)
_OFF_CENTRE = ((_ROWS - _ROWS.mean()) ** 2 + (_COLUMNS - _COLUMNS.mean()) ** 2) / 50
_STARTS, _ENDS = np.triu_indices(GRID + 1, 1)
_SPANS = np.tri(GRID + 1, GRID, -1, np.float32)[_ENDS] - np.tri(GRID + 1, GRID, -1, np.float32)[_STARTS]
"""(spans, patches along a side): every run of neighbouring patches."""


def _parts(context: ImageContext) -> Parts:
    vectors, terms = groups_of(context)
    inside = 1 / (1 + np.exp(-terms @ np.array(list(BOX_MODEL.values()), np.float32)))
    size, boxes = context.picture.size, best_boxes(inside - _BOX_THRESHOLD).tolist()
    return Parts(vectors, [Box(0, 0, *size), *(Box.from_relative(box, size) for box in boxes)])


def groups_of(context: ImageContext) -> tuple[Floats, Floats]:
    """The vectors of the whole picture and of each group of its tokens, and the groups' ``_box_terms``."""
    pixels, (_, logits, values) = context.siglip
    logits = logits - logits.max(axis=0)
    directions = unit(values)
    cosines = directions @ directions.T
    cosines = cosines[_seeds(cosines, _attention(logits) * np.vecdot(values, values))]
    groups = _GROUP_SHARPNESS * logits + (cosines[..., None] - 1) / _GROUP_WIDTH
    vectors = _pooled(context.models, np.concatenate([_WHOLE_SHARPNESS * logits[None], groups]), values)
    return vectors, _box_terms(cosines, vectors[1:] @ vectors[0], pixels)


def _attention(logits: Floats) -> Floats:
    """(tokens,), from (tokens, heads): each token's mean share of the heads' attention."""
    weights = np.exp(logits)
    shares = (weights / weights.sum(axis=0)).mean(axis=1)
    capped: Floats = np.minimum(shares, np.sort(shares)[int(_TOP_ATTENTION * (len(shares) - 1))])
    return capped


def _seeds(cosines: Floats, weights: Floats) -> list[int]:
    """The tokens that best stand for all the weighted tokens, by greedy facility location."""
    likeness = cosines.clip(0)
    likeness *= likeness * likeness
    covered, seeds = np.zeros_like(weights), []
    for _ in range(_GROUPS):
        seeds.append(int((np.maximum(likeness, covered) @ weights).argmax()))
        covered = np.maximum(covered, likeness[seeds[-1]])
    return seeds


def _pooled(models: Models, logits: Floats, values: Floats) -> Floats:
    """(parts, 768) unit vectors, from the (parts, tokens, heads) logits of each part's attention."""
    weights = np.exp(logits).transpose(2, 0, 1)
    weights /= weights.sum(axis=2, keepdims=True)
    mixed = weights @ values.reshape(len(values), len(weights), -1).swapaxes(0, 1)
    return unit(models["objects"].run(mixed=mixed.swapaxes(0, 1).reshape(len(logits), -1))[0])


def _box_terms(cosines: Floats, like_whole: Floats, pixels: Pixels) -> Floats:
    """(groups, tokens, terms): the inputs of ``BOX_MODEL``, for each group and patch.

    Args:
        cosines: (groups, tokens), to each group's seed.
        like_whole: (groups,): the cosine of each group's vector to the whole picture's.
        pixels: Those that the model saw. It stores what it knows of a thing in flat patches anywhere, so
            those count for little.
    """
    levels, grid = pixels.astype(np.float32), (GRID, GRID)
    means, squares = (
        cv2.resize(one, grid, interpolation=cv2.INTER_AREA) for one in (levels, levels * levels)
    )
    deviations = np.sqrt((squares - means * means).clip(0)).mean(axis=2).ravel()
    shown = _to_peak((cosines - np.median(cosines, axis=1, keepdims=True)).clip(0))
    shown *= deviations / (deviations + _FLAT_DEVIATION)
    terms: dict[str, Floats | int] = {
        "bias": 1,
        "like seed": shown @ _BLUR,
        "most like seed": _to_peak(shown**2 @ _BLUR),
        "group like whole": like_whole[:, None],
        "group size": cosines.mean(axis=1, keepdims=True),
        "off centre": _OFF_CENTRE,
    }
    return np.stack(np.broadcast_arrays(*(terms[name] for name in BOX_MODEL)), axis=2, dtype=np.float32)


def _to_peak(maps: Floats) -> Floats:
    scaled: Floats = maps / (maps.max(axis=1, keepdims=True) + 1e-6)
    return scaled


def best_boxes(gains: Floats) -> Floats:
    """(maps, 4) left, top, right and bottom, from 0 to 1: for each map the box with the greatest sum."""
    sums = _SPANS @ gains.reshape(-1, GRID, GRID) @ _SPANS.T
    down, across = np.divmod(sums.reshape(len(gains), -1).argmax(axis=1), len(_SPANS))
    return np.column_stack([_STARTS[across], _STARTS[down], _ENDS[across], _ENDS[down]]) / GRID


def _runs_on(models: Models) -> bool:
    """Whether the picture tower gives its tokens, as that of an older index does not.

    Raises:
        InvalidInputError: The tower and the pooling head are of different checkpoints.
    """
    tower = models["description"]
    embedding, *tokens = tower.run(pixels=np.zeros((1, SIGLIP_SIDE, SIGLIP_SIDE, 3), np.uint8))
    if tokens:
        logits, values = tokens
        if _pooled(models, (logits - logits.max(axis=0))[None], values)[0] @ unit(embedding[0]) < _SAME_HEAD:
            raise InvalidInputError(
                "objects must come from the same checkpoint as description: name that one with --models"
            )
    return bool(tokens)


OBJECTS = Feature(
    name="objects",
    version=1,
    describe=lambda context: _parts(context).vectors[0],
    parts=_parts,
    # A logo's picture is often a little nearer as a whole. This boxes 4 in 100 more of them, and nine in ten
    # photos of one scene still match whole.
    whole_penalty=1.25,
    dimensions=lambda bins: DIMENSIONS,
    metric=Cosine("normal4"),
    spread=DESCRIPTION.spread,
    weight=DESCRIPTION.weight,
    centred=True,
    short_dimensions=384,
    models=("description", "objects"),
    brings=("description",),
    text=DESCRIPTION.text,
    runs_on=_runs_on,
)
