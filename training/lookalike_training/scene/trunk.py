"""The scene network's trunk: ImageNet's MobileNetV3-Large, which is never trained further.

Training it for attention wears down the general features that ``content`` is made from.
"""

from typing import NamedTuple

from torch import Tensor, nn

from lookalike_training.backbone import mobilenet, normalise, use_channels_last


class Levels(NamedTuple):
    """Feature maps, (batch, channels, rows, columns), named for their strides in pixels."""

    stride8: Tensor
    stride16: Tensor
    wide16: Tensor
    """``stride16`` as the next block widens it. It tells textures and places apart."""
    wide32: Tensor
    """The last map, whose mean the classifier reads."""


CHANNELS = {"stride8": 40, "stride16": 112, "wide16": 672, "wide32": 960}
CLASSES = 1000


class Trunk(nn.Module):
    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        source = mobilenet(pretrained=pretrained)
        self.to_stride8 = nn.Sequential(source.conv_stem, source.bn1, *source.blocks[:3])
        self.to_stride16 = nn.Sequential(*source.blocks[3:5])
        # The next block is taken apart, since its wide map is an output too. It has no skip connection.
        block, *rest = source.blocks[5]
        self.widen = nn.Sequential(block.conv_pw, block.bn1)
        self.to_stride32 = nn.Sequential(
            block.conv_dw, block.bn2, block.se, block.conv_pwl, block.bn3, *rest, source.blocks[6]
        )
        hidden = nn.Linear(source.conv_head.in_channels, source.conv_head.out_channels)
        hidden.load_state_dict({"weight": source.conv_head.weight.flatten(1), "bias": source.conv_head.bias})
        self.classifier = nn.Sequential(hidden, source.act2, source.classifier)
        use_channels_last(self.requires_grad_(False))

    def forward(self, pixels: Tensor) -> Levels:
        """From uint8 RGB (batch, rows, columns, 3)."""
        stride8 = self.to_stride8(normalise(pixels))
        stride16 = self.to_stride16(stride8)
        wide16 = self.widen(stride16)
        return Levels(stride8, stride16, wide16, self.to_stride32(wide16))
