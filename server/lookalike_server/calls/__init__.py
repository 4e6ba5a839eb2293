"""The RPCs, by topic. Each public method is the RPC of that name: see ``service.proto``.

The base class offers ``collection`` for reading, which a folder and Milvus both support, and ``writable`` for
what only a folder can do. ``_picture`` resolves a ``Source``, and ``_pool.run`` does work on its pixels.
``messages.filters.where`` converts a request's filter, and ``collection.notices`` finds its likely mistakes.
To fail, raise an error of ``lookalike_core.errors``: it has its gRPC status, and the caller gets its class.
"""
