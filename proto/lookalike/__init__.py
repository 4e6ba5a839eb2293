"""Image search that returns its hits cropped, masked and laid out.

    db = lookalike.open("photos.idx", create=True)  # Or lookalike.connect("host:50051").
    db.index("photos")
    found = db.search("query.jpg", crop="1:1", collage=(1600, 900))

``crop``, ``mask``, ``collage``, ``saliency``, ``palette``, ``relations`` and ``tag`` need no index.
The gRPC messages are in ``lookalike.v1``.
"""

TYPE_CHECKING = False  # Importing ``typing`` would take longer than all the rest.
if TYPE_CHECKING:
    from lookalike_api import *  # noqa: F403
else:

    def __getattr__(name):
        """The calls are loaded on first use, so that this import is instant."""
        if name == "__all__" or not name.startswith("_"):
            import lookalike_api

            if name == "__all__" or name in lookalike_api.__all__:
                return getattr(lookalike_api, name)
        raise AttributeError(f"module 'lookalike' has no attribute {name!r}")

    def __dir__():
        return __getattr__("__all__")
