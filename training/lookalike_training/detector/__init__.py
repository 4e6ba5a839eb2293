"""Trains ``detector.onnx``, which finds the objects of a query."""
