"""The gRPC API's messages. ``make stubs`` generates every module but ``values`` from ``proto/``."""
