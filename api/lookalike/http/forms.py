"""Requests as ``multipart/form-data``: a field for each parameter, and a file for each picture."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from lookalike.http.arguments import decode_custom
from lookalike_core.errors import InvalidInputError

_MOST_PARTS = 10_000
_ITEM = re.compile(r"(\w+)\[(\d{0,9})\]")
"""PHP can repeat a field only as ``name[0]`` or ``name[]``."""
_BOOLEANS: dict[bytes | str, bool] = {
    "True": True,
    "on": True,
    "1": True,
    "False": False,
    "0": False,
    "": False,
}
"""As Python, browsers and PHP write them."""


def decode(
    body: bytearray, content_type: str, request_type: type[msgspec.Struct], charge: Callable[[bytes], object]
) -> Any:
    """The request that a form holds. A list is a JSON array, or a field that is repeated.

    ``charge`` is shown the text of all the fields before any of it is parsed.
    """
    parts = list(_parts(body, parse_options_header(content_type)[1].get("boundary", "")))
    charge("".join(value for _, value in parts if isinstance(value, str)).encode())
    given: dict[str, list[bytes | str]] = {}
    for name, value in parts:
        item = _ITEM.fullmatch(name)
        values = given.setdefault(item[1] if item else name, [])
        if item and item[2] and int(item[2]) != len(values):  # Or a record would get another's picture.
            raise InvalidInputError(f"the form has {name} in the place of {item[1]}[{len(values)}]")
        if "[" in name and not item:
            raise InvalidInputError(
                f"the form has {name:.80}: send {name.partition('[')[0]:.80} whole, as JSON"
            )
        values.append(value)
    kinds = {field.name: field.type for field in msgspec.structs.fields(request_type)}
    fields: dict[str, Any] = {}
    for name, values in given.items():
        kind = kinds.get(name, Any)
        if len(values) == 1 and values[0] in _BOOLEANS and _fits(True, kind):
            fields[name] = _BOOLEANS[values[0]]
        elif any(one != "" for one in values):  # A browser sends its empty inputs too.
            fields[name] = _reading(values, kind)
    return msgspec.convert(fields, request_type, dec_hook=decode_custom)


def _parts(body: bytearray, boundary: str) -> Iterator[tuple[str, bytes | str]]:
    """Each part's name, with a file's bytes or a field's text."""
    try:
        with PushMultipartParser(boundary, max_segment_count=_MOST_PARTS) as parser:
            for event in parser.parse(body):
                if isinstance(event, MultipartSegment):
                    part, chunks = event, list[bytes]()
                elif event is not None:
                    chunks.append(event)
                elif chunks or part.filename != "":  # That is a browser's input with no file chosen.
                    data = b"".join(chunks)
                    yield part.name, data if _is_picture(part) else data.decode("utf-8-sig")
    except (MultipartError, UnicodeDecodeError) as error:
        raise InvalidInputError(f"not a valid form of UTF-8 text and files: {error}") from None


def _is_picture(part: MultipartSegment) -> bool:
    """Some clients give a picture no file name, and some give one to a field of JSON."""
    kind = part.content_type or ""
    if kind.startswith("image/") or kind == "application/octet-stream":
        return True
    return bool(part.filename) and kind != "application/json"


def _reading(values: list[bytes | str], kind: Any) -> Any:
    """A form has no types, so 7 may be a number, an id or a list of one id. The parameter's type decides."""
    texts = [{"image": one} if isinstance(one, bytes) else one for one in values]
    parsed = [_as_json(one) if isinstance(one, str) else one for one in texts]
    if len(values) > 1:
        readings: list[Any] = [parsed, texts]
    elif isinstance(parsed[0], dict | list) and (_fits([], kind) or _fits({}, kind)):
        readings = [parsed[0], parsed]  # If it is wrong, it must not pass as text.
    else:
        readings = [parsed[0], texts[0], parsed, texts]
    # Where none fits, the one of the right shape gets the clearest message.
    shaped = parsed if len(values) > 1 or (_fits([], kind) and not isinstance(parsed[0], list)) else parsed[0]
    return next((one for one in readings if _fits(one, kind)), shaped)


def _fits(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind, dec_hook=decode_custom)
    except msgspec.ValidationError:
        return False
    return True


def _as_json(text: str) -> Any:
    """Text that is no JSON stays as it is. So do quotes, which mark a phrase, and the word null."""
    with suppress(msgspec.DecodeError):
        value = msgspec.json.decode(text)
        return text if isinstance(value, str | None) else value
    return text
