"""People or any subject apart from their background: segment once, then ``render`` at any size."""

from lookalike_vision.portraits.people import segment
from lookalike_vision.portraits.rendering import Output, PortraitOptions, render
from lookalike_vision.portraits.segmentation import SEGMENT_SIDE, Segmentation
from lookalike_vision.portraits.subject import SUBJECT_MODELS, Pick, Point, segment_subject

__all__ = [
    "SEGMENT_SIDE",
    "SUBJECT_MODELS",
    "Output",
    "Pick",
    "Point",
    "PortraitOptions",
    "Segmentation",
    "render",
    "segment",
    "segment_subject",
]
