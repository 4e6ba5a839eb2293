"""Search by description, beside the float model in eager PyTorch: recall, speed, memory and start-up."""

import json
import statistics
import subprocess
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import milliseconds_each, models, print_table, run_parts, seconds, work_folder
from lookalike_core.arrays import Floats
from lookalike_vision.features import Bins, ImageContext
from lookalike_vision.features.description import DESCRIPTION, embed_texts
from tests.fixtures.data import data_folder
from tests.fixtures.servers import LOOKALIKE, serving


class OurSiglip:
    """Gives unit vectors, one picture or sentence at a time, as a build and a search do."""

    def __init__(self) -> None:
        self._models = models().including(DESCRIPTION.models)
        self.fingerprint = "".join(self._models[name].fingerprint[:4] for name in DESCRIPTION.models)

    def picture(self, path: Path) -> Floats:
        return DESCRIPTION.describe(ImageContext.of(path, Bins(), self._models))

    def text(self, text: str) -> Floats:
        return embed_texts(self._models, [text])[0]


@cache
def eager():
    from benchmarks.ranking.eager_siglip import EagerSiglip

    return EagerSiglip()


def captioned() -> tuple[list[Path], list[str]]:
    """The photos, and the first caption of each."""
    captions = json.loads(data_folder("captions/captions.json").read_bytes())
    photos = sorted(data_folder("captions/images").iterdir(), key=lambda path: path.stem)
    return photos, [captions[photo.stem][0] for photo in photos]


def remembered(name: str, embed: Callable[..., Floats], inputs: Iterable[object]) -> Floats:
    path = work_folder() / f"description-{name}.npy"
    if not path.exists():
        np.save(path, [embed(one) for one in inputs])
    return np.load(path)


def recall() -> None:
    """How often a caption finds its own photo among all, by exact search."""
    (photos, captions), ours = captioned(), OurSiglip()
    floats = (
        remembered("eager-pictures", lambda path: eager().picture(path), photos),
        remembered("eager-texts", lambda text: eager().text(text), captions),
    )
    integers = (
        remembered(f"{ours.fingerprint}-pictures", ours.picture, photos),
        remembered(f"{ours.fingerprint}-texts", ours.text, captions),
    )
    rows = []
    for name, (pictures, texts) in {"Eager PyTorch, float": floats, "Ours, int8": integers}.items():
        similarities = texts @ pictures.T
        ranks = (similarities > similarities.diagonal()[:, None]).sum(axis=1)
        cosines = (np.vecdot(mine, true).mean() for mine, true in zip((pictures, texts), floats, strict=True))
        rows.append([name, *(float(np.mean(ranks < k)) for k in (1, 5, 10)), *map(float, cosines)])
    header = ["", "Recall@1", "Recall@5", "Recall@10", "Cosine to float, pictures", "The same, sentences"]
    print_table(f"{len(photos):,} photos, one caption each", header, rows)


def speed() -> None:
    """One thread each, from a file or a string to its vector."""
    (photos, captions), ours = captioned(), OurSiglip()
    pictures = milliseconds_each({"eager": eager().picture, "ours": ours.picture}, photos[:6])
    texts = milliseconds_each({"eager": eager().text, "ours": ours.text}, captions[:6])
    rows = [
        [name, taken["eager"], taken["ours"], taken["eager"] / taken["ours"]]
        for name, taken in {"A picture": pictures, "A sentence": texts}.items()
    ]
    print_table("Milliseconds", ["", "Eager PyTorch", "Ours", "Times as fast"], rows)


def interfaces() -> None:
    """What a first sentence costs a command, and a server that has already searched by an id."""
    (photos, captions), index = captioned(), work_folder() / "description.idx"

    def run(*arguments: object) -> None:
        subprocess.run([*LOOKALIKE, *map(str, arguments)], check=True, capture_output=True)

    if not index.exists():
        run("index", *photos[:50], "--index", index, "--features", "description")
    times = [
        seconds(lambda text=text: run("search", "--describe", text, "--index", index))
        for text in captions[:5]
    ]
    with serving("--index", index) as served:
        server = psutil.Process(served.process.pid)
        run("search", "--id", photos[0], "--server", served.address)
        before = server.memory_info().rss
        run("search", "--server", served.address, *(f"--describe={text}" for text in captions[:100]))
        after = server.memory_info().rss
    rows = [
        ["A command-line search, s", statistics.median(times)],
        ["A server's added resident memory after 100 sentences, MB", (after - before) / 1e6],
    ]
    print_table("50 photos", ["", ""], rows)


if __name__ == "__main__":
    run_parts(recall, speed, interfaces)
