"""The calls, by topic. ``Database`` has them all, and ``Toolkit`` those that need no index.

Each public method is also ``POST /v1/NAME``. Its annotations give the JSON, and its docstring the text of
``/openapi.json``. So never open a bare ``str``, which HTTP passes on from a remote caller. Annotate a path as
``FilePath`` with a default, and HTTP leaves the parameter out. Annotate text that may be a path as ``str |
Path | Text``, and never look a ``Text`` up on disk. A call that needs the folder goes into ``upkeep``.
"""
