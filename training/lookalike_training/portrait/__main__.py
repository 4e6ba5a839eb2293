"""Train the portrait network, or its context decoder. A second run goes on from the checkpoint."""

from pathlib import Path

from lookalike_training.commands import add_run_options, parsed, parser_for, start_run
from lookalike_training.portrait import context, recipe
from lookalike_training.portrait.model import PortraitNetwork
from lookalike_training.portrait.photos import load_photos


def main() -> None:
    parser = parser_for("portrait", __doc__)
    parser.add_argument(
        "labels", type=Path, nargs="+", help="folders with images/, and masks in people/ or masks/"
    )
    parser.add_argument("--without", action="append", default=[], help="skip the stems that start with this")
    parser.add_argument("--faces", type=Path, help="a JSON Lines file with the photos' facial landmarks")
    network = parser.add_mutually_exclusive_group()
    network.add_argument("--start", type=Path, help="a portrait.onnx whose weights to go on from")
    network.add_argument(
        "--context", action="store_true", help="train portrait_context.onnx: needs 1.3 MB a photo in --work"
    )
    add_run_options(parser, None, "the checkpoint")
    parser.epilog = f"By default --steps is {recipe.STEPS}, or {context.STEPS} with --context."
    with parsed(parser) as arguments:
        photos = load_photos(arguments.labels, arguments.faces, arguments.without)
        print(", ".join(f"{len(group)} {name}" for name, group in vars(photos).items()))
        arguments.steps = arguments.steps or (context.STEPS if arguments.context else recipe.STEPS)
        run = start_run(arguments, "portrait_context" if arguments.context else "portrait", save_every=500)
        if arguments.context:
            context.fit_context(context.ContextNetwork(), photos, run, arguments.out)
        else:
            recipe.fit(PortraitNetwork(), photos, run, arguments.out, arguments.start)


if __name__ == "__main__":
    main()
