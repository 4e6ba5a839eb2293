"""Exporters of pretrained models. Each runs as ``python -m MODULE CHECKPOINT OUT.onnx``."""
