"""Trains the matting network on drawn shapes, hair and fur, which are laid over photos."""
