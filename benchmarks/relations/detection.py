"""Visual relationships: predicates for true pairs, triples from pixels, and time."""

import numpy as np
import torch

from benchmarks.harness import milliseconds_each, print_table, run_parts, work_folder
from benchmarks.relations.scores import frequency_guess, layout_guess, predicate_recall, triples_found
from lookalike_training.loop import Run
from lookalike_training.relations.examples import Examples
from lookalike_training.relations.photos import CachedDetector
from lookalike_training.relations.recipe import STEPS, fit_layout
from lookalike_training.relations.records import read_records
from lookalike_training.relations.words import own_words
from lookalike_vision.decoding import decode
from lookalike_vision.models import Models
from lookalike_vision.pretrained import DETR
from lookalike_vision.relations import detect, vocabulary_of
from lookalike_vision.relations.detection import relate, run_detector
from lookalike_vision.relations.ranking import rank
from tests.fixtures.data import data_folder


def predicates() -> None:
    """Train the head's layout on VRD's own words, and name the predicates of true pairs."""
    training, scored = (read_records(data_folder(f"relations/{name}.jsonl")) for name in ("train", "val"))
    vocabulary = own_words(training, sorted({label for record in training for label in record.labels}))
    expert = fit_layout(
        Examples(training, vocabulary, {}), Run(STEPS, work_folder() / "vrd.pt", save_every=STEPS)
    )
    guesses = {"Frequency baseline": frequency_guess(training), "Our head": layout_guess(expert, vocabulary)}
    print_table(
        f"VRD val, true boxes, {len(vocabulary.objects)} classes, {len(vocabulary.predicates)} predicates",
        ["", "Recall@50"],
        [(name, predicate_recall(scored, guess)) for name, guess in guesses.items()],
    )


def triples() -> None:
    """The shipped head on V-COCO's val photos, from pixels."""
    models = Models.find().including(["detector", "relations"])
    head, detector = models["relations"], CachedDetector(models["detector"], work_folder())
    vocabulary = vocabulary_of(head)
    records = [record for record in read_records(data_folder("relations/vcoco/val.jsonl")) if record.photo]
    verbs = {predicate for record in records for _, predicate, _ in record.triples}
    counts = np.zeros((2, 7))
    for record in records:
        found = detector.find(record.photo, vocabulary)
        subjects = np.arange(len(found.labels))
        true = {
            (record.labels[subject], verb, record.labels[target]) for subject, verb, target in record.triples
        }
        counts[:, -1] += len(true)
        for row, chances in enumerate(head.run(**found.head_inputs(subjects)) if len(subjects) else ()):
            relations = rank(found.things(vocabulary), subjects, chances, vocabulary)
            findable = {
                labels for labels in relations.findable() if labels[0] == "person" and labels[1] in verbs
            }
            recalled = (triples_found(record, relations, top) for top in (20, 5, 1, len(relations.triples)))
            counts[row, :-1] += (*recalled, len(findable & true), len(findable))
    total = sum(len(record.triples) for record in records)
    print_table(
        f"V-COCO val, {len(records)} photos, {total} triples, percent",
        ["", "Top 20", "Top 5", "First", "Any rank", "Search recall", "Search precision"],
        [
            (name, *(100 * row[:4] / total), 100 * row[4] / row[6], 100 * row[4] / row[5])
            for name, row in zip(("With box attention", "Without"), counts, strict=True)
        ],
    )


def speed() -> None:
    """One thread each. Every rival gets the same pixels, at the detector's size."""
    from transformers import DetrForObjectDetection

    from lookalike_training.backbone import normalise

    torch.set_num_threads(1)
    eager = DetrForObjectDetection.from_pretrained(DETR.repository, revision=DETR.revision).eval()
    models = Models.find().including(["detector", "relations"])
    photos = [decode(path).pixels for path in sorted(data_folder("relations/images").iterdir())[:6]]
    tensors = [normalise(torch.tensor(pixels[None])) for pixels in photos]
    plain = [tensor.contiguous() for tensor in tensors]
    outputs = [run_detector(models["detector"], pixels) for pixels in photos]
    rivals = {
        "The detector in eager PyTorch": lambda at: eager(plain[at]),
        "The same, channels last": lambda at: eager(tensors[at]),
        "Our whole detect": lambda at: detect(models, photos[at]),
        "Our detector": lambda at: run_detector(models["detector"], photos[at]),
        "Our head, with selection and ranking": lambda at: relate(
            models, outputs[at], photos[at].shape[1] / len(photos[at])
        ),
    }
    with torch.inference_mode():
        times = milliseconds_each(rivals, range(len(photos)), rounds=3)
    ours = times["Our detector"]
    print_table(
        "A photo", ["", "ms", "Times our detector"], [(name, ms, ms / ours) for name, ms in times.items()]
    )


if __name__ == "__main__":
    run_parts(predicates, triples, speed)
