"""LMDB, which is the truth of an index."""
