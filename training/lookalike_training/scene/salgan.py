"""SalGAN (Pan et al., 2017): the VGG-16 generator, the discriminator and the adversarial losses."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import normalise
from lookalike_vision.geometry import Size
from lookalike_vision.scene_network import CELL

CONTENT_WEIGHT = 0.005
"""The paper's weight on the content loss, beside 1 on the adversarial term."""

_FOURTH_GROUP = 17
_DECODER = ((512, 512, 512), (512, 512, 512), (256, 256, 256), (128, 128), (64, 64))


class Generator(nn.Module):
    """VGG-16 without its last pooling, of which the last two groups learn, then its mirror image."""

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        vgg: Any = timm.create_model("vgg16.tv_in1k", pretrained=pretrained, features_only=True)
        self.backbone = nn.Sequential(*list(vgg.children())[:-1])
        self.backbone[:_FOURTH_GROUP].requires_grad_(False)
        self.decoder = nn.Sequential()
        channels = 512
        for group in _DECODER:
            if self.decoder:
                self.decoder.append(nn.Upsample(scale_factor=2))
            for width in group:
                self.decoder.extend(_convolution(channels, width))
                channels = width
        self.decoder.append(nn.Conv2d(channels, 1, 1))

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """``attention`` from 0 to 1, averaged over each cell."""
        full = self.decoder(self.backbone(normalise(pixels))).sigmoid()
        return {"attention": functional.avg_pool2d(full, CELL)[:, 0]}


class Discriminator(nn.Module):
    """Tells people's maps from a generator's. It reads picture and map stretched to ``size``."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self._shape = size.height, size.width
        self.layers = nn.Sequential(
            *_convolution(4, 3, 1),
            *_convolution(3, 32),
            nn.MaxPool2d(2),
            *_convolution(32, 64),
            *_convolution(64, 64),
            nn.MaxPool2d(2),
            *_convolution(64, 64),
            *_convolution(64, 64),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(64 * (size.height // 8) * (size.width // 8), 100),
            nn.Tanh(),
            nn.Linear(100, 2),
            nn.Tanh(),
            nn.Linear(2, 1),
        )

    def forward(self, pixels: Tensor, attention: Tensor) -> Tensor:
        """For each picture, the logit that its map is from people."""
        picture = functional.adaptive_avg_pool2d(normalise(pixels), self._shape)
        # A crop of a true map may lack the peak, which must not give it away.
        peaked = attention / attention.amax((1, 2), keepdim=True).clamp(min=1e-6)
        stretched = functional.interpolate(peaked[:, None], self._shape, mode="bilinear")
        both = torch.cat([picture, 4 * stretched - 1], dim=1).contiguous(memory_format=torch.channels_last)
        logits: Tensor = self.layers(both)
        return logits[:, 0]


def adversarial_loss(judge: Discriminator, pixels: Tensor, attention: Tensor) -> Tensor:
    """BCE(D(picture, map), 1). Its gradient reaches the generator through ``attention``."""
    return functional.softplus(-judge(pixels, attention)).mean()


def discriminator_loss(judge: Discriminator, pixels: Tensor, attention: Tensor, truth: Tensor) -> Tensor:
    """BCE(D(picture, truth), 1) + BCE(D(picture, map), 0), which leaves the generator alone."""
    return (
        adversarial_loss(judge, pixels, truth) + functional.softplus(judge(pixels, attention.detach())).mean()
    )


def _convolution(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.kaiming_normal_(convolution.weight)  # With no norms, the default start fades over so many layers.
    return nn.Sequential(convolution, nn.ReLU(inplace=True))
