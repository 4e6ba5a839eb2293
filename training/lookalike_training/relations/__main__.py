"""Train the relations head and write ``relations.onnx``. A second run goes on from the checkpoints."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import msgspec
import xxhash

from lookalike_training.commands import add_run_options, parsed, parser_for, start_run
from lookalike_training.relations.examples import Examples
from lookalike_training.relations.photos import CachedDetector
from lookalike_training.relations.published import read_published
from lookalike_training.relations.recipe import STEPS, fit, publish
from lookalike_training.relations.records import read_records
from lookalike_training.relations.words import COCO, own_words, read_vocabulary
from lookalike_vision.models import Models
from lookalike_vision.relations.detection import classes_of


def main(words: Sequence[str] | None = None) -> None:
    parser = parser_for("relations", __doc__)
    parser.add_argument(
        "sets", type=Path, nargs="+", help="for each set, a .jsonl of records, or VRD's or V-COCO's own .json"
    )
    parser.add_argument("--models", type=Path, help="a folder with your own DETR checkpoint in detector/")
    naming = parser.add_mutually_exclusive_group()
    naming.add_argument(
        "--vocabulary", type=Path, default=COCO, help="a JSON file like the shipped coco.json"
    )
    naming.add_argument(
        "--own-words", action="store_true", help="the detector's classes and the sets' predicates"
    )
    add_run_options(parser, STEPS, "checkpoints and 150 KB a photo")
    with parsed(parser, words) as arguments:
        _train(arguments)


def _train(arguments: argparse.Namespace) -> None:
    sets = [(read_published if path.suffix == ".json" else read_records)(path) for path in arguments.sets]
    detector = Models.find(arguments.models).including(["detector"])["detector"]
    if arguments.own_words:
        vocabulary = own_words((record for records in sets for record in records), classes_of(detector))
    else:
        vocabulary = read_vocabulary(arguments.vocabulary, classes_of(detector))
    cached = CachedDetector(detector, arguments.work)
    experts = []
    for path, records in zip(arguments.sets, sets, strict=True):
        photos = {record: record.photo for record in records if record.photo}
        print(f"{path}: {len(records):,} records, {len(photos):,} with a photo", flush=True)
        found = {record: cached.find(photo, vocabulary) for record, photo in photos.items()}
        examples = Examples(records, vocabulary, found)
        # Named for what it learns from, so that a run never goes on from that of other data.
        source = msgspec.json.encode([path.read_bytes(), vocabulary, detector.metadata["checkpoint"]])
        run = start_run(arguments, xxhash.xxh3_64_hexdigest(source), save_every=500)
        experts.append((fit(examples, run), examples))
    publish(experts, vocabulary, detector, arguments.out)


if __name__ == "__main__":
    main()
