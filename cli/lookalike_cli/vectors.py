"""``lookalike add-feature``, and the files that ``search --vector`` reads."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import database
from lookalike_cli.reporting import Report
from lookalike_core.errors import InvalidInputError


def add_feature(
    name: Annotated[str, Argument(metavar="NAME", help="What --by and --vector call the feature.")],
    length: Annotated[int, Argument(metavar="LENGTH", min=1, help="How many numbers a vector has.")],
    distance: options.Distance = "cosine",
    weight: options.Weight = 0,
    optional: Annotated[bool, Option("--optional", help="Accept uploads that bring no vector.")] = False,
    parts: Annotated[
        bool, Option("--parts", help="Let a record have several vectors, of which the nearest counts.")
    ] = False,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    as_json: options.Json = False,
) -> None:
    """Declare a feature whose vectors you bring yourself. It makes the index if need be."""
    is_new = index and not (server or collection or "://" in index or Path(index).exists())
    db = (
        lookalike.open(str(index), create=True, features=[])
        if is_new
        else database(index, server, collection)
    )
    with db:
        db.add_feature(name, length, distance=distance, weight=weight, required=not optional, parts=parts)
    fields = {"name": name, "length": length, "distance": distance}
    Report(as_json).result(fields, f"{name} takes {length:,} numbers, compared by {distance}")


def read_vectors(arguments: Iterable[str]) -> dict[str, Any]:
    """From ``NAME=FILE``s. A file is NumPy's .npy or a JSON list, and ``-`` is JSON on standard input."""
    vectors = {}
    for argument in arguments:
        name, _, file = argument.partition("=")
        if not (name and file):
            raise InvalidInputError(f"{argument!r} should be written like mine=query.npy")
        try:
            vectors[name] = _read(file)
        except (ValueError, TypeError, EOFError, RecursionError):
            raise InvalidInputError(
                f"{file} must hold one vector, as a .npy file or a JSON list of numbers"
            ) from None
    return vectors


def _read(file: str) -> Any:
    import numpy as np

    if file.lower().endswith(".npy"):
        return np.load(file).astype(float)
    return np.array(json.loads(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()), float)
