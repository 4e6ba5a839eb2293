"""What the trainers' command lines share."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from lookalike_core.errors import LookalikeError
from lookalike_training.loop import Run


def parser_for(module: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"python -m lookalike_training.{module}", description=description)


def add_run_options(parser: argparse.ArgumentParser, steps: int | None, work: str) -> None:
    """``steps`` is the default, and ``work`` says what the work folder gets."""
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--work", type=Path, required=True, help=f"a folder for {work}")
    parser.add_argument("--steps", type=count, default=steps)
    parser.add_argument("--device", default="cpu")


def count(text: str) -> int:
    """The type of an option that counts something."""
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"it is {number}, but must be at least 1")
    return number


@contextmanager
def parsed(
    parser: argparse.ArgumentParser, words: Sequence[str] | None = None
) -> Iterator[argparse.Namespace]:
    """The arguments. Bad input inside the block ends the program with a message, not a traceback."""
    try:
        yield parser.parse_args(words)
    except (LookalikeError, OSError) as error:
        parser.error(str(error))


def start_run(arguments: argparse.Namespace, name: str, save_every: int) -> Run:
    """The run that ``add_run_options`` asks for. It seeds PyTorch, so make the model afterwards."""
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    return Run(arguments.steps, arguments.work / f"{name}.pt", arguments.device, save_every=save_every)
