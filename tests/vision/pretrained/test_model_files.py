import shutil
import socket

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_indexer.schema.successors import SUCCESSORS
from lookalike_vision.models import Models
from lookalike_vision.pretrained import DINOV2, model_file


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A models folder with a copy of the published DINOv2, and an empty cache."""
    shutil.copytree(DINOV2.download(), tmp_path / "models/semantic")
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "models"


def test_the_shipped_model_and_its_named_checkpoint_give_the_same_file_without_the_network(own, monkeypatch):
    monkeypatch.delattr(socket, "getaddrinfo")
    published, named = (Models.find(folder).including(["semantic"])["semantic"] for folder in (None, own))
    assert published.path != named.path and published.fingerprint == named.fingerprint


def test_every_machine_builds_the_files_that_released_indexes_name(own):
    models = Models.find(own).including(["semantic", "detector"])
    assert models["semantic"].fingerprint == SUCCESSORS["4eaf463a8d6a893b"]
    assert models["detector"].fingerprint == "6e7b59a940250bef"


def test_a_changed_checkpoint_is_built_again(own):
    from onnx import TensorProto, helper

    first, file = model_file("semantic", own), own / "semantic/model.safetensors"
    bfloat16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    save_file({name: one.astype(bfloat16) for name, one in load_file(file).items()}, file)
    assert model_file("semantic", own).read_bytes() != first.read_bytes()


@pytest.mark.parametrize(
    ("tensors", "reason"),
    [
        (None, "lacks model.safetensors"),
        (b"version https://git-lfs", "can't be read"),
        ({"other": np.zeros(1)}, "another model"),
        ({"embeddings.patch_embeddings.projection.weight": np.zeros((24, 3, 14, 14))}, "not a DINOv2-small"),
    ],
)
def test_a_wrong_checkpoint_is_refused(own, tensors, reason):
    (file := own / "semantic/model.safetensors").unlink()
    if isinstance(tensors, bytes):
        file.write_bytes(tensors)
    elif tensors:
        save_file(tensors, file)
    with pytest.raises(InvalidInputError, match=reason):
        model_file("semantic", own)


def test_without_the_hub_the_message_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UnavailableError, match="DIR/detector and use --models DIR"):
        model_file("detector")
    assert model_file("semantic").is_file()
