"""The calls that write, read and describe records."""

import importlib
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal, cast

from lookalike import inputs
from lookalike.calls.base import Calls
from lookalike.inputs import positive
from lookalike.results.base import box_of
from lookalike.results.records import Part, Record
from lookalike.results.reports import Facet, Info, Refusal, WriteReport
from lookalike.v1 import metadata_pb2, records_pb2
from lookalike_client import upsert_request
from lookalike_client.examples import Boxes, RecordVectors
from lookalike_client.pictures import Array, File, Rectangle
from lookalike_client.requests import filter_of, list_request, pages
from lookalike_core.checking import checked, require_type
from lookalike_core.errors import InvalidInputError, NotFoundError

_VECTORS_AT_ONCE = 1_000
_NUMBERS_AT_ONCE = 2**20


class RecordCalls(Calls):
    @checked
    def upsert(
        self,
        picture: File | None = None,
        *,
        id: str = "",
        metadata: Mapping[str, Any] | None = None,
        vectors: RecordVectors | None = None,
        boxes: Boxes | None = None,
        keep_image: bool = True,
    ) -> str:
        """Add a record, or change the parts of it that are given. It is then on disk, and shows in searches.

        Args:
            picture: A path, bytes, an open file, a Pillow image or an RGB array. Without one, a new record
                holds only vectors, and one that exists keeps its picture.
            id: By default the picture's content hash.
            metadata: Fields to set: text, finite numbers of up to 15 whole digits, booleans, dates, which are
                UTC without a zone, and lists of text or of numbers. None and nested dicts are refused.
            vectors: Those of your own features, by name. One with parts takes several, as rows.
            boxes: For a feature with parts, an ``(x, y, width, height)`` or None for each of its vectors.
            keep_image: Keep the file in the index, so that its hits can be drawn.

        Returns:
            The record's id.
        """
        reply = self._session.client.upsert(
            picture, id=id, metadata=metadata, vectors=vectors, boxes=boxes, discard_image=not keep_image
        )
        return reply.id

    @checked
    def upsert_many(
        self,
        ids: Sequence[str] | Array,
        *,
        pictures: Sequence[File | None] | None = None,
        vectors: Mapping[str, Array | Sequence[Any]] | None = None,
        boxes: Mapping[str, Sequence[Sequence[Rectangle | None] | None]] | None = None,
        metadata: Sequence[Mapping[str, Any] | None] | None = None,
        keep_image: bool = True,
    ) -> WriteReport:
        """Upsert many records, far more quickly than one by one.

        Args:
            ids: One for each record, as a list or a column of text.
            pictures: One for each record, as for ``upsert``.
            vectors: For each of your own features, an array with a row for each record. For one with
                parts, each record's entry has a row for each part. In a list, None leaves a record without.
            boxes: For a feature with parts, each record's boxes as for ``upsert``.
            metadata: A dict for each record.
            keep_image: Keep the files in the index.

        Returns:
            The counts, and the records that failed, each with its reason. They stop no others.

        Raises:
            InvalidRequestError: The lists differ in length.
        """
        names: list[str] = ids.__array__().tolist() if isinstance(ids, Array) else list(ids)
        require_type("ids", names, Sequence[str])
        columns: Any = {
            name: one.__array__() if isinstance(one, Array) else one for name, one in (vectors or {}).items()
        }
        boxes = boxes or {}
        for name, items in (*columns.items(), *boxes.items(), ("pictures", pictures), ("metadata", metadata)):
            if items is not None and len(items) != len(names):
                raise InvalidInputError(
                    f"there are {len(names):,} ids, but {len(items):,} entries for {name}"
                )
        if (
            pictures is None
            and not boxes
            and (done := self._session.upsert_vectors(names, columns, metadata))
        ):
            return WriteReport(done.added, done.updated, [Refusal(*one) for one in done.failed])
        report, sent = WriteReport(), deque[int]()

        def requests() -> Iterator[records_pb2.UpsertRequest]:
            rows = zip(names, pictures or repeat(None), metadata or repeat(None), strict=False)
            for place, (id, picture, fields) in enumerate(rows):
                own = {name: column[place] for name, column in columns.items() if column[place] is not None}
                places = {name: one for name, column in boxes.items() if (one := column[place])}
                if picture is None and not own:
                    report.failed.append(Refusal(place, id, "a record needs a picture or a vector"))
                    continue
                try:
                    request = upsert_request(
                        picture,
                        id=id,
                        metadata=fields,
                        vectors=own,
                        boxes=places,
                        discard_image=not keep_image,
                    )
                except (OSError, ValueError, TypeError) as error:
                    report.failed.append(Refusal(place, id, str(error)))
                else:
                    sent.append(place)
                    yield request

        for reply in self._session.client.upsert_many(requests()):
            place = sent.popleft()
            if reply.HasField("error"):
                report.failed.append(Refusal(place, names[place], reply.error.message))
            else:
                report.added += reply.created
                report.updated += not reply.created
        report.failed.sort()
        return report

    @checked
    def add_feature(
        self,
        name: str,
        length: int,
        *,
        distance: Literal["cosine", "dot", "euclidean"] = "cosine",
        weight: float = 0,
        required: bool = True,
        parts: bool = False,
    ) -> None:
        """Declare a feature whose vectors you bring yourself.

        A name has up to 64 letters, digits and underscores, with dots, hyphens or spaces between them. A
        vector has up to 65,536 numbers. One with a NaN or an infinity is refused, and so is one of all zeros
        under "cosine", or with a number beyond 1e15 under the other distances.

        With parts, an upsert replaces all of a record's vectors for the feature. The first one stands for the
        record in a search by its id, in ``vectors`` and in ``tune``. The boxes are scaled when the picture is
        replaced by one of the same proportions.

        Args:
            name: What ``vectors`` and ``by`` call it.
            length: How many numbers a vector has.
            distance: How two are compared.
            weight: Its weight in the default ranking. With 0 it counts only where a search asks for it.
            required: Refuse an upsert that brings no vector for it.
            parts: Let a record have up to 256 vectors, each with a box if you like. It is as near as the
                nearest of them, whose box its hit has.

        Raises:
            InvalidRequestError: The index has another feature of that name.
        """
        self._session.client.add_feature(
            name, length, distance=distance, weight=weight, required=required, parts=parts
        )

    @checked
    def update_metadata(
        self, id: str, set: Mapping[str, Any] | None = None, *, remove: str | Sequence[str] = ()
    ) -> Record:
        """Change some of a record's fields. The others stay.

        Args:
            id: The record. That of a product reaches all its photos.
            set: Fields to add or overwrite.
            remove: Names of fields to remove.

        Returns:
            The changed record.
        """
        changed = self._session.client.update_metadata(id, set, remove=inputs.one_or_many(remove))
        return Record(self._session, changed)

    @checked
    def update(
        self, where: str, set: Mapping[str, Any] | None = None, *, remove: str | Sequence[str] = ()
    ) -> int:
        """Change some fields of every record that passes a filter. The others stay.

        Args:
            where: A filter, such as ``"brand = acme"``.
            set: Fields to add or overwrite.
            remove: Names of fields to remove.

        Returns:
            How many records have changed.

        Raises:
            InvalidRequestError: The filter or a value is wrong.
        """
        reply = self._session.client.update(where, set, remove=inputs.one_or_many(remove))
        self._session.warn(reply.notices)
        return reply.updated

    @checked
    def delete(self, *ids: str, where: str | None = None) -> int:
        """Remove records, and with a product all its photos. Indexed files stay where they are.

        Args:
            ids: Unknown ones are passed over.
            where: Or a filter, such as ``"stock = 0"``.

        Returns:
            How many were removed.

        Raises:
            InvalidRequestError: The filter is wrong, or both ids and a filter are given.
        """
        reply = self._session.client.delete(*ids, where=where)
        self._session.warn(reply.notices)
        return reply.deleted

    @checked
    def get(self, id: str) -> Record:
        """The record of an id. Raises ``NotFoundError`` if there is none."""
        return Record(self._session, self._session.client.get(id).record)

    @checked
    def vectors(self, id: str | Sequence[str] | Array, feature: str | None = None) -> Any:
        """A record's vectors by feature, as lists that ``search`` takes, or many records' as NumPy arrays.

        Args:
            id: One id, or a list of them. An array has a row for each, of NaN if it lacks the feature.
            feature: Give just this feature's vector or array, and no dict.

        Raises:
            InvalidRequestError: The index lacks the feature.
            NotFoundError: An id is unknown, or the one record lacks the feature.
        """
        if not isinstance(id, str):
            arrays = self._vector_arrays([*map(str, cast(Any, id))], feature)
            return arrays[feature] if feature else arrays
        reply = self._session.client.get(id, vectors=True)
        vectors = {name: list(vector.values) for name, vector in sorted(reply.vectors.items())}
        if feature and feature not in vectors:
            raise NotFoundError(f"the record {id!r} has no {feature!r}; it has {', '.join(vectors)}")
        return vectors[feature] if feature else vectors

    def _vector_arrays(self, ids: list[str], feature: str | None) -> dict[str, Any]:
        numpy = importlib.import_module("numpy")  # The small client needs it only here.
        held = [one for one in self._session.client.info().features if one.dimensions]
        lengths = {one.name: one.dimensions for one in held if not feature or one.name == feature}
        arrays = {name: numpy.empty((len(ids), length), "float32") for name, length in lengths.items()}
        step = max(1, min(_VECTORS_AT_ONCE, _NUMBERS_AT_ONCE // max(1, sum(lengths.values()))))
        for start in range(0, len(ids) or 1, step):
            some, names = ids[start : start + step], [feature] if feature else lengths
            reply = self._session.client.call(
                "GetVectors", records_pb2.GetVectorsRequest(ids=some, features=names)
            )
            for name, array in arrays.items():
                array[start : start + step].flat = numpy.frombuffer(reply.vectors[name], "<f4")
        return arrays

    @checked
    def parts(self, id: str) -> dict[str, list[Part]]:
        """For ``objects`` and your own features with parts: all of a record's vectors, with their boxes."""
        reply = self._session.client.get(id, vectors=True)
        return {
            name: [Part(list(one.values), box_of(one.box) if one.box.width else None) for one in vector.parts]
            for name, vector in sorted(reply.vectors.items())
            if vector.parts
        }

    @checked
    def records(self, where: str | None = None) -> Iterator[Record]:
        """Every record, or those that pass a filter, in the order in which they were added.

        Each comes once, whatever is written meanwhile, and those that are added meanwhile are left out.
        """
        session, request = self._session, list_request(where)
        for page in pages(lambda asked: session.client.call("List", asked), request):
            session.warn(() if request.page_token else page.notices)
            yield from (Record(session, record) for record in page.records)

    @checked
    def count(self, where: str | None = None) -> int:
        """How many records there are, or how many pass a filter."""
        reply = self._session.client.count(where=where)
        self._session.warn(reply.notices)
        return reply.count

    @checked
    def facets(
        self,
        *fields: str,
        where: str | None = None,
        limit: int = 20,
        text: str | None = None,
        typed: str | None = None,
        relation: str | None = None,
        with_example: bool = False,
    ) -> list[Facet]:
        """Sum up metadata fields, as for the filters beside a shop's results.

        Args:
            fields: Their names.
            where: Count only the records that pass this filter.
            limit: The most values for each field.
            text: Count only the records that a search with these keywords can find.
            typed: The same for the text of a search box.
            relation: The same for a relationship.
            with_example: Whether that search also has an example or colours, beside which the plain words of
                ``typed`` leave nothing out.

        Returns:
            For each field its commonest values with their counts, and its range.

        Raises:
            InvalidRequestError: The filter is wrong.
        """
        request = metadata_pb2.FacetsRequest(
            fields=fields,
            filter=filter_of(where),
            limit=positive("limit", limit),
            text=text or "",
            typed=typed or "",
            relation=relation or "",
            with_example=with_example,
        )
        reply = self._session.client.call("Facets", request)
        self._session.warn(reply.notices)
        return [Facet(one) for one in reply.facets]

    def info(self) -> Info:
        """The index's size, features, fields and measured recall."""
        return Info(self._session.client.info())
