"""Converts between the API's messages and the library's own types."""
