"""Label photos, train the detector and write ``object_finder.onnx``. A second run resumes the first."""

from pathlib import Path

from lookalike_training.commands import add_run_options, parsed, parser_for, start_run
from lookalike_training.detector.labelling import label_photos
from lookalike_training.detector.model import Detector
from lookalike_training.detector.recipe import STEPS, fit, sample_of, views_of


def main() -> None:
    parser = parser_for("detector", __doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="picture files, each with a name of its own")
    add_run_options(parser, STEPS, "the checkpoint, and 1 MB for each photo")
    with parsed(parser) as arguments:
        views = views_of(label_photos(arguments.photos, arguments.work))
        samples = [sample_of(view, arguments.work) for view in views]
        print(f"{len(samples)} views")
        run = start_run(arguments, "detector", save_every=300)
        fit(Detector(), samples, run, arguments.out)


if __name__ == "__main__":
    main()
