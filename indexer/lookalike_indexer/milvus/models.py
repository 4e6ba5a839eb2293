"""Finds, on a reader's machine, the very models that a published index was made with."""

from pathlib import Path

from msgspec.structs import replace

from lookalike_core.errors import UnavailableError
from lookalike_indexer.configuring.planning import copy_name
from lookalike_indexer.describing import Describer
from lookalike_indexer.schema.settings import Settings
from lookalike_indexer.schema.successors import with_successors
from lookalike_vision.models import Models


def with_local_models(settings: Settings, folder: Path | None) -> Settings:
    """The settings, with a whole path for each model.

    Args:
        settings: As they were published. Each model's file name holds its fingerprint.
        folder: A copy of the index's ``models`` folder, or the user's own models. The others are the shipped
            and the pretrained ones.

    Raises:
        UnavailableError: A model is missing or differs, or this version computes a feature in another way.
    """
    paths = {}
    settings = with_successors(settings, [path.name for path in folder.glob("*")] if folder else ())
    for model, file in settings.models.items():
        is_copied = folder and (folder / file).is_file()
        found = (
            Models({model: folder / file}) if folder and is_copied else Models({}, folder).including([model])
        )
        if not found.paths[model].is_file() or copy_name(model, found) != file:
            raise UnavailableError(
                f"the model {model!r} here is not the one that the index was published with: copy the index's"
                " `models` folder to this machine, and name it with --models or LOOKALIKE_MODELS"
            )
        paths[model] = str(found.paths[model].absolute())
    settings = replace(settings, models=paths)
    Describer.of(settings, Path())
    return settings
