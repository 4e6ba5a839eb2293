"""Decides on their pixels whether two pictures are copies, and finds one picture inside another."""
