import numpy as np
import torch
from transformers import DetrForObjectDetection

from lookalike_training.backbone import normalise
from lookalike_vision.decoding import decode
from lookalike_vision.models import Models
from lookalike_vision.pretrained import DETR


def test_the_int8_network_finds_what_the_checkpoint_finds(samples):
    pixels = decode(samples / "coffee.png", 448).pixels[None]
    with torch.no_grad():
        true = DetrForObjectDetection.from_pretrained(DETR.repository, revision=DETR.revision)(
            normalise(torch.tensor(pixels))
        )
    true_chances = true.logits[0].softmax(1)[:, :-1].numpy()
    chances, boxes, _, grid = Models.find().including(["detector"])["detector"].run(pixels=pixels)
    sure = true_chances.max(1) > 0.9
    assert sure.sum() >= 2
    assert np.abs(chances - true_chances)[sure].max() < 0.1
    assert np.abs(boxes - true.pred_boxes[0].numpy())[sure].max() < 0.04
    assert grid.shape == (256, 10, 14)
