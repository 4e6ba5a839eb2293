"""A call's result as JSON, and the type that describes that JSON."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, reduce
from operator import or_
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
from msgspec import UNSET, Struct, UnsetType

from lookalike.http.arguments import alternatives
from lookalike.results.base import Drawable, Result, plain
from lookalike.results.copies import Findings
from lookalike.results.pictures import Mask
from lookalike.results.records import StoredPicture
from lookalike_core.errors import LookalikeError
from lookalike_server.web.responses import error_fields


class Error(Struct):
    """`code` is a gRPC status code, such as 3 for a wrong request. `message` names the cause."""

    code: int
    message: str


class Failure(Struct):
    """Why a call failed."""

    error: Error


def reply(result: Any, notices: Iterable[str], thumbnail: Callable[[str], str]) -> dict[str, Any]:
    """A result's own fields, or any other value as ``result``. ``thumbnail`` gives an id's URL."""
    fields = as_json(result, thumbnail)
    if not isinstance(result, Result):
        fields = {"result": fields}
    if isinstance(result, Findings):
        fields["unchecked"] = result.unchecked
    fields["notices"] = list(dict.fromkeys([*fields.get("notices", ()), *notices]))
    return fields  # type: ignore[no-any-return]


def as_json(value: Any, thumbnail: Callable[[str], str]) -> Any:
    """What ``to_dict`` gives, with a URL for each stored picture and the pixels that were asked for."""

    def convert(one: Result | LookalikeError) -> dict[str, Any]:
        if isinstance(one, LookalikeError):
            return error_fields(one)
        fields = one._values()
        kind: type = type(one)
        for name in _nested_fields(kind):
            if name in fields and fields[name] != []:
                fields[name] = plain(fields[name], convert)
        if isinstance(one, StoredPicture):
            if one.width:
                fields["thumbnail"] = thumbnail(one.id)
        elif isinstance(one, Drawable):
            fields |= {"image": one._received.data} if one._received else {}
            fields |= {"outputs": one.received} if isinstance(one, Mask) and one.received else {}
        return fields

    return plain(value, convert)


@cache
def _nested_fields(kind: Any) -> list[str]:
    """Those that hold results or named tuples. msgspec writes the others as they are, and quickly."""

    def holds_object(hint: Any) -> bool:
        return isinstance(hint, type(Struct)) or any(map(holds_object, get_args(hint)))

    return [name for name, hint in _result_fields(kind).items() if hint is Any or holds_object(hint)]


def reply_type(call: str, hint: Any) -> type[Struct]:
    """Describes what ``reply`` gives for a result with this annotation."""
    kinds = [get_origin(one) or one for one in alternatives(hint)]
    if all(issubclass(kind, Result) for kind in kinds):
        fields = _fields(_json_type(hint))
    else:
        fields = {"result": _json_type(hint)}
    if any(issubclass(kind, Findings) for kind in kinds):
        fields["unchecked"] = list[str]
    return _struct(f"{call}Reply", fields | {"notices": list[str]})


def has_thumbnails(reply: type[Struct]) -> bool:
    _, components = msgspec.json.schema_components([reply])
    return any("thumbnail" in one.get("properties", ()) for one in components.values())


@cache
def _json_type(hint: Any) -> Any:
    if len(union := alternatives(hint)) > 1:
        return _union([_json_type(one) for one in union])
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if not isinstance(kind, type):
        return hint
    if issubclass(kind, LookalikeError):
        return Failure
    if issubclass(kind, Result):
        return _struct(kind.__name__, _result_fields(kind))
    if hasattr(kind, "_asdict"):
        return _struct(kind.__name__, {name: _json_type(one) for name, one in get_type_hints(kind).items()})
    if issubclass(kind, Mapping):
        return dict[str, _json_type(parts[1])]  # type: ignore[misc]
    if issubclass(kind, list | tuple | Iterator) or (parts and issubclass(kind, Iterable)):
        # A class such as ``Palette`` names its items in its base.
        return list[_json_type(parts[0])] if parts else _json_type(hint.__orig_bases__[0])  # type: ignore[misc]
    return hint


def _result_fields(kind: type[Result]) -> dict[str, Any]:
    hints = get_type_hints(kind)

    def type_of(name: str) -> Any:
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, property | cached_property):
            return get_type_hints(member.fget if isinstance(member, property) else member.func)["return"]
        return hints.get(name, Any)

    fields = {name: _json_type(type_of(name)) for name in kind._FIELDS}
    optional = {name: _json_type(type_of(name)) for name in kind._OPTIONAL_FIELDS}
    if issubclass(kind, StoredPicture):
        optional["thumbnail"] = str
    elif issubclass(kind, Drawable):
        optional["image"] = bytes
    if issubclass(kind, Mask):
        optional["outputs"] = dict[str, bytes]
    return fields | {name: one | UnsetType for name, one in optional.items()}


def _union(kinds: list[Any]) -> Any:
    """Several kinds of object become one whose fields are all optional, which generators handle better."""
    objects = [one for one in kinds if isinstance(one, type) and issubclass(one, Struct)]
    if len(objects) > 1:
        merged = {name: kind | UnsetType for one in objects for name, kind in _fields(one).items()}
        name = "Or".join(one.__name__ for one in objects)
        kinds = [_struct(name, merged), *(one for one in kinds if one not in objects)]
    return reduce(or_, kinds)


def _fields(struct: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(struct)}


def _struct(name: str, fields: dict[str, Any]) -> type[Struct]:
    listed: Any = [
        (field, kind, UNSET) if UnsetType in alternatives(kind) else (field, kind)
        for field, kind in fields.items()
    ]
    return msgspec.defstruct(name, listed, kw_only=True)
