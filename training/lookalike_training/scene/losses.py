"""The terms that the scene network lowers. Maps are (batch, rows, columns)."""

import torch
from torch import Tensor
from torch.nn import functional

_TINY = 1e-7


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def distribution_loss(attention: Tensor, truth: Tensor) -> Tensor:
    """For each picture, one less the correlation, plus a quarter of the KL divergence from the truth."""
    ours, theirs = (maps.flatten(1) + _TINY for maps in (attention, truth))
    ours, theirs = (maps / maps.sum(1, keepdim=True) for maps in (ours, theirs))
    divergence = (theirs * (theirs / ours).log()).sum(1)
    cells = ours.shape[1]
    return 1 - functional.cosine_similarity(ours * cells - 1, theirs * cells - 1, eps=1e-3) + divergence / 4


def pixel_loss(attention: Tensor, truth: Tensor) -> Tensor:
    """For each picture, SalGAN's content loss: the mean binary cross-entropy."""
    return functional.binary_cross_entropy(attention, truth.clamp(0, 1), reduction="none").mean((1, 2))


def subject_loss(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return weighted_mean(entropy, weights)


def face_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Quality focal loss (Li et al., 2020) over the ``known`` cells, for each cell that is on a face."""
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return (entropy * (logits.sigmoid() - truth).square() * known).sum() / truth.sum().clamp(min=10)


def points_loss(points: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The error of corners and landmarks, (batch, rows, columns, 7, 2), in sizes of the face."""
    taught = weights > 0
    points, truth = points[taught], truth[taught]
    size = (truth[:, 1] - truth[:, 0]).mean(1).clamp(min=1)
    error = (points - truth).abs().mean(2) / size[:, None]
    return weighted_mean(error[:, :2].mean(1) + error[:, 2:].mean(1) / 2, weights[taught])


def features_loss(features: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The cosine distance from the teacher's features, (batch, channels, rows, columns)."""
    dots = (features * truth).sum(1)
    lengths = torch.sqrt(features.square().sum(1) * truth.square().sum(1) + _TINY)
    return weighted_mean(1 - dots / lengths, weights)
