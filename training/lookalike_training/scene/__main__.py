"""Train a scene model and write it as ``OUT/scene.onnx``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import torch
import typer

from lookalike_training.loop import Run, train
from lookalike_training.scene import salgan, teacher
from lookalike_training.scene.examples import Example, attention_examples, scene_examples
from lookalike_training.scene.light import LightNetwork
from lookalike_training.scene.publish import publish
from lookalike_training.scene.recipe import Recipe, learners
from lookalike_training.scene.views import Views
from lookalike_vision.errors import InvalidInputError, LookalikeError

app = typer.Typer(add_completion=False)


class Model(StrEnum):
    LIGHT = "light"
    SALGAN = "salgan"


_AREAS = {Model.LIGHT: 224 * 160, Model.SALGAN: 256 * 192}


@app.command()
def main(
    data: Annotated[Path, typer.Argument(help="A folder with images/ and maps/, or the labelled data.")],
    out: Annotated[Path, typer.Option(help="Gets scene.onnx. A run goes on from the checkpoint here.")],
    model: Model = Model.LIGHT,
    adversarial_from: Annotated[
        int | None, typer.Option(min=0, help="Add the discriminator's loss from this step on.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1)] = 7000,
    batch: Annotated[int, typer.Option(min=1, help="Pictures in a step.")] = 12,
    area: Annotated[
        int | None,
        typer.Option(min=96 * 64, max=512 * 512, help="Pixels of input: 35,840, or 49,152 for SalGAN."),
    ] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights.")] = True,
) -> None:
    """Train on photos and attention maps. The labelled data also teaches subject and faces."""
    area = area or _AREAS[model]
    try:
        _require_device(device)
        labelled = (data / "saliency").is_dir()
        all_heads = labelled and model is Model.LIGHT
        if all_heads:
            examples = _with_teacher(scene_examples(data), out, device)
        else:
            examples = attention_examples(data / "saliency/train" if labelled else data)
        torch.manual_seed(0)
        generator = (LightNetwork if model is Model.LIGHT else salgan.Generator)(pretrained=pretrained)
        recipe = Recipe(area, all_heads, adversarial_from)
        train(learners(generator, recipe), Views(examples, area, batch), Run(steps, out / "scene.pt", device))
    except LookalikeError as error:
        raise typer.BadParameter(str(error)) from error
    publish(generator, area, out / "scene.onnx", all_heads=all_heads)
    print(f"Wrote {out / 'scene.onnx'}. Use it with: lookalike index PHOTOS --index DIR --models {out}")


def _with_teacher(examples: list[Example], out: Path, device: str) -> list[Example]:
    """Portraits are there for their faces and masks, and need no teacher."""
    portraits = [example for example in examples if example.path.parents[2].name == "portraits"]
    return (
        teacher.taught([example for example in examples if example not in portraits], out, device) + portraits
    )


def _require_device(device: str) -> None:
    if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
        raise InvalidInputError(f"PyTorch can't use the device {device!r} here: ask for cpu")


if __name__ == "__main__":
    app()
