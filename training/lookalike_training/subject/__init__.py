"""The trainer of ``subject.onnx``, a small decoder on frozen DINOv2 features."""
