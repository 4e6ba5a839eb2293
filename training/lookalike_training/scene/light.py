"""The shipped scene network's maps: a small pyramid on the frozen trunk, and a head for each output."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import separable, use_channels_last
from lookalike_training.scene.trunk import CHANNELS, Levels, Trunk

TEACHER_FEATURES = 48

_COARSE_WIDTH, _FINE_WIDTH = 80, 48


class PositionPrior(nn.Module):
    """Adds learned features of each cell's place. They are mirrored, so neither side is favoured."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.left = nn.Parameter(torch.zeros(1, channels, 6, 3))

    def forward(self, features: Tensor) -> Tensor:
        whole = torch.cat([self.left, self.left[..., [2, 1, 0]]], dim=3)
        return features + functional.interpolate(whole, features.shape[2:], mode="bilinear")


class _InvertedResidual(nn.Module):
    """MobileNetV2's block: widen, mix each channel's neighbours, narrow, and add to the input."""

    def __init__(self, channels: int, wide: int, kernel: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _pointwise(channels, wide),
            nn.ReLU(inplace=True),
            nn.Conv2d(wide, wide, kernel, padding=kernel // 2, groups=wide),
            nn.ReLU(inplace=True),
            _pointwise(wide, channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.layers(features)
        return features + change


class LightNetwork(nn.Module):
    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        self.trunk = Trunk(pretrained=pretrained)
        self.from32 = nn.Sequential(nn.Dropout2d(0.1), _pointwise(CHANNELS["wide32"], _COARSE_WIDTH))
        self.whole = nn.Sequential(
            nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Conv2d(_COARSE_WIDTH, _COARSE_WIDTH, 1)
        )
        self.at32 = _InvertedResidual(_COARSE_WIDTH, 160, 5)
        self.from16 = _pointwise(CHANNELS["stride16"], _COARSE_WIDTH)
        self.prior = PositionPrior(_COARSE_WIDTH)
        self.at16 = nn.Sequential(*(_InvertedResidual(_COARSE_WIDTH, 160, kernel) for kernel in (3, 5)))
        self.narrow = _pointwise(_COARSE_WIDTH, _FINE_WIDTH)
        self.from8 = _pointwise(CHANNELS["stride8"], _FINE_WIDTH)
        self.at8 = _InvertedResidual(_FINE_WIDTH, 96, 3)
        self.maps = nn.Sequential(separable(_FINE_WIDTH, 32, 5), nn.Conv2d(32, 2, 3, padding=1))
        self.faces = nn.Sequential(separable(_FINE_WIDTH, _FINE_WIDTH), nn.Conv2d(_FINE_WIDTH, 16, 1))
        self.echo = nn.Conv2d(_COARSE_WIDTH, TEACHER_FEATURES, 1)
        with torch.no_grad():
            # Start from rare faces, three cells wide.
            self.faces.state_dict()["1.bias"][:6] = torch.tensor([-4.0, 1.1, -0.5, -0.5, 0.5, 0.5])
        use_channels_last(self)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        return self.heads(self.trunk(pixels))

    def heads(self, levels: Levels) -> dict[str, Tensor]:
        """The maps of ``lookalike_vision.scene_network``, with logits for chances, and ``features``.

        Only training reads ``features``, a guess at DINOv2's at every second cell.
        """
        coarse = self.from32(levels.wide32)
        coarse = self.at32(coarse + self.whole(coarse))
        middle = self.at16(self.prior(self.from16(levels.stride16) + _doubled(coarse)))
        fine = self.at8(self.from8(levels.stride8) + _doubled(self.narrow(middle)))
        attention, subject = self.maps(fine).unbind(1)
        faces = self.faces(fine).permute(0, 2, 3, 1)
        points = faces[..., 2:] * faces[..., 1:2].clamp(max=4.5).exp()
        return {
            "attention": (attention - attention.amax((1, 2), keepdim=True)).exp(),
            "subject": subject,
            "face": faces[..., 0],
            "points": torch.stack([points[..., 0::2], points[..., 1::2]], dim=-1),
            "features": self.echo(middle),
        }


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")
