"""Recall and speed of the vector search, at scale and beside other indexes."""
