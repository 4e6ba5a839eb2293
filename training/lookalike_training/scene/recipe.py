"""Joins a generator, its losses and an optional discriminator into learners for the shared loop."""

from collections.abc import Collection
from dataclasses import dataclass

from torch import Tensor, nn

from lookalike_training.loop import Batch, Learner
from lookalike_training.scene import losses, salgan
from lookalike_training.scene.light import LightNetwork
from lookalike_vision.geometry import Size
from lookalike_vision.scene_network import input_size

_LIGHT_ADVERSARIAL_WEIGHT = 0.05
_LIGHT_JUDGE = Size(64, 48)


@dataclass(frozen=True)
class Recipe:
    area: int
    """The number of pixels in a picture as the network sees it."""
    taught: Collection[str]
    """The names of the outputs to teach, which are those that have labels."""
    adversarial_from: int | None = None
    """The step that ends the warm-up on the content loss alone. None trains with no discriminator."""


def learners(generator: nn.Module, recipe: Recipe) -> list[Learner]:
    """The generator's learner, then the discriminator's if there is one."""
    light = isinstance(generator, LightNetwork)
    content_loss = losses.distribution_loss if light else losses.pixel_loss
    judge = salgan.Discriminator(_LIGHT_JUDGE if light else input_size(Size(4, 3), recipe.area))
    # The paper scales the content loss down. Under Adam it is the same to scale the other term up.
    adversarial_weight = _LIGHT_ADVERSARIAL_WEIGHT if light else 1 / salgan.CONTENT_WEIGHT
    judged: list[Tensor] = []

    def generator_terms(batch: Batch, step: int) -> dict[str, Tensor]:
        outputs = generator(batch["pixels"])
        trust = batch["attention_trust"].mean((1, 2))
        content = content_loss(outputs["attention"], batch["attention"])
        terms = {"attention": 3 * losses.weighted_mean(content, trust)}
        if light:
            terms |= _other_heads(outputs, batch)
        terms = {name: term for name, term in terms.items() if name in recipe.taught}
        judged.clear()
        if recipe.adversarial_from is not None and step >= recipe.adversarial_from and (trust == 1).any():
            judged.extend(
                each[trust == 1] for each in (batch["pixels"], outputs["attention"], batch["attention"])
            )
            terms["adversarial"] = 3 * adversarial_weight * salgan.adversarial_loss(judge, *judged[:2])
        return terms

    def judge_terms(batch: Batch, step: int) -> dict[str, Tensor]:
        return {"discriminator": salgan.discriminator_loss(judge, *judged)} if judged else {}

    main = Learner(generator, generator_terms, 4e-3 if light else 1e-4, weight_decay=0.05)
    return [main] if recipe.adversarial_from is None else [main, Learner(judge, judge_terms, 3e-4)]


def _other_heads(outputs: Batch, batch: Batch) -> dict[str, Tensor]:
    return {
        "subject": 2 * losses.subject_loss(outputs["subject"], batch["subject"], batch["subject_trust"]),
        "face": 2 * losses.face_loss(outputs["face"], batch["face"], batch["face_trust"]),
        "points": 2 * losses.points_loss(outputs["points"], batch["points"], batch["points_trust"]),
        "features": losses.features_loss(outputs["features"], batch["features"], batch["features_trust"]),
    }
