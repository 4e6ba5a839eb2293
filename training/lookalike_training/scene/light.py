"""The shipped scene network: a MobileNet, a feature pyramid and a head for each output."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_training.backbone import Backbone, Pyramid, normalise, separable

TEACHER_FEATURES = 48

_WIDTH = 48


class PositionPrior(nn.Module):
    """Adds learned features of each cell's place. They are mirrored, so neither side is favoured."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.left = nn.Parameter(torch.zeros(1, channels, 6, 3))

    def forward(self, features: Tensor) -> Tensor:
        whole = torch.cat([self.left, self.left[..., [2, 1, 0]]], dim=3)
        return features + functional.interpolate(whole, features.shape[2:], mode="bilinear")


class LightNetwork(nn.Module):
    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = Backbone(pretrained=pretrained, frozen=2)
        self.backbone.stages[-1] = self.backbone.stages[-1][:-1]  # type: ignore[index]
        fine, middle, coarse = self.backbone.channels[-3:]
        self.prior = PositionPrior(middle)
        self.pyramid = Pyramid([fine, middle, coarse], _WIDTH)
        self.maps = nn.Sequential(separable(_WIDTH, 32, 5), nn.Conv2d(32, 2, 3, padding=1))
        self.faces = nn.Sequential(separable(_WIDTH, _WIDTH), nn.Conv2d(_WIDTH, 16, 1))
        self.echo_middle = nn.Conv2d(middle, TEACHER_FEATURES, 1)
        self.echo_coarse = nn.Conv2d(coarse, TEACHER_FEATURES, 1)
        with torch.no_grad():
            # Start from rare faces, three cells wide.
            self.faces.state_dict()["1.bias"][:6] = torch.tensor([-4.0, 1.1, -0.5, -0.5, 0.5, 0.5])

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """The outputs of ``lookalike_vision.scene_network``, with logits for chances, and ``features``.

        Only training reads ``features``, a guess at the teacher's at every second cell.
        """
        fine, middle, coarse = self.backbone(normalise(pixels))[-3:]
        shared = self.pyramid([fine, self.prior(middle), coarse])[0]
        attention, subject = self.maps(shared).unbind(1)
        faces = self.faces(shared).permute(0, 2, 3, 1)
        points = faces[..., 2:] * faces[..., 1:2].clamp(max=4.5).exp()
        echo = functional.interpolate(self.echo_coarse(coarse), scale_factor=2.0, mode="bilinear")
        return {
            "attention": (attention - attention.amax((1, 2), keepdim=True)).exp(),
            "subject": subject,
            "face": faces[..., 0],
            "points": torch.stack([points[..., 0::2], points[..., 1::2]], dim=-1),
            "features": self.echo_middle(middle) + echo,
        }
