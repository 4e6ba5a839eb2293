"""The two openly licensed teachers: DETR gives boxes, and SAM 2.1 turns each into a mask."""

import math
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model

from lookalike_core.arrays import Floats, Pixels
from lookalike_training.backbone import normalise
from lookalike_training.labelling.choosing import WORN
from lookalike_training.labelling.instances import Instances
from lookalike_vision.masks.segmentation import relative_to, slices, zoom_window
from lookalike_vision.pretrained import DETR
from lookalike_vision.shrinking import size_of

_DETECTOR_AREA = 352 * 480
_SEGMENTER = "facebook/sam2.1-hiera-tiny"
_SEGMENTER_SIDE = 448
"""SAM 2 was made for 1,024 px, which takes nine times as long. Photos of 300 px gain little from that."""
_LEAST_SCORE = 0.7
_SURFACES = ("dining table", "bed", "couch", "sink", "oven", "book")
"""Their boxes are full of other things, so a box does not tell the segmenter what is meant."""
_MOST_MASKS = 8
_SMALLEST_MASKED = 0.003
_SMALLEST_SUBJECT = 0.05
"""A photo whose largest box is a smaller share of it has no subject, and is not segmented."""
_SMALLEST_PERSON = 0.035
_MARGIN = 0.2


class Teachers:
    def __init__(self) -> None:
        self._detector: Any = DetrForObjectDetection.from_pretrained(
            DETR.repository, revision=DETR.revision, dtype=torch.bfloat16
        )
        self._detector.to(memory_format=torch.channels_last)
        config: Any = Sam2Config.from_pretrained(_SEGMENTER)
        config.vision_config.backbone_feature_sizes = [[_SEGMENTER_SIDE // step] * 2 for step in (4, 8, 16)]
        config.prompt_encoder_config.image_size = _SEGMENTER_SIDE
        self._segmenter = Sam2Model.from_pretrained(_SEGMENTER, config=config, dtype=torch.bfloat16)

    @torch.no_grad()
    def label(self, pixels: Pixels) -> Instances:
        """The objects in uint8 RGB (height, width, 3)."""
        names, scores, boxes = self._detect(pixels)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        count = min(_MOST_MASKS, int((areas >= _SMALLEST_MASKED).sum()))
        if areas.max(initial=0) < _SMALLEST_SUBJECT:
            return Instances(names, scores, boxes, np.zeros((0, *pixels.shape[:2]), bool), np.zeros(0))
        return Instances(names, scores, boxes, *self._segment(pixels, boxes[:count]))

    @torch.no_grad()
    def label_people(self, pixels: Pixels) -> Instances:
        """As ``label``, but outlines only the people and what they may wear, which takes half as long."""
        names, scores, boxes = self._detect(pixels)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        if areas[names == "person"].max(initial=0) < _SMALLEST_PERSON:
            return Instances(names, scores, boxes, np.zeros((0, *pixels.shape[:2]), bool), np.zeros(0))
        wanted = np.isin(names, ("person", *WORN)) & (areas >= _SMALLEST_MASKED)
        order = np.argsort(~wanted, kind="stable")
        names, scores, boxes = names[order], scores[order], boxes[order]
        outlined = boxes[: min(_MOST_MASKS, wanted.sum())]
        # The segmenter's answer has a fixed size, so a closer view gives finer outlines.
        extent = (*outlined[:, :2].min(axis=0), *outlined[:, 2:].max(axis=0))
        window = zoom_window(extent, size_of(pixels), _MARGIN)
        rows, columns = slices(window, size_of(pixels))
        corners = relative_to(outlined.reshape(-1, 2, 2), window).reshape(-1, 4).astype(np.float32)
        masks = np.zeros((len(outlined), *pixels.shape[:2]), bool)
        masks[:, rows, columns], qualities = self._segment(pixels[rows, columns], corners)
        return Instances(names, scores, boxes, masks, qualities)

    def _detect(self, pixels: Pixels) -> tuple[NDArray[np.str_], Floats, Floats]:
        height, width = pixels.shape[:2]
        # Sides in steps of 32 keep the shapes few, and PyTorch prepares its kernels anew for each shape.
        rows = 32 * max(1, round(math.sqrt(_DETECTOR_AREA * height / width) / 32))
        found = self._detector(_as_input(pixels, 32 * max(1, round(_DETECTOR_AREA / rows / 32)), rows))
        scores, classes = (part.numpy() for part in found.logits[0].float().softmax(-1)[:, :-1].max(-1))
        names = np.array([self._detector.config.id2label[number] for number in classes.tolist()])
        centres, sides = np.hsplit(found.pred_boxes[0].float().numpy(), 2)
        order = np.argsort(-sides.prod(axis=1))
        kept = order[((scores >= _LEAST_SCORE) & ~np.isin(names, _SURFACES))[order]]
        boxes = np.hstack([centres - sides / 2, centres + sides / 2]).clip(0, 1)
        return names[kept], scores[kept], boxes[kept]

    def _segment(self, pixels: Pixels, boxes: Floats) -> tuple[NDArray[np.bool_], Floats]:
        found = self._segmenter(
            pixel_values=_as_input(pixels, _SEGMENTER_SIDE, _SEGMENTER_SIDE),
            input_boxes=torch.from_numpy(boxes * _SEGMENTER_SIDE)[None],
            multimask_output=False,
        )
        logits = found.pred_masks[0, :, 0].float().numpy()
        masks = np.stack([cv2.resize(plane, pixels.shape[1::-1]) > 0 for plane in logits])
        return masks, found.iou_scores[0, :, 0].float().numpy()


def _as_input(pixels: Pixels, width: int, height: int) -> Tensor:
    resized = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    return normalise(torch.from_numpy(resized)[None]).bfloat16()
