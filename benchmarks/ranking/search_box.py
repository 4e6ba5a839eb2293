"""What the search box finds in a mix of photos and screenshots: ``python -m benchmarks.ranking.search_box``.

The boost's constants were chosen on the queries about even-numbered pictures. This scores the odd ones.
"""

import json
import random
import re
from collections import Counter
from collections.abc import Callable
from itertools import product

import numpy as np

import lookalike
from benchmarks.harness import print_table, work_folder
from benchmarks.text.documents import document
from tests.fixtures.data import data_folder

DOCUMENTS = {"Desktop screenshots": 40, "Phone screenshots": 30, "Slides": 30}
THINGS = (  # noqa: SIM905
    "dog beach snow bike water girl ball grass boy woman street rock pool mountain car hat child"
    " field bench crowd ocean tree football camera skateboard sand baby jacket wall river horse sunglasses"
).split()
"""People who type one of these want photos, though many of the screenshots have the word too."""
_NAMES = [
    "".join(parts)
    for parts in product(("Bel", "Kor", "Mar", "Tav", "Ul", "Zen"), ("dor", "ika", "wen", "osh"))
]
"""Made up. Every third photo is tagged with one, as with a person or a place that it doesn't show."""
_QUERIES = 100
_QUOTED_WORDS = 5
"""The screenshots' prose comes from the captions. A caption of which one has so many words is not asked."""

Queries = dict[str, list[tuple[str, set[str]]]]
"""By kind, each text with the ids that are right."""


def words_of(text: str) -> list[str]:
    return re.findall("[a-z]+", text.lower())


def runs_of(words: list[str], length: int) -> list[str]:
    return [" ".join(words[at : at + length]) for at in range(len(words) - length + 1)]


def collection() -> tuple[lookalike.Database, dict[str, list[str]], dict[str, str], dict[str, str]]:
    """The index, and by id the photos' captions, their tags and the screenshots' texts."""
    folder, photos = work_folder() / "search_box", data_folder("captions") / "images"
    captions = json.loads((photos.parent / "captions.json").read_text())
    if not (known := folder / "texts.json").exists():
        (folder / "screenshots").mkdir(parents=True, exist_ok=True)
        made = (document(kind, number) for kind, count in DOCUMENTS.items() for number in range(count))
        texts = {}
        for number, (image, texts[f"shot{number}"]) in enumerate(made):
            (folder / "screenshots" / f"shot{number}.{'png' if b'PNG' in image[:4] else 'jpg'}").write_bytes(
                image
            )
        known.write_text(json.dumps(texts))
    db = lookalike.open(folder / "index", create="on_first_build")
    db.index(photos, folder / "screenshots", id_from="stem", features=["description", "ocr"])
    tags = {id: _NAMES[place % len(_NAMES)] for place, id in enumerate(sorted(captions)[::3])}
    for id, name in tags.items():
        db.update_metadata(id, {"tags": [name]})
    for id in sorted(captions)[1::3]:  # Another third has a caption of its own, which is never the query.
        db.update_metadata(id, {"caption": captions[id][1]})
    return db, captions, tags, json.loads(known.read_text())


def queries_of(
    captions: dict[str, list[str]], tags: dict[str, str], texts: dict[str, str], half: int
) -> Queries:
    rng, shown = random.Random(half), {id: words_of(text) for id, text in texts.items()}
    printed = {run for words in shown.values() for run in runs_of(words, _QUOTED_WORDS)}
    said = {id: [words_of(one) for one in five] for id, five in captions.items()}
    own = {
        id: " ".join(said[id][0])
        for id in sorted(captions)[half::2]
        if printed.isdisjoint(runs_of(said[id][0], _QUOTED_WORDS))
    }
    pictured = {word for five in said.values() for words in five for word in words}
    counts = Counter(run for words in shown.values() for n in (1, 3) for run in set(runs_of(words, n)))
    rare, few = [], []
    for id in list(texts)[half::2]:
        only = [one for one in shown[id] if len(one) >= 5 and counts[one] == 1 and one not in pictured]
        rare += [(one, {id}) for one in rng.sample(only, min(2, len(only)))]
        runs = [run for run in runs_of(shown[id], 3) if counts[run] == 1 and len(run) >= 16]
        few += [(one, {id}) for one in rng.sample(runs, min(2, len(runs)))]
    common = sorted(
        one for one, count in counts.items() if count >= 5 and one.isalpha() and one not in pictured
    )
    common = [word for word in common if len(word) >= 5]
    named = [(f"{tags[id]} {' '.join(text.split()[:5])}", {id}) for id, text in own.items() if id in tags]
    return {
        "A photo's caption": [(text, {id}) for id, text in own.items()][:_QUERIES],
        "A thing": [
            (thing, {id for id, five in said.items() if any({thing, thing + "s"} & {*one} for one in five)})
            for thing in THINGS[half::2]
        ],
        "A tag": [(name, {id for id in tags if tags[id] == name}) for name in _NAMES[half::2]],
        "A tag and a caption's start": named[:_QUERIES],
        "A screenshot's rare word": rare,
        "Three of its words": few,
        "A word of 5 or more": [
            (word, {id for id in shown if word in shown[id]}) for word in common[half::2]
        ],
    }


def score(search: Callable[[str], list[str]], queries: list[tuple[str, set[str]]]) -> float:
    """Mean average precision in the first ten hits. With one right answer it is the reciprocal rank."""
    scores = []
    for text, right in queries:
        ranks = np.flatnonzero([id in right for id in search(text)]) + 1
        scores.append((np.arange(1, len(ranks) + 1) / ranks).sum() / min(len(right), 10))
    return float(np.mean(scores))


def main() -> None:
    db, *known = collection()
    kinds, rows = queries_of(*known, half=1), []
    for option in ("describe", "text", "boost", "typed"):
        search = lambda text: [hit.id for hit in db.search(**{option: text})]  # noqa: B023, E731
        scores = [score(search, queries) for queries in kinds.values()]
        rows.append([f"`{option}`", *scores, float(np.mean(scores))])
    header = ["Search", *(f"{kind} ({len(queries)})" for kind, queries in kinds.items()), "Mean"]
    print_table(f"Mean average precision at 10, among {db.count():,} pictures", header, rows)


if __name__ == "__main__":
    main()
