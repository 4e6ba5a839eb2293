"""The matting network: a small U-Net finds the edge, and the colours on its two sides give the detail."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_WINDOW = 7
"""The width over which colours are averaged, in cells of 4 pixels."""
_NOISE = 0.004
"""The squared colour distance below which foreground and background can't be told apart."""


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _local_means(values: Tensor) -> Tensor:
    for window, padding in (((_WINDOW, 1), (_WINDOW // 2, 0)), ((1, _WINDOW), (0, _WINDOW // 2))):
        values = functional.avg_pool2d(values, window, 1, padding)
    return values


def _colour_model(colours: Tensor, alpha: Tensor) -> Tensor:
    """Factors for R, G, B and 1 that place a colour between background (-0.5) and foreground (0.5)."""
    colours = torch.cat([colours, torch.ones_like(alpha)], 1)
    sums = [_local_means(colours * (side.square().square() + 1e-4)) for side in (alpha, 1 - alpha)]
    front, back = (total[:, :3] / total[:, 3:] for total in sums)
    distance = (front - back).square().sum(1, keepdim=True)
    factors = (front - back) / (distance + _NOISE)
    offset = -(factors * (front + back) / 2).sum(1, keepdim=True)
    return torch.cat([factors, offset], 1)


def _apply(model: Tensor, colours: Tensor, scale: float) -> Tensor:
    """One plane, from a colour model and colours that are ``scale`` times as large."""
    model = functional.interpolate(model, scale_factor=scale, mode="bilinear")
    return ((model[:, :3] * colours).sum(1, keepdim=True) + model[:, 3:]).clamp(-1, 1)


class MattingNetwork(nn.Module):
    """From (n, 5, rows, columns) of RGB, a rough mask and colour evidence, 0 to 1, to an unclipped alpha.

    Rows and columns are multiples of 16. In training, a second output is the alpha at a quarter of the size.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down2 = _layer(5, 16, 4, 2)
        self.down4 = nn.Sequential(_layer(16, 32, 3, 2), _layer(32, 32))
        self.down8 = nn.Sequential(_layer(32, 48, 3, 2), _layer(48, 48))
        self.down16 = nn.Sequential(_layer(48, 64, 3, 2), _layer(64, 64), _layer(64, 48, 1))
        self.up8 = nn.Sequential(_layer(48, 48), _layer(48, 32, 1))
        self.guide = _layer(2, 32, 4, 2)
        self.up4 = _layer(32, 32)
        self.coarse = nn.Conv2d(32, 1, 1)
        self.context = _layer(32, 16, 1)
        self.detail = _layer(2, 16, 4, 2)
        self.up2 = nn.Sequential(_layer(16, 16), _layer(16, 16), nn.Conv2d(16, 8, 1))

    def forward(self, planes: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        centred = planes - 0.5
        halved = functional.avg_pool2d(centred, 2)
        quartered = functional.avg_pool2d(halved, 2)
        colours, prior = quartered[:, :3], quartered[:, 3:4]

        at2 = self.down2(centred)
        by_prior = _apply(_colour_model(colours, prior + 0.5), halved[:, :3], 2)
        at4 = self.down4(at2) + self.guide(torch.cat([by_prior, halved[:, 4:]], 1))
        at8 = self.down8(at4)
        at8 = self.up8(at8 + _doubled(self.down16(at8)))
        at4 = self.up4(at4 + _doubled(at8))
        coarse = torch.sigmoid(self.coarse(at4).float() + 4 * prior)

        by_colour = _apply(_colour_model(colours, coarse.detach()), centred[:, :3], 4)
        smooth = functional.interpolate(coarse, scale_factor=4.0, mode="bilinear")
        detail = self.detail(torch.cat([by_colour, smooth - 0.5], 1))
        at2 = self.up2(at2 + detail + _doubled(self.context(at4)))
        shift, gain = functional.pixel_shuffle(at2.float(), 2).chunk(2, dim=1)
        alpha = smooth + 0.25 * (shift + gain * by_colour)
        return (alpha, coarse) if self.training else alpha
