"""Train a scene model and write it as ``OUT/scene.onnx``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import torch
import typer

from lookalike_core.errors import InvalidInputError, LookalikeError
from lookalike_training.loop import Run, train
from lookalike_training.scene import content, salgan, teacher
from lookalike_training.scene.content_views import view_pairs
from lookalike_training.scene.examples import Example, labelled_examples, own_examples, permitted_photos
from lookalike_training.scene.light import LightNetwork
from lookalike_training.scene.publish import OUTPUTS, publish
from lookalike_training.scene.recipe import Recipe, learners
from lookalike_training.scene.views import Views

app = typer.Typer(add_completion=False)


class Model(StrEnum):
    LIGHT = "light"
    SALGAN = "salgan"


_AREAS = {Model.LIGHT: 224 * 160, Model.SALGAN: 256 * 192}


@app.command()
def main(
    data: Annotated[
        Path, typer.Argument(help="A folder with images/ and maps/ or masks/, or the labelled data.")
    ],
    out: Annotated[Path, typer.Option(help="Gets scene.onnx. A run goes on from the checkpoint here.")],
    labels: Annotated[
        Path | None,
        typer.Option(help="For the labelled data: the folder that the labelling wrote."),
    ] = None,
    model: Model = Model.LIGHT,
    adversarial_from: Annotated[
        int | None, typer.Option(min=0, help="Add the discriminator's loss from this step on.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1)] = 7500,
    batch: Annotated[int, typer.Option(min=1, help="Pictures in a step.")] = 16,
    area: Annotated[
        int | None,
        typer.Option(min=96 * 64, max=512 * 512, help="Pixels of input: 35,840, or 49,152 for SalGAN."),
    ] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights.")] = True,
) -> None:
    """Train on photos with attention maps or subject masks. The labelled data teaches every output."""
    area = area or _AREAS[model]
    try:
        _require_device(device)
        labelled = (data / "saliency").is_dir()
        if everything := labelled and model is Model.LIGHT:
            if not labels:
                raise InvalidInputError("the labelled data needs --labels: see docs/models/scene.md")
            examples = teacher.taught(labelled_examples(data, permitted_photos(data), labels), out, device)
            taught = {*OUTPUTS, "features"}
        else:
            examples = own_examples(data / "saliency/train" if labelled else data)
            taught = set(examples[0].layers)
            if model is Model.SALGAN and taught != {"attention"}:
                raise InvalidInputError("SalGAN learns only attention: give it maps/ and no masks/")
        torch.manual_seed(0)
        generator = (LightNetwork if model is Model.LIGHT else salgan.Generator)(pretrained=pretrained)
        recipe = Recipe(area, taught, adversarial_from)
        train(learners(generator, recipe), Views(examples, area, batch), Run(steps, out / "scene.pt", device))
    except LookalikeError as error:
        raise typer.BadParameter(str(error)) from error
    projection = None
    if everything and isinstance(generator, LightNetwork):
        projection = _content_projection(generator, examples, area)
    publish(generator, area, out / "scene.onnx", taught, projection)
    print(f"Wrote {out / 'scene.onnx'}. Use it with: lookalike index PHOTOS --index DIR --models {out}")


def _content_projection(network: LightNetwork, examples: list[Example], area: int) -> torch.nn.Module:
    views = (view for pair in view_pairs(examples) for view in pair)
    summaries = content.summaries(network.trunk, views, area)
    return content.projection(summaries.reshape(-1, 2, summaries.shape[1]))


def _require_device(device: str) -> None:
    if device != "cpu" and not (device.startswith("cuda") and torch.cuda.is_available()):
        raise InvalidInputError(f"PyTorch can't use the device {device!r} here: ask for cpu")


if __name__ == "__main__":
    app()
