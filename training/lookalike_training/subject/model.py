"""A decoder from DINOv2's patch tokens, the picture's colours and a prompt to a mask."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import normalise, use_channels_last

TOKEN_WIDTH = 1152
_WIDTH = 96
_HEADS = 3


class SubjectNetwork(nn.Module):
    """Takes any grid of patches. ``lookalike_vision.masks.subject_inputs`` describes its inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(TOKEN_WIDTH, _WIDTH + 64)
        self.pointed = nn.Linear(_WIDTH, _WIDTH)
        self.hints = nn.Conv2d(8, _WIDTH, 3, padding=1)
        self.blocks = nn.Sequential(_Block(), _Block())
        self.rough = nn.Conv2d(_WIDTH, 1, 1)
        self.coarse = nn.Sequential(
            nn.Conv2d(_WIDTH + 64, 128, 1), nn.ReLU(), nn.Conv2d(128, 32 * 4, 1), nn.PixelShuffle(2)
        )
        self.middle = nn.Sequential(_convolution(32, 32), nn.Conv2d(32, 16 * 4, 1), nn.PixelShuffle(2))
        self.colours = nn.Sequential(nn.Conv2d(3, 16, 4, stride=2, padding=1), nn.ReLU())
        self.fine = nn.Sequential(
            _convolution(32, 16), _convolution(16, 16), nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2)
        )
        use_channels_last(self)

    def forward(self, tokens: Tensor, pixels: Tensor, prompt: Tensor) -> tuple[Tensor, Tensor]:
        """Logits at eight cells for each patch, and at one."""
        batch, _, rows, columns = prompt.shape
        # Dropping features for a whole picture keeps the decoder from knowing only the teachers' classes.
        kept = functional.dropout(torch.ones_like(tokens[:, :1]), 0.35, self.training)
        narrowed = self.narrow(tokens[:, 1:] * kept) * 0.4
        patches, detail = narrowed.split([_WIDTH, 64], dim=2)
        pointed = prompt[:, 1:].flatten(2) @ patches
        likeness = functional.normalize(patches, dim=2) @ functional.normalize(pointed, dim=2).transpose(1, 2)

        def as_map(values: Tensor) -> Tensor:
            return values.reshape(batch, rows, columns, -1).permute(0, 3, 1, 2)

        hints = self.hints(torch.cat([_position_planes(prompt), as_map(likeness)], dim=1)) * 3
        features = self.blocks(as_map(patches + self.pointed(pointed)) + hints)
        rough = self.rough(features)
        features = self.middle(self.coarse(torch.cat([features, as_map(detail)], dim=1)))
        fine = self.fine(torch.cat([features, self.colours(normalise(pixels))], dim=1))
        return fine.float() + functional.interpolate(rough.float(), scale_factor=8.0, mode="bilinear"), rough


def _position_planes(prompt: Tensor) -> Tensor:
    """Seven planes: x, y, the distance from the centre, inside and outside the box, and near the point."""
    box, point = prompt[:, :1], prompt[:, 1:]
    ones = torch.ones_like(box)
    y, x = (2 * (ones.cumsum(axis) - 0.5) / ones.sum(axis, keepdim=True) - 1 for axis in (2, 3))
    point_x, point_y = ((axis * point).sum((2, 3), keepdim=True) for axis in (x, y))
    near = torch.exp(-2 * ((x - point_x) ** 2 + (y - point_y) ** 2)) * point.amax((2, 3), keepdim=True)
    outside = (box.amax((2, 3), keepdim=True) > 0) * (1 - box)
    return torch.cat([x, y, x * x + y * y, box, outside, point, near], dim=1)


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU())


class _Block(nn.Module):
    """Each patch attends to a coarser copy of all, which lets objects compete, then mixes with neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.query, self.key, self.value, self.answer = (nn.Linear(_WIDTH, _WIDTH) for _ in range(4))
        self.around = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH)
        self.mix = nn.Sequential(nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, _WIDTH))

    def forward(self, features: Tensor) -> Tensor:
        def in_heads(values: Tensor) -> Tensor:
            return values.reshape(features.shape[0], -1, _HEADS, _WIDTH // _HEADS).transpose(1, 2)

        patches = features.permute(0, 2, 3, 1)
        normed = self.first_norm(patches)
        pooled = functional.avg_pool2d(normed.permute(0, 3, 1, 2), 3).permute(0, 2, 3, 1)
        scores = in_heads(self.query(normed)) @ in_heads(self.key(pooled)).transpose(2, 3)
        heard = (scores * (_HEADS / _WIDTH) ** 0.5).softmax(3) @ in_heads(self.value(pooled))
        patches = patches + self.answer(heard.transpose(1, 2).reshape(patches.shape))
        around = self.around(patches.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        mixed: Tensor = patches + self.mix(self.second_norm(around))
        return mixed.permute(0, 3, 1, 2)
