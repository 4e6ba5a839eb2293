"""The gRPC API of Lookalike: see the .proto files in ``lookalike.v1``."""
