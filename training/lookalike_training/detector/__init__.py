"""Trains ``object_finder.onnx``, which finds the objects of a query."""
