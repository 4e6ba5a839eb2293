"""Checks, snapshots and exports of a whole index."""
