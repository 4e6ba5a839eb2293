"""Write ``subject_backbone.onnx``: the published DINOv2-small in 8 bits. Nothing is trained."""

import argparse
from pathlib import Path

from lookalike_vision.pretrained import DINOV2, dinov2
from lookalike_vision.pretrained.checkpoints import Weights


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m lookalike_training.subject.backbone", description=__doc__
    )
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    out = parser.parse_args().out
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(dinov2.middle_layers(Weights(DINOV2.download())))


if __name__ == "__main__":
    main()
