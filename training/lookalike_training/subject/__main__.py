"""Train the subject network and write ``subject.onnx``. A second run goes on from the checkpoint."""

from pathlib import Path

from lookalike_training.commands import add_run_options, parsed, parser_for, start_run
from lookalike_training.subject.model import SubjectNetwork
from lookalike_training.subject.recipe import STEPS, fit
from lookalike_training.subject.views import load_views


def main() -> None:
    parser = parser_for("subject", __doc__)
    parser.add_argument(
        "labels", type=Path, nargs="+", help="folders with images/, and masks in subjects/ or masks/"
    )
    add_run_options(parser, STEPS, "the checkpoint, and 1 MB for each photo")
    with parsed(parser) as arguments:
        views = [view for folder in arguments.labels for view in load_views(folder, arguments.work)]
        if not views:
            parser.error("the teachers doubted every mask in these folders: label more photos")
        print(f"{len(views)} views")
        run = start_run(arguments, "subject", save_every=400)
        fit(SubjectNetwork(), views, run, arguments.out)


if __name__ == "__main__":
    main()
