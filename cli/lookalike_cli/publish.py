"""``lookalike publish``."""

from typing import Annotated, Any

from typer import Option

from lookalike_cli import options
from lookalike_cli.connecting import opened
from lookalike_cli.progress import progress_bar
from lookalike_cli.reporting import Report


def publish(
    index: options.Index,
    to: Annotated[str, Option(metavar="ADDRESS", help="milvus://HOST:PORT/NAME")],
    follow: Annotated[bool, Option("--follow", help="Go on sending each change, until interrupted.")] = False,
    uploads: Annotated[
        str | None, Option(metavar="DIR|URL", help="Copy uploaded files here, for servers on other machines.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace another index of this name.")] = False,
    faiss: Annotated[
        bool | None,
        Option(
            "--faiss/--no-faiss", help="Whether the folder keeps FAISS files from now on.", show_default=False
        ),
    ] = None,
    index_type: Annotated[
        str | None,
        Option(
            metavar="TYPE", help="Milvus's index: IVF_SQ8, IVF_FLAT, HNSW, HNSW_SQ, DISKANN or AUTOINDEX."
        ),
    ] = None,
    mmap: Annotated[
        bool | None,
        Option("--mmap/--no-mmap", help="Whether Milvus maps the data from disk.", show_default=False),
    ] = None,
    replicas: Annotated[int | None, Option(metavar="N", help="How many copies Milvus keeps loaded.")] = None,
    as_json: options.Json = False,
) -> None:
    """Send an index, or what has changed in it, to Milvus.

    The index type, mmap and replicas stay as they are in Milvus unless they are given.
    """

    def show(done: Any) -> None:
        if bar:
            bar.shown.stop()
        line = f"{done.sent:,} sent, {done.deleted:,} deleted; {to} holds {done.records:,} records"
        Report(as_json).result(done.to_dict(), line)

    with opened(index) as db, progress_bar() as bar:
        show(
            db.publish(
                to,
                uploads=uploads,
                replace=replace,
                faiss=faiss,
                index_type=index_type,
                mmap=mmap,
                replicas=replicas,
                follow=show if follow else None,
                progress=bar,
            )
        )
