"""The OpenAPI description of the calls and of thumbnails."""

from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from lookalike.http import arguments
from lookalike.http.operations import Operation
from lookalike.http.replies import Failure
from lookalike.inputs import Format
from lookalike_server.calls.records import version
from lookalike_server.web.thumbnails import ThumbnailRequest

_Json = dict[str, Any]
_REFERENCE = "#/components/schemas/{name}"
_FILE = {"type": "string", "format": "binary"}
_PICTURE_FILES = {f"image/{format}": {"schema": _FILE} for format in get_args(Format)}
_ANY_FILE = {"application/octet-stream": {"schema": _FILE}}
"""Some generators know no other type of file."""
_PICTURES = [_REFERENCE.format(name=kind.__name__) for kind in arguments.PICTURES.values()]
_COLLECTION = {
    "name": "collection",
    "in": "query",
    "description": "By default the first that the key may use.",
    "schema": {"type": "string"},
}
_FAILURES = {
    400: "The request is wrong or past a limit, or a picture can't be read.",
    401: "The server needs a key.",
    403: "The key, the origin or the signature does not allow this. A write needs a write key.",
    404: "There is no such record or collection, or a stored picture's file is gone or has changed.",
    409: "The name is taken, or the server lacks a model, an extra or a feature for this.",
    429: "The server is too busy, or the request or its reply is too large.",
    503: "The server is stopping, or can't reach the index.",
}


def describe(operations: Iterable[Operation]) -> _Json:
    listed = list(operations)
    types = [Failure, *(kind for one in listed for kind in (one.request_type, one.reply_type))]
    _, schemas = msgspec.json.schema_components(
        types, ref_template=_REFERENCE, schema_hook=arguments.CUSTOM_SCHEMAS.__getitem__
    )
    for schema in schemas.values():
        schema["properties"] = {name: _tidied(one) for name, one in schema["properties"].items()}
    paths = {f"/v1/{one.name}": {"post": _call(one, schemas)} for one in listed}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Lookalike", "version": version(), "description": "Image search."},
        "security": [{"key": []}, {}],
        "paths": paths | {"/thumbnail": {"get": _thumbnail()}},
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _call(operation: Operation, schemas: _Json) -> _Json:
    """It adds the schema of the call's form to ``schemas``, if the call takes pictures."""
    doc, request = operation.doc, schemas[operation.request_type.__name__]
    bodies = {"application/json": _of(operation.request_type.__name__)}
    fields = {name: _with_files(one) for name, one in request["properties"].items()}
    if fields != request["properties"]:
        for field, one in fields.items():  # A form has no way to tell a list of one text from that text.
            if one.get("items") == {"type": "string"}:
                fields[field] = {"anyOf": [one, one["items"]]}
        name = f"{operation.title}Form"
        schemas[name] = request | {"title": name, "properties": fields}
        bodies["multipart/form-data"] = _of(name)
    replies = {"application/json": _of(operation.reply_type.__name__)}
    reply = {
        "description": (doc.returns and doc.returns.description) or "The result.",
        "content": replies | (_PICTURE_FILES if operation.draws else {}),
    }
    return {
        "operationId": operation.name,
        "summary": doc.short_description or "",
        "description": doc.long_description or "",
        "parameters": [_COLLECTION],
        "requestBody": {"required": bool(request["required"]), "content": bodies},
        "responses": {"200": reply} | _failures(),
    }


def _thumbnail() -> _Json:
    _, schemas = msgspec.json.schema_components([ThumbnailRequest])
    query = schemas[ThumbnailRequest.__name__]
    return {
        "operationId": "thumbnail",
        "summary": "A stored picture at a width, a height or both. Replies hold such URLs, ready signed.",
        "parameters": [
            {
                "name": name,
                "in": "query",
                "required": name in query["required"],
                "schema": _tidied(schema.get("anyOf", [schema])[0]),
            }
            for name, schema in (query["properties"] | {"signature": {"type": "string"}}).items()
        ],
        "responses": {
            "200": {"description": "The picture.", "content": _PICTURE_FILES | _ANY_FILE},
            "304": {"description": "It is unchanged, or the record has no picture."},
        }
        | _failures(),
    }


def _failures() -> _Json:
    content = {"application/json": _of(Failure.__name__)}
    return {str(status): {"description": text, "content": content} for status, text in _FAILURES.items()}


def _of(name: str) -> _Json:
    return {"schema": {"$ref": _REFERENCE.format(name=name)}}


def _tidied(schema: Any) -> Any:
    """The same schema, spelt as generators need it: with a type for each part, and no empty defaults."""
    if isinstance(schema, list):
        return [_tidied(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    tidy = {key: _tidied(one) for key, one in schema.items()}
    if "default" in tidy and ("anyOf" in tidy or not isinstance(tidy["default"], str | int | float)):
        del tidy["default"]
    if "enum" in tidy:
        tidy["type"] = "string"
    if tidy.get("type") == "array":  # ``maxItems`` ends a tuple as well as ``"items": false`` does.
        tidy["items"] = tidy.get("items") or {}
    return tidy


def _with_files(schema: Any) -> Any:
    """A schema with a file in the place of each picture."""
    if isinstance(schema, list):
        return [_with_files(one) for one in schema]
    if not isinstance(schema, dict) or "prefixItems" in schema:  # A form can't put a file inside a pair.
        return schema
    return (
        _FILE if schema.get("$ref") in _PICTURES else {key: _with_files(one) for key, one in schema.items()}
    )
