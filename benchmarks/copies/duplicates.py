"""Duplicates: false pairs among pictures that barely differ, and recall on copies, beside imagededup.

The made files and their indexes stay in the work folder, so a second run only judges them.
"""

import statistics
from collections import Counter
from functools import cache, partial
from pathlib import Path
from random import Random

import lookalike
from benchmarks.copies.folders import Files, shared_index, written
from benchmarks.harness import print_table, run_parts, seconds, work_folder
from tests.fixtures.near_copies import (
    COPIES,
    NEGATIVES,
    compressed,
    copy_of,
    larger_photos,
    negative_pair,
    photos_from,
    source_of,
)

PAIRS_OF_EACH_KIND = 300
PHOTO_COPIES, DRAWN_COPIES = 900, 300


def listed_pairs(folder: Path) -> dict[tuple[str, str], bool]:
    """For each (keep, copy), as paths within the folder, whether the copy is listed for removal."""
    with lookalike.open(folder.with_suffix(".idx"), create=True, features=[]) as db:
        db.index(folder, id_from="relative")
        return {
            (one.keep.id, copy.id): copy in one.copies
            for one in db.duplicates()
            for copy in one.copies + one.also_keep
        }


@cache
def _hasher():
    from imagededup.methods import PHash

    return PHash(verbose=False)


def paired_by_imagededup(folder: Path) -> Counter[str]:
    """For each kind, how many of its pairs lie within imagededup's default of 10 bits."""
    paths, hasher = sorted(folder.glob("*/*")), _hasher()
    hashes = [hasher.encode_image(path) for path in paths]
    return Counter(
        path.parent.name
        for path, one, other in zip(paths[::2], hashes[::2], hashes[1::2], strict=True)
        if hasher.hamming_distance(one, other) <= 10
    )


def negatives() -> None:
    files = (
        (f"{kind}/{seed}-{role}.{extension}", data)
        for kind in NEGATIVES
        for seed in range(1_000, 1_000 + PAIRS_OF_EACH_KIND)
        for role, (extension, data) in enumerate(negative_pair(kind, seed))
    )
    pairs = listed_pairs(folder := written("duplicates-negatives", files))
    print("False pairs:", sorted(pairs), flush=True)
    ours, theirs = Counter(copy.split("/")[0] for _, copy in pairs), paired_by_imagededup(folder)
    rows = [[kind, PAIRS_OF_EACH_KIND, ours[kind], theirs[kind]] for kind in NEGATIVES]
    print_table(
        "Pairs of different pictures that are called copies",
        ["Kind", "Pairs", "Lookalike", "imagededup"],
        rows,
    )


def _originals_and_copies() -> Files:
    random, ways = Random(5), list(COPIES)
    drawn = [make for kind, make in NEGATIVES.items() if kind not in ("bursts", "dark frames")]
    for number in range(PHOTO_COPIES + DRAWN_COPIES):
        if number < PHOTO_COPIES:
            path = larger_photos()[number]
            sort, original = "photos", (path.suffix[1:], path.read_bytes())
        else:
            sort, original = (
                "drawn",
                compressed(random.choice(drawn)(random, photos_from(0))[0], random, (75, 95)),
            )
        way = ways[number % len(ways)]
        for role, (extension, data) in (("original", original), ("copy", copy_of(original[1], way, random))):
            yield f"{sort} {way}/{number}-{role}.{extension}", data


def copies() -> None:
    pairs = listed_pairs(folder := written("duplicates-copies", _originals_and_copies()))
    right = [(keep, copy) for keep, copy in pairs if keep.split("-")[0] == copy.split("-")[0]]
    print("Pairs that were not made:", sorted(pairs.keys() - set(right)), flush=True)
    found = Counter(keep.split("/")[0] for keep, _ in right)
    kept = Counter(keep.split("/")[0] for keep, copy in right if "original" in keep or not pairs[keep, copy])
    made = Counter(path.parent.name for path in folder.glob("*/*-copy.*"))
    theirs = paired_by_imagededup(folder)

    def share(part: Counter[str], whole: Counter[str], sorts: list[str], ways: list[str]) -> str:
        kinds = [f"{sort} {way}" for sort in sorts for way in ways]
        return f"{sum(part[kind] for kind in kinds) / sum(whole[kind] for kind in kinds):.3f}"

    both = ["photos", "drawn"]
    rows = [
        [
            name,
            *(share(found, made, sorts, ways) for sorts in (both, both[:1], both[1:])),
            share(theirs, made, both, ways),
            *(share(kept, found, [sort], ways) for sort in both),
        ]
        for name, ways in [*((way, [way]) for way in COPIES), ("all", list(COPIES))]
    ]
    header = [
        "Copy",
        "Recall",
        "Photos",
        "Drawn",
        "imagededup",
        "Original stays, photos",
        "Original stays, drawn",
    ]
    print_table(f"{made.total():,} copies", header, rows)


def shared() -> None:
    """Prints the pairs that neither their bytes nor their names confirm, to be looked at."""
    with lookalike.open(shared_index("default")) as db:
        listed = [(group.keep.id, copy) for group in db.duplicates() for copy in group.copies]
        print(f"\nAmong {db.count():,} photos, {len(listed)} are listed as copies. Not confirmed:\n")
    for keep, copy in listed:
        if not copy.exact and source_of(Path(keep)) != source_of(Path(copy.id)):
            print("-", keep, copy.id, ", ".join(copy.how))


def collapse() -> None:
    """Searches with ``collapse_duplicates``, in a new process and on an index that has cached no verdicts."""
    pages = work_folder() / "duplicates-pages.idx"
    with lookalike.open(pages, create=True, features=["color"]) as db:
        db.index(*sorted((work_folder() / "duplicates-negatives" / "documents").iterdir())[:100])
    rows = []
    for name, index, count in (
        ("Photos", shared_index("default"), 100),
        ("100 pages of one form", pages, 10),
    ):
        with lookalike.open(index) as db:
            ids = Random(0).sample([record.id for record in db.records()], count)
            for run, collapsed in (("Not collapsed", False), ("First time", True), ("Again", True)):
                search = partial(db.search, k=20, collapse_duplicates=collapsed)
                times = [1000 * seconds(partial(search, lookalike.stored(id))) for id in ids]
                rows.append([name, run, statistics.median(times), max(times)])
    print_table("Milliseconds a search for 20 hits", ["Index", "Search", "Median", "Slowest"], rows)


if __name__ == "__main__":
    run_parts(negatives, copies, shared, collapse)
