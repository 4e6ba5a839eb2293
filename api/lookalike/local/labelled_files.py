"""The pictures of a folder with their labels, as queries for ``evaluate``."""

import os
from pathlib import Path

from lookalike_core.errors import InvalidInputError
from lookalike_indexer.metadata_files.catalog import Catalog
from lookalike_indexer.records import path_text
from lookalike_indexer.records.metadata import Value, field_key
from lookalike_indexer.sources.walking import File, walk


def labelled_files(
    folder: Path, field: str, table: Path | None, encoding: str | None
) -> tuple[list[tuple[Path, Value]], list[str]]:
    """Each picture with its label, and notices about what was left out.

    The label is the picture's ``field`` in the metadata file ``table``. Without one it is the name of
    the picture's subfolder, or else that of the file.

    Raises:
        InvalidInputError: No picture has a label.
    """
    if not folder.is_dir():
        raise InvalidInputError(f"the queries must be in a folder, but {folder} is none")
    catalog = Catalog(table, encoding) if table else None
    found, notices, unlabelled = [], [], 0
    for file in walk([bytes(folder.absolute())]):
        if not isinstance(file, File):
            notices.append(f"{file.path}: {file.reason}")
        elif (label := _listed(file, field, catalog) if catalog else _named(file)) is None:
            unlabelled += 1
        else:
            found.append((Path(os.fsdecode(file.path)), label))
    lacking = f"{catalog.path} gives no {field!r}" if catalog else ""
    if not found:
        raise InvalidInputError(
            f"{lacking} for any picture in {folder}" if unlabelled else f"{folder} holds no pictures"
        )
    notices += [f"pictures for which {lacking} were left out: {unlabelled:,}"] if unlabelled else []
    notices += [f"{catalog.path}, line {line}: {why}" for line, why in catalog.bad_rows] if catalog else []
    return sorted(found, key=lambda one: one[0]), notices


def _named(file: File) -> str:
    parent, name = os.path.split(file.path)
    return path_text(os.path.basename(parent) if file.depth else os.path.splitext(name)[0])  # noqa: PTH119, PTH122


def _listed(file: File, field: str, catalog: Catalog) -> Value | None:
    entries = catalog.entries(file.path, file.root)
    fields = (pair for one in entries for pair in (*one.metadata.items(), ("id", one.product or one.id)))
    return next((value for name, value in fields if field_key(name) == field_key(field)), None)
