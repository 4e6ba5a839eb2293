"""Which calls HTTP offers, and for each its request, its reply and its documentation."""

import inspect
from collections.abc import Callable, Iterator
from inspect import Parameter
from types import GenericAlias
from typing import Annotated, Any, get_origin, get_type_hints

import docstring_parser
import msgspec

from lookalike import calls
from lookalike.calls.base import Calls
from lookalike.http import arguments, replies
from lookalike.inputs import Text
from lookalike.results.base import Drawable
from lookalike_server.web.thumbnails import Thumbnail


class Operation:
    """One method of ``Database``, as HTTP offers it."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.name, self._method = method.__name__, method
        self.title = self.name.title().replace("_", "")
        self.doc = docstring_parser.parse(method.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)
        hints = get_type_hints(method)
        self.streams = get_origin(hints["return"]) is Iterator
        self.reply_type = replies.reply_type(self.title, hints["return"])
        self.draws = Drawable in getattr(hints["return"], "__mro__", ())
        _, *parameters = inspect.signature(method).parameters.values()
        self._repeated = next((one.name for one in parameters if one.kind is Parameter.VAR_POSITIONAL), None)
        self._texts = {one.name for one in parameters if Text in arguments.alternatives(hints[one.name])}
        fields = [field for one in parameters if (field := self._field(one, hints[one.name]))]
        self._defaults = {name: default for name, _, default in fields}
        if replies.has_thumbnails(self.reply_type):
            fields.append(("thumbnail", Thumbnail, Thumbnail()))
        self.request_type = msgspec.defstruct(
            f"{self.title}Request", fields, kw_only=True, forbid_unknown_fields=True
        )
        self.decode = msgspec.json.Decoder(self.request_type, dec_hook=arguments.decode_custom).decode

    def call(self, database: Calls, request: msgspec.Struct) -> Any:
        given = {
            name: Text(value) if name in self._texts and isinstance(value, str) else arguments.argument(value)
            for name, default in self._defaults.items()
            if (value := getattr(request, name)) is not default
        }
        return self._method(database, *given.pop(self._repeated or "", ()), **given)

    def _field(self, parameter: Parameter, hint: Any) -> tuple[str, Any, Any] | None:
        """A parameter's name, wire type and default. None for one that JSON can't carry."""
        default: Any = msgspec.NODEFAULT if parameter.default is Parameter.empty else parameter.default
        if parameter.name == self._repeated:
            hint, default = GenericAlias(list, hint), ()
        if not (kind := arguments.wire_type(hint)):
            return None
        described = [one for one in self.doc.params if parameter.name in one.arg_name.split(", ")]
        text = " ".join(" ".join(one.description or "" for one in described).split())
        # Pillow is named where a docstring lists Python's kinds of picture, which HTTP lacks.
        text = ". ".join(sentence for sentence in text.split(". ") if "Pillow" not in sentence)
        return parameter.name, Annotated[kind, msgspec.Meta(description=text or None)], default


def operations_of(database: type[Calls]) -> dict[str, Operation]:
    """The calls that a server has. The others, which need local files, are not in ``lookalike.calls``."""
    return {
        name: Operation(method)
        for name, method in inspect.getmembers(database, inspect.isfunction)
        if method.__module__.startswith(calls.__name__) and name[0] != "_" and not hasattr(Calls, name)
    }
