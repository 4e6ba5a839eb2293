"""The relations head. For a pair it gives one logit for being related at all, then one for each predicate."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike_vision.relations.boxes import GEOMETRY

WIDTH = 192


class Layout(nn.Module):
    """Reads only the classes and the boxes of pairs, so records without a photo can teach it."""

    def __init__(self, classes: int, predicates: int) -> None:
        super().__init__()
        self.subjects, self.objects = nn.Embedding(classes, 48), nn.Embedding(classes, 48)
        for table in (self.subjects, self.objects):
            nn.init.normal_(table.weight, std=0.2)
        self.kinds = nn.Sequential(nn.Linear(3 * 48, WIDTH), nn.SiLU())
        self.places = nn.Sequential(nn.Linear(GEOMETRY, WIDTH), nn.SiLU())
        self.mix = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.SiLU())
        self.out = nn.Linear(WIDTH, 1 + predicates)
        nn.init.constant_(self.out.bias[1:], -4.0)

    def forward(self, subjects: Tensor, objects: Tensor, geometry: Tensor) -> Tensor:
        """Classes (...), which broadcast, and geometry (..., GEOMETRY) to logits (..., 1 + predicates)."""
        first, second = self.subjects(subjects), self.objects(objects)
        both = first * second
        kinds = self.kinds(torch.cat([first.expand_as(both), second.expand_as(both), both], -1))
        places = self.places(geometry)
        logits: Tensor = self.out(self.mix(torch.cat([kinds + places, kinds * places], -1)) + kinds)
        return logits


class BoxAttention(nn.Module):
    """Corrects a layout's logits from the pixels, by way of the detector's frozen features.

    The subject's map joins each block through a convolution that starts at zero. Each object then reads
    the resulting features under its own box.
    """

    def __init__(self, features: int, predicates: int, width: int = 32) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(features, width, 1))
        self.attend = nn.ModuleList(_zeroed(nn.Conv2d(1, width, 3, padding=1)) for _ in range(2))
        self.blocks = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=reach, dilation=reach) for reach in (1, 2)
        )
        self.states = nn.Sequential(nn.Dropout(0.3), nn.Linear(features, 2 * width))
        self.pair = nn.Sequential(
            nn.Linear(2 * width + 1 + predicates, 2 * width),
            nn.SiLU(),
            _zeroed(nn.Linear(2 * width, 1 + predicates)),
        )

    def forward(self, subjects: Tensor, maps: Tensor, states: Tensor, grid: Tensor, logits: Tensor) -> Tensor:
        """The inputs are those of ``Detections.head_inputs``, with (subjects, objects, 1 + predicates)."""
        features = self.narrow(grid[None])
        for attend, block in zip(self.attend, self.blocks, strict=True):
            features = features + attend(maps[subjects][:, None])
            features = features + block(functional.silu(features))
        shares = maps.flatten(1) / (maps.flatten(1).sum(1, keepdim=True) + 1e-6)
        under = shares @ features.flatten(2).transpose(1, 2)
        own = (shares[subjects][:, None] @ features.flatten(2).transpose(1, 2)).expand_as(under)
        acting, acted_on = self.states(states).chunk(2, 1)
        seen = functional.silu(torch.cat([own + acting[subjects][:, None], under + acted_on], -1))
        corrected: Tensor = logits + self.pair(torch.cat([seen, 2 * logits.sigmoid()], -1))
        return corrected


class Expert(nn.Module):
    """What one training set taught. Sets label in their own ways, so none is a negative for another."""

    rows: Tensor
    acts: Tensor
    undergoes: Tensor

    def __init__(self, rows: Tensor, acts: Tensor, undergoes: Tensor) -> None:
        """``rows`` turns the vocabulary's classes into the set's. ``acts`` and ``undergoes``, both
        (the set's classes, predicates), say what a class may be the subject and the object of."""
        super().__init__()
        self.layout = Layout(*acts.shape)
        self.attention: BoxAttention | None = None
        for name, values in (("rows", rows), ("acts", acts.float()), ("undergoes", undergoes.float())):
            self.register_buffer(name, values)

    def forward(
        self, subjects: Tensor, labels: Tensor, geometry: Tensor, maps: Tensor, states: Tensor, grid: Tensor
    ) -> tuple[Tensor, Tensor]:
        objects = self.rows[labels]
        actors = objects[subjects][:, None]
        blind = self.layout(actors, objects[None], geometry)
        seeing = self.attention(subjects, maps, states, grid, blind) if self.attention else blind
        allowed = self.acts[actors] * self.undergoes[objects]
        return chances_of(seeing) * allowed, chances_of(blind) * allowed


class Head(nn.Module):
    def __init__(self, experts: Sequence[Expert]) -> None:
        super().__init__()
        self.experts = nn.ModuleList(experts)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The surest expert's chances (subjects, objects, predicates), with box attention and without."""
        seeing, blind = zip(*(expert(*inputs) for expert in self.experts), strict=True)
        nothing = 0 * sum(one.sum() for one in inputs[3:])  # Or a head without attention would lose inputs.
        return torch.stack(seeing).amax(0) + nothing, torch.stack(blind).amax(0)


def chances_of(logits: Tensor) -> Tensor:
    return logits[..., :1].sigmoid() * logits[..., 1:].sigmoid()


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
