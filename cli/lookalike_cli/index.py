"""``lookalike index`` and ``add-model``."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import lookalike
from lookalike_cli import options, parsing
from lookalike_cli.connecting import database, opened
from lookalike_cli.progress import asking, progress_bar
from lookalike_cli.reporting import Report, say, warn


def index(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH...", help="Folders, files and URLs; - reads a list from standard input."),
    ] = None,
    index: options.LocalIndex = None,
    server: options.Server = None,
    collection: options.Collection = None,
    quality: Annotated[
        options.Quality | None,
        Option(
            help="best finds far more, also by sentences, with a downloaded model and in 20 times the time."
            " It also upgrades an index.  [default: fast]"
        ),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(metavar="NAME,...", help="Features to hold, or to add.  [default: color,salient,content]"),
    ] = None,
    prune: options.Prune = False,
    yes: Annotated[
        bool, Option("--yes", help="Remove even most records, or those that may only be unreachable.")
    ] = False,
    id_from: options.IdFrom = None,
    metadata: options.Metadata = None,
    encoding: options.Encoding = None,
    only_listed: options.OnlyListed = False,
    exclude: options.Exclude = None,
    gps: options.Gps = None,
    bins: Annotated[str | None, Option(metavar="H,S,V", help="Histogram bins.  [default: 8,12,3]")] = None,
    models: options.ModelFolder = None,
    rebuild: Annotated[
        bool,
        Option("--rebuild", help="Move an index to this version's models and features, or to other bins."),
    ] = False,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes.  [default: every core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="tcp://HOST:PORT", help="Use a Dask cluster's workers.")
    ] = None,
    device: Annotated[
        Literal["cpu", "cuda"] | None,
        Option(help="Where the large networks run.  [default: on a GPU, if there is one]"),
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Go on indexing each change, until interrupted.")] = False,
    poll: options.Poll = None,
    as_json: options.Json = False,
) -> None:
    """Add folders of pictures to an index, or bring it up to date with them.

    Run it again whenever the files change, or after it was stopped. It describes only the pictures that are
    new. A new file's id is its absolute path unless --id-from or --metadata gives another, and a known file
    keeps its id.

    --exclude takes shell patterns in any letter case, where * also matches a slash. "*.png" and "exports"
    match names at any depth, "2024/raw" any path that ends so, "raw/" only folders, and "/raw" only the one
    directly in the named folder. An excluded file that is already indexed keeps its record until you delete
    that.

    --watch also lists all files now and then, to find the changes that the system did not report. It pauses
    for 4 seconds between listings, 60 with a URL, or twenty times as long as the last one took. Raise --poll
    to let disks sleep. With --prune, a record goes once two listings in a row have missed its file.

    With --json it prints the numbers of records added, updated, unchanged, removed and moved (which count as
    updated too), failed: [{path, reason}], skipped (files that are no pictures, by extension), excluded,
    unlisted (left out by --only-listed), spared (kept because a row fitted no picture), overwritten (ids left
    without a file), inherited: {new id: pruned id}, unreachable: [{path, records, reason}], unused_rows,
    bad_rows: [{line, reason}], the guessed encoding, devices: {network: cpu or cuda} and, while watching,
    problems.
    """
    # With both set in the environment, a build goes to the folder: it is the one that can do everything.
    folder = None if server or collection else index or os.environ.get("LOOKALIKE_INDEX")
    db = lookalike.open(folder, create="on_first_build") if folder else database(index, server, collection)

    def show_change(done: "lookalike.BuildReport") -> None:
        if bar:
            bar.shown.stop()
        _show(done, Report(as_json))

    with db, progress_bar() as bar:
        done = db.index(
            *(path for given in paths or () for path in (_listed() if given == "-" else [given])),
            id_from=id_from,
            metadata=metadata,
            encoding=encoding,
            only_listed=only_listed,
            exclude=exclude or (),
            gps=gps,
            prune=prune,
            confirm=yes or (not watch and asking(bar)),
            quality=quality,
            features=",".join(features or ()),
            bins=parsing.numbers(bins, ",", 3, "8,12,3") if bins else None,
            models=models,
            rebuild=rebuild,
            workers=workers,
            scheduler=scheduler,
            device=device,
            watch=show_change if watch else None,
            poll=poll,
            progress=bar,
        )
    _finish(done, as_json)


def add_model(
    name: Annotated[str, Argument(metavar="NAME", help="What --by calls the feature.")],
    file: Annotated[Path, Argument(metavar="FILE", help="An ONNX model that takes one RGB picture.")],
    index: options.Index,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Its input, where the file leaves that open.")
    ] = None,
    mean: Annotated[
        str, Option(metavar="R,G,B", help="Taken from the colours, which run from 0 to 1.")
    ] = "0,0,0",
    std: Annotated[str, Option(metavar="R,G,B", help="What they are then divided by.")] = "1,1,1",
    fit: Annotated[Literal["stretch", "crop"], Option(help="For pictures of another shape.")] = "stretch",
    output: Annotated[str | None, Option(metavar="NAME", help="The vector, among several outputs.")] = None,
    distance: options.Distance = "cosine",
    weight: options.Weight = 0,
    as_json: options.Json = False,
) -> None:
    """Add a feature that your own model computes.

    The model takes (1, 3, H, W) or (1, H, W, 3) in float32, float16 or uint8, and has its weights in the one
    file. Adding another model under the same name computes the feature again.
    """
    done = opened(index).add_model(
        name,
        file,
        size=parsing.numbers(size, "x", 2, "224x224") if size else None,
        mean=parsing.fractions(mean, "0.485,0.456,0.406"),
        std=parsing.fractions(std, "0.229,0.224,0.225"),
        fit=fit,
        output=output,
        distance=distance,
        weight=weight,
    )
    _finish(done, as_json)


def _listed() -> list[str]:
    """One path a line, or separated by NULs as from ``find -print0``."""
    data = sys.stdin.buffer.read()
    return [
        os.fsdecode(path)
        for path in (data.split(b"\0") if b"\0" in data else data.splitlines())
        if path.strip()
    ]


def _finish(done: "lookalike.BuildReport", as_json: bool) -> None:
    _show(done, report := Report(as_json))
    report.finish(failed=not done.ok)


def _show(done: "lookalike.BuildReport", report: Report) -> None:
    for warning in done.warnings:
        warn(warning)

    def show() -> None:
        for line in str(done).splitlines():
            say(line)

    report.result(done.to_dict(), show)
