"""What a run of ``publish`` reports."""

from dataclasses import dataclass

from lookalike.results.base import Result


@dataclass(repr=False)
class PublishReport(Result):
    """How many records were ``sent`` and ``deleted``, and how many ``records`` there are now.

    ``switched`` tells whether readers were moved to a new collection, as after a rebuild.
    """

    _FIELDS = ("sent", "deleted", "records", "switched")

    sent: int
    deleted: int
    records: int
    switched: bool
