"""A search at the wire: from ``SearchRequest`` to ``Query``, and from ``Found`` to ``SearchResponse``."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from lookalike.v1 import search_pb2, values
from lookalike_core.limits import COLORS
from lookalike_indexer import limits
from lookalike_indexer.filters.where import parse_where
from lookalike_indexer.queries import Example, Hit, Query
from lookalike_server import memory
from lookalike_server.costs import Enrichment
from lookalike_server.found import Found, rows_in
from lookalike_server.messages import filters, parsing, replies
from lookalike_server.messages.parsing import at_most
from lookalike_vision.colors import parse_search_color

_Reply = TypeVar("_Reply", search_pb2.SearchResponse, search_pb2.ObjectHits)
_ENRICHMENT = {"crop", "mask", "collage", "palette", "relations", "ocr", "each_object"}


def query(request: search_pb2.SearchRequest) -> Query:
    """A field that is set goes to ``Query``'s field of the same name. The others keep its defaults."""
    options = {field.name: value for field, value in request.ListFields() if field.name not in _ENRICHMENT}
    examples = [example_of(one) for one in at_most(limits.EXAMPLES, "examples", options.pop("examples", ()))]
    if options.pop("filter", None) is not None:
        options["where"] = filters.where(request)
    if "weights" in options:
        options["weights"] = dict(at_most(limits.EXAMPLES, "weights", request.weights))
    if "colors" in options:
        swatches = at_most(COLORS, "colours", request.colors)
        options["colors"] = [(one.color, one.share if one.HasField("share") else None) for one in swatches]
    return query_of(examples, options)


def query_of(examples: Sequence[Example], options: dict[str, Any]) -> Query:
    """``options`` are ``Query``'s fields, except that the filter, colours and page may still be text."""
    options = {**options}
    if isinstance(where := options.get("where"), str):
        options["where"] = parse_where(where)
    if "colors" in options:
        options["colors"] = [(parse_search_color(name), share) for name, share in options["colors"]]
    if "page_token" in options:
        options["after_rows"] = rows_in(options.pop("page_token"))
    return Query(examples, **options)


def enrichment(request: search_pb2.SearchRequest) -> Enrichment:
    return {field.name: value for field, value in request.ListFields() if field.name in _ENRICHMENT}


def response(found: Found) -> search_pb2.SearchResponse:
    token = found.next_page_token
    memory.add_to_reply(len(token))
    reply = search_pb2.SearchResponse(collage=found.collage, next_page_token=token, notices=found.notices)
    for one in found.objects:
        reply.objects.append(object_hits(one))
    return _with_hits(reply, found)


def object_hits(found: Found) -> search_pb2.ObjectHits:
    box = replies.box(found.box) if found.box else None
    return _with_hits(search_pb2.ObjectHits(box=box, kind=found.kind, collage=found.collage), found)


def _with_hits(reply: _Reply, found: Found) -> _Reply:
    for hit, additions in zip_longest(found.hits, found.additions):
        fill_hit(reply.hits.add(), hit, additions)
    return reply


def fill_hit(message: search_pb2.Hit, hit: Hit, additions: search_pb2.Hit | None) -> None:
    message.id, message.distance, message.width, message.height = hit.id, hit.distance, hit.width, hit.height
    distances = message.feature_distances
    for name, distance in hit.feature_distances.items():  # In half the time of ``update``.
        distances[name] = distance
    if hit.photo:
        message.photo = hit.photo
    if hit.box:
        replies.set_box(message.box, hit.box)
    if hit.line:
        message.line.CopyFrom(replies.text_line(hit.line))
    values.fill(message.metadata, hit.metadata)
    memory.add_to_reply(message.ByteSize())
    if additions is not None:  # They were counted as they were made.
        message.MergeFrom(additions)


def example_of(example: search_pb2.Example) -> Example:
    fields = {field.name: value for field, value in example.ListFields()}
    own_vectors = fields.pop("own_vectors", None)
    if own_vectors or "vectors" in fields:
        fields["vectors"] = parsing.vectors(example.vectors.features or example.own_vectors)
    if "region" in fields:
        fields["region"] = parsing.box(example.region)
    return Example(**fields)
