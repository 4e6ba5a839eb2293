"""``match`` on edited copies, unrelated photos and other shots of a scene, beside PDQ and imagededup."""

import io
import pickle
import statistics
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

import lookalike
from benchmarks.copies.folders import INDEXES, shared_index
from benchmarks.harness import print_table, run_parts, seconds, work_folder
from lookalike_vision.geometry import Box
from tests.fixtures.data import data_folder
from tests.fixtures.edited_copies import EDITS, published, share_in_common, twice, two_charts
from tests.fixtures.near_copies import saved, scaled, shared_photos, source_of

COPIES_OF_EACH_KIND = 45
UNRELATED = 200
CHARTS = 100
_PDQ_BITS, _PHASH_BITS = 31, 10
"""The distances up to which their authors call two hashes a match."""


class Case(NamedTuple):
    kind: str
    photo: Path
    file: bytes
    boxes: tuple[Box, Box] | None = None

    @property
    def where(self) -> str | None:
        """A photo that is sent as it is must not find its own record."""
        return None if self.boxes else f"bytes != {len(self.file)}"


@cache
def cases() -> list[Case]:
    """Edited copies, half of the Holidays photos that are not a scene's first, and photos of any set."""
    random, found = Random(1), []
    photos = [path for path in shared_photos() if path.parent.name != "camera"]
    for kind, edit in {**EDITS, "two edits": twice}.items():
        for path in random.sample(photos, COPIES_OF_EACH_KIND):
            edited = edit(Image.open(path).convert("RGB"), random)
            file, query_box = published(edited, random)
            found.append(Case(kind, path, file, (edited.box, query_box)))
    shots = [path for path in sorted(data_folder("holidays").glob("*.jpg")) if not path.stem.endswith("00")]
    found += [Case("shot", path, path.read_bytes()) for path in shots[::2]]
    return found + [Case("unrelated", path, path.read_bytes()) for path in random.sample(photos, UNRELATED)]


def _scene_of(path: Path) -> str:
    """Holidays lists one scene twice, with identical files."""
    return path.stem[:4].replace("1039", "1031") if path.parent.name == "holidays" else source_of(path)


def _report(name: str, answers: list[list[Path]]) -> dict[str, str]:
    """One column of the table. Prints the matches to photos of other scenes, which have to be looked at."""
    matched: dict[str, list[bool]] = {}
    strangers = []
    for case, paths in zip(cases(), answers, strict=True):
        others = [
            path for path in paths if path != case.photo and path.read_bytes() != case.photo.read_bytes()
        ]
        if unrelated := [path for path in others if _scene_of(path) != _scene_of(case.photo)]:
            strangers.append((case.kind, str(case.photo), str(unrelated[0])))
        right = len(others) > len(unrelated) if case.kind == "shot" else case.photo in paths
        matched.setdefault(case.kind, []).append(right)
    print(f"{name}, matches to other photos:", *strangers[:20], sep="\n")
    del matched["unrelated"]
    shots, both = matched.pop("shot"), matched.pop("two edits")
    matched |= {"All of these": [*np.ravel([*matched.values()])], "two edits": both}
    column = {kind: f"{np.mean(some):.1%}" for kind, some in matched.items()}
    return column | {
        f"Other shots of a scene, of {len(shots)}": f"{np.mean(shots):.1%}",
        f"Queries that matched another photo, of {len(answers):,}": str(len(strangers)),
    }


def _print(columns: dict[str, dict[str, str]]) -> None:
    rows = [
        [name, *(column.get(name, "") for column in columns.values())]
        for name in next(iter(columns.values()))
    ]
    print_table(f"Among {len(shared_photos()):,} photos", ["", *columns], rows)


def _ours(index: str) -> dict[str, str]:
    with lookalike.open(shared_index(index)) as db:
        answers = [db.match(case.file, where=case.where) for case in cases()]
    overlaps = [
        min(
            share_in_common(Box(*found), true)
            for found, true in zip((match.box, match.query_box), case.boxes, strict=True)
        )
        for case, matches in zip(cases(), answers, strict=True)
        for match in matches
        if case.boxes and Path(match.id) == case.photo
    ]
    column = _report(index, [[Path(match.id) for match in matches] for matches in answers])
    return column | {"Both boxes overlap the true ones by 0.8": f"{np.mean(np.array(overlaps) >= 0.8):.1%}"}


def words() -> None:
    _print({"With `words`": _ours("words")})


def default() -> None:
    _print({"Default index": _ours("default")})


def variants() -> None:
    """Flavours of a carton share a template, and so do charts. None is a copy of another."""
    products = sorted((data_folder("products") / "catalogue").glob("*.webp"))
    with lookalike.open(work_folder() / "match-catalogue", create=True) as db:
        db.index(*products)
        pairs = [(path, Path(match.id)) for path in products for match in db.match(path)]
    wrong = [[path.stem, other.stem] for path, other in pairs if path != other]
    print_table(f"Matches between {len(products)} different products", ["Query", "Match"], wrong)
    others = edited = 0
    with tempfile.TemporaryDirectory() as folder, lookalike.open(folder, create=True) as db:
        for seed in range(1_000, 1_000 + CHARTS):
            chart, other = two_charts(random := Random(seed))
            db.upsert(chart, id="chart")
            others += bool(db.match(saved(other, quality=85)))
            edit = EDITS[random.choice(["captioned", "watermarked", "greyed", "mirrored"])]
            edited += bool(db.match(published(edit(chart, random), random)[0]))
    print_table(f"Matches of {CHARTS} charts", ["Other values", "Edited copy"], [[others, edited]])


def peers() -> None:
    """PDQ is given all eight orientations of a query, as it offers."""
    import pdqhash
    from imagededup.methods import PHash

    hasher = PHash(verbose=False)

    def pixels(source: Path | io.BytesIO) -> np.ndarray:
        (image := Image.open(source).convert("RGB")).thumbnail((512, 512))
        return np.asarray(image)

    def pdq(image: np.ndarray) -> np.ndarray:
        return np.packbits(np.array(pdqhash.compute_dihedral(image)[0], np.uint8), axis=1).view(np.uint64)

    def phash(image: np.ndarray) -> np.ndarray:
        return np.array([[int(hasher.encode_image(image_array=image), 16)]], np.uint64)

    photos, columns = shared_photos(), {}
    if not (file := work_folder() / "match-hashes.pickle").exists():
        images = (pixels(path) for path in photos)
        file.write_bytes(pickle.dumps([(pdq(image)[0], phash(image)[0]) for image in images]))
    rivals: list[tuple[str, Callable, int]] = [("PDQ", pdq, _PDQ_BITS), ("imagededup", phash, _PHASH_BITS)]
    for (name, hashes, most), stored in zip(
        rivals, map(np.array, zip(*pickle.loads(file.read_bytes()), strict=True)), strict=True
    ):
        answers = []
        for case in cases():
            bits = (
                np.bitwise_count(hashes(pixels(io.BytesIO(case.file)))[:, None] ^ stored)
                .sum(axis=2)
                .min(axis=0)
            )
            answers.append([photos[place] for place in np.flatnonzero(bits <= most)])
        columns[name] = _report(name, answers)
    _print(columns)


def speed() -> None:
    """Copies as they were made, up to 1280 x 720, and photos of 1,024 px that match nothing."""
    copies, rows = [(case.file, None) for case in cases() if case.boxes], []
    photos = [(Image.open(case.photo), case.where) for case in cases() if case.kind == "shot"][::8]
    large = [(saved(scaled(photo, 1_024 / max(photo.size)), quality=85), where) for photo, where in photos]
    queries = {"Copies": copies[::9], "No match": large}
    for index in INDEXES:
        with lookalike.open(shared_index(index)) as db:
            db.match(large[0][0])
            for name, files in queries.items():
                times = [1000 * seconds(partial(db.match, file, where=where)) for file, where in files]
                rows.append([index, name, statistics.median(times), float(np.percentile(times, 95))])
    print_table("Milliseconds a query", ["Index", "Queries", "Median", "95th percentile"], rows)


if __name__ == "__main__":
    run_parts(words, default, variants, peers, speed)
