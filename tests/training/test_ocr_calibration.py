import json
import sys

import numpy as np

from lookalike_training.ocr.__main__ import main
from lookalike_vision.pretrained.ppocr import CALIBRATION


def test_a_few_photos_measure_nearly_what_is_shipped(data, tmp_path, monkeypatch):
    out = tmp_path / "measured.json"
    monkeypatch.setattr(sys, "argv", ["ocr", str(data / "coco"), "--out", str(out), "--samples", "4"])
    main()
    measured, shipped = (json.loads(file.read_bytes()) for file in (out, CALIBRATION))
    for name, values in shipped.items():
        assert np.corrcoef(np.concatenate(values), np.concatenate(measured[name]))[0, 1] > 0.95
