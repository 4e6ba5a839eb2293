"""Approximate nearest neighbours: the FAISS files, and how one of them is searched."""
