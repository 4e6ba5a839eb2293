"""How good search is on a collection's own pictures, judged by a metadata field."""
