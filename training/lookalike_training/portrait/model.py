"""PortraitFCN+ on a light backbone: six channels in, a person map and a verdict on the whole picture out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import Backbone, Pyramid, normalise, separable, use_channels_last
from lookalike_training.portrait.depthwise import freeze_depthwise, keep_depthwise_in_float

_FROZEN_STAGES = 2
_WIDTH = 48


class PortraitNetwork(nn.Module):
    """Fully convolutional: it takes any picture whose sides are multiples of 32."""

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = Backbone(pretrained=pretrained, frozen=_FROZEN_STAGES)
        freeze_depthwise(self.backbone)
        half, quarter, eighth, *coarse = self.backbone.channels
        # Starting at zero leaves the pretrained features as they are.
        self.guide = nn.Conv2d(3, eighth, 1, bias=False)
        nn.init.zeros_(self.guide.weight)
        self.context = nn.Sequential(
            nn.Conv2d(coarse[-1], 256, 1, bias=False), nn.BatchNorm2d(256), nn.ReLU()
        )
        self.verdict = nn.Linear(512, 1)
        self.broadcast = nn.Linear(512, coarse[-1])
        self.pyramid = Pyramid([eighth, *coarse], _WIDTH)
        self.rough = nn.Conv2d(_WIDTH, 1, 1)
        self.refinements = nn.ModuleList([_Refinement(_WIDTH, quarter, 32), _Refinement(32, half, 16)])
        self.fine = nn.Conv2d(16, 1, 1)
        keep_depthwise_in_float(self.pyramid)
        keep_depthwise_in_float(self.refinements)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.03
        use_channels_last(self)

    def forward(self, pixels: Tensor, guide: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of: a person at each second pixel, anybody in the picture, a person at each eighth pixel.

        ``pixels`` is uint8 (batch, rows, columns, 3) and ``guide`` (batch, 3, rows / 8, columns / 8).
        """
        stages = self.backbone.stages
        half = stages[0](self.backbone.stem(normalise(pixels)))
        quarter = stages[1](half)
        eighth = stages[2](quarter) + self.guide(guide)
        sixteenth = stages[4](stages[3](eighth))
        coarsest = stages[5](sixteenth)

        context = self.context(coarsest)
        summary = torch.cat([context.mean((2, 3)), context.amax((2, 3))], dim=1)
        features = self.pyramid([eighth, sixteenth, coarsest + self.broadcast(summary)[..., None, None]])[0]
        rough = self.rough(features)
        for refine, detail in zip(self.refinements, (quarter, half), strict=True):
            features = refine(features, detail)
        fine = self.fine(features) + functional.interpolate(rough, scale_factor=4.0, mode="bilinear")
        return fine, self.verdict(summary), rough


class _Refinement(nn.Module):
    """Doubles the resolution, with edges from an early layer."""

    def __init__(self, coarse: int, detail: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse, width, 1)
        self.side = nn.Conv2d(detail, width, 1, bias=False)
        nn.init.normal_(self.side.weight, std=0.03)
        self.blend = separable(width, width)

    def forward(self, features: Tensor, detail: Tensor) -> Tensor:
        doubled = functional.interpolate(self.narrow(features), scale_factor=2.0, mode="bilinear")
        blended: Tensor = self.blend(functional.relu(doubled + self.side(detail)))
        return blended
