"""Pixels in, results out. Knows nothing of storage or protobuf."""
