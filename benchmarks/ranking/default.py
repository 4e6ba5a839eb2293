"""How well the default features rank: on Holidays, and on subjects pasted on white as in a shop."""

import tempfile
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from benchmarks.framing.photos import subject_photos
from benchmarks.harness import print_table
from lookalike_indexer.collection import Collection
from lookalike_indexer.evaluation.scores import average_precision
from lookalike_indexer.queries import Example
from tests.fixtures import classic
from tests.fixtures.data import data_folder

RANKINGS = {
    "`histogram`": {"histogram": 1},
    "`color`": {"color": 1},
    "`salient`": {"salient": 1},
    "`content`": {"content": 1},
    "default": None,
}
SUBJECTS = 200

Rank = Callable[[Path], list[Path]]


def rankers(photos: Path, scratch: Path) -> dict[str, Rank]:
    """Each gives the other files of the folder, nearest first."""
    files = sorted(photos.glob("*.[jp][pn]g"))
    table = np.array([classic.describe(cv2.imread(str(file))) for file in files])
    collection = Collection.create(scratch / f"{photos.name}.idx")
    collection.index(photos)

    def by_classic(file: Path) -> list[Path]:
        order = classic.distance(table, table[files.index(file)]).argsort()
        return [files[place] for place in order if files[place] != file]

    def by(weights: dict[str, int] | None) -> Rank:
        return lambda file: [
            Path(hit.id) for hit in collection.search(Example(id=str(file)), k=len(files), weights=weights)
        ]

    return {"classic": by_classic} | {name: by(weights) for name, weights in RANKINGS.items()}


def mean_average_precision(rank: Rank, queries: list[Path]) -> float:
    right = ([file.name[:4] == query.name[:4] for file in rank(query)] for query in queries)
    return float(np.mean([average_precision(flags) for flags in right]))


def make_shop(folder: Path) -> None:
    """Each subject large on white, then small, mirrored and off centre on white, then on pale grey."""
    random = np.random.default_rng(0)
    for number, file in enumerate(random.choice(subject_photos(), SUBJECTS, replace=False)):
        mask = (cv2.imread(str(data_folder("crops/masks") / f"{file.stem}.png"), 0) >= 128).astype(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        subject = np.dstack([cv2.imread(str(file)), mask * 255])[y : y + height, x : x + width]
        for view, (side, ground) in enumerate(((330, 255), (190, 255), (270, 225))):
            scale = side / max(width, height)
            shown = cv2.resize(
                subject[:, :: -1 if view == 1 else 1], None, None, scale, scale, cv2.INTER_AREA
            )
            top, left = (random.integers(360 - length) for length in shown.shape[:2])
            canvas = np.full((360, 360, 3), ground, np.uint8)
            area, alpha = canvas[top : top + len(shown), left : left + shown.shape[1]], shown[..., 3:] / 255
            area[:] = shown[..., :3] * alpha + area * (1 - alpha)
            cv2.imwrite(str(folder / f"{number:04}{view}.jpg"), canvas)


def worst_histogram_error(scratch: Path) -> float:
    """Against the classic distance, over all pairs of 60 photos of up to 256 px."""
    collection, plain = Collection.create(scratch / "small.idx", features=["histogram"]), {}
    for number, file in enumerate(sorted(data_folder("holidays").glob("*.jpg"))[:60]):
        bgr = cv2.resize(cv2.imread(str(file)), None, None, *[(0.57, 0.3)[number % 2]] * 2, cv2.INTER_AREA)
        plain[collection.add(cv2.imencode(".png", bgr)[1].tobytes())] = classic.describe(bgr)
    ours = {id: {hit.id: hit.distance for hit in collection.search(Example(id=id), k=60)} for id in plain}
    return max(abs(ours[a][b] / classic.distance(plain[a], plain[b]) - 1) for a, b in combinations(plain, 2))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, holidays = Path(folder), data_folder("holidays")
        print(f"`histogram` is at worst {worst_histogram_error(scratch):.2%} from the classic distance.")
        (shop := scratch / "shop").mkdir()
        make_shop(shop)
        on_holidays, in_shop = rankers(holidays, scratch), rankers(shop, scratch)
        rows = []
        for name, rank in in_shop.items():
            on_grey = sorted(shop.glob("*2.jpg"))
            rows.append(
                (
                    name,
                    mean_average_precision(on_holidays[name], sorted(holidays.glob("*00.jpg"))),
                    mean_average_precision(rank, sorted(shop.glob("*0.jpg"))),
                    float(np.mean([rank(query)[0].name[:4] == query.name[:4] for query in on_grey])),
                )
            )
        print_table("Ranking", ["", "Holidays mAP", "Shop mAP", "Subject beats background"], rows)


if __name__ == "__main__":
    main()
