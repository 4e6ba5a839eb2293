"""Finds the pictures that are copies of each other."""
