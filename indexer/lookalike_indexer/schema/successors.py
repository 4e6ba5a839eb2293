"""Model files of earlier releases for which this version has another with the same outputs, to the bit.

An index folder holds its own copies. An export or a publication only names them, and is read with these.
"""

from collections.abc import Container

from msgspec.structs import replace

from lookalike_indexer.schema.settings import Settings

SUCCESSORS = {
    "32991a72ddf34189": "0f98216fd166e7d1",  # SigLIP 2's picture tower, which now also gives its tokens.
    "4eaf463a8d6a893b": "3900e5bd408d549f",  # DINOv2, for which the shipped file has two more outputs.
}
"""By fingerprint."""


def with_successors(settings: Settings, at_hand: Container[str] = ()) -> Settings:
    """The settings with each such model replaced, unless its file's name is among those ``at_hand``."""
    files = [file for file in settings.models.values() if file not in at_hand]
    for old, new in SUCCESSORS.items():
        if any(old in file for file in files):
            models = {name: file.replace(old, new) for name, file in settings.models.items()}
            columns = {
                name: replace(column, fingerprint=column.fingerprint.replace(old, new))
                for name, column in settings.columns.items()
            }
            settings = replace(settings, models=models, columns=columns)
    return settings
