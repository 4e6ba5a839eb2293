"""``kill -9`` at seeded moments. LOOKALIKE_KILLS says how many: 6 by default, and 200 for the full proof."""

import json
import math
import os
import random
import signal
import subprocess
import sys
import time
from collections import defaultdict

import pytest

from benchmarks.soak import picture
from lookalike_client import Client, UnreachableError, upsert_request
from lookalike_indexer.ann import merge_policy
from lookalike_indexer.collection import Collection
from lookalike_indexer.records import content_hash

KILLS = int(os.environ.get("LOOKALIKE_KILLS", 6))
MOST_STEPS = {"builds": 28, "upserts": 12, "merges": 2}


def killed(kind, folder, seed, root):
    """What a victim said before it died, part of the way through a step."""
    moment = random.Random(f"{kind}{seed}")
    command = [sys.executable, "-m", "tests.production.victim", kind, folder, str(10_000 * (seed + 1))]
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


def hash_of(seed):
    return None if seed is None else content_hash(picture(seed))


def stored_hashes(collection):
    return {record.id: record.content_hash for record in collection.page(size=10_000).records}


@pytest.mark.parametrize("kind", MOST_STEPS)
def test_no_acknowledged_write_is_lost(kind, merged, tmp_path, monkeypatch, pytestconfig):
    monkeypatch.setattr(
        merge_policy.BackgroundMerges, "request", lambda _: None
    )  # Merging is the victim's job.
    folder = merged if kind == "merges" else Collection.create(tmp_path / "index", features=["color"]).folder
    collection = Collection(folder)
    held = stored_hashes(collection)
    for seed in range(math.ceil(KILLS / len(MOST_STEPS))):
        if seed % 2:  # Otherwise the index stays open here, so that LMDB has a dead writer's lock to recover.
            del collection
        possible = defaultdict(lambda: {None}, {id: {digest} for id, digest in held.items()})
        for stage, changes in killed(kind, folder, seed, pytestconfig.rootpath):
            for id, made in changes.items():
                possible[id] = {hash_of(made), *(possible[id] if stage == "tried" else ())}
            if stage == "acknowledged":
                acknowledged = changes

        collection = Collection(folder)
        # The write lock is free. Taking it also shows a commit that was on disk but never acknowledged.
        assert collection.delete("nobody") == 0
        held = stored_hashes(collection)
        assert collection.verify() == [], seed
        assert [id for id in {*held, *possible} if held.get(id) not in possible[id]] == [], seed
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
    assert len(list(folder.glob("faiss/*.faiss"))) == (2 if kind == "merges" else 0)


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
