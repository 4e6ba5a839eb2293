"""The light backbone and the feature pyramid that the small networks share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

MOBILENET = "mobilenetv3_large_100.ra_in1k"


def normalise(pixels: Tensor) -> Tensor:
    """uint8 RGB (batch, rows, columns, 3) to ImageNet's scale, as channels-last (batch, 3, rows, columns)."""
    mean = torch.tensor([123.675, 116.28, 103.53], device=pixels.device).view(1, 3, 1, 1)
    spread = torch.tensor([58.395, 57.12, 57.375], device=pixels.device).view(1, 3, 1, 1)
    return (pixels.permute(0, 3, 1, 2).float() - mean) * (1 / spread)


def use_channels_last(module: Any) -> None:
    """Put a module's weights in the layout that CPU convolutions run fastest in.

    The module is untyped because the annotations of PyTorch 2.13 lack this form of ``to``.
    """
    module.to(memory_format=torch.channels_last)


class NormedConvolution(nn.Module):
    """A convolution and a BatchNorm with fixed statistics as one pass: the norm scales the weights."""

    spread: Tensor
    mean: Tensor

    def __init__(self, convolution: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        self.convolution = convolution
        self.gain, self.bias = norm.weight, norm.bias
        self.register_buffer("spread", (norm.running_var + norm.eps).sqrt())
        self.register_buffer("mean", norm.running_mean)

    def forward(self, features: Tensor) -> Tensor:
        scale = self.gain / self.spread
        weight = self.convolution.weight * scale.view(-1, 1, 1, 1)
        normed: Tensor = self.convolution._conv_forward(features, weight, self.bias - self.mean * scale)
        return normed


class _PooledExcitation(nn.Module):
    """timm's squeeze-and-excite with pooling for its mean, which spares ONNX Runtime a change of layout."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.conv_reduce, self.conv_expand = source.conv_reduce, source.conv_expand
        self.activation, self.gate = source.act1, source.gate

    def forward(self, features: Tensor) -> Tensor:
        squeezed = self.activation(self.conv_reduce(functional.adaptive_avg_pool2d(features, 1)))
        gates: Tensor = self.gate(self.conv_expand(squeezed))
        return features * gates


def mobilenet(name: str = MOBILENET, **options: bool) -> Any:
    """A timm MobileNet with fixed BatchNorm statistics, in the form that ONNX Runtime runs fastest."""
    source: Any = timm.create_model(name, **options)  # type: ignore[arg-type]
    for module in list(source.modules()):
        _join_norms(module)
        if hasattr(getattr(module, "se", None), "gate"):
            module.se = _PooledExcitation(module.se)
    return source


class Backbone(nn.Module):
    """A timm MobileNet without its classifier. Gives a map at each stride: 2, 4, 8, 16 and 32.

    ``stem`` is the first convolution and ``stages`` the groups of blocks after it. ``frozen`` counts the
    leading stages that keep their weights, with the stem: the early ones cost most of a backward pass.
    """

    def __init__(self, name: str = MOBILENET, *, pretrained: bool = True, frozen: int = 0) -> None:
        super().__init__()
        source = mobilenet(name, pretrained=pretrained, features_only=True)
        self.stem = nn.Sequential(source.conv_stem, source.bn1, source.act1)
        self.stages = nn.ModuleList(source.blocks[:-1])  # The last only widens for the classifier.
        if frozen:
            self.stem.requires_grad_(False)
            self.stages[:frozen].requires_grad_(False)
        with torch.no_grad():
            self.channels = [level.shape[1] for level in self.forward(torch.zeros(1, 3, 64, 64))]
        use_channels_last(self)

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = self.stem(pictures)
        levels: list[Tensor] = []
        for stage in self.stages:
            features = stage(features)
            if not any(getattr(layer, "stride", None) == (2, 2) for layer in stage.modules()):
                del levels[-1:]
            levels.append(features)
        return levels


def separable(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    """A depthwise and a pointwise convolution, with a norm and a ReLU that ONNX Runtime fuses into them."""
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Pyramid(nn.Module):
    """Carries coarse features down to fine ones. Takes and gives maps finest first, each half the last."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, width, 1, bias=False), nn.BatchNorm2d(width)) for count in channels
        )
        self.blends = nn.ModuleList(separable(width, width) for _ in channels)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """The picture's sides must be multiples of the coarsest stride."""
        merged: list[Tensor] = []
        for level, side, blend in reversed(list(zip(levels, self.sides, self.blends, strict=True))):
            features = side(level)
            if merged:
                features = features + functional.interpolate(merged[0], scale_factor=2.0, mode="bilinear")
            merged.insert(0, blend(features))
        return merged


def _join_norms(block: nn.Module) -> None:
    """Fold each BatchNorm child into the convolution before it, leaving its activation in its place."""
    for (first, convolution), (second, norm) in pairwise(list(block.named_children())):
        if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            setattr(block, first, NormedConvolution(convolution, norm))
            setattr(block, second, getattr(norm, "act", nn.Identity()))
