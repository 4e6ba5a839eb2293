"""Approximate nearest neighbours: the FAISS files, and the merges that make them."""
