"""The scene network's attention and faces on held-out photos, and its time."""

import json
from collections import Counter, defaultdict

import cv2
import numpy as np

from benchmarks.framing.photos import face_labels, face_photos
from benchmarks.framing.scene_scores import attention_scores, face_counts
from benchmarks.harness import milliseconds_each, models, print_table, run_parts
from lookalike_vision.decoding import decode
from lookalike_vision.scene import Scene
from lookalike_vision.scene_network import attention_map, see
from tests.fixtures.data import data_folder


def attention():
    network = models()["scene"]
    folder = data_folder("saliency/val")
    maps = data_folder("saliency/train/maps").iterdir()
    average = np.mean([cv2.resize(_grey(path), (64, 48)) for path in maps], axis=0)
    scores = defaultdict(list)
    for stem, fixations in json.loads((folder / "fixations.json").read_text()).items():
        picture = decode(folder / "images" / f"{stem}.webp")
        truth = cv2.resize(_grey(folder / "maps" / f"{stem}.png"), picture.size)
        ours = attention_map(see(network, picture.pixels), picture.size)
        for name, guess in (
            (stem.split("_")[0], ours),
            ("all: the mean training map", cv2.resize(average, picture.size)),
        ):
            scores[name].append(attention_scores(guess, truth, np.array(fixations)))
        scores["all"].append(scores[stem.split("_")[0]][-1])
    measures = list(scores["all"][0])
    rows = [
        [name, len(each), *(f"{np.mean([photo[key] for photo in each]):.3f}" for key in measures)]
        for name, each in sorted(scores.items())
    ]
    print_table("Attention on saliency/val", ["Set", "Photos", *measures], rows)


def faces():
    network = models()["scene"]
    counts, errors = defaultdict(Counter), defaultdict(list)
    for name, paths in face_photos().items():
        for path in paths:
            picture = decode(path)
            counted, missed_by = face_counts(see(network, picture.pixels), face_labels()[path], picture.size)
            for key in (name, "all"):
                counts[key].update(counted)
                errors[key] += missed_by
    rows = [
        [
            name,
            each["labelled"],
            each["found"] / each["labelled"],
            each["right"] / each["made"],
            np.mean(errors[name]),
        ]
        for name, each in sorted(counts.items())
    ]
    header = ["Set", "Faces", "Recall", "Precision", "Landmark error, in face widths"]
    print_table("Faces wider than 8% of the picture", header, rows)


def speed():
    network = models()["scene"]
    photos = [decode(path).pixels for path in face_photos()["saliency/val"][::6]]
    stored = [see(network, pixels).to_bytes() for pixels in photos]
    taken = milliseconds_each({"see": lambda pixels: see(network, pixels)}, photos)
    taken |= milliseconds_each({"Scene.from_bytes": Scene.from_bytes}, stored)
    print_table("One thread, photos of 320 px", ["Step", "ms"], taken.items())
    sizes = [len(each) for each in stored]
    rows = [
        ("model", network.path.stat().st_size),
        ("mean scene", round(np.mean(sizes))),
        ("largest", max(sizes)),
    ]
    print_table("Sizes", ["Of", "Bytes"], rows)


def _grey(path):
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    run_parts(attention, faces, speed)
