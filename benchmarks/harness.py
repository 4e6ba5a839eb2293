"""What every benchmark shares: a work folder, timing side by side, and tables."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from lookalike_vision.models import Models


def work_folder() -> Path:
    """Where large test collections are kept between runs. A million pictures take about 4 GB."""
    folder = Path(os.environ.get("LOOKALIKE_BENCH", "build/bench")).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run_parts(*parts: Callable[[], object]) -> None:
    """Those that the command line names, or else all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        raise SystemExit(f"There is no part {unknown.pop()}: choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def models() -> Models:
    """The shipped ones, or those in the folder LOOKALIKE_MODELS."""
    return Models.find(Path(folder) if (folder := os.environ.get("LOOKALIKE_MODELS")) else None)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds() -> float:
    """So far, of this process and of the children that it has waited for."""
    return sum(os.times()[:4])


def milliseconds_each(
    rivals: Mapping[str, Callable[..., object]], inputs: Sequence[object], rounds: int = 5
) -> dict[str, float]:
    """Each rival's mean time for an input: the median of rounds, taken in turn so that drift hits all."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work(inputs[0])
    for _ in range(rounds):
        for name, work in rivals.items():
            start = time.perf_counter()
            for item in inputs:
                work(item)
            times[name].append((time.perf_counter() - start) / len(inputs))
    return {name: 1000 * statistics.median(taken) for name, taken in times.items()}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (
            (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)
            for cell in row
        )
        print("| " + " | ".join(cells) + " |", flush=True)
