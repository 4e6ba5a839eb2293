import numpy as np
import torch
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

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


def test_a_users_checkpoint_may_have_another_backbone_and_other_classes(samples, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    backbone = ResNetConfig(
        depths=[1, 2, 1, 1], hidden_sizes=[32, 32, 64, 64], embedding_size=8, out_indices=[4]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "init_std": 0.1}
    model = DetrForObjectDetection(
        DetrConfig(backbone_config=backbone, id2label={0: "hat", 1: "shirt"}, **sizes)
    )
    model.eval().save_pretrained(tmp_path / "detector")
    pixels = decode(samples / "coffee.png", 192).pixels[None]
    with torch.no_grad():
        true = model(normalise(torch.tensor(pixels))).encoder_last_hidden_state[0].numpy()
    detector = Models.find(tmp_path).including(["detector"])["detector"]
    grid = detector.run(pixels=pixels)[3]
    assert detector.metadata["classes"] == '["hat", "shirt"]'
    assert np.corrcoef(grid.reshape(32, -1).T.ravel(), true.ravel())[0, 1] > 0.95
