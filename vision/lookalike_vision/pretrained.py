"""Large pretrained models, exported to ONNX once and kept in the user's cache."""

import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import xxhash
from platformdirs import user_cache_path

from lookalike_vision.errors import UnavailableError

CHECKPOINTS = {"semantic": "facebook/dinov2-small", "detector": "facebook/detr-resnet-50"}
"""Their names on Hugging Face. ``lookalike_training.pretrained.NAME`` exports each."""

_EXPORT_VERSION = 1


def exported(name: str, folder: Path | None = None) -> Path:
    """The ONNX file of a model: of the checkpoint in ``folder``, or else of the one on Hugging Face."""
    source = str(folder or CHECKPOINTS[name])
    files = sorted(folder.iterdir()) if folder else []
    state = [
        _EXPORT_VERSION,
        source,
        *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files),
    ]
    cache = Path(os.environ.get("LOOKALIKE_CACHE") or user_cache_path("lookalike"))
    path = cache / f"{name}-{xxhash.xxh3_64_hexdigest(ascii(state).encode())}.onnx"
    if not path.exists():
        _export(name, source, path)
    return path


def _export(name: str, source: str, path: Path) -> None:
    """In a process of its own: PyTorch and FAISS each bring an OpenMP runtime, and they can clash."""
    from filelock import FileLock

    if not all(map(find_spec, ("torch", "transformers", "onnx"))):
        raise UnavailableError(
            f"{source} has to be exported once, which needs the extra 'ml': pip install '.[ml]'"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        logging.getLogger(__name__).warning("Exporting %s to %s. This happens once.", source, path)
        partial = path.with_suffix(".partial.onnx")
        command = [sys.executable, "-P", "-m", f"lookalike_training.pretrained.{name}", source, str(partial)]
        ended = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if ended.returncode:
            reason = ended.stderr.strip().rpartition("\n")[2]
            raise UnavailableError(
                f"{source} can't be exported: {reason}. "
                f"Offline, put the checkpoint in DIR/{name} and use --models DIR"
            )
        partial.replace(path)
