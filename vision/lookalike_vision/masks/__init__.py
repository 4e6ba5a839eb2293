"""A subject apart from its background: segment once, then ``render`` at any size."""

from lookalike_vision.masks.rendering import Output, PortraitOptions, render
from lookalike_vision.masks.segmentation import SEGMENT_SIDE, Segmentation
from lookalike_vision.masks.subject import SUBJECT_MODELS, Pick, Point, segment_around, segment_subject

__all__ = [
    "SEGMENT_SIDE",
    "SUBJECT_MODELS",
    "Output",
    "Pick",
    "Point",
    "PortraitOptions",
    "Segmentation",
    "render",
    "segment_around",
    "segment_subject",
]
