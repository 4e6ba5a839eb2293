"""Image search that returns its hits cropped, masked and laid out.

    db = lookalike.open("photos.idx", create=True)  # Or lookalike.connect("host:50051").
    db.index("photos")
    found = db.search("query.jpg", crop="1:1", collage=(1600, 900))

``crop``, ``mask``, ``collage``, ``saliency``, ``palette``, ``ocr``, ``relations`` and ``tag`` need no index.
The gRPC messages are in ``lookalike.v1``.
"""

TYPE_CHECKING = False  # Importing ``typing`` would take longer than all the rest.
if TYPE_CHECKING:
    from lookalike.exports import *  # noqa: F403
else:

    def __getattr__(name):
        """The public names are loaded on first use, so that this import is instant."""
        from importlib import import_module, util

        # ``from lookalike import inputs`` asks here too, before it looks for the module.
        if name == "__all__" or (
            name.isidentifier() and name[0] != "_" and not util.find_spec(f"lookalike.{name}")
        ):
            exports = import_module("lookalike.exports")
            globals().update({name: getattr(exports, name) for name in ("__all__", *exports.__all__)})
        if name not in globals():
            raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return __getattr__("__all__")
