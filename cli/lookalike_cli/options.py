"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Index = Annotated[Path, Option("--index", metavar="DIR", envvar="LOOKALIKE_INDEX", help="The index folder.")]
LocalIndex = Annotated[
    str | None,
    Option(
        "--index", metavar="DIR", help="Use this index in this process: a folder, or milvus://HOST:PORT/NAME."
    ),
]
Server = Annotated[str | None, Option("--server", metavar="ADDR", help="Ask the server at HOST:PORT.")]
Collection = Annotated[
    str | None,
    Option("--collection", metavar="NAME", help="Which of the server's.  [default: its default one]"),
]
ModelFolder = Annotated[
    Path | None,
    Option(
        "--models",
        metavar="DIR",
        help="Use this folder's models, such as scene.onnx, not the shipped ones.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]

Images = Annotated[
    list[Path] | None,
    Argument(metavar="[IMAGE]...", help="Picture files, or folders of them.", show_default=False),
]
Ids = Annotated[list[str] | None, Option("--id", metavar="ID", help="A stored picture. Repeatable.")]
Where = Annotated[
    str | None,
    Option(metavar="FILTER", help="Only records that match, such as 'brand = acme and price < 20'."),
]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the pictures.")]
OptionalOutFolder = Annotated[Path | None, Option("--out", metavar="DIR", help="Write the pictures here.")]
LongSide = Annotated[
    int | None, Option(metavar="PX", min=1, max=16_000, help="Shrink written pictures to this long side.")
]

# Those of a build, which ``serve --watch`` takes too.
Prune = Annotated[bool, Option("--prune", help="Remove the records of files that are gone.")]
IdFrom = Annotated[
    Literal["path", "relative", "stem"] | None, Option(help="What a file's id is.  [default: path]")
]
Metadata = Annotated[
    Path | None, Option(metavar="FILE", help="Metadata and ids for the files, as CSV or JSON Lines.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="That file's encoding, such as windows-1250.  [default: guessed]")
]
OnlyListed = Annotated[
    bool, Option("--only-listed", help="Below these paths, keep only what that file lists.")
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Files or folders to leave out. Repeatable.")
]
Gps = Annotated[
    bool | None,
    Option("--gps/--no-gps", help="Read where pictures were taken, or forget it.", show_default=False),
]
Poll = Annotated[
    float | None,
    Option(metavar="SECONDS", help="The least pause between the listings of --watch.  [default: 4]"),
]

Distance = Annotated[Literal["cosine", "dot", "euclidean"], Option(help="How vectors compare.")]
Weight = Annotated[float, Option(min=0, help="Its say in the default ranking.")]

Format = Literal["jpeg", "png", "webp", "avif"]
Quality = Literal["fast", "best"]
Of = Literal["people", "subject"]
Layout = Annotated[Literal["mosaic", "rows", "scatter"], Option(help="The collage's layout.")]
