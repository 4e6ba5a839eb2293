"""Model-made masks for unlabelled photos: DETR finds the objects, SAM 2 outlines them, attention picks."""
