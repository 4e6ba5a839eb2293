"""The entry point. It imports every command, so none may load NumPy, gRPC or rich before it runs."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from lookalike_cli import (
    catalog,
    contents,
    copies,
    evaluate,
    index,
    pictures,
    publish,
    search,
    serve,
    tune,
    update,
    upkeep,
    vectors,
)
from lookalike_cli.reporting import with_exit_status

app = typer.Typer(
    help="Image search that returns its hits cropped, masked and laid out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 110,
        "auto_envvar_prefix": "LOOKALIKE",
    },
)

_COMMANDS: tuple[Callable[..., None], ...] = (
    index.index,
    serve.serve,
    search.search,
    pictures.crop,
    pictures.saliency,
    pictures.mask,
    pictures.collage,
    contents.palette,
    contents.tag,
    contents.ocr,
    contents.relations,
    copies.duplicates,
    copies.match,
    copies.leaks,
    evaluate.evaluate,
    tune.tune,
    catalog.info,
    catalog.list_records,
    catalog.count,
    catalog.facets,
    update.update,
    catalog.delete,
    upkeep.verify,
    upkeep.snapshot,
    upkeep.repoint,
    upkeep.export,
    upkeep.import_records,
    publish.publish,
    vectors.add_feature,
    index.add_model,
    serve.collections,
)


class _Command(TyperCommand):
    """Every option can come from the environment. The help says so only for ``serve``."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for option in self.params:
            if isinstance(option, TyperOption) and self.name != "serve":
                option.show_envvar = bool(option.envvar)


for command in _COMMANDS:
    name = command.__name__.removesuffix("_records").replace("_", "-")
    summary = (command.__doc__ or "").partition("\n")[0]
    app.command(name, cls=_Command, short_help=summary)(with_exit_status(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"lookalike {version('lookalike')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            allow_from_autoenv=False,
            help="Show the version.",
        ),
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def main() -> None:
    # Work is spread over pictures and calls. A library's own threads would only compete with that.
    for setting in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(setting, "1")
    # gRPC's own lines are not JSON, and any caller can cause them.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An id need not fit the terminal's encoding.
    app(prog_name="lookalike")
