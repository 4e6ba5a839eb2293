"""People apart from their background: ``segment`` once, then ``render`` at any size."""

from lookalike_vision.portraits.rendering import Output, PortraitOptions, render
from lookalike_vision.portraits.segmentation import SEGMENT_SIDE, Segmentation, segment

__all__ = ["SEGMENT_SIDE", "Output", "PortraitOptions", "Segmentation", "render", "segment"]
