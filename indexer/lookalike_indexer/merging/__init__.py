"""Merges: when the FAISS files are renewed, the process that does it, and its test of their recall."""
