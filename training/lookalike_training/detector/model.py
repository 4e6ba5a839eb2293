"""A one-stage detector on DINOv2's patch tokens. ``lookalike_vision.detection`` describes its ports."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import use_channels_last
from lookalike_training.subject.model import TOKEN_WIDTH
from lookalike_vision.detection import KINDS

_WIDTH = 80
_DILATIONS = (1, 2, 4, 7, 3, 1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(TOKEN_WIDTH, _WIDTH)
        self.layers = nn.ModuleList(
            nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation) for dilation in _DILATIONS
        )
        self.answer = nn.Conv2d(_WIDTH, len(KINDS) + 4, 1)
        use_channels_last(self)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        # Dropping features for a whole picture keeps the detector from knowing only the teacher's nouns.
        kept = functional.dropout(torch.ones_like(tokens[:, :1, :1]), 0.25, self.training)
        features = (self.narrow(tokens * kept) * 0.4).permute(0, 3, 1, 2)
        for layer in self.layers:
            features = features + layer(features.relu())
        answer = self.answer(features.relu()).permute(0, 2, 3, 1).float()
        logits, reach = answer.split([len(KINDS), 4], dim=3)
        return logits - 4, (reach * 0.5 + 1).clamp(max=4).exp()
