"""Calibrates the 8-bit copies of the networks that read text."""
