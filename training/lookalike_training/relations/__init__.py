"""Trains the relations head. Run it as ``python -m lookalike_training.relations``."""
