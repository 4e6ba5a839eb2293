"""The one training loop: resumable, on CPU or CUDA, for one model or several that learn in turn."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lookalike_core.errors import InvalidInputError
from lookalike_training.files import written_whole

Batch: TypeAlias = dict[str, Tensor]
Draw: TypeAlias = Callable[[np.random.Generator], Mapping[str, NDArray[Any] | Tensor]]
"""Makes one batch, taking all of its randomness from the generator."""


@dataclass(frozen=True)
class Learner:
    """A model with the loss that it lowers."""

    model: nn.Module
    losses: Callable[[Batch, int], Mapping[str, Tensor]]
    """The named, weighted terms for a batch and a step. They are summed; none at all skips the turn."""
    learning_rate: float
    rate_factors: Mapping[str, float] = field(default_factory=dict)
    """Multiplies the rate of the parameters whose names start with a key: ``{"backbone": 0.2}``."""
    weight_decay: float = 0.01


@dataclass(frozen=True)
class Run:
    steps: int
    checkpoint: Path
    """Written as the run goes. If it exists, the run goes on from it."""
    device: str = "cpu"
    seed: int = 0
    save_every: int = 100


def train(
    learners: Sequence[Learner], draw: Draw, run: Run, on_save: Callable[[int], object] | None = None
) -> None:
    """Give each learner in turn an AdamW step on every batch. The models end on the CPU, in eval mode.

    A step's random numbers depend only on the seed and its number, so a resumed run equals an unbroken one.
    ``on_save`` gets the number of steps done after each checkpoint, with the models in eval mode.
    """
    models = nn.ModuleList(learner.model for learner in learners).to(run.device)
    optimisers = [_optimiser(learner) for learner in learners]
    done = _resume(models, optimisers, run.checkpoint)
    history: dict[str, list[Tensor]] = {}
    models.train()
    for step in range(done, run.steps):
        rng = np.random.default_rng([run.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        batch = {name: torch.as_tensor(values, device=run.device) for name, values in draw(rng).items()}
        for learner, optimiser in zip(learners, optimisers, strict=True):
            if terms := learner.losses(batch, step):
                _descend(learner.model, optimiser, terms, _rate_share(step, run.steps))
            for name, term in terms.items():
                history.setdefault(name, []).append(term.detach())
        if (step + 1) % run.save_every == 0 or step + 1 == run.steps:
            _save(models, optimisers, step + 1, run.checkpoint)
            means = "  ".join(f"{name} {torch.stack(seen).mean():.4f}" for name, seen in history.items())
            print(f"step {step + 1}/{run.steps}  {means}  cpu {time.process_time():.0f} s", flush=True)
            history.clear()
            if on_save:
                models.eval()
                on_save(step + 1)
                models.train()
    models.cpu().eval()


def _optimiser(learner: Learner) -> torch.optim.Optimizer:
    groups: dict[float, list[Tensor]] = {}
    for name, parameter in learner.model.named_parameters():
        if parameter.requires_grad:
            factors = (factor for start, factor in learner.rate_factors.items() if name.startswith(start))
            groups.setdefault(learner.learning_rate * next(factors, 1.0), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": parameters, "peak": peak} for peak, parameters in groups.items()],
        betas=(0.9, 0.99),
        weight_decay=learner.weight_decay,
        fused=True,
    )


def _rate_share(step: int, steps: int) -> float:
    """A ramp over the first 3% of the run, times half a cosine."""
    return min(1.0, (step + 1) / (0.03 * steps)) * 0.5 * (1 + math.cos(math.pi * step / steps))


def _descend(
    model: nn.Module, optimiser: torch.optim.Optimizer, terms: Mapping[str, Tensor], rate_share: float
) -> None:
    for group in optimiser.param_groups:
        group["lr"] = group["peak"] * rate_share
    optimiser.zero_grad()
    torch.autograd.backward(torch.stack(list(terms.values())).sum())
    nn.utils.clip_grad_norm_(model.parameters(), 5.0, error_if_nonfinite=True)
    optimiser.step()


def _resume(models: nn.ModuleList, optimisers: Sequence[torch.optim.Optimizer], checkpoint: Path) -> int:
    """Load the checkpoint, if there is one, and return the number of steps that it has done."""
    if not checkpoint.exists():
        return 0
    saved = torch.load(checkpoint, map_location="cpu")
    try:
        for model, weights in zip(models, saved["models"], strict=True):
            model.load_state_dict(weights)
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
    except (RuntimeError, ValueError) as error:
        raise InvalidInputError(
            f"{checkpoint} is from a run with other models: repeat its options, or name a new checkpoint"
        ) from error
    return int(saved["step"])


def _save(
    models: nn.ModuleList, optimisers: Sequence[torch.optim.Optimizer], step: int, checkpoint: Path
) -> None:
    state = {
        "step": step,
        "models": [model.state_dict() for model in models],
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    with written_whole(checkpoint) as file:
        torch.save(state, file)
