"""The teacher: OWL-ViT, an open-vocabulary detector, asked for garments and for everyday things."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from transformers import AutoTokenizer, OwlViTForObjectDetection

from lookalike_core.arrays import Floats, Pixels

_REPOSITORY, _REVISION = "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
_SIDE = 768
_MEAN, _DEVIATION = (0.481, 0.458, 0.408), (0.269, 0.261, 0.276)
_LEAST_SCORE = 0.03

_NOUNS = {
    "object": (
        "bottle, jar, can, box, carton, packet, book, cup, mug, wine glass, bowl, plate, pot, kettle, vase,"
        " basket, candle, lamp, clock, mirror, picture frame, pillow, chair, stool, sofa, bench, table, bed,"
        " cabinet, potted plant, bouquet, flower, television, laptop, keyboard, computer mouse, phone,"
        " camera, remote control, speaker, refrigerator, microwave, oven, toilet, sink, bin, toy, doll,"
        " teddy bear,"
        " ball, balloon, kite, umbrella, suitcase, guitar, tennis racket, skateboard, surfboard, frisbee,"
        " scissors, knife, tool, hat, helmet, watch, sign, fire hydrant, statue, car, bus, truck, train,"
        " bicycle, motorcycle, boat, airplane, dog, cat, bird, horse, cow, sheep, elephant, bear, zebra,"
        " giraffe, fish, animal, fruit, apple, orange, banana, vegetable, broccoli, carrot, tomato, bread,"
        " cake, doughnut, sandwich, pizza"
    ),
    "person": "person, man, woman, child",
    "top": "shirt, t-shirt, jacket, coat, sweater",
    "bottom": "trousers, jeans, skirt, shorts",
    "dress": "dress",
    "shoes": "shoe, boot",
    "bag": "handbag, backpack",
}
"""What the teacher is asked for, in the order of ``detection.KINDS``, with people in the second place."""


class Teacher:
    @torch.no_grad()
    def __init__(self) -> None:
        self._model: Any = OwlViTForObjectDetection.from_pretrained(
            _REPOSITORY, revision=_REVISION, dtype=torch.bfloat16
        )
        nouns = [listed.split(", ") for listed in _NOUNS.values()]
        self._starts = np.cumsum([0, *map(len, nouns[:-1])])
        tokenizer: Any = AutoTokenizer.from_pretrained(_REPOSITORY, revision=_REVISION)
        phrases = [f"a photo of a {noun}" for listed in nouns for noun in listed]
        text = self._model.owlvit.text_model(**tokenizer(phrases, padding=True, return_tensors="pt"))
        self._queries = self._model.owlvit.text_projection(text.pooler_output)[None]

    @torch.no_grad()
    def label(self, photos: Sequence[Pixels]) -> list[Floats]:
        """For each of one or two RGB photos, (boxes, 4 + kinds): relative edges, and a score for each kind.

        Two small photos share one pass, which halves the time. The teacher was trained on such mosaics.
        """
        along = int(photos[0].shape[0] < photos[0].shape[1])  # 0 puts them side by side, and 1 in a stack.
        size = [_SIDE, _SIDE]
        size[along] //= len(photos)
        parts = [cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC) for photo in photos]
        mosaic = (np.concatenate(parts, axis=1 - along) / 255 - _MEAN) / _DEVIATION
        grid = self._model.image_embedder(torch.from_numpy(mosaic).permute(2, 0, 1)[None].bfloat16())[0]
        logits = self._model.class_predictor(grid.flatten(1, 2), self._queries)[0][0]
        scores = np.maximum.reduceat(logits.float().sigmoid().numpy(), self._starts, axis=1)
        centres, sides = np.hsplit(self._model.box_predictor(grid.flatten(1, 2), grid)[0].float().numpy(), 2)
        found = np.hstack([centres - sides / 2, centres + sides / 2, scores])
        found[:, [along, along + 2]] *= len(photos)
        labels = []
        for _ in photos:
            inside = (found[:, along] > -0.1) & (found[:, along + 2] < 1.1)
            labels.append(found[inside & (scores.max(axis=1) >= _LEAST_SCORE)].clip(0, 1))
            found[:, [along, along + 2]] -= 1
        return labels
