"""``lookalike serve``."""

from functools import partial
from typing import Annotated

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say


def serve(
    index: options.Index,
    listen: Annotated[
        str, Option(metavar="HOST:PORT", envvar="LOOKALIKE_LISTEN", help="Port 0 picks a free one.")
    ] = "127.0.0.1:50051",
    workers: Annotated[
        int, Option(metavar="N", min=1, help="Processes that share the port and the index.")
    ] = 1,
    as_json: options.Json = False,
) -> None:
    """Serve an index over gRPC, until it is interrupted."""
    from lookalike_cli.connecting import open_collection
    from lookalike_server.running import run

    collection = open_collection(index)

    def announce(address: str) -> None:
        size = collection.count()
        Report(as_json).result(
            {"address": address, "count": size}, partial(say, f"Serving {size:,} pictures on {address}")
        )

    run(collection, listen, workers, announce)
