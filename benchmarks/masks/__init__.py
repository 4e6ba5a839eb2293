"""Masks of people and of any subject, against true masks."""
