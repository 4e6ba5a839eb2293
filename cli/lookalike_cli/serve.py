"""``lookalike serve`` and ``collections``."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import lookalike
from lookalike_cli import options
from lookalike_cli.connecting import database, index_required
from lookalike_cli.reporting import Report, table


def _file(help: str) -> Any:
    return Option(metavar="FILE", exists=True, dir_okay=False, help=help)


def serve(
    indexes: Annotated[
        list[str] | None,
        Option(
            "--index", metavar="[NAME=]DIR", help="An index folder, or milvus://HOST:PORT/NAME. Repeatable."
        ),
    ] = None,
    collections: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="A folder in which callers can create collections."),
    ] = None,
    models: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="A published index's models, if not the shipped ones.",
        ),
    ] = None,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Port 0 picks a free one.")] = "127.0.0.1:50051",
    http: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve the HTTP API and the web page here.")
    ] = None,
    http_name: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that --http answers to. Repeatable.")
    ] = None,
    http_origin: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A site whose pages may call, as https://shop.example. Repeatable."),
    ] = None,
    http_url: Annotated[
        str | None, Option(metavar="URL", help="Where browsers reach --http, if through a proxy.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")] = None,
    workers: Annotated[int, Option(metavar="N", min=1, help="Processes that share the port.")] = 1,
    memory: Annotated[
        str | None,
        Option(metavar="SIZE", help="Stay under this, such as 2GB.  [default: the container's limit]"),
    ] = None,
    keys: Annotated[Path | None, _file("API keys, as lines of 'read|write KEY [COLLECTION,...]'.")] = None,
    allow_open: Annotated[bool, Option("--allow-open", help="Serve other machines without a key.")] = False,
    tls_cert: Annotated[Path | None, _file("The server's certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, _file("Its private key.")] = None,
    tls_client_ca: Annotated[Path | None, _file("Require client certificates that this one signed.")] = None,
    log_level: Annotated[Literal["debug", "info", "warning"], Option(help="debug logs every call.")] = "info",
    watch: Annotated[
        list[str] | None, Option(metavar="DIR", help="Keep the first index up with this folder. Repeatable.")
    ] = None,
    prune: options.Prune = False,
    id_from: options.IdFrom = None,
    metadata: options.Metadata = None,
    encoding: options.Encoding = None,
    only_listed: options.OnlyListed = False,
    exclude: options.Exclude = None,
    gps: options.Gps = None,
    poll: options.Poll = None,
    as_json: options.Json = False,
) -> None:
    """Serve indexes over gRPC, and with --http as JSON and a web page, until it is interrupted.

    The options from --prune to --poll are for --watch, and work as they do for the command index.
    """

    def announce(fields: dict[str, Any]) -> None:
        line = f"Serving {fields['count']:,} pictures on {fields['address']}"
        if "http" in fields:
            line += f", and the web page at {'https' if tls_cert else 'http'}://{fields['http']}/"
        Report(as_json).result(fields, line)

    given = {
        "prune": prune or None,
        "id_from": id_from,
        "metadata": metadata,
        "encoding": encoding,
        "only_listed": only_listed or None,
        "exclude": exclude or None,
        "gps": gps,
        "poll": poll,
    }
    with index_required():
        lookalike.serve(
            *indexes or filter(None, [os.environ.get("LOOKALIKE_INDEX")]),
            collections=collections,
            models=models,
            listen=listen,
            http=http,
            http_names=http_name or (),
            http_origins=http_origin or (),
            http_url=http_url,
            metrics=metrics,
            workers=workers,
            memory=memory,
            keys=keys,
            allow_open=allow_open,
            tls_cert=tls_cert,
            tls_key=tls_key,
            tls_client_ca=tls_client_ca,
            log_level=log_level,
            watch=watch or (),
            watch_options={name: value for name, value in given.items() if value is not None},
            ready=announce,
        )


def collections(
    server: options.Server = None,
    create: Annotated[str | None, Option(metavar="NAME", help="First make an empty collection.")] = None,
    quality: Annotated[options.Quality | None, Option(help="That one's, as for index.")] = None,
    features: Annotated[str, Option(metavar="NAME,...", help="What that holds, if not the defaults.")] = "",
    drop: Annotated[str | None, Option(metavar="NAME", help="First remove a collection, for good.")] = None,
    as_json: options.Json = False,
) -> None:
    """List, create or drop a server's collections."""
    with database(None, server, None) as db:
        if drop is not None:
            db.drop_collection(drop)
        if create is not None:
            db.create_collection(create, quality=quality, features=features)
        counts = db.collections()
    fields = {"collections": [{"name": name, "count": count} for name, count in counts.items()]}
    rows = [(name, "unreadable" if count is None else count) for name, count in counts.items()]
    Report(as_json).result(fields, partial(table, ["collection", "records"], rows))
