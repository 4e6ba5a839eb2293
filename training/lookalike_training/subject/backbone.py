"""Write ``subject_backbone.onnx``: the published DINOv2-small in 8 bits. Nothing is trained."""

from pathlib import Path

from lookalike_training.commands import parsed, parser_for
from lookalike_training.files import written_whole
from lookalike_vision.pretrained import DINOV2, dinov2
from lookalike_vision.pretrained.checkpoints import Weights


def main() -> None:
    parser = parser_for("subject.backbone", __doc__)
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    with parsed(parser) as arguments, written_whole(arguments.out) as file:
        file.write(dinov2.middle_layers(Weights(DINOV2.download())))


if __name__ == "__main__":
    main()
