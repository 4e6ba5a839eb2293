"""Pixels in, results out. Knows nothing of storage or protobuf."""

import os

# ONNX Runtime keeps a device id and sends telemetry unless this is set when it is imported. Setting it here
# covers every importer in this project, and worker processes inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
