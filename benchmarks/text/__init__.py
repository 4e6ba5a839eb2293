"""Benchmarks of reading the text in pictures."""
