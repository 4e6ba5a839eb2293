"""The GPU's path, with the CPU in the GPU's place."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Client

import numpy as np
import onnx
import onnxruntime
import pytest

import lookalike
from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer import watching
from lookalike_indexer.building import BuildOptions
from lookalike_vision import network
from lookalike_vision.decoding import decode, resize
from lookalike_vision.features.metrics import unit
from lookalike_vision.geometry import Size
from lookalike_vision.gpu import owner
from lookalike_vision.gpu.batching import batched
from lookalike_vision.gpu.sharing import Remote, SharedOwner
from lookalike_vision.models import Models

NAMES = ("coffee", "chelsea", "rocket")


@pytest.fixture
def stand_in(monkeypatch):
    """The sizes of the batches that have run."""
    sizes, run = [], owner._run_batch
    monkeypatch.setattr(network, "_CUDA", network._CPU)
    monkeypatch.setattr(
        owner, "_run_batch", lambda session, some: sizes.append(len(some)) or run(session, some)
    )
    network.has_gpu.cache_clear()
    yield sizes
    network.has_gpu.cache_clear()


def pictures(photos, size):
    return [resize(decode(photos / f"{name}.jpg").pixels, size)[None] for name in NAMES]


@pytest.mark.parametrize(("name", "size"), [("description", Size(224, 224)), ("semantic", Size(210, 140))])
def test_a_batch_in_floats_gives_what_each_picture_gives_in_8_bits(photos, name, size):
    single, each = Models({}).including([name])[name], pictures(photos, size)
    session = network.open_session(batched(onnx.load(single.path)))
    together = session.run(None, {"pixels": np.stack(each)})
    for place, pixels in enumerate(each):
        for stacked, own in zip(together, single.run(pixels=pixels), strict=True):
            assert stacked[place].shape == own.shape
            # Rounding can pair other tokens, which changes those more than their picture's embedding.
            assert np.vecdot(unit(stacked[place]), unit(own)).mean() > (0.99 if len(own) == 1 else 0.95)
    [alone, *_] = session.run(None, {"pixels": each[-1][None]})
    assert alone[0] == pytest.approx(together[0][-1], abs=1e-3)


def test_callers_that_wait_together_share_a_batch_and_get_their_own_answers(stand_in, photos):
    single, each = Models({}).including(["semantic"])["semantic"], pictures(photos, Size(140, 140)) * 3
    shared, start = SharedOwner(), threading.Barrier(len(each))

    def ask(pixels):
        start.wait()
        return shared.remote(single.path, pixels)[-1][0]

    with ThreadPoolExecutor(len(each)) as pool:
        found = unit(np.array(list(pool.map(ask, each))))
    true = unit(np.array([single.run(pixels=one)[-1][0] for one in each[:3]]))
    assert (found @ true.T).argmax(axis=1).tolist() == [0, 1, 2] * 3
    assert sum(stand_in) == len(each) and max(stand_in) > 1
    with pytest.raises(UnavailableError, match="--device cpu"):
        shared.remote(single.path, np.zeros((1, 5, 5, 3), np.uint8))
    shared.close()


@pytest.mark.parametrize(("device", "used"), [(None, "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_a_build_hands_its_pictures_to_one_owner_and_says_so(stand_in, photos, tmp_path, device, used):
    files = [photos / f"{name}.jpg" for name in NAMES]
    with lookalike.open(tmp_path / "index", create="on_first_build") as db:
        report = db.index(*files, features="semantic", device=device, workers=2)
        assert report.to_dict()["devices"] == {"semantic": used}
        assert f"semantic on {used}" in str(report)
        assert sum(stand_in) == (3 if used == "cuda" else 0)
        [hit] = db.search(files[1], k=1)
        assert hit.id == str(files[1]) and hit.distance < 0.05


@pytest.mark.filterwarnings("ignore:Specified provider")
@pytest.mark.parametrize("is_listed", [False, True])
def test_a_gpu_that_is_not_there_is_an_error_before_anything_is_made(
    photos, tmp_path, monkeypatch, is_listed
):
    network.has_gpu.cache_clear()
    if network.has_gpu():
        pytest.skip("this machine has a GPU")
    network.has_gpu.cache_clear()
    if is_listed:  # As by a build of ONNX Runtime for CUDA, on a machine without the card.
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [network._CUDA, network._CPU])
    with (
        lookalike.open(tmp_path / "index", create="on_first_build") as db,
        pytest.raises(UnavailableError, match="no GPU"),
    ):
        db.index(photos, device="cuda")
    assert not (tmp_path / "index").exists()


@pytest.fixture
def loads(monkeypatch):
    """The files' bytes, as they are loaded. Each network gives its own length."""
    loaded = []
    monkeypatch.setattr(owner.onnx, "load", lambda path: path.read_bytes())
    monkeypatch.setattr(owner, "batched", bytes)
    monkeypatch.setattr(owner, "open_session", lambda model, on_gpu: loaded.append(model) or len(model))
    monkeypatch.setattr(owner, "_run_batch", lambda session, some: [[session]] * len(some))
    return loaded


def test_the_two_pools_of_a_watch_load_a_network_once_and_again_when_it_is_replaced(loads, tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    pools, pixels = [SharedOwner(), SharedOwner()], np.zeros(1)
    assert [one.remote(path, pixels) for one in pools] == [[3], [3]]
    path.write_bytes(b"newer")
    assert [one.remote(path, pixels) for one in pools] == [[5], [5]]
    assert loads == [b"old", b"newer"]
    for one in pools:
        one.close()


def test_a_worker_that_dies_as_it_connects_stops_no_others(loads, tmp_path):
    (path := tmp_path / "model").write_bytes(b"one")
    shared = SharedOwner()
    with Client(shared.remote.address) as dying:
        dying.recv_bytes()
        os.write(dying.fileno(), b"\0")  # The start of an answer.
    assert shared.remote(path, np.zeros(1)) == [3]
    shared.close()
    shared.close()


def test_an_owner_that_is_gone_is_not_blamed_on_the_picture(tmp_path):
    with pytest.raises(UnavailableError, match="can't be reached"):
        Remote(str(tmp_path / "gone"), b"key")(tmp_path / "model", np.zeros(1))


def test_an_unknown_device_is_refused():
    with pytest.raises(InvalidInputError, match="cpu or cuda"):
        BuildOptions(device="gpu")


@pytest.mark.parametrize(("asked", "later"), [("cpu", "cpu"), ("cuda", None)])
def test_a_watch_after_a_cluster_keeps_to_the_cpu_if_asked(asked, later):
    options = BuildOptions(scheduler="a cluster", device=asked)
    assert watching._Watcher([], options, poll=1)._options.device == later
