"""Crops: boxes chosen from a stored scene, rendered from the source, or drawn over the picture."""

from lookalike_vision.crops.choosing import choose_crops, choose_many, largest_boxes
from lookalike_vision.crops.drawing import draw_overlay
from lookalike_vision.crops.options import Aspect, Crop, CropMethod, CropOptions
from lookalike_vision.crops.rendering import render_crop

__all__ = [
    "Aspect",
    "Crop",
    "CropMethod",
    "CropOptions",
    "choose_crops",
    "choose_many",
    "draw_overlay",
    "largest_boxes",
    "render_crop",
]
