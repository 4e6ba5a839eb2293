"""Finds the people in a picture. The names from ``masks`` make this the one import for a cut-out."""

from lookalike_vision.masks import SUBJECT_MODELS, Output, PortraitOptions, render, segment_subject
from lookalike_vision.portraits.people import segment

__all__ = ["SUBJECT_MODELS", "Output", "PortraitOptions", "render", "segment", "segment_subject"]
