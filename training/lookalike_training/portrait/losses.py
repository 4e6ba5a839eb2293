"""The losses of the portrait network and of its context decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

_GAP_WEIGHT = 24
"""A gap between an arm and the body has few pixels, but spoils a cut-out when it is filled."""
_CLEARLY_SOMEBODY = 0.002
_CLEARLY_NOBODY = 0.0002
"""Shares of the picture. Between them, the verdict is not scored."""


def portrait_losses(
    outputs: Sequence[Tensor], mask: Tensor, trust: Tensor, gaps: Tensor
) -> dict[str, Tensor]:
    """``mask``, ``trust`` and ``gaps`` are (batch, 1, rows, columns) from 0 to 1, sized as ``fine``."""
    fine, verdict, rough = (output.float() for output in outputs)
    stride = fine.shape[2] // rough.shape[2]
    coarse = functional.avg_pool2d(mask, stride)
    near_edge = (functional.interpolate(coarse, scale_factor=stride, mode="bilinear") - mask).abs()
    # Edges and gaps that people drew are stressed most.
    weight = trust * (1 + (6 * near_edge + _GAP_WEIGHT * gaps) * torch.where(trust > 0.99, 1, 0.4))

    probability = fine.sigmoid()
    shared = (trust * probability * mask).sum((1, 2, 3))
    either = (trust * (probability + mask)).sum((1, 2, 3)) - shared
    share = mask.mean((1, 2, 3))
    somebody = share > _CLEARLY_SOMEBODY
    clear = somebody | (share < _CLEARLY_NOBODY)
    cross_entropy = functional.binary_cross_entropy_with_logits
    return {
        "pixels": cross_entropy(fine, mask, weight),
        # Each picture counts alike, as in the score, however small its people.
        "overlap": torch.where(somebody, 1 - shared / (either + 1), 0).mean(),
        "rough": 0.3 * cross_entropy(rough, coarse, functional.avg_pool2d(trust, stride)),
        "verdict": 0.15 * cross_entropy(verdict[:, 0], somebody.float(), clear.float()),
    }
