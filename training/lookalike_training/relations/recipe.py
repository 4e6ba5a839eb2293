"""The two stages: a layout from all of a set's records, then box attention from its photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookalike_training.export import export
from lookalike_training.loop import Batch, Learner, Run, train
from lookalike_training.relations.examples import Examples
from lookalike_training.relations.model import BoxAttention, Expert, Head, chances_of
from lookalike_vision.network import Network
from lookalike_vision.relations import Vocabulary
from lookalike_vision.relations.boxes import geometry
from lookalike_vision.relations.detection import Detections, run_detector

STEPS = 1000

_PHOTOS_A_STEP = 4
_PHOTO_ROUNDS = 8
_SURE_SHARE = 0.5
_LEAST_SURE = 0.08


def fit(examples: Examples, run: Run) -> Expert:
    expert = fit_layout(examples, run)
    if examples.photos:
        steps = -(-_PHOTO_ROUNDS * len(examples.photos) * run.steps // (STEPS * _PHOTOS_A_STEP))
        checkpoint = run.checkpoint.with_suffix(".attention.pt")
        expert.attention = fit_attention(expert, examples, replace(run, steps=steps, checkpoint=checkpoint))
    return expert


def fit_layout(examples: Examples, run: Run) -> Expert:
    torch.manual_seed(run.seed)
    expert = Expert(*map(torch.as_tensor, (examples.rows, examples.acts, examples.undergoes)))

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        logits = expert.layout(*batch["labels"].T, batch["geometry"])
        return _losses(logits, batch["targets"], batch["weights"])

    train([Learner(expert.layout, losses, 4e-3, weight_decay=0.2)], examples.draw, run)
    return expert


def fit_attention(expert: Expert, examples: Examples, run: Run) -> BoxAttention:
    torch.manual_seed(run.seed)
    attention = BoxAttention(len(examples.photos[0].found.grid), examples.acts.shape[1])
    expert.to(run.device)

    def losses(batch: Batch, _: int) -> dict[str, Tensor]:
        logits, targets = [], []
        for photo in (examples.photos[place] for place in batch["photos"].tolist()):
            given = {**photo.found.head_inputs(photo.subjects), "targets": photo.targets}
            subjects, labels, shapes, maps, states, grid, wanted = (
                torch.as_tensor(values, device=run.device) for values in given.values()
            )
            with torch.no_grad():
                blind = expert.layout(expert.rows[labels[subjects], None], expert.rows[labels][None], shapes)
            others = subjects[:, None] != torch.arange(len(labels), device=run.device)
            logits.append(attention(subjects, maps, states, grid, blind)[others])
            targets.append(wanted[others])
        joined = torch.cat(logits)
        return _losses(joined, torch.cat(targets), torch.full_like(joined[:, 0], 1 / _PHOTOS_A_STEP))

    learner = Learner(attention, losses, 1e-3, rate_factors={"attend": 30}, weight_decay=0.2)
    train([learner], lambda rng: {"photos": rng.integers(len(examples.photos), size=_PHOTOS_A_STEP)}, run)
    expert.cpu()
    return attention


def publish(
    experts: Sequence[tuple[Expert, Examples]], vocabulary: Vocabulary, detector: Network, path: Path
) -> None:
    """Write the head, with its words and the mark of the detector that it belongs to."""
    typical = np.max([_typical_chances(*pair) for pair in experts], 0)
    predicates = tuple(
        msgspec.structs.replace(predicate, sure_from=round(max(_LEAST_SURE, _SURE_SHARE * chance), 3))
        for predicate, chance in zip(vocabulary.predicates, typical.tolist(), strict=True)
    )
    *_, states, grid = run_detector(detector, np.zeros((1, 64, 3), np.uint8))
    example = Detections(np.zeros(3, np.int64), np.ones(3), np.zeros((3, 4)), states[:3], grid, 1.0)
    export(
        Head([expert for expert, _ in experts]),
        {name: torch.as_tensor(values) for name, values in example.head_inputs(np.arange(2)).items()},
        ["chances", "layout_chances"],
        path,
        metadata={
            "vocabulary": msgspec.json.encode(Vocabulary(predicates, vocabulary.objects)).decode(),
            "checkpoint": detector.metadata["checkpoint"],
        },
        free_axes={
            "subjects": {0: "subjects"},
            "labels": {0: "objects"},
            "geometry": {0: "subjects", 1: "objects"},
            "maps": {0: "objects", 1: "rows", 2: "columns"},
            "states": {0: "objects"},
            "grid": {1: "rows", 2: "columns"},
        },
    )


def _losses(logits: Tensor, targets: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """Only related pairs teach the predicates."""
    related, goals = targets[:, 0], targets.float()
    entropy = functional.binary_cross_entropy_with_logits
    return {
        "related": entropy(logits[:, 0], goals[:, 0], weights, reduction="sum"),
        "predicates": entropy(
            logits[related, 1:], goals[related, 1:], weights[related, None], reduction="sum"
        ),
    }


@torch.no_grad()
def _typical_chances(expert: Expert, examples: Examples) -> list[float]:
    """Each predicate's mean chance where it is true. Sparse labels make some far lower than others."""
    labels, boxes, aspects, targets = examples.related
    shapes = torch.as_tensor(geometry(boxes[:, 0], boxes[:, 1], aspects))
    chances = chances_of(expert.layout(*torch.as_tensor(labels).T, shapes)).numpy()
    return list((chances * targets[:, 1:]).sum(0) / targets[:, 1:].sum(0).clip(1))
