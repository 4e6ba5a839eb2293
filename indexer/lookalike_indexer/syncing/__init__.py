"""Brings a server's index up to date with local folders, sending only what has changed.

The server's records are copied into a temporary index that has no features: the mirror. An ordinary build
runs on that, and each of its commits goes to the server too. So a sync makes the very changes that a local
build does.
"""
