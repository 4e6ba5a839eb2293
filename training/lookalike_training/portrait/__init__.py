"""Training of the portrait network: ``python -m lookalike_training.portrait``."""
