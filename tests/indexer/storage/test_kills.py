"""``kill -9`` at seeded moments. LOOKALIKE_KILLS says how many: 20 by default, and 200 for the full proof."""

import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from itertools import count

import httpx
import pytest

import lookalike
from lookalike_client import Client, UnreachableError, upsert_request
from lookalike_indexer.collection import Collection
from lookalike_indexer.merging import merge_policy
from lookalike_indexer.records import content_hash
from tests.fixtures.labelled import LENGTH, add_labelled, labelled_vectors
from tests.fixtures.pictures import picture
from tests.fixtures.vectors import vector

KILLS = int(os.environ.get("LOOKALIKE_KILLS", 20))
MOST_STEPS = {"builds": 28, "upserts": 12, "merges": 2, "rebuilds": 4}
MOST_STEPS |= {"imports": 15, "migrations": 3, "collections": 12, "parts": 12, "tunings": 4, "watches": 3}
SEEDS = range(math.ceil(KILLS / len(MOST_STEPS)))


def killed(kind, folder, seed, root):
    """What a victim said before it died, part of the way through a step."""
    moment = random.Random(f"{kind}{seed}")
    command = [sys.executable, "-m", "tests.indexer.storage.victim", kind, folder, str(10_000 * (seed + 1))]
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    lines, times = [], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root, env=settings, process_group=0) as victim:
        try:
            steps = moment.randint(2, MOST_STEPS[kind])
            while len(times) < steps:
                lines.append(victim.stdout.readline())
                if json.loads(lines[-1])[0] == "acknowledged":
                    times.append(time.monotonic())
            time.sleep(moment.random() * (times[-1] - times[0]) / (steps - 1))
        finally:
            os.killpg(victim.pid, signal.SIGKILL)
        lines += victim.stdout
    assert victim.returncode == -signal.SIGKILL
    return [json.loads(line) for line in lines if line.endswith(b"\n")]


def possible_states(before, told, state_of):
    """By id, what may be stored: the last acknowledged state, or one that was tried after it."""
    possible = defaultdict(lambda: {None}, {id: {state} for id, state in before.items()})
    for stage, changes in told:
        for id, made in changes.items():
            state = None if made is None else state_of(made)
            possible[id] = {state, *(possible[id] if stage == "tried" else ())}
    return possible


def impossible(held, possible):
    return [id for id in {*held, *possible} if held.get(id) not in possible[id]]


def hash_of(seed):
    return content_hash(picture(seed))


def stored_hashes(collection):
    return {record.id: record.content_hash for record in collection.page(size=10_000).records}


@pytest.mark.parametrize("kind", ["builds", "upserts", "merges", "rebuilds"])
def test_no_acknowledged_write_is_lost(kind, merged, tmp_path, monkeypatch, pytestconfig):
    # Merging is the victim's job.
    monkeypatch.setattr(merge_policy.BackgroundMerges, "request", lambda _: None)
    folder = merged if kind == "merges" else Collection.create(tmp_path / "index", features=["color"]).folder
    collection = Collection(folder)
    held = stored_hashes(collection)
    for seed in SEEDS:
        if seed % 2:  # Otherwise the index stays open here, so that LMDB has a dead writer's lock to recover.
            del collection
        told = killed(kind, folder, seed, pytestconfig.rootpath)
        possible = possible_states(held, told, hash_of)
        *_, acknowledged = (changes for stage, changes in told if stage == "acknowledged")

        collection = Collection(folder)
        # The write lock is free. Taking it also shows a commit that was on disk but never acknowledged.
        assert collection.delete("nobody") == 0
        held = stored_hashes(collection)
        assert collection.verify() == [], seed
        assert impossible(held, possible) == [], seed
        for id, made in list(acknowledged.items())[-10:]:
            if made is not None and held.get(id) == hash_of(made):
                assert id in [hit.id for hit in collection.search(picture(made), max_distance=0)], seed

    if kind == "builds":
        summary = collection.index(folder.with_name("photos"))
        assert (summary.failed, collection.count()) == ([], 120)
        assert summary.unchanged >= len(acknowledged)
    merge_policy.merge(folder)
    assert collection.verify() == []
    assert not [*folder.glob("faiss/.*"), *folder.glob("uploads/*/.*")]
    assert len(list(folder.glob("faiss/*.codes"))) == (2 if kind == "merges" else 0)


def test_no_imported_row_is_lost(tmp_path, pytestconfig):
    folder, held = tmp_path / "index", {}
    for seed in SEEDS:
        possible = possible_states(held, killed("imports", folder, seed, pytestconfig.rootpath), int)
        collection = Collection(folder)
        assert (collection.delete("nobody"), collection.verify()) == (0, []), seed
        held = {record.id: record.metadata["seed"] for record in collection.page(size=1_000).records}
        assert impossible(held, possible) == [], seed
        for id, made in held.items():
            assert collection.vectors(id)["own"] == pytest.approx(vector(made), abs=0.01), seed


def seeds_after_kills(kind, folder, root):
    """After each kill, the opened index and by id the seed that each of the victim's records holds."""
    held = {}
    for seed in SEEDS:
        possible = possible_states(held, killed(kind, folder, seed, root), int)
        with lookalike.open(folder) as db:
            assert (db.delete("nobody"), db.verify()) == (0, []), seed
            held = {record.id: record.metadata["seed"] for record in db.records(where="seed >= 0")}
            assert impossible(held, possible) == [], seed
            yield db, held


def test_a_record_has_all_the_parts_of_one_write(tmp_path, pytestconfig):
    Collection.create(tmp_path / "index", features=[]).add_feature("pieces", 32, parts=True)
    for db, held in seeds_after_kills("parts", tmp_path / "index", pytestconfig.rootpath):
        for id, made in held.items():
            found = (db.search(vectors={"pieces": vector(3 * made + part)}, k=1) for part in range(3))
            assert [one.hits[0].id for one in found] == [id] * 3


def test_a_killed_tuning_leaves_one_ranking_for_all_records(tmp_path, pytestconfig):
    with lookalike.open(tmp_path / "index", create=True, features=[]) as db:
        db.add_feature("mine", LENGTH)
        add_labelled(db, 120)
    for db, held in seeds_after_kills("tunings", tmp_path / "index", pytestconfig.rootpath):
        for id, made in held.items():
            hits = db.search(vectors={"mine": labelled_vectors([made % 12], made)[0]}, k=200).hits
            assert (hits[0].id, len(hits)) == (id, 120 + len(held))


def test_fields_follow_their_pictures_after_a_killed_watch(empty, album, pytestconfig):
    for file in list(album.iterdir()):
        file.rename(file.with_stem(file.stem.zfill(6)))
    empty.index(album)
    for record in empty.page().records:
        empty.update_metadata(record.id, {"hash": record.content_hash.hex()})
    for seed in SEEDS:
        killed("watches", empty.folder, seed, pytestconfig.rootpath)
        assert (empty.index(album).failed, empty.verify()) == ([], []), seed
        found = {record.id: record.metadata["hash"] for record in empty.page().records}
        assert found == {str(file): content_hash(file.read_bytes()).hex() for file in album.iterdir()}, seed


def test_an_index_opens_whole_after_a_killed_migration(format_1, pytestconfig):
    untouched = Collection(shutil.copytree(format_1, format_1.with_name("untouched")))
    records, on_sale = untouched.page(size=10_000).records, untouched.count("tags = sale")
    for seed in SEEDS:
        killed("migrations", format_1, seed, pytestconfig.rootpath)
        last = Collection(max(format_1.parent.glob("copy[0-9]*")))
        assert (last.verify(), last.count("tags = sale")) == ([], on_sale), seed
        assert last.page(size=10_000).records == records, seed
        for folder in format_1.parent.glob("copy*"):
            shutil.rmtree(folder)


def test_a_collection_is_whole_or_absent_after_a_kill(tmp_path, pytestconfig):
    held = {}
    for seed in SEEDS:
        possible = possible_states(held, killed("collections", tmp_path, seed, pytestconfig.rootpath), int)
        held = {folder.name: 0 for folder in tmp_path.glob("[!.]*")}
        assert impossible(held, possible) == [], seed
        for name in held:
            collection = Collection(tmp_path / name)
            collection.add(picture(seed))
            assert collection.verify() == [], seed


def test_a_killed_server_keeps_what_it_answered_for(serve, empty):
    served, answered = serve("--index", empty.folder), []
    with Client(served.address) as client, pytest.raises(UnreachableError):
        for reply in client.upsert_many(upsert_request(picture(seed), id=str(seed)) for seed in range(10**5)):
            answered.append(int(reply.id))
            if len(answered) == 20:
                served.process.kill()
    assert len(answered) >= 20
    assert all(empty.read(empty.get(str(seed))) == picture(seed) for seed in answered)
    assert empty.verify() == []


def test_a_killed_server_keeps_what_it_answered_for_by_http(serve, empty):
    key, answered = "a-key-of-16-or-more", []
    served = serve(
        "--index", empty.folder, "--http", "127.0.0.1:0", environment={"LOOKALIKE_WRITE_KEYS": key}
    )
    url, headers = f"http://{served.addresses['http']}/v1/upsert", {"authorization": f"Bearer {key}"}
    with (
        httpx.Client(headers=headers, trust_env=False, timeout=60) as web,
        pytest.raises(httpx.TransportError),
    ):
        for seed in count():
            web.post(url, data={"id": f"p{seed}"}, files={"picture": picture(seed)}).raise_for_status()
            answered.append(seed)
            if seed == 20:
                threading.Timer(0.02, served.process.kill).start()
    assert all(empty.read(empty.get(f"p{seed}")) == picture(seed) for seed in answered)
    assert empty.verify() == []
