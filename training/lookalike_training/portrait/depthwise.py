"""PyTorch's backward pass of a depthwise convolution in bfloat16 is very slow on a CPU. These avoid it.

With them a training step in bfloat16 takes 0.7 of its time in float32, and without them 1.5.
"""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import NormedConvolution


def freeze_depthwise(backbone: nn.Module) -> None:
    """Stop training the depthwise layers, which hold 4% of the weights."""
    for layer in backbone.modules():
        if isinstance(layer, NormedConvolution) and layer.convolution.groups > 1:
            layer.requires_grad_(False)
            layer.convolution.__class__ = _FrozenDepthwise


def keep_depthwise_in_float(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.__class__ = _FloatConvolution


class _FloatConvolution(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())


class _FrozenDepthwise(nn.Conv2d):
    def _conv_forward(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if features.dtype != torch.bfloat16:
            plain: Tensor = super()._conv_forward(features, weight, bias)
            return plain
        convolved: Tensor = cast(Any, _MirroredBackward).apply(features, weight, bias, self.stride[0])
        return convolved


class _MirroredBackward(torch.autograd.Function):
    """The input's gradient is a forward convolution with the mirrored kernel."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
        context.weight, context.stride, context.shape = weight.to(features.dtype), stride, features.shape
        padding = weight.shape[2] // 2
        return functional.conv2d(
            features, context.weight, bias.to(features.dtype), stride, padding, 1, len(weight)
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, weight, stride = gradients[0], context.weight, context.stride
        if stride > 1:
            spread = torch.empty(
                context.shape, dtype=gradient.dtype, device=gradient.device, memory_format=torch.channels_last
            ).zero_()
            spread[:, :, ::stride, ::stride] = gradient
            gradient = spread
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        mirrored, padding = weight.flip(2, 3), weight.shape[2] // 2
        return functional.conv2d(gradient, mirrored, None, 1, padding, 1, len(weight)), None, None, None
