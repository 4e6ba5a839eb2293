"""Large pretrained models. Each is built from its published weights once, and kept in the user's cache.

The modules here write the ONNX graphs themselves, so that no PyTorch is needed.
"""

import logging
import os
import pkgutil
from pathlib import Path
from typing import NamedTuple

import xxhash
from platformdirs import user_cache_path

from lookalike_core.errors import InvalidInputError, UnavailableError
from lookalike_vision.network import SHIPPED_WEIGHTS
from lookalike_vision.pretrained.checkpoints import DETR, DINOV2, PPOCR, SIGLIP2, Checkpoint

__all__ = ["DETR", "DINOV2", "MODELS", "SIGLIP2", "Checkpoint", "model_file"]


class ModelBuild(NamedTuple):
    """How one model file is made."""

    checkpoint: Checkpoint
    builder: str
    """``module:function`` in this package, from the opened checkpoint to the file's bytes."""
    version: int = 1
    """Raise it when the builder's result changes, so that files in the cache are built again."""
    suffix: str = ".onnx"
    shipped: str = ""
    """The file in the package that the published checkpoint gives. Then only a user's own is built."""


MODELS = {
    "semantic": ModelBuild(DINOV2, "dinov2:middle_layers", shipped="subject_backbone.onnx"),
    "detector": ModelBuild(DETR, "detr:detector"),
    "description": ModelBuild(SIGLIP2, "siglip:picture_tower", version=2),
    "objects": ModelBuild(SIGLIP2, "siglip:pooling_head"),
    "description_text": ModelBuild(SIGLIP2, "siglip:text_tower"),
    "description_vocabulary": ModelBuild(SIGLIP2, "siglip:vocabulary", suffix=".safetensors"),
    "ocr_spotter": ModelBuild(PPOCR, "ppocr:spotter", 3),
    "ocr_detector": ModelBuild(PPOCR, "ppocr:detector", 3),
    "ocr_recognizer": ModelBuild(PPOCR, "ppocr:recognizer", 3),
}


def model_file(name: str, models_folder: Path | None = None) -> Path:
    """The file of one of ``MODELS``. Only the first call for it downloads or builds anything.

    Args:
        name: A key of ``MODELS``.
        models_folder: The user's own models. A checkpoint in it is used in place of the one on the hub.

    Raises:
        InvalidInputError: The user's checkpoint is incomplete, damaged or of another model.
        UnavailableError: The checkpoint can't be downloaded, or the cache can't be written.
    """
    recipe = MODELS[name]
    own = models_folder / recipe.checkpoint.folder_name if models_folder else None
    own = own if own and own.is_dir() else None
    if recipe.shipped and not own:
        return SHIPPED_WEIGHTS / recipe.shipped
    source = _file_states(own, recipe.checkpoint) if own else recipe.checkpoint.revision
    key = xxhash.xxh3_64_hexdigest(ascii([recipe.builder, recipe.version, source]).encode())
    cache = Path(os.environ.get("LOOKALIKE_CACHE") or user_cache_path("lookalike"))
    path = cache / f"{name}-{key}{recipe.suffix}"
    if not path.exists():
        try:
            _build(recipe, own, path)
        except OSError as error:
            raise UnavailableError(
                f"the model {name} can't be saved in {cache}: {error.strerror}. "
                "Set LOOKALIKE_CACHE to a folder that can be written"
            ) from error
    return path


def _file_states(folder: Path, checkpoint: Checkpoint) -> list[tuple[str, int, int]]:
    """What tells one state of a user's checkpoint from another."""
    if missing := [name for name in checkpoint.files if not (folder / name).is_file()]:
        raise InvalidInputError(f"the checkpoint in {folder} lacks {' and '.join(missing)}")
    files = [folder / name for name in checkpoint.files]
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def _build(recipe: ModelBuild, own: Path | None, path: Path) -> None:
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        source = own or recipe.checkpoint.repository
        logging.getLogger(__name__).warning("Preparing %s from %s. This happens once.", path, source)
        weights = recipe.checkpoint.open(own or recipe.checkpoint.download())
        data = pkgutil.resolve_name(f"{__name__}.{recipe.builder}")(weights)
        with (partial := path.with_suffix(".partial")).open("wb") as file:
            file.write(data)
            os.fsync(file.fileno())
        partial.replace(path)
