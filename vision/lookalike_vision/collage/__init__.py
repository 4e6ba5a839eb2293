"""Collages: sizes, scenes and options in, tiles out; and the tiles drawn."""

from lookalike_vision.collage.arranging import arrange, rank_weights
from lookalike_vision.collage.options import LAYOUTS, Collage, CollageOptions, Item, Layout, Tile
from lookalike_vision.collage.rendering import render
from lookalike_vision.collage.templates import random_template

__all__ = [
    "LAYOUTS",
    "Collage",
    "CollageOptions",
    "Item",
    "Layout",
    "Tile",
    "arrange",
    "random_template",
    "rank_weights",
    "render",
]
