"""Metadata from CSV and JSON Lines files."""
