"""The HTTP API: each call of ``Database`` as ``POST /v1/NAME``, derived from its signature and docstring."""
