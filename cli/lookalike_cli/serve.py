"""``lookalike serve``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from lookalike_cli import options
from lookalike_cli.reporting import Report, say


def _file(help: str) -> Any:
    return Option(metavar="FILE", exists=True, dir_okay=False, help=help)


def serve(
    index: options.Index,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 picks a free one.")] = "127.0.0.1:50051",
    http: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve the web page and thumbnails here.")
    ] = None,
    http_name: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that --http answers to. It repeats.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")] = None,
    workers: Annotated[int, Option(metavar="N", min=1, help="Processes that share the port.")] = 1,
    keys: Annotated[Path | None, _file("API keys, as lines of 'read KEY' and 'write KEY'.")] = None,
    allow_open: Annotated[bool, Option("--allow-open", help="Serve other machines without a key.")] = False,
    tls_cert: Annotated[Path | None, _file("The server's certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, _file("Its private key.")] = None,
    tls_client_ca: Annotated[Path | None, _file("Require client certificates that this one signed.")] = None,
    log_level: Annotated[Literal["debug", "info", "warning"], Option(help="debug logs every call.")] = "info",
    as_json: options.Json = False,
) -> None:
    """Serve an index over gRPC, and with --http as a web page, until it is interrupted."""
    from lookalike_cli.connecting import open_collection
    from lookalike_server.hosting.access import Keys
    from lookalike_server.hosting.rpc import Tls
    from lookalike_server.hosting.running import ServeOptions, run
    from lookalike_vision.errors import InvalidInputError

    tls = Tls(tls_cert, tls_key, tls_client_ca) if tls_cert and tls_key else None
    if not tls and (tls_cert or tls_key or tls_client_ca):
        raise InvalidInputError("TLS needs both --tls-cert and --tls-key")
    chosen = ServeOptions(
        listen=listen,
        http=http,
        http_names=tuple(http_name or ()),
        metrics=metrics,
        workers=workers,
        keys=Keys.load(keys),
        allow_open=allow_open,
        tls=tls,
        log_level=log_level,
    )
    collection = open_collection(index)

    def announce(addresses: dict[str, str]) -> None:
        size = collection.count()
        line = f"Serving {size:,} pictures on {addresses['address']}"
        if "http" in addresses:
            line += f", and the web page at {'https' if tls else 'http'}://{addresses['http']}/"
        Report(as_json).result({**addresses, "count": size}, partial(say, line))

    run(collection, chosen, announce)
