"""Runs the large networks of a build on a GPU, where one owner has them and takes pictures in batches."""
