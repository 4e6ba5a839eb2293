"""Runs the service for remote callers: gRPC, keys, admission, metrics and processes."""
